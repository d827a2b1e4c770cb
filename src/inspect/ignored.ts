/** Sorts the files that git does not show into those that can be had again and those that cannot. */
import fs from 'node:fs';
import path from 'node:path';
import { chunksOf, sameBytes } from '../base/file-bytes.js';
import { isInside, lstatIfAny, realPath } from '../base/files.js';
import { linkDestination } from '../worktree/copy.js';
import { foldersOf, isUnder, matcherFor } from '../worktree/patterns.js';
import type { Workspace } from '../worktree/workspace.js';
import type { Scan, ScanEntry } from './scan.js';

export interface IgnoredFiles {
  precious: string[];
  /** Equal to the main checkout's copy. */
  sameAsMain: string[];
  /** Folders that are no build output or cache. */
  folders: string[];
}

/** The Cache Directory Tagging Specification requires this at the start of the file. */
const CACHE_SIGNATURE = 'Signature: 8a477f597d28d172789f06886806bc55';

const PLACEHOLDER = /(^|\/)(\.gitkeep|\.keep|\.gitignore)$/;

export function sortIgnored(
  { repo, settings }: Workspace,
  tree: string,
  scan: Scan,
  tracked: Iterable<string>,
  isIgnored: (file: string) => boolean,
): IgnoredFiles {
  const patterns = matcherFor(settings.worktrees.disposable);
  // A `build/` that holds tracked files is source, whatever its name, and a `.env` in it is no build output.
  const source = foldersOf([...tracked].filter((file) => !PLACEHOLDER.test(file)));
  const matches = (file: string, isFolder: boolean): boolean => {
    const parent = path.dirname(file);
    return (
      !source.has(file) && patterns(parent !== '.' && patterns(parent, true) ? path.basename(file) : file, isFolder)
    );
  };
  const sorted: IgnoredFiles = { precious: [], sameAsMain: [], folders: [] };
  const dropped = new Set<string>();
  for (const [file, entry] of scan.entries) {
    if (entry.kind === 'special' || isUnder(dropped, file)) continue;
    if (entry.kind === 'folder') {
      if (matches(file, true) || (!source.has(file) && isCacheFolder(tree, scan, file))) dropped.add(file);
      else sorted.folders.push(file);
    } else if (isIgnored(file) && !matches(file, false) && !(entry.kind === 'link' && matches(file, true))) {
      const same = !repo.bare && equalsMainCopy(repo.root, repo.treesDir, tree, file, entry);
      (same ? sorted.sameAsMain : sorted.precious).push(file);
    }
  }
  return sorted;
}

function isCacheFolder(tree: string, scan: Scan, folder: string): boolean {
  if (scan.entries.get(`${folder}/CACHEDIR.TAG`)?.kind !== 'file') return false;
  const [start] = chunksOf(path.join(tree, folder, 'CACHEDIR.TAG'));
  return start?.toString('latin1', 0, CACHE_SIGNATURE.length) === CACHE_SIGNATURE;
}

function equalsMainCopy(root: string, treesDir: string, tree: string, file: string, entry: ScanEntry): boolean {
  try {
    // A link in the main checkout may lead to this very folder, or to one in another tree.
    const original = path.join(realPath(path.dirname(path.join(root, file))), path.basename(file));
    if (isInside(treesDir, original)) return false;
    if (entry.kind === 'link') {
      return fs.lstatSync(original).isSymbolicLink() && linkDestination(root, file) === linkDestination(tree, file);
    }
    // A link out of the checkout is copied, and restored, as the file that it leads to.
    const leadsOut = lstatIfAny(original)?.isSymbolicLink() && path.isAbsolute(linkDestination(root, file));
    const content = leadsOut ? realPath(original) : original;
    if (leadsOut && (isInside(root, content) || isInside(treesDir, content))) return false;
    return lstatIfAny(content)?.isFile() === true && sameBytes(content, path.join(tree, file));
  } catch {
    return false;
  }
}
