import fs from 'node:fs';
import path from 'node:path';
import { exists, namesIn } from '../base/files.js';
import type { Repository } from '../git/repository.js';

/**
 * git-crypt looks for its keys in each worktree's own git directory. They are linked one by one, so that no archive
 * holds a key, and `git-crypt lock` in a tree deletes only the links.
 */
export function linkFilterKeys({ main, commonDir }: Repository, adminDir: string): void {
  const own = path.join(adminDir, 'git-crypt', 'keys');
  for (const gitDir of new Set([main?.gitDir ?? commonDir, commonDir])) {
    const keys = path.join(gitDir, 'git-crypt', 'keys');
    for (const name of namesIn(keys).filter((one) => !exists(path.join(own, one)))) {
      fs.mkdirSync(own, { recursive: true });
      fs.symlinkSync(path.relative(own, path.join(keys, name)), path.join(own, name));
    }
  }
}
