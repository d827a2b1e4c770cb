/** What is done once a lane's pull request is merged or closed, or its issue is closed. All of it can be repeated. */

import { reclaim } from '../land/reclaim.js';
import { followingChanged, followingOf, followingReset } from '../lane/following.js';
import { readRecords } from '../lane/read-log.js';
import type { Following, LaneRecord } from '../lane/record.js';
import { addEvents } from '../lane/write-log.js';
import type { Workspace } from '../worktree/workspace.js';
import { noteMerged } from './merged.js';
import { type News, readNews } from './news.js';
import { withPullRequestLock } from './publish.js';
import type { FollowContext } from './round.js';
import { reread } from './take-in.js';

const SAID: Record<NonNullable<Following['ended']>, string> = {
  merged: 'its pull request is merged',
  closed: 'its pull request is closed',
  'issue-closed': 'its issue is closed',
};

/** Acts on each lane that is stacked on `below`, under its pull-request lock. */
async function forEachAbove(
  workspace: Workspace,
  below: LaneRecord,
  act: (record: LaneRecord) => unknown,
): Promise<void> {
  for (const { name } of (await readRecords(workspace.repo)).filter(({ pull }) => pull?.stacked_on === below.name))
    await withPullRequestLock(workspace.repo, name, async () => act((await reread(workspace, name)).record));
}

function retargetAbove(
  { drivers: { workspace }, forge, report }: FollowContext,
  below: LaneRecord,
  base: string,
): Promise<void> {
  return forEachAbove(workspace, below, async (record) => {
    const now = record.pull && (await forge.pullRequest(record.pull.number));
    if (!record.pull || now?.state !== 'open') return;
    if (now.base === below.pull?.branch) await forge.edit(now.number, { base });
    const pull = { ...record.pull, stacked_on: undefined, base: now.base === below.pull?.branch ? base : now.base };
    addEvents(workspace, record, followingChanged(record, { needs_sync: true }), { type: 'published', pull });
    report({ name: record.name, event: 'retargeted', detail: `its pull request now goes to ${pull.base}` });
  });
}

/** Sets or clears why the lanes that are stacked on `below` need a person. */
function noteAbove(
  { drivers: { workspace }, report }: FollowContext,
  below: LaneRecord,
  stuck?: string,
): Promise<void> {
  return forEachAbove(workspace, below, (record) => {
    if (record.following?.ended) return;
    addEvents(workspace, record, followingChanged(record, { stuck }));
    if (stuck) report({ name: record.name, event: 'needs-person', detail: stuck });
  });
}

/** The caller has stopped its agent, and holds its pull-request lock. */
export async function endLane(context: FollowContext, name: string, { ended = 'closed', pull }: News): Promise<void> {
  const { workspace } = context.drivers;
  const lane = await reread(workspace, name);
  const { record } = lane;
  if (record.following?.ended) return;
  if (pull && ended === 'merged') {
    await noteMerged(workspace, record, pull);
    const head = lane.head ?? record.head ?? '';
    await retargetAbove(context, record, pull.base);
    if (head === record.pushed && record.state !== 'landed') addEvents(workspace, record, { type: 'landed', head });
  }
  if (ended === 'closed') await noteAbove(context, record, `it builds on #${pull?.number}, which is closed`);
  const { removed, hasFailed } = await reclaim(workspace, [lane], undefined);
  if (hasFailed) throw new Error(`${SAID[ended]}, but its tree could not be removed`);
  // It may be reopened.
  const handled = ended === 'merged' ? [] : followingOf(record).handled;
  addEvents(workspace, record, followingReset({ handled, ended }));
  const [tree, left] = [
    removed.size > 0 && lane.tree ? ', and its tree is removed' : '',
    pull?.state === 'open' ? `. Its pull request #${pull.number} stays open, and is not followed` : '',
  ];
  context.report({ name, event: ended, detail: SAID[ended] + tree + left });
}

/** Follows it again if what had ended it is over. Returns its record if so. */
export function reopenLane(context: FollowContext, name: string): Promise<LaneRecord[]> {
  const [{ workspace }, { forge, report }] = [context.drivers, context];
  return withPullRequestLock(workspace.repo, name, async () => {
    const { record } = await reread(workspace, name);
    if (!record.following?.ended || (await readNews(workspace.repo, forge, record)).ended) return [];
    addEvents(workspace, record, followingChanged(record, { ended: undefined }));
    await noteAbove(context, record);
    report({ name, event: 'reopened', detail: 'it is open again, and is followed' });
    return [(await reread(workspace, name)).record];
  });
}
