/** What may have changed since a run was last sent to its queue: the server, and the lanes' branches here. */
import { HermesError } from '../../base/errors.js';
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

/** A lane goes on from its branch, so what has been committed to that here must be where a worker can get it. */
export async function takeOwnCommits({ repo }: Workspace, remote: string, lanes: readonly LaneRecord[]): Promise<void> {
  const begun = lanes.filter(({ head }) => head);
  const refs = begun.length > 0 ? await readRefs(repo.git, HEADS + BRANCH_PREFIX) : undefined;
  for (const record of begun) {
    const [{ branch, head = '' }, commit] = [record, refs?.get(HEADS + record.branch)?.oid];
    if (!commit || (await isAncestor(repo.git, commit, head).catch(() => false))) continue;
    await checkOnRemote(repo, remote, { commit, description: `your commits on ${branch}` });
    Object.assign(record, { head: commit, pushed: undefined });
  }
}
