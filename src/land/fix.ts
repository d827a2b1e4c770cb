/** Hands a lane that could not land back to its agent, with trunk merged into its tree. */
import path from 'node:path';
import { BUILT_IN } from '../agent/external/presets.js';
import { messageOf } from '../base/errors.js';
import { lstatIfAny, readIfAny } from '../base/files.js';
import { firstFew } from '../base/text.js';
import { returnToLane } from '../batch/attempt.js';
import type { Drivers } from '../drivers/drivers.js';
import { treeGit } from '../git/registrations.js';
import { operationUnderWay } from '../inspect/git-state.js';
import type { KnownLane } from '../lane/overview.js';
import { type CheckResult, endedAs, type LaneRecord, type LaneSpec, newRecord } from '../lane/record.js';
import { LaneRecorder } from '../lane/recorder.js';
import { checkFailure, workLane } from '../lane/work.js';
import { ownerName } from '../session/owners.js';
import { baseOf } from '../worktree/base.js';
import { isUnder } from '../worktree/patterns.js';
import { readTreeRecord } from '../worktree/tree-record.js';
import { Blocked } from './advance.js';
import { beginMerge } from './begin-merge.js';

export interface Fixing {
  trunk: string;
  /** The commit to merge in. */
  side: string;
  checks: string[];
  /** Without one, it conflicts. */
  failed?: CheckResult;
  signal: AbortSignal;
}

/** Returns the lane's record afterwards. A fix that does not finish leaves the tree as the agent left it. */
export async function fixLane(
  drivers: Drivers,
  known: KnownLane,
  { trunk, side, checks, failed, signal }: Fixing,
): Promise<LaneRecord> {
  const { repo } = drivers.workspace;
  const { name, tree, branch, head } = known;
  if (known.record?.spec?.command) throw new Error('it runs a command, and has no agent');
  if (!branch || !head || name.includes('/')) throw new Error('it has no branch or name of its own');
  const start = (tree && readTreeRecord(tree.adminDir).base) ?? head;
  const before = known.record ?? {
    ...newRecord(name, 'session', repo.branchPrefix),
    base: baseOf('its start', start, 'given'),
  };
  const usual = {
    key: name,
    named: true,
    agent: before.agent ?? BUILT_IN,
    flags: {},
    needs: [],
    retries: 1,
    attempts: 1,
  };
  const spec: LaneSpec = { ...usual, ...before.spec, check: checks };
  await drivers.checkReady(spec);
  const recorder = new LaneRecorder(
    repo,
    { ...before, branch, state: 'working', reason: undefined, retried: 0, owner: await ownerName() },
    drivers.redact,
  );
  const began = Date.now();
  let ending: Partial<LaneRecord>;
  try {
    const lane = await returnToLane(drivers.workspaceOf(recorder), recorder.record, spec, signal);
    try {
      recorder.redact = await drivers.redactorFor(lane.tree.path);
      recorder.update({ markers: [lane.marker], tree_id: readTreeRecord(lane.tree.adminDir).id });
      const git = treeGit(repo, lane.tree);
      const isOpenAlready =
        before.merged_at !== undefined && (await operationUnderWay(git, lane.tree.adminDir)) === 'a merge';
      const keepOut = (paths: string[]): void =>
        recorder.update({ kept_out: [...new Set([...(before.kept_out ?? []), ...paths])] });
      if (!isOpenAlready) await beginMerge(repo, { path: lane.tree.path, gitDir: lane.tree.adminDir }, side, keepOut);
      const conflicted = [...new Set(await git.fields(['diff-files', '-z', '--name-only', '--diff-filter=U']))];
      const stampOf = (file: string): number | undefined => lstatIfAny(path.join(lane.tree.path, file))?.ctimeMs;
      const mergedAt =
        (isOpenAlready && before.merged_at) || conflicted.reduce((last, file) => Math.max(last, stampOf(file) ?? 0), 1);
      recorder.update({ merged_at: mergedAt });
      // An agent may commit by itself.
      const leaked = async (): Promise<string | undefined> => {
        const keptOut = new Set(recorder.record.kept_out);
        if (keptOut.size === 0) return undefined;
        const log = ['log', '-z', '-c', '--format=', '--name-only', '--no-renames', 'HEAD', '--not', head, side, '--'];
        const files = new Set((await git.fields(log)).filter((file) => isUnder(keptOut, file)));
        return files.size > 0
          ? `the new commits must be amended to leave out what was ignored: ${firstFew([...files])}`
          : undefined;
      };
      const unresolved = async (): Promise<string | undefined> => {
        const unmerged = new Set(await git.fields(['diff-files', '-z', '--name-only', '--diff-filter=U']));
        // A binary or deleted file has no markers, so one that nobody touched or staged is not resolved.
        const isOpen = (file: string): boolean =>
          (unmerged.has(file) && (stampOf(file) ?? Number.POSITIVE_INFINITY) <= mergedAt) ||
          (lstatIfAny(path.join(lane.tree.path, file))?.isFile() === true &&
            /^(<{7}|>{7}) /m.test(readIfAny(path.join(lane.tree.path, file)) ?? ''));
        const open = conflicted.filter(isOpen);
        return open.length > 0 ? `conflicts are unresolved in ${firstFew(open)}` : leaked();
      };
      const task =
        conflicted.length > 0 || !failed
          ? `Resolve the conflicts in these files, keeping what both sides meant, and do not abort the merge:\n${conflicted.join('\n')}`
          : checkFailure(failed);
      const followUp = `Your work could not land, because ${trunk} has moved on. It is now being merged into your folder. ${task}`;
      ending = await workLane({
        drivers,
        spec,
        lane,
        recorder,
        signal,
        followUp,
        unresolved,
        checkOnly: conflicted.length === 0 && !failed,
      });
      if (!(await operationUnderWay(git, lane.tree.adminDir))) recorder.note({ merged_at: undefined });
    } finally {
      await lane.release();
    }
  } catch (error) {
    // Nothing has been done to it, so it stands as it did.
    if (error instanceof Blocked && before.status) {
      recorder.close({ ...endedAs(before.status, before.reason), retried: before.retried });
      throw error;
    }
    ending = endedAs(signal.aborted ? 'cancelled' : 'failed', messageOf(error));
  }
  return recorder.close({ ...ending, duration_ms: before.duration_ms + Date.now() - began });
}
