/** Takes trees through the steps of `remove.ts`: teardown first, a few at a time where they can, and step 7 in groups. */

import pLimit from 'p-limit';
import { messageOf } from '../base/errors.js';
import { exists } from '../base/files.js';
import { createHash } from '../base/hash.js';
import type { Registration } from '../git/registrations.js';
import { Readers } from '../inspect/readers.js';
import { hookOf, mayRun, runHook } from '../worktree/hooks.js';
import { writeLog } from '../worktree/log.js';
import { type HookRequest, type Workspace, withLock } from '../worktree/workspace.js';
import { keep } from './judge.js';
import { deleteFiles, dropBranches, endOrAbandon } from './removal-ends.js';
import {
  type Detached,
  hear,
  type Job,
  judgeAndDetach,
  type Outcome,
  type RemoveOptions,
  type Round,
} from './remove.js';

/** Deleting branches takes a look at every ref and worktree, so it is done for this many trees at once. */
const GROUP = 8;
/** Git works for one tree while we read another's files. Each holds its list of files in memory. */
const TOGETHER = 4;
/** Deletion mostly waits for the disk. */
const DELETIONS_AT_ONCE = 8;

export async function removeTree(workspace: Workspace, tree: Registration, options: RemoveOptions): Promise<Outcome> {
  const [outcome = { status: 'gone' }] = await removeTrees(workspace, [{ tree, options }]);
  return outcome;
}

type CarryOn = (tree: Registration, at: number) => boolean;

/** The outcomes, in order. `carryOn` is asked before each tree, and a no leaves the rest with no outcome. */
export async function removeTrees(
  workspace: Workspace,
  jobs: readonly Job[],
  carryOn: CarryOn = () => true,
): Promise<Outcome[]> {
  const reader = jobs.length > 1 ? new Readers() : undefined;
  const round: Round = { workspace, reader, heads: jobs.flatMap(({ tree }) => tree.head ?? []) };
  return removeInTurn(round, jobs, carryOn).finally(() => reader?.close());
}

async function removeInTurn(round: Round, jobs: readonly Job[], carryOn: CarryOn): Promise<Outcome[]> {
  const { workspace } = round;
  const outcomes: Outcome[] = [];
  const waiting: Detached[] = [];
  const limit = pLimit(DELETIONS_AT_ONCE);
  const deletions: Promise<void>[] = [];
  const finish = async (group: readonly Detached[]): Promise<void> => {
    const gone = await dropBranches(
      workspace,
      group.flatMap(({ rest }) => rest?.removal ?? []),
    );
    for (const { outcome, rest } of group) {
      if (outcome.status === 'removed')
        outcome.branchDeleted = gone.includes(rest?.removal.entry.deleteBranch?.name ?? '');
      if (rest)
        deletions.push(limit(() => endOrAbandon(workspace, rest.removal, deleteFiles(rest.removal, rest.erase))));
    }
  };
  for (let [job] = jobs; job && carryOn(job.tree, outcomes.length); job = jobs[outcomes.length]) {
    // Only while all goes well, which the first shows.
    const isWell =
      outcomes.at(-1)?.status === 'removed' && !outcomes.slice(-TOGETHER).some(({ status }) => status === 'failed');
    const together = isWell ? await takeSeveral(workspace, jobs, outcomes.length, carryOn) : [];
    const detached = together.length > 1 ? await detachTogether(round, together) : [await detachAlone(round, job)];
    outcomes.push(...detached.map(({ outcome }) => outcome));
    // After a failure the disk may be full, so what can be deleted goes now.
    const hasFailed = detached.some(({ outcome }) => outcome.status === 'failed');
    if (waiting.push(...detached) >= GROUP || hasFailed) await finish(waiting.splice(0));
    if (hasFailed) await Promise.all(deletions);
  }
  await finish(waiting);
  await Promise.all(deletions);
  return outcomes;
}

function failure(workspace: Workspace, { tree, options: { rules } }: Job, error: unknown): Detached {
  if (!exists(tree.adminDir)) return { outcome: { status: 'gone' } };
  const reason = messageOf(error);
  writeLog(workspace, { by: rules.occasion, action: 'keep-failed', name: tree.name, reason });
  return { outcome: { status: 'failed', verdict: keep('keep-failed', reason) } };
}

async function teardownOf(workspace: Workspace, { tree, options }: Job): Promise<HookRequest | undefined> {
  if (options.skipTeardown || tree.folder !== 'linked') return undefined;
  const hook = await hookOf(workspace, 'teardown', tree.path);
  return hook.commands.length > 0 ? hook : undefined;
}

/** The jobs from `first` on, up to one that needs teardown. `carryOn` has been asked for the first already. */
async function takeSeveral(
  workspace: Workspace,
  jobs: readonly Job[],
  first: number,
  carryOn: CarryOn,
): Promise<Job[]> {
  const taken: Job[] = [];
  for (const job of jobs.slice(first, first + TOGETHER)) {
    if (await teardownOf(workspace, job).catch(() => true)) break;
    if (taken.length > 0 && !carryOn(job.tree, first + taken.length)) break;
    taken.push(job);
  }
  return taken;
}

function detachTogether(round: Round, jobs: readonly Job[]): Promise<Detached[]> {
  const { workspace } = round;
  return withLock(workspace.repo, 'removal', () =>
    Promise.all(
      jobs.map((job) => judgeAndDetach(round, job).catch((error: unknown) => failure(workspace, job, error))),
    ),
  ).catch((error: unknown) => jobs.map((job) => failure(workspace, job, error)));
}

const detachAlone = (round: Round, job: Job): Promise<Detached> =>
  tearDownAndDetach(round, job).catch((error: unknown) => failure(round.workspace, job, error));

async function tearDownAndDetach(round: Round, job: Job): Promise<Detached> {
  const [{ workspace }, { tree, options }] = [round, job];
  const underLock = (wasDue: boolean): Promise<Detached> =>
    withLock(workspace.repo, 'removal', () => judgeAndDetach(round, job, wasDue));
  const hook = await teardownOf(workspace, job);
  if (!hook) return underLock(false);
  const id = createHash('sha1').update(tree.adminDir).digest('hex').slice(0, 12);
  // Teardown is only for a tree that is going, and may be slow, so it does not hold up other removals.
  return withLock(workspace.repo, `teardown-${id}`, async () => {
    const first = await hear(round, tree.adminDir, options);
    if ('status' in first) return { outcome: first };
    if (await mayRun(workspace, hook)) await runHook(workspace, hook, first.tree);
    // What teardown writes is saved like anything else, but does not make the tree young again.
    return underLock(true);
  });
}
