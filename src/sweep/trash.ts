/** Deleting the files of trees that have been removed. */

import fs from 'node:fs';
import path from 'node:path';
import { deleteFolder, deleteLargeFolder, namesIn, removeIfEmpty } from '../base/files.js';
import type { Repository } from '../git/repository.js';
import { treesDirOf } from '../git/trees-dirs.js';
import { startDetached } from '../process/detached.js';
import { childEnvironment } from '../process/environment.js';

/** Beside the tree, since it gets there by a rename. */
export const trashDir = (repo: Repository, tree: string): string =>
  path.join(treesDirOf(repo, tree) ?? repo.treesDir, '.trash');

/** Marks a folder in the trash whose removal is complete, so that anyone may delete it. */
const SPENT = '.spent';

/** Only folders are made writable: a file may be a hard link to one outside. */
const DELETE = `rm -rf -- "$1" || { find "$1" -type d ! -perm -700 -exec chmod u+rwx {} \\; ; rm -rf -- "$1"; }; rmdir -- "\${1%/*}"`;

/**
 * A landing starts many at once, and they must not take the processor from the lanes. Linux shares that equally between
 * sessions, whatever their processes' priority, unless the session's own is lowered.
 */
const GIVE_WAY = '{ echo 19 >/proc/self/autogroup; } 2>/dev/null; ';

/** Leaves it to a process of its own. If that is stopped, the next sweep finishes. `dir` is the place in the trash. */
export async function deleteInBackground(from: string, dir = from): Promise<void> {
  fs.renameSync(from, dir + SPENT);
  const started = await startDetached('/bin/sh', ['-c', GIVE_WAY + DELETE, 'sh', dir + SPENT], childEnvironment());
  if (!started) await deleteFolder(dir + SPENT);
}

export async function emptyTrash(repo: Repository): Promise<void> {
  for (const trash of repo.treesDirs.map((dir) => trashDir(repo, dir))) {
    for (const name of namesIn(trash).filter((one) => one.endsWith(SPENT))) {
      await deleteLargeFolder(path.join(trash, name)).catch(() => {});
    }
    removeIfEmpty(trash);
  }
}
