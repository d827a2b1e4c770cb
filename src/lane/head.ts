/** Keeps a lane's record and its pin at the commit that its tree is on. */

import fs from 'node:fs';
import path from 'node:path';
import { pinTree } from '../archive/pins.js';
import { exists } from '../base/files.js';
import { readHead } from '../git/registrations.js';
import { readTreeRecord } from '../worktree/tree-record.js';
import type { Job } from './job.js';
import { readDiffstat } from './survey.js';

export const startOf = ({ recorder, open }: Job): string | undefined =>
  recorder.record.base?.commit ?? readTreeRecord(open.tree.adminDir).base;

/** For work that we did not commit. One that was `isCutShort` has no result, unless it has commits on its branch. */
export async function noteHead(job: Job, isCutShort = false): Promise<void> {
  const { head, branch } = await readHead(job.workspace.repo.git.at(job.open.tree.adminDir));
  if (head && !(isCutShort && (head === startOf(job) || branch !== job.recorder.record.branch)))
    await saveHead(job, head);
}

/** While it is being handed back with trunk merged in, trunk's changes are not its own. */
async function ownStart({ workspace, recorder }: Job, start: string, head: string): Promise<string> {
  if (recorder.record.merged_at === undefined) return start;
  const args = ['rev-list', '--merges', '--first-parent', '--parents', '--max-count=1', head, `^${start}`, '--'];
  return (await workspace.repo.git.line(args)).split(' ')[2] ?? start;
}

export async function saveHead(job: Job, head: string): Promise<void> {
  const [{ workspace, open, recorder }, start] = [job, startOf(job) ?? head];
  const isPinned = readTreeRecord(open.tree.adminDir).pin !== undefined;
  if (head === recorder.record.head && (isPinned || head === start)) return;
  const [diffstat] = await Promise.all([
    ownStart(job, start, head).then((from) => readDiffstat(workspace.repo, from, head)),
    (isPinned || head !== startOf(job)) && pinTree(workspace.repo, open.tree, head),
  ]);
  recorder.add({ type: 'committed', head, diffstat });
}

const PIN_EVERY_MS = 1000;

/** A driver may commit by itself, and be killed before its turn ends. Returns the function that ends this. */
export function pinWhileWorking(job: Job): () => Promise<void> {
  const files = ['logs/HEAD', 'reftable/tables.list'].map((name) => path.join(job.open.tree.adminDir, name));
  let pinning = Promise.resolve();
  const pin = (): void => {
    pinning = pinning.then(() => noteHead(job, true)).catch(() => {});
  };
  const watched = files.filter(exists);
  for (const file of watched) fs.watchFile(file, { interval: PIN_EVERY_MS, persistent: false }, pin);
  return () => {
    for (const file of watched) fs.unwatchFile(file, pin);
    return pinning;
  };
}
