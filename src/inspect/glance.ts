/**
 * `git status` walks the tree, as we just have. Where the index is HEAD's and every file is exactly as git last saw it,
 * its answer is known without a second walk. This serves listings and plans; a removal always asks git.
 */
import fs from 'node:fs';
import path from 'node:path';
import { lstatIfAny } from '../base/files.js';
import { readPlainIndex, type StampedEntry } from '../git/index-file.js';
import { type Location, treeGit } from '../git/registrations.js';
import type { Repository } from '../git/repository.js';
import type { IndexEntry, Status } from '../git/status.js';
import { modeOf } from './raw-entries.js';
import type { Scan } from './scan.js';
import type { ScanEntry } from './walk.js';

export interface Glance {
  index: Map<string, IndexEntry>;
  status: Status;
}

/** `undefined` on any difference, however harmless. */
export async function glanceAt(
  repo: Repository,
  tree: Location,
  scan: Scan,
  headTree: string,
): Promise<Glance | undefined> {
  const file = path.join(tree.adminDir, 'index');
  const written = lstatIfAny(file);
  if (!written) return undefined;
  // A file from the second in which the index was written may have changed again unseen.
  const settled = Math.floor(written.mtimeMs / 1000) * 1000;
  const index = new Map<string, IndexEntry>();
  const indexTree = readPlainIndex(fs.readFileSync(file), repo.objectFormat, (name, indexed) => {
    const entry = scan.entries.get(name);
    if (!entry || indexed.mtimeMs >= settled || !isAsStamped(entry, indexed)) return false;
    index.set(entry.name, indexed);
    return true;
  });
  if (indexTree !== headTree) return undefined;
  const others = scan.entries.size - scan.folders - index.size + scan.undecodable.length;
  const untracked =
    others > 0 ? await treeGit(repo, tree).fields(['ls-files', '-z', '--others', '--exclude-standard']) : [];
  return { index, status: { changed: [], untracked, ignored: [] } };
}

const ROUNDING_MS = 0.001;

function isAsStamped(entry: ScanEntry, indexed: StampedEntry): boolean {
  if (entry.kind !== 'file' && entry.kind !== 'link') return false;
  return (
    indexed.mode === modeOf(entry) &&
    indexed.size === entry.size &&
    indexed.ino === entry.ino % 2 ** 32 &&
    Math.abs(indexed.mtimeMs - entry.mtimeMs) < ROUNDING_MS &&
    Math.abs(indexed.ctimeMs - entry.ctimeMs) < ROUNDING_MS &&
    // Git marks an entry that it distrusts by a size of 0.
    (indexed.size > 0 || /^(e69de29b|473a0f4c)/.test(indexed.oid))
  );
}
