/** A worker's clearing up, through the one remover: a tree whose work the remote holds goes, and any other is archived. */

import { treeOf } from '../lane/overview.js';
import { readRecord, readRecords } from '../lane/read-log.js';
import { isBusy, type LaneRecord } from '../lane/record.js';
import { addEvents } from '../lane/write-log.js';
import { markRun } from '../process/leftovers.js';
import { rulesFor } from '../sweep/plan.js';
import { recover } from '../sweep/recover.js';
import { removeTrees } from '../sweep/remove-trees.js';
import { forgetLane } from '../worktree/lane-files.js';
import { withLock } from '../worktree/workspace.js';
import type { WorkerContext } from './worker-context.js';

/** What a killed worker had started, such as a push, may use a tree for a little longer. */
const MOST_TRIES = 10;

/** Also those of an earlier worker in this clone that was killed. Returns whether some have still to wait. */
export async function reclaimTrees({ workspace, connection, say }: WorkerContext): Promise<boolean> {
  const { repo, settings } = workspace;
  const ended = (await readRecords(repo)).filter(
    ({ served, state }) => served?.queue === connection.address.name && !isBusy(state),
  );
  const due: LaneRecord[] = [];
  for (const record of ended) {
    // Until its branch is pushed, it would be archived for nothing.
    const result = record.served?.isDelivered ? await connection.results.getJob(record.served.result) : undefined;
    if (!result || result.finishedOn) due.push(record);
  }
  if (due.length === 0) return ended.length > 0;
  // A tree that is half removed would look gone, and its record be forgotten before it is put back.
  await recover(workspace, { wait: true });
  const rules = rulesFor(workspace, settings.worktrees.archiveDirty ? 'remove' : 'exit');
  const jobs = [];
  for (const record of due) {
    for (const token of record.markers ?? []) await markRun(token).stopLeftovers();
    const tree = await treeOf(repo, record);
    if (tree) jobs.push({ tree, tries: record.served?.tries ?? 1, options: { rules, takePushedBranch: true } });
  }
  const outcomes = await removeTrees(workspace, jobs);
  const [kept, again] = [new Set<string>(), new Map<string, number>()];
  for (const [at, { tree, tries }] of jobs.entries()) {
    const outcome = outcomes[at];
    const stays = outcome?.status === 'kept' || outcome?.status === 'failed';
    if (stays && tries < MOST_TRIES) again.set(tree.name, tries + 1);
    else if (stays) say(`Kept ${tree.path}, for a later sweep: ${outcome.verdict.reason}.`);
    else if (outcome?.status === 'removed' && outcome.archive)
      say(`Archived ${tree.name} (${outcome.verdict.reason}). To see it: hermes worktree restore ${outcome.archive}`);
    else continue;
    kept.add(tree.name);
  }
  await withLock(repo, 'lanes', async () => {
    for (const record of due) {
      // Its name may have been given to another lane by now.
      if ((await readRecord(repo, record.name))?.created_at !== record.created_at) continue;
      const [{ served }, tries] = [record, again.get(record.tree)];
      if (served && tries) addEvents(workspace, record, { type: 'served', served: { ...served, tries } });
      else if (kept.has(record.tree)) addEvents(workspace, record, { type: 'served' });
      else forgetLane(repo, record.name);
    }
  });
  return ended.length > due.length || again.size > 0;
}
