/** Walking a tree is slow, so a sweep first looks for cheap signs that someone has used it lately. */
import { lstatIfAny, readIfAny } from '../base/files.js';
import type { Location } from '../git/registrations.js';
import { changeTime } from './scan.js';

/**
 * The newest change that shows without a walk: to the tree's folder, HEAD or the reflog. The index does not count,
 * since any editor's `git status` rewrites it.
 */
export function lastVisibleChange(tree: Location): number {
  const files = [tree.path, `${tree.adminDir}/HEAD`, `${tree.adminDir}/reftable/tables.list`];
  const times = files.map((file) => changeTime(lstatIfAny(file)));
  return Math.max(...times, lastReflogChange(`${tree.adminDir}/logs/HEAD`));
}

/** `git gc` rewrites reflogs without adding to them, so the last entry's time caps the file's. */
export function lastReflogChange(file: string): number {
  const written = changeTime(lstatIfAny(file));
  const seconds = / (\d+) [+-]\d{4}(\t.*)?\n$/.exec(readIfAny(file)?.slice(-4096) ?? '')?.[1];
  return seconds === undefined ? written : Math.min(written, (Number(seconds) + 1) * 1000);
}
