/** Sorts the files that git does not show into those that can be had again and those that cannot. */

import fs from 'node:fs';
import path from 'node:path';
import { chunksOf, sameBytes } from '../base/file-bytes.js';
import { isInside, lstatIfAny, realPath } from '../base/files.js';
import type { Repository } from '../git/repository.js';
import { treesDirOf } from '../git/trees-dirs.js';
import { linkDestination } from '../worktree/copy.js';
import { CACHE_SIGNATURE, foldersOf, isUnder } from '../worktree/patterns.js';
import type { Workspace } from '../worktree/workspace.js';
import { disposableMatcher, isCommonWord } from './disposable.js';
import type { Scan } from './scan.js';
import type { ScanEntry } from './walk.js';

export interface IgnoredFiles {
  precious: string[];
  /** Equal to the main checkout's copy. */
  sameAsMain: string[];
  /** Folders that are no build output or cache. */
  folders: string[];
  /** Folders that are. */
  dropped: string[];
}

const PLACEHOLDER = /(^|\/)(\.gitkeep|\.keep|\.gitignore)$/;

export interface Sorting {
  /** Files that are or were tracked, or are untracked. */
  source(): readonly string[];
  /** What `.worktreeinclude` copied. */
  included: readonly string[];
  isIgnored(file: string): boolean;
}

export function sortIgnored({ repo, settings }: Workspace, tree: string, scan: Scan, sorting: Sorting): IgnoredFiles {
  const matches = disposableMatcher(settings.worktrees.disposable, scan);
  // A `build/` that holds such files is source, whatever its name.
  let source: Set<string> | undefined;
  const holdsSource = (folder: string): boolean => {
    source ??= foldersOf(sorting.source().filter((file) => !PLACEHOLDER.test(file)));
    return source.has(folder);
  };
  const included = new Set(sorting.included);
  const sorted: IgnoredFiles = { precious: [], sameAsMain: [], folders: [], dropped: [] };
  const caches = new Set<string>();
  const outputs = new Set<string>();
  for (const [file, entry] of scan.entries) {
    if (entry.kind === 'special' || isUnder(caches, file)) continue;
    const inOutput = isUnder(outputs, file);
    if (entry.kind === 'folder') {
      const disposable = (matches(file, true) || isCacheFolder(tree, scan, file)) && !holdsSource(file);
      if (disposable) (isCommonWord(file) ? outputs : caches).add(file);
      if (!inOutput) (disposable ? sorted.dropped : sorted.folders).push(file);
      continue;
    }
    // People keep settings beside their build output.
    if (inOutput && !path.basename(file).startsWith('.env') && !included.has(file)) continue;
    if (!sorting.isIgnored(file) || matches(file, false) || (entry.kind === 'link' && matches(file, true))) continue;
    const same = equalsMainCopy(repo, tree, file, entry);
    (same ? sorted.sameAsMain : sorted.precious).push(file);
  }
  return sorted;
}

function isCacheFolder(tree: string, scan: Scan, folder: string): boolean {
  if (scan.entries.get(`${folder}/CACHEDIR.TAG`)?.kind !== 'file') return false;
  const [start] = chunksOf(path.join(tree, folder, 'CACHEDIR.TAG'));
  return start?.toString('latin1', 0, CACHE_SIGNATURE.length) === CACHE_SIGNATURE;
}

function equalsMainCopy(repo: Repository, tree: string, file: string, entry: ScanEntry): boolean {
  const root = repo.main?.path;
  if (!root) return false;
  try {
    // A link in the main checkout may lead to this very folder, or to one in another tree.
    const original = path.join(realPath(path.dirname(path.join(root, file))), path.basename(file));
    if (treesDirOf(repo, original)) return false;
    if (entry.kind === 'link') {
      return fs.lstatSync(original).isSymbolicLink() && linkDestination(root, file) === linkDestination(tree, file);
    }
    // A link out of the checkout is copied, and restored, as the file that it leads to.
    const leadsOut = lstatIfAny(original)?.isSymbolicLink() && path.isAbsolute(linkDestination(root, file));
    const content = leadsOut ? realPath(original) : original;
    if (leadsOut && (isInside(root, content) || treesDirOf(repo, content))) return false;
    return lstatIfAny(content)?.isFile() === true && sameBytes(content, path.join(tree, file));
  } catch {
    return false;
  }
}
