/** Where trees go: the ordinary ones, and the scratch trees that are only checked in. */
import fs from 'node:fs';
import os from 'node:os';
import path from 'node:path';
import { HermesError } from '../base/errors.js';
import { isInside, readIfAny, realPath } from '../base/files.js';
import { createHash } from '../base/hash.js';
import { privateFolder, withoutTilde } from '../config/home.js';
import { mainFolder, type Repository, TREES_FOLDER } from '../git/repository.js';
import { recordTreesDir } from '../git/trees-dirs.js';

/** The repository's name, and enough of a hash to tell it from another clone of that name. */
function repositoryLabel({ root, commonDir }: Repository): string {
  return `${path.basename(root).replace(/^\.+/, '')}-${createHash('sha1').update(commonDir).digest('hex').slice(0, 8)}`;
}

/** One `worktrees.root` serves all of the user's repositories, so each has a folder of its own in it. */
export function treesDirFor(repo: Repository, setting: string | undefined): string {
  const root = setting ? realPath(path.resolve(repo.root, withoutTilde(setting))) : repo.treesDir;
  if (root === repo.treesDir) return root;
  if (isInside(repo.commonDir, root)) {
    throw new HermesError('config', `worktrees.root is ${root}, which is in the repository's git directory.`, {
      hint: 'Name another folder, such as ~/worktrees.',
    });
  }
  return realPath(path.join(root, repositoryLabel(repo)));
}

/** Whether a tool that searches upward from `dir` would find the user's checkout. */
export function isNested(repo: Repository, dir: string): boolean {
  return repo.main !== undefined && isInside(repo.main.path, dir);
}

/** Keeps the folder of trees out of `git status`, and on the list of those that are swept. The caller holds the registry lock. */
export function registerTreesDir(repo: Repository): void {
  const isDefault = repo.treesDir === realPath(path.join(repo.root, TREES_FOLDER));
  if (!isDefault) recordTreesDir(repo.stateDir, repo.treesDir);
  if (!isDefault && !isNested(repo, repo.treesDir)) return;
  const name = isDefault ? TREES_FOLDER : path.relative(mainFolder(repo), repo.treesDir).replace(/[\\*?[]/g, '\\$&');
  // A pattern that ends in a slash does not match a symbolic link.
  const pattern = `/${name}${repo.treesDir === path.join(repo.root, TREES_FOLDER) ? '/' : ''}`;
  const file = path.join(repo.commonDir, 'info', 'exclude');
  const text = readIfAny(file) ?? '';
  if (text.split(/\r?\n/).includes(pattern)) return;
  fs.mkdirSync(path.dirname(file), { recursive: true });
  fs.appendFileSync(file, `${text === '' || text.endsWith('\n') ? '' : '\n'}${pattern}\n`);
}

/**
 * A folder outside the checkout, so that a check finds nothing of the checkout's by searching upward. It is not in our
 * home, where the same search would find the `.env` with the user's keys. The temporary folder comes last, because
 * it is often another file system, where dependencies have to be copied.
 */
export function scratchTreesDir(repo: Repository): string {
  if (repo.main && !isNested(repo, repo.treesDir) && !isInside(repo.root, repo.treesDir)) return repo.treesDir;
  const cache = path.resolve(process.env.XDG_CACHE_HOME || path.join(os.homedir(), '.cache'), 'hermes-worktrees');
  try {
    if (!isInside(repo.root, realPath(cache)) && !isNested(repo, realPath(cache))) {
      fs.accessSync(privateFolder(cache), fs.constants.W_OK);
      return realPath(cache);
    }
  } catch {
    // A service's user may have no home to write in.
  }
  return realPath(os.tmpdir());
}

/** Compose allows only lower-case letters, digits, `_` and `-`. The hash keeps apart the names that this makes alike. */
export function composeProject(repo: Repository, tree: string): string {
  const words = `${path.basename(repo.root)}-${path.basename(tree)}`.toLowerCase().replace(/[^a-z0-9_]+/g, '-');
  return `${words}-${createHash('sha1').update(tree).digest('hex').slice(0, 6)}`.replace(/^[-_]+/, '');
}
