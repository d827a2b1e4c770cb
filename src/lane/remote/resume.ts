/** What may have changed since a run was last sent to its queue: the server, and the lanes' branches here. */
import { HermesError } from '../../base/errors.js';
import { shellWord } from '../../base/text.js';
import { isAncestor } from '../../git/merges.js';
import { HEADS, readRefs } from '../../git/refs.js';
import { BRANCH_PREFIX } from '../../worktree/names.js';
import { type Workspace, withLock } from '../../worktree/workspace.js';
import { type Claiming, runToResume } from '../batch/claim.js';
import { isAway, type LaneRecord, readRecords, writeRecord } from '../board/record.js';
import { type Address, withPassword } from './address.js';
import { checkOnRemote } from './code.js';
import { Line } from './line.js';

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
  const old = await Line.open(await withPassword(workspace, place)).catch(() => undefined);
  old?.close();
  if (old)
    throw new HermesError('usage', `That run is under way at ${place.url}. Nothing was submitted.`, {
      hint: 'Resume it with that --queue, or with none.',
    });
  await withLock(repo, 'queue', async () => {
    for (const record of await read()) writeRecord(repo, { ...record, queue: { ...(record.queue ?? place), url } });
  });
}

/**
 * A lane goes on from its branch as that is here, with what the user has added to it or dropped from it. The remote's
 * must agree, since a worker gets it from there, and never pushes by force. `there` has the remote's branches, by lane.
 */
export async function followBranches(
  { repo }: Workspace,
  remote: string,
  lanes: readonly LaneRecord[],
  there: ReadonlyMap<string, string>,
): Promise<void> {
  const begun = lanes.filter(({ head }) => head);
  const refs = begun.length > 0 ? await readRefs(repo.git, HEADS + BRANCH_PREFIX) : undefined;
  const holds = (newer: string, older: string): Promise<boolean> =>
    isAncestor(repo.git, older, newer).catch(() => false);
  const anew = { head: undefined, pushed: undefined, diffstat: undefined, check: undefined, phase: undefined };
  for (const record of begun) {
    const { name, branch, base, head = '' } = record;
    const [commit, theirs] = [refs?.get(HEADS + branch)?.oid, there.get(name)];
    if (!commit) {
      // Either it had changed nothing, or its branch has been deleted in both places.
      if (head === base?.commit || (record.pushed && !theirs)) Object.assign(record, anew);
      continue;
    }
    if (commit === head || (record.queue?.is_behind && (await holds(head, commit)))) continue;
    await checkOnRemote(repo, remote, { commit, description: `your commits on ${branch}` });
    if (theirs && !(await holds(commit, theirs))) {
      throw new HermesError('usage', `${branch} has commits on ${remote} that it lacks here. Nothing was submitted.`, {
        hint: `Pull them, or drop them there too: git push --force-with-lease ${shellWord(remote)} ${branch}`,
      });
    }
    Object.assign(record, base && (await holds(base.commit, commit)) ? anew : { head: commit, pushed: undefined });
  }
}
