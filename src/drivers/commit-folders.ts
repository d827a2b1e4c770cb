/**
 * A commit in a linked worktree writes outside the tree, where another agent's own sandbox stops it. These are the
 * folders that it must be let into. The repository's config and hooks, and other trees' registrations, are in none.
 */
import fs from 'node:fs';
import path from 'node:path';
import { exists } from '../base/files.js';
import { HEADS } from '../git/refs.js';
import type { Registration } from '../git/registrations.js';
import type { Repository } from '../git/repository.js';

export function commitFolders(
  { commonDir }: Repository,
  { adminDir, branch }: Pick<Registration, 'adminDir' | 'branch'>,
): string[] {
  const shared = ['objects', 'lfs', 'reftable'].map((name) => path.join(commonDir, name)).filter(exists);
  if (!branch || exists(path.join(commonDir, 'reftable'))) return [adminDir, ...shared];
  // A ref is written by way of a lock file beside it. Packing refs deletes its folder, and a sandbox cannot make that.
  const ofBranch = ['', 'logs'].map((under) => path.dirname(path.join(commonDir, under, HEADS, branch)));
  for (const folder of ofBranch) fs.mkdirSync(folder, { recursive: true });
  return [adminDir, ...shared, ...ofBranch];
}

/**
 * Deleting any ref locks `packed-refs`, which lies outside these folders. So a rebase or cherry-pick that has finished
 * leaves its marker, and the tree seems to be in the middle of one. With anything staged or still to pick, it may be.
 */
export async function clearFinishedPick(
  { git }: Repository,
  { adminDir }: Pick<Registration, 'adminDir'>,
): Promise<void> {
  const has = (name: string): boolean => exists(path.join(adminDir, name));
  if (!has('CHERRY_PICK_HEAD') || ['rebase-merge', 'rebase-apply', 'sequencer'].some(has)) return;
  const staged = await git.at(adminDir).text(['diff-index', '--cached', '--name-only', 'HEAD', '--']);
  if (!staged) fs.rmSync(path.join(adminDir, 'CHERRY_PICK_HEAD'));
}
