/** What is done once a lane's pull request is merged or closed, or its issue is closed. All of it can be repeated. */
import { baseRemoteOf } from '../forge/locate.js';
import { isKnownAncestor } from '../git/merges.js';
import { reclaim } from '../land/reclaim.js';
import { readRecords } from '../lane/read-log.js';
import type { Following, LaneRecord } from '../lane/record.js';
import { addEvents } from '../lane/write-log.js';
import { fetchBranches } from '../publish/destination.js';
import { readLanded, writeLanded } from '../worktree/landed.js';
import { type Workspace, withLock } from '../worktree/workspace.js';
import type { News } from './news.js';
import { withPullRequestLock } from './publish.js';
import { type FollowContext, followingOf } from './round.js';
import { reread } from './take-in.js';

const SAID: Record<NonNullable<Following['ended']>, string> = {
  merged: 'its pull request is merged',
  closed: 'its pull request is closed',
  'issue-closed': 'its issue is closed',
};

/** After a squash, this is how a lane that builds on it can bring its own work alone. */
async function noteMerged(workspace: Workspace, { pushed, base }: LaneRecord, as: string): Promise<void> {
  const { repo } = workspace;
  if (!pushed || !base) return;
  const commits = await repo.git.lines([
    'rev-list',
    '--ignore-missing',
    '--first-parent',
    pushed,
    `^${base.commit}`,
    '--',
  ]);
  await withLock(repo, 'land', async () =>
    writeLanded(repo, [...readLanded(repo).filter((one) => one.as !== as), { as, commits }]),
  );
}

async function retargetAbove(
  { drivers: { workspace }, forge, report }: FollowContext,
  below: LaneRecord,
  base: string,
): Promise<void> {
  for (const { name } of (await readRecords(workspace.repo)).filter(({ pull }) => pull?.stacked_on === below.name)) {
    await withPullRequestLock(workspace.repo, name, async () => {
      const { record } = await reread(workspace, name);
      const now = record.pull && (await forge.pullRequest(record.pull.number));
      if (!record.pull || now?.state !== 'open') return;
      if (now.base === below.pull?.branch) await forge.edit(now.number, { base });
      const pull = { ...record.pull, stacked_on: undefined, base: now.base === below.pull?.branch ? base : now.base };
      addEvents(
        workspace,
        record,
        { type: 'followed', following: { ...followingOf(record), needs_sync: true } },
        { type: 'published', pull },
      );
      report({ name, event: 'retargeted', detail: `its pull request now goes to ${pull.base}` });
    });
  }
}

/** The caller has stopped its agent, and holds its pull-request lock. */
export async function endLane(context: FollowContext, name: string, { ended = 'closed', pull }: News): Promise<void> {
  const { workspace } = context.drivers;
  const { repo } = workspace;
  const lane = await reread(workspace, name);
  const { record } = lane;
  if (record.following?.ended) return;
  if (pull && ended === 'merged') {
    // So that the judge can prove it.
    await fetchBranches(repo, baseRemoteOf(repo) ?? '', [pull.base]);
    const head = lane.head ?? record.head ?? '';
    const isAllPushed =
      record.pushed === pull.head.commit || (await isKnownAncestor(repo.git, record.pushed ?? head, pull.head.commit));
    if (pull.mergeCommit && isAllPushed) await noteMerged(workspace, record, pull.mergeCommit);
    await retargetAbove(context, record, pull.base);
    if (head === record.pushed && record.state !== 'landed') addEvents(workspace, record, { type: 'landed', head });
  }
  const { removed, hasFailed } = await reclaim(workspace, [lane], undefined);
  if (hasFailed) throw new Error(`${SAID[ended]}, but its tree could not be removed`);
  addEvents(workspace, record, { type: 'followed', following: { handled: [], rounds: 0, ended } });
  context.report({
    name,
    event: ended,
    detail: `${SAID[ended]}${removed.size > 0 && lane.tree ? ', and its tree is removed' : ''}`,
  });
}
