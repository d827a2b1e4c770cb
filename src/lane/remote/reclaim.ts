/** A worker's clearing up, through the one remover: a tree whose work the remote holds goes, and any other is archived. */
import path from 'node:path';
import { readRegistration } from '../../git/registrations.js';
import { gitDirOf } from '../../git/repository.js';
import { markRun } from '../../process/leftovers.js';
import { rulesFor } from '../../sweep/plan.js';
import { recover } from '../../sweep/recover.js';
import { removeTrees } from '../../sweep/remove.js';
import { withLock } from '../../worktree/workspace.js';
import { isTreeOf } from '../board/lanes.js';
import { forgetLane, isBusy, type LaneRecord, readRecord, readRecords, writeRecord } from '../board/record.js';
import type { Post } from './post.js';

/** Also those of an earlier worker in this clone that was killed. Returns whether some have still to wait. */
export async function reclaimTrees({ workspace, line, say }: Post): Promise<boolean> {
  const { repo, settings } = workspace;
  const ended = (await readRecords(repo)).filter(
    ({ served, state }) => served?.queue === line.address.name && !isBusy(state),
  );
  const due: LaneRecord[] = [];
  for (const record of ended) {
    // Until its branch is pushed, it would be archived for nothing.
    const result = record.served?.isDelivered ? await line.results.getJob(record.served.result) : undefined;
    if (!result || result.finishedOn) due.push(record);
  }
  if (due.length === 0) return ended.length > 0;
  await recover(workspace, { wait: false });
  const rules = rulesFor(workspace, settings.worktrees.archiveDirty ? 'remove' : 'exit');
  const jobs = [];
  for (const record of due) {
    for (const token of record.markers ?? []) await markRun(token).stopLeftovers();
    const adminDir = gitDirOf(path.join(repo.treesDir, record.tree));
    const tree = adminDir && isTreeOf(record, { adminDir }) && (await readRegistration(repo, adminDir));
    if (tree) jobs.push({ tree, options: { rules, takePushedBranch: true } });
  }
  const outcomes = await removeTrees(workspace, jobs);
  const kept = new Set<string>();
  for (const [at, { tree }] of jobs.entries()) {
    const outcome = outcomes[at];
    if (outcome?.status === 'kept' || outcome?.status === 'failed')
      say(`Kept ${tree.path}, for a later sweep: ${outcome.verdict.reason}.`);
    else if (outcome?.status === 'removed' && outcome.archive)
      say(`Archived ${tree.name} (${outcome.verdict.reason}). To see it: hermes worktree restore ${outcome.archive}`);
    else continue;
    kept.add(tree.name);
  }
  await withLock(repo, 'lanes', async () => {
    for (const record of due) {
      // Its name may have been given to another lane by now.
      if ((await readRecord(repo, record.name))?.created_at !== record.created_at) continue;
      if (kept.has(record.tree)) writeRecord(repo, { ...record, served: undefined, markers: undefined });
      else forgetLane(repo, record.name);
    }
  });
  return ended.length > due.length;
}
