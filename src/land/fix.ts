/** Hands a lane that could not land or sync back to its agent, with trunk merged into its tree. */

import path from 'node:path';
import { messageOf } from '../base/errors.js';
import { exists, lstatIfAny, readIfAny } from '../base/files.js';
import { firstFew } from '../base/text.js';
import type { Drivers } from '../drivers/drivers.js';
import { continueLane, specOf } from '../follow-up/continue.js';
import { treeGit } from '../git/registrations.js';
import type { Repository } from '../git/repository.js';
import { operationUnderWay } from '../inspect/git-state.js';
import type { Work } from '../lane/job.js';
import { UNRESOLVED } from '../lane/landing.js';
import type { KnownLane } from '../lane/overview.js';
import { treeOf } from '../lane/overview.js';
import type { CheckResult, LaneRecord } from '../lane/record.js';
import type { LaneRecorder } from '../lane/recorder.js';
import { readUnsavedWork } from '../lane/uncommitted.js';
import { CARRY_ON, checkFailure } from '../lane/work.js';
import { addEvents } from '../lane/write-log.js';
import type { OpenTree } from '../lifecycle/open-tree.js';
import { isUnder } from '../worktree/patterns.js';
import { abortIfUntouched, beginMerge, isAsMerged } from './begin-merge.js';

export interface Fixing {
  trunk: string;
  /** The commit to merge in. */
  side: string;
  checks: string[];
  /** Without one, it conflicts. */
  failed?: CheckResult;
  /** Nobody will look soon, and no sweep takes a tree in the middle of a merge. So one that the agent has not touched is aborted. */
  isUnattended?: boolean;
  signal: AbortSignal;
}

/** Returns the lane's record afterwards. A fix that does not finish leaves the tree as the agent left it. */
export async function fixLane(drivers: Drivers, known: KnownLane, fixing: Fixing): Promise<LaneRecord> {
  const { workspace } = drivers;
  const { repo } = workspace;
  const [{ name, branch, head, record: earlier }, spec] = [known, { ...specOf(known), check: fixing.checks }];
  if (spec.command) throw new Error('it runs a command, and has no agent');
  if (!branch || !head) throw new Error('it has no branch of its own');
  const wasCutShort = earlier?.merged_at !== undefined && earlier.status === 'cancelled' && earlier.phase === 'agent';
  let takeBack: (() => Promise<void>) | undefined;
  const { record, ending, error } = await continueLane(drivers, known, {
    ...drivers.optionsFor(spec),
    driver: await drivers.driverFor(spec, name, earlier?.session),
    signal: fixing.signal,
    mergeMessage: `Merge ${fixing.trunk} into ${name}`,
    async before({ tree }, recorder) {
      const isFresh = recorder.record.merged_at === undefined;
      const work = await mergeTrunk(repo, tree, recorder, { ...fixing, head, wasCutShort });
      if (fixing.isUnattended && (isFresh || (await isAsMerged(repo, tree))))
        takeBack = await abortIfUntouched(repo, tree);
      return work;
    },
  });
  if (ending.status === 'failed') await takeBack?.();
  const adminDir = (await treeOf(repo, record))?.adminDir;
  if (ending.status !== 'cancelled' && adminDir && !exists(path.join(adminDir, 'MERGE_HEAD')))
    addEvents(workspace, record, { type: 'merging' });
  if (error && ending.status !== 'cancelled') throw error;
  return record;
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
    return open.length > 0 ? `${UNRESOLVED} in ${firstFew(open)}` : leaked();
  };
  const task =
    conflicted.length > 0
      ? `Resolve the conflicts in these files, keeping what both sides meant, and do not abort the merge:\n${conflicted.join('\n')}`
      : failed
        ? checkFailure(failed)
        : CARRY_ON;
  const followUp = `Your work no longer fits ${trunk}, which has moved on. It is now being merged into your folder. ${task}`;
  return { followUp, unresolved, checkOnly: conflicted.length === 0 && !failed && !wasCutShort };
}

/** Has the lane's agent mend what stopped it. Returns why it could not. */
export async function handBack(drivers: Drivers, lane: KnownLane, fixing: Fixing): Promise<string | undefined> {
  try {
    if (!specOf(lane).command)
      drivers.workspace.tell(
        'info',
        `Handing ${lane.name} back to its agent. Follow it with \`hermes logs -f ${lane.name}\`.`,
      );
    lane.record = await fixLane(drivers, lane, fixing);
    if (lane.record.status !== 'passed') return lane.record.reason ?? 'it changed nothing';
    lane.head = lane.record.head ?? null;
    return undefined;
  } catch (error) {
    return drivers.redact(messageOf(error));
  }
}
