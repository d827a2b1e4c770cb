/** What may have changed since a run was last sent to its queue: the server, and the lanes' branches. */

import { HermesError } from '../base/errors.js';
import { shellWord } from '../base/text.js';
import { type Claim, type Claiming, runToResume } from '../batch/claim.js';
import { moveResult } from '../batch/moved.js';
import { isKnownAncestor } from '../git/merges.js';
import { HEADS, readRefs } from '../git/refs.js';
import type { Repository } from '../git/repository.js';
import { readRecords } from '../lane/read-log.js';
import { branchPrefixOf, hasCommits, isAway, type LaneRecord } from '../lane/record.js';
import { addEvents } from '../lane/write-log.js';
import { type Workspace, withLock } from '../worktree/workspace.js';
import { type Address, withPassword } from './address.js';
import { branchesOn, checkOnRemote, obtain } from './code.js';
import { QueueConnection } from './connection.js';

/** Lanes that are under way are looked for at another address only if their own cannot be used. */
export async function moveTo(workspace: Workspace, { url }: Address, { specs }: Claiming): Promise<void> {
  const { repo } = workspace;
  const read = async (): Promise<LaneRecord[]> => {
    const all = await readRecords(repo);
    const [first] = runToResume(all, specs);
    return all.filter((one) => isAway(one) && one.run?.id === first?.run.id && one.queue?.url !== url);
  };
  const place = (await read())[0]?.queue;
  if (!place) return;
  const old = await QueueConnection.open(await withPassword(workspace, place)).catch(() => undefined);
  old?.close();
  if (old)
    throw new HermesError('usage', `That run is under way at ${place.url}. Nothing was submitted.`, {
      hint: 'Resume it with that --queue, or with none.',
    });
  await withLock(repo, 'queue', async () => {
    for (const record of await read())
      addEvents(workspace, record, {
        type: 'queue-changed',
        owner: record.owner,
        queue: { ...(record.queue ?? place), url },
      });
  });
}

/**
 * Where the user has left a lane's branch, here and on the remote. The two must agree, since a worker gets it from
 * there, and never pushes by force. `undefined` if neither has been moved, or the remote's has only been deleted.
 */
async function tipOf(
  repo: Repository,
  remote: string,
  { branch, head = '', pushed, queue }: LaneRecord,
  [ours, theirs]: (string | undefined)[],
): Promise<string | undefined> {
  const refusal = (problem: string, hint: string): HermesError =>
    new HermesError('usage', `${branch} has commits ${problem}. Nothing was submitted.`, { hint });
  if (ours && ours !== head && !(queue?.is_behind && (await isKnownAncestor(repo.git, ours, head)))) {
    if (theirs && !(await isKnownAncestor(repo.git, theirs, ours))) {
      throw refusal(
        `on ${remote} that it lacks here`,
        `Pull them, or drop them there too: git push --force-with-lease=${branch}:${theirs} ${shellWord(remote)} ${branch}`,
      );
    }
    await checkOnRemote(repo, remote, { commit: ours, description: `your commits on ${branch}` });
    return ours;
  }
  if (!pushed || !theirs || theirs === head) return undefined;
  await obtain(repo, remote, [theirs]);
  if (!ours || (await isKnownAncestor(repo.git, ours, theirs))) return theirs;
  throw refusal(
    `here that were dropped on ${remote}`,
    `Push them again, or drop them here too: git branch --force ${branch} ${theirs}`,
  );
}

/** Lanes that are `due` go on from their branches, and the `results` of others are theirs. All are of `run`. */
export async function followBranches(
  workspace: Workspace,
  remote: string,
  { due, results, run }: Record<'due' | 'results', readonly LaneRecord[]> & { run: readonly Claim[] },
): Promise<void> {
  const { repo } = workspace;
  const begun = due.filter(({ head }) => head);
  if (begun.length + results.length === 0) return;
  const [here, there] = await Promise.all([readRefs(repo.git, HEADS), branchesOn(repo, remote, '')]);
  const tipsOf = ({ branch }: LaneRecord): (string | undefined)[] => [here.get(HEADS + branch)?.oid, there.get(branch)];
  for (const record of begun) {
    const [{ base, branch, pushed }, [ours, theirs]] = [record, tipsOf(record)];
    const head = await tipOf(repo, remote, record, [ours, theirs]);
    const isEmpty = head
      ? base && (await isKnownAncestor(repo.git, head, base.commit))
      : !ours && (!hasCommits(record) || (pushed && !theirs));
    if (isEmpty) addEvents(workspace, record, { type: 'branch-moved' });
    else if (head) addEvents(workspace, record, { type: 'branch-moved', head, pushed: theirs });
    else if (pushed && !theirs) {
      throw new HermesError('usage', `${branch} has been deleted on ${remote}, but not here. Nothing was submitted.`, {
        hint: 'Push it to go on from it, or delete it here too to start afresh.',
      });
    }
  }
  for (const record of results) {
    const [ours, theirs] = tipsOf(record);
    const head = await tipOf(repo, remote, record, [ours, theirs]);
    if (!head) continue;
    // A best-of-N lane is published under its own name, though its branch is its best attempt's.
    await moveResult(workspace, record, { head, pushed: there.get(branchPrefixOf(record) + record.name) }, run);
    const queue = record.queue && { ...record.queue, is_behind: ours !== head || undefined };
    addEvents(workspace, record, { type: 'queue-changed', queue });
  }
}
