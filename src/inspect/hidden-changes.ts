/**
 * Finds the edits that `git status` does not report: those behind an index flag, `core.fileMode` or a modification time
 * that was set back, and those that a clean filter strips.
 */
import fs from 'node:fs';
import os from 'node:os';
import path from 'node:path';
import { setImmediate as breathe } from 'node:timers/promises';
import { sameBytes } from '../base/file-bytes.js';
import { exists, lstatIfAny } from '../base/files.js';
import type { Checkout, Repository } from '../git/repository.js';
import { type Git, linesOf } from '../git/run.js';
import { FILE, GITLINK, type IndexEntry } from '../git/status.js';
import { withScratch } from '../worktree/workspace.js';
import { rawEntry } from './raw-entries.js';
import type { ScanEntry } from './walk.js';

/** The value of the `filter` attribute for each of the files that has one. */
export async function filtersOf(git: Git, files: readonly string[], ...flags: string[]): Promise<Map<string, string>> {
  const filters = new Map<string, string>();
  if (files.length === 0) return filters;
  let fields = 0;
  const options = { input: linesOf(files, '\0'), separator: '\0' } as const;
  await git.each(['check-attr', ...flags, '-z', '--stdin', 'filter'], options, (value) => {
    // The path, the attribute, and its value.
    const file = ++fields % 3 === 0 ? files[fields / 3 - 1] : undefined;
    if (file !== undefined && value !== 'unspecified' && value !== 'unset') filters.set(file, value);
  });
  if (fields !== files.length * 3) throw new Error('git check-attr did not answer for every file');
  return filters;
}

/** Those of the regular files that a checkout of the index, through its filters, would give back byte for byte. */
export async function sameAsCheckout(git: Git, tree: string, files: readonly string[]): Promise<Set<string>> {
  if (files.length === 0) return new Set();
  // Not under the git directory, where looking must write nothing and decrypted text does not belong.
  return withScratch(os.tmpdir(), async (scratch) => {
    await git.text(['checkout-index', `--prefix=${scratch}/`, '--ignore-skip-worktree-bits', '-z', '--stdin'], {
      input: linesOf(files, '\0'),
    });
    const same = (file: string): boolean =>
      lstatIfAny(path.join(scratch, file))?.isFile() === true &&
      sameBytes(path.join(scratch, file), path.join(tree, file));
    return new Set(files.filter(same));
  });
}

/** A tree, or a submodule in one. */
export interface WalkedCheckout extends Checkout {
  entryOf(file: string): ScanEntry | undefined;
}

/** LFS is left out: its clean filter hashes the whole file, so it can hide nothing. */
function mayHaveLossyFilter(repo: Repository, gitDir: string): boolean {
  const defines = (key: string): boolean => /^(filter\.(?!lfs\.).+\.(clean|process)$|includeif\.)/.test(key);
  return (
    [...repo.config.keys()].some(defines) ||
    ['config', 'config.worktree'].some((name) => exists(path.join(gitDir, name)))
  );
}

/** Its inode changed after its modification time, which therefore proves nothing. */
const isBackdated = ({ mtimeMs, ctimeMs }: ScanEntry): boolean => mtimeMs !== ctimeMs;

export async function findHiddenChanges(
  repo: Repository,
  checkout: WalkedCheckout,
  unchanged: ReadonlyMap<string, IndexEntry>,
): Promise<string[]> {
  const git = repo.git.at(checkout.gitDir, checkout.path);
  const filters = await filtersOf(git, mayHaveLossyFilter(repo, checkout.gitDir) ? [...unchanged.keys()] : []);
  // Some file systems show every file as executable, even the `.git` file.
  const modesAreReal = !(fs.lstatSync(path.join(checkout.path, '.git')).mode & 0o100);
  const changed: string[] = [];
  const converted: string[] = [];
  let hashed = 0;
  for (const [file, indexed] of unchanged) {
    if (indexed.mode === GITLINK) continue;
    const flagged = indexed.assumeUnchanged || indexed.skipWorktree;
    const entry = checkout.entryOf(file);
    if (entry?.kind !== 'file' && entry?.kind !== 'link') {
      if (flagged && !indexed.skipWorktree) changed.push(file);
    } else if (modesAreReal && indexed.mode === FILE && entry.mode & 0o100) {
      changed.push(file);
    } else if (flagged || isBackdated(entry) || (filters.get(file) ?? 'lfs') !== 'lfs') {
      const raw = rawEntry(repo.objectFormat, path.join(checkout.path, file), entry);
      if (flagged && modesAreReal && raw.mode !== indexed.mode) changed.push(file);
      else if (raw.oid !== indexed.oid) (entry.kind === 'file' ? converted : changed).push(file);
      if (++hashed % 500 === 0) await breathe();
    }
  }
  const same = await sameAsCheckout(git, checkout.path, converted);
  return [...changed, ...converted.filter((file) => !same.has(file))];
}
