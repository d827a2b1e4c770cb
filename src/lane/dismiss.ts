/** Puts away a lane that nobody wants. Its trees are removed as by `worktree remove`, so `restore` brings them back. */

import { HermesError } from '../base/errors.js';
import { type RemovedTree, removeByName } from '../sweep/remove-by-name.js';
import type { Workspace } from '../worktree/workspace.js';
import { findLane, readOverview } from './overview.js';
import { isBusy } from './record.js';
import { addEvents } from './write-log.js';

export async function dismissLane(workspace: Workspace, name: string): Promise<RemovedTree[]> {
  const overview = await readOverview(workspace);
  const lane = findLane(overview, name);
  if (lane.record && isBusy(lane.record.state))
    throw new HermesError('busy', `${name} is still working.`, { hint: 'Stop it first.' });
  const members = overview.lanes.filter((one) => one === lane || lane.record?.attempts?.includes(one.name));
  const removed: RemovedTree[] = [];
  for (const tree of new Set(members.flatMap(({ tree }) => tree?.name ?? [])))
    removed.push(await removeByName(workspace, tree, {}));
  if (lane.record) addEvents(workspace, lane.record, { type: 'dismissed' });
  return removed;
}
