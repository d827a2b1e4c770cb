/** Gets what an attempt did out of the worker's clone, or else says where it has stayed. */

import { messageOf } from '../base/errors.js';
import type { Drivers } from '../drivers/drivers.js';
import { commitTree } from '../git/commits.js';
import { isAncestor } from '../git/merges.js';
import { branchHead, changeRefs, HEADS } from '../git/refs.js';
import type { Repository } from '../git/repository.js';
import { strandedSubmodule } from '../inspect/stranded.js';
import { treeOf } from '../lane/overview.js';
import type { Ending } from '../lane/record.js';
import { isGood } from '../lane/record.js';
import type { LaneRecorder } from '../lane/recorder.js';
import { readDiffstat } from '../lane/survey.js';
import { isLeftover } from '../lane/uncommitted.js';
import { commitWork } from '../lifecycle/commit-work.js';
import type { Base } from '../worktree/base.js';
import { park } from './code.js';
import { type AttemptJob, jobId } from './jobs.js';
import type { Lease } from './lease.js';
import type { WorkerContext } from './worker-context.js';

export interface Delivery {
  context: WorkerContext;
  drivers: Drivers;
  data: AttemptJob;
  lease: Lease;
  recorder: LaneRecorder;
  base: Base;
}

/** Commits what its agent or command left uncommitted. Returns whether its branch now has all of its work. */
async function commitRest({ drivers, recorder, base }: Delivery): Promise<boolean> {
  const [{ repo }, { record }] = [drivers.workspace, recorder];
  const tree = record.phase === 'agent' && (await treeOf(repo, record));
  if (!tree) return true;
  return commitWork(
    { ...drivers.workspace, tell: (_, message) => recorder.log(message) },
    { ...tree, base },
    { branch: record.branch, message: 'Unfinished work', isLeftover: (file) => isLeftover(record, tree, file) },
  ).then(
    () => true,
    (error: unknown) => {
      recorder.log(`The rest could not be committed: ${messageOf(error)}`);
      return false;
    },
  );
}

/** Its branch on the remote only moves forward. So if it has rewritten that, its files become one commit on top. */
async function onTopOf(repo: Repository, branch: string, head: string, earlier: string | undefined): Promise<string> {
  if (!earlier || (await isAncestor(repo.git, earlier, head))) return head;
  const commit = await commitTree(repo, {
    tree: `${head}^{tree}`,
    parents: [earlier],
    message: 'Rework the earlier commits',
  });
  if (await branchHead(repo.git, branch))
    await changeRefs(repo.git, [{ move: HEADS + branch, from: head, oid: commit }]);
  return commit;
}

/** Returns how the attempt ends. It throws only once the lease is lost, since the work is not to be done again. */
export async function deliver(delivery: Delivery, ended: Ending): Promise<Ending> {
  const { context, data, lease, recorder, base } = delivery;
  const [{ repo }, { branch, served }, { earlier }] = [context.workspace, recorder.record, data];
  const leaving = (what: string, problem?: string): Ending => {
    const where = `${what} is on ${context.name}: see \`hermes worktree list\` and \`archives\` in ${repo.root}`;
    const reason = [ended.reason, problem, where].filter(Boolean).join('; ');
    return { ...ended, status: isGood(ended.status) ? 'failed' : ended.status, reason };
  };
  try {
    let [{ head }, isWhole] = [recorder.record, true];
    if (!isGood(ended.status)) {
      isWhole = await commitRest(delivery);
      head = (await branchHead(repo.git, branch)) ?? head;
    }
    const { head: checked, check } = recorder.record;
    const isSame = head === checked;
    head &&= await onTopOf(repo, branch, head, earlier?.head === base.commit ? undefined : earlier?.head);
    if (head && head !== checked) {
      recorder.add({ type: 'committed', head, diffstat: await readDiffstat(repo, base.commit, head) });
      // The commit on top has exactly the files that were checked.
      if (isSame) recorder.add({ type: 'checked', check });
    }
    const stranded = head && (await strandedSubmodule(repo, base.commit, head));
    await lease.confirm();
    if (head && head !== data.base.commit) {
      recorder.add({ type: 'doing', text: 'pushing its result' });
      const signals = { signal: lease.lost, hurry: lease.signal };
      await park(repo, context.connection.address.remote, { job: jobId(data.round, data.name), commit: head }, signals);
    }
    recorder.add({ type: 'served', served: served && { ...served, isDelivered: true } });
    return isWhole && !stranded ? ended : leaving('the rest', stranded);
  } catch (error) {
    lease.lost.throwIfAborted();
    const { head, diffstat, check, phase = 'agent' } = earlier ?? {};
    recorder.add({ type: 'undelivered', head, diffstat, check, phase });
    return ended.status === 'unchanged'
      ? { ...ended, status: 'failed', reason: `the merge of its needs could not be pushed: ${messageOf(error)}` }
      : leaving('its work', `it could not be pushed: ${messageOf(error)}`);
  }
}
