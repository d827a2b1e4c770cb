/**
 * Captures what `git status` shows of a checkout: HEAD, the index and the files. Ignored files, files that may be secret
 * and very large new ones stay out of git, as they do in an archive. The checkout itself is only read.
 */

import path from 'node:path';
import { HermesError } from '../base/errors.js';
import { lstatIfAny } from '../base/files.js';
import { MB } from '../base/text.js';
import { copyIndex, stageFiles } from '../git/index-copy.js';
import type { Location } from '../git/registrations.js';
import { treeGit } from '../git/registrations.js';
import { readFullStatus } from '../git/status.js';
import { filtersOf } from '../inspect/hidden-changes.js';
import type { CheckoutState } from '../worktree/journal.js';
import { secretsIn } from '../worktree/tree-record.js';
import type { Workspace } from '../worktree/workspace.js';
import { scratchParent, withScratch } from '../worktree/workspace.js';

export type CheckoutPlace = Pick<Location, 'path' | 'adminDir'>;

export interface Captured extends CheckoutState {
  /** The paths in which `files` differs from the index. */
  unstaged: string[];
  /** New files that it does not hold. */
  leftOut: string[];
}

export const cleanAt = (head: string, branch: string | null): CheckoutState => ({
  head,
  branch,
  index: head,
  files: head,
});

export const isClean = ({ head, index, files }: CheckoutState): boolean => index === head && files === head;

/** An index with conflicts cannot be stored, so HEAD stands in for it. */
export async function capture({ repo, settings }: Workspace, place: CheckoutPlace): Promise<Captured> {
  const git = treeGit(repo, place);
  const status = await readFullStatus(git);
  const { head, hasStaged, conflicted } = status;
  if (!/^[0-9a-f]+$/.test(head)) throw new HermesError('failed', `${place.path} has no commit yet.`);
  const [mayBeSecret, cap] = [secretsIn(place.adminDir), settings.worktrees.archiveMaxFileMb * MB];
  const isTooLarge = (file: string): boolean => cap > 0 && (lstatIfAny(path.join(place.path, file))?.size ?? 0) > cap;
  const leftOut = new Set(
    status.untracked.filter((file) => file.endsWith('/') || mayBeSecret(file) || isTooLarge(file)),
  );
  for (const file of status.added.filter(mayBeSecret)) leftOut.add(file);
  const changed = [...status.unstaged, ...conflicted, ...status.untracked];
  // The rule by which a file is encrypted may have been edited away.
  if (changed.some((file) => path.basename(file) === '.gitattributes'))
    for (const file of (await filtersOf(git, changed, '--cached')).keys()) leftOut.add(file);
  const unstaged = changed.filter((file) => !leftOut.has(file));
  const state = {
    ...cleanAt(head, status.branch === '(detached)' ? null : status.branch),
    unstaged,
    leftOut: [...leftOut],
  };
  if (!hasStaged && unstaged.length === 0) return state;
  return withScratch(scratchParent(repo), async (scratch) => {
    const copy = copyIndex(place.adminDir, scratch);
    const secrets = status.added.filter(mayBeSecret);
    if (secrets.length > 0) await git.text(['update-index', '--force-remove', '--', ...secrets], copy);
    const index = hasStaged && conflicted.length === 0 ? await git.line(['write-tree'], copy) : head;
    await stageFiles(git, unstaged, copy);
    return { ...state, index, files: unstaged.length > 0 ? await git.line(['write-tree'], copy) : index };
  });
}
