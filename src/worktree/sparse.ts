import path from 'node:path';
import { HermesError } from '../base/errors.js';
import { runLocking } from '../git/lock-files.js';
import { isTrue, type Repository } from '../git/repository.js';
import { linesOf } from '../git/run.js';
import type { StagedTree } from './build.js';
import { withLock } from './workspace.js';

/** The folders as git wants them. Throws unless each is a folder of the commit, since a typo would give an empty tree. */
export async function checkCone(repo: Repository, commit: string, given: readonly string[]): Promise<string[]> {
  const folders = given.map((folder) => {
    const tidy = path.posix.normalize(folder).replace(/\/$/, '');
    if (/^(\.\.?(\/|$)|\/|$)|\p{Cc}/u.test(tidy)) {
      const problem = `--sparse takes folders below the top of the repository, such as packages/api, not "${folder}".`;
      throw new HermesError('usage', problem);
    }
    return tidy;
  });
  const types = await repo.git.lines(['cat-file', '--batch-check=%(objecttype)'], {
    input: linesOf(folders.map((folder) => `${commit}:${folder}`)),
  });
  const wrong = folders.find((_, at) => types[at] !== 'tree');
  if (wrong === undefined) return folders;
  throw new HermesError('not-found', `The base has no folder "${wrong}". Nothing was created.`, {
    hint: 'Name folders for --sparse from the top of the repository, and put a tree name before the flag.',
  });
}

/** For a tree with no files yet. */
export async function setCone(repo: Repository, { git }: StagedTree, folders: readonly string[]): Promise<void> {
  const input = linesOf(folders.map((folder) => `"${folder.replace(/["\\]/g, '\\$&')}"`));
  const args = ['sparse-checkout', 'set', '--cone', '--skip-checks', '--stdin'];
  if (isTrue(repo.config.get('extensions.worktreeconfig'))) await git.text(args, { input });
  // The first time, git turns on per-worktree config in the repository's own.
  else await withLock(repo, 'registry', () => runLocking(git, ['config.lock'], args, { input }));
}

/** A cone has all that is under its folders, and what lies directly in the folders above them. */
export function isInCone(folders: readonly string[], name: string): boolean {
  const parent = name.slice(0, name.lastIndexOf('/') + 1);
  return folders.some((folder) => name.startsWith(`${folder}/`) || folder.startsWith(parent));
}
