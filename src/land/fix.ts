/** Hands a lane that could not land back to its agent, with trunk merged into its tree. */

import path from 'node:path';
import { BUILT_IN } from '../agent/external/presets.js';
import { exists, lstatIfAny, readIfAny } from '../base/files.js';
import { firstFew } from '../base/text.js';
import type { Drivers } from '../drivers/drivers.js';
import { treeGit } from '../git/registrations.js';
import type { Repository } from '../git/repository.js';
import { operationUnderWay } from '../inspect/git-state.js';
import type { KnownLane } from '../lane/overview.js';
import { treeOf } from '../lane/overview.js';
import { type CheckResult, type LaneRecord, type LaneSpec, newRecord } from '../lane/record.js';
import { LaneRecorder } from '../lane/recorder.js';
import { readUnsavedWork } from '../lane/uncommitted.js';
import { withLane } from '../lane/with-lane.js';
import type { Work } from '../lane/work.js';
import { CARRY_ON, checkFailure } from '../lane/work.js';
import type { OpenTree } from '../lifecycle/open-tree.js';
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
export async function fixLane(drivers: Drivers, known: KnownLane, fixing: Fixing): Promise<LaneRecord> {
  const { workspace } = drivers;
  const { repo } = workspace;
  const { name, tree, branch, head } = known;
  if (known.record?.spec?.command) throw new Error('it runs a command, and has no agent');
  if (!branch || !head || name.includes('/')) throw new Error('it has no branch or name of its own');
  const start = (tree && readTreeRecord(tree.adminDir).base) ?? head;
  const earlier: LaneRecord = known.record ?? {
    ...newRecord(name, 'session', repo.branchPrefix),
    tree_id: tree && readTreeRecord(tree.adminDir).id,
  };
  const usual = {
    key: name,
    named: true,
    agent: earlier.agent ?? BUILT_IN,
    flags: {},
    needs: [],
    retries: 1,
    attempts: 1,
  };
  const spec: LaneSpec = { ...usual, ...earlier.spec, check: fixing.checks };
  const driver = await drivers.driverFor(spec, name);
  const recorder = new LaneRecorder(workspace, { ...earlier }, drivers.redact).open();
  recorder.add({ type: 'taken-back', branch });
  const wasCutShort = earlier.merged_at !== undefined && earlier.status === 'cancelled' && earlier.phase === 'agent';
  const before = (open: OpenTree): Promise<Partial<Work>> =>
    mergeTrunk(repo, open.tree, recorder, { ...fixing, head, wasCutShort });
  const place = {
    recorder,
    base: earlier.base ?? baseOf('its start', start, 'given'),
    sparse: spec.sparse,
    judge: false,
  };
  const { ending, error } = await withLane(
    { ...drivers.optionsFor(spec), tree: place, signal: fixing.signal, before },
    driver,
  );
  const adminDir = (await treeOf(repo, recorder.record))?.adminDir;
  if (ending.status !== 'cancelled' && adminDir && !exists(path.join(adminDir, 'MERGE_HEAD')))
    recorder.add({ type: 'merging' });
  if (!(error instanceof Blocked && earlier.status)) return recorder.end(ending);
  // Nothing has been done to it, so it stands as it did.
  recorder.end({ status: earlier.status, reason: earlier.reason });
  throw error;
}

/** Begins the merge, or takes up one that an earlier fix left, and says what the agent has to do about it. */
async function mergeTrunk(
  repo: Repository,
  tree: OpenTree['tree'],
  recorder: LaneRecorder,
  { trunk, side, failed, head, wasCutShort }: Fixing & { head: string; wasCutShort: boolean },
): Promise<Partial<Work>> {
  const [git, { record }] = [treeGit(repo, tree), recorder];
  const isBegun =
    (await operationUnderWay(git, tree.adminDir)) === 'a merge' ||
    (wasCutShort && (await readUnsavedWork(repo, record, tree)).length > 0);
  const begunAt = isBegun ? record.merged_at : undefined;
  const keepOut = (paths: string[]): void =>
    recorder.add({ type: 'merging', kept_out: [...new Set([...(record.kept_out ?? []), ...paths])] });
  if (begunAt === undefined) await beginMerge(repo, { path: tree.path, gitDir: tree.adminDir }, side, keepOut);
  const readUnmerged = async (): Promise<Set<string>> =>
    new Set(await git.fields(['diff-files', '-z', '--name-only', '--diff-filter=U']));
  const conflicted = [...(await readUnmerged())];
  const stampOf = (file: string): number | undefined => lstatIfAny(path.join(tree.path, file))?.ctimeMs;
  const mergedAt = begunAt ?? conflicted.reduce((last, file) => Math.max(last, stampOf(file) ?? 0), 1);
  recorder.add({ type: 'merging', merged_at: mergedAt });
  // An agent may commit by itself.
  const leaked = async (): Promise<string | undefined> => {
    const keptOut = new Set(record.kept_out);
    if (keptOut.size === 0) return undefined;
    const log = ['log', '-z', '-c', '--format=', '--name-only', '--no-renames', 'HEAD', '--not', head, side, '--'];
    const files = new Set((await git.fields(log)).filter((file) => isUnder(keptOut, file)));
    return files.size > 0
      ? `the new commits must be amended to leave out what was ignored: ${firstFew([...files])}`
      : undefined;
  };
  const unresolved = async (): Promise<string | undefined> => {
    const unmerged = await readUnmerged();
    // A binary or deleted file has no markers, so one that nobody touched or staged is not resolved.
    const isOpen = (file: string): boolean =>
      (unmerged.has(file) && (stampOf(file) ?? Number.POSITIVE_INFINITY) <= mergedAt) ||
      (lstatIfAny(path.join(tree.path, file))?.isFile() === true &&
        /^(<{7}|>{7}) /m.test(readIfAny(path.join(tree.path, file)) ?? ''));
    const open = conflicted.filter(isOpen);
    return open.length > 0 ? `conflicts are unresolved in ${firstFew(open)}` : leaked();
  };
  const task =
    conflicted.length > 0
      ? `Resolve the conflicts in these files, keeping what both sides meant, and do not abort the merge:\n${conflicted.join('\n')}`
      : failed
        ? checkFailure(failed)
        : CARRY_ON;
  const followUp = `Your work could not land, because ${trunk} has moved on. It is now being merged into your folder. ${task}`;
  return { followUp, unresolved, checkOnly: conflicted.length === 0 && !failed && !wasCutShort };
}
