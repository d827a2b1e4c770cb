/**
 * Git would refuse to overwrite an edit. But an ignored file, another repository's, a staged one or text that a filter
 * strips it replaces without a word, and its listings overlook most of those. So this looks at the disk.
 */
import path from 'node:path';
import { lstatIfAny, namesIn } from '../base/files.js';
import type { Step } from '../git/changes.js';
import type { Checkout, Repository } from '../git/repository.js';
import { GITLINK, type IndexEntry, readIndex, readStatus } from '../git/status.js';
import { foldersOf, isUnder } from '../worktree/patterns.js';
import { filtersOf, findHiddenChanges } from './hidden-changes.js';
import { statEntry } from './scan.js';

function addedBy(steps: readonly Step[]): Set<string> {
  const isNew = ({ before, after }: Step): boolean =>
    after !== undefined && (!before || (before.mode === GITLINK) !== (after.mode === GITLINK));
  return new Set(steps.filter(isNew).map(({ file }) => file));
}

/** What stands where new files and their folders are to come, other than tracked files that go. */
export function occupants(where: string, steps: readonly Step[]): string[] {
  const stats = (file: string): ReturnType<typeof lstatIfAny> => lstatIfAny(path.join(where, file));
  const going = steps.filter(({ before }) => before && before.mode !== GITLINK).map(({ file }) => file);
  const [exact, byLowerCase] = [new Set(going), new Map(going.map((file) => [file.toLowerCase(), file]))];
  // Some file systems show a file under any spelling of its name.
  const goes = (file: string): boolean => {
    const twin = byLowerCase.get(file.toLowerCase());
    return exact.has(file) || (twin !== undefined && stats(twin)?.ino === stats(file)?.ino);
  };
  const submodules = new Set(steps.filter(({ before }) => before?.mode === GITLINK).map(({ file }) => file));
  const within = (file: string): string[] => {
    if (!stats(file)?.isDirectory()) return goes(file) ? [] : [file];
    const names = namesIn(path.join(where, file));
    return names.includes('.git') ? [file] : names.flatMap((name) => within(`${file}/${name}`));
  };
  return [...addedBy(steps)].flatMap((file) => {
    for (const folder of [...foldersOf([file])].reverse()) {
      const found = stats(folder);
      if (!found) return [];
      if (!found.isDirectory()) return within(folder);
      if (submodules.has(folder)) return namesIn(path.join(where, folder)).length > 0 ? [folder] : [];
    }
    return stats(file) ? within(file) : [];
  });
}

/**
 * Those of the chosen tracked files that hold something which `git status` does not show. Git does refuse to overwrite
 * one behind an index flag, but judges it by its size and the second in which it changed.
 */
export async function hiddenEdits(
  repo: Repository,
  checkout: Checkout,
  isChosen: (file: string, entry: IndexEntry) => boolean,
): Promise<string[]> {
  const index = await readIndex(repo.git.at(checkout.gitDir, checkout.path));
  const chosen = new Map([...index].filter(([file, entry]) => isChosen(file, entry)));
  return findHiddenChanges(repo, { ...checkout, entryOf: (file) => statEntry(checkout.path, file) }, chosen);
}

/** The checkout's own files that those steps would write over. */
export async function filesInTheWay(repo: Repository, checkout: Checkout, steps: readonly Step[]): Promise<string[]> {
  const git = repo.git.at(checkout.gitDir, checkout.path);
  const touched = new Set(steps.map(({ file }) => file));
  const [{ changed }, filters] = await Promise.all([
    readStatus(git, { untracked: 'no' }),
    filtersOf(git, [...touched]),
  ]);
  const added = addedBy(steps);
  const folders = foldersOf(added);
  const edits = changed.filter((file) => touched.has(file) || isUnder(added, file) || folders.has(file));
  const mayHide = (file: string, { assumeUnchanged, skipWorktree }: IndexEntry): boolean =>
    touched.has(file) &&
    !edits.includes(file) &&
    (assumeUnchanged || skipWorktree || (filters.get(file) ?? 'lfs') !== 'lfs');
  const hidden = (await hiddenEdits(repo, checkout, mayHide)).map((file) => `${file} (hidden from \`git status\`)`);
  return [...new Set([...edits, ...hidden, ...occupants(checkout.path, steps)])];
}
