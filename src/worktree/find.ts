import { HermesError } from '../base/errors.js';
import { isInside, realPath } from '../base/files.js';
import { didYouMean } from '../base/nearest.js';
import { firstFew, shellWord } from '../base/text.js';
import { type Registration, readRegistrations } from '../git/registrations.js';
import type { Repository } from '../git/repository.js';

/** Finds a tree by its name, its branch, or its path. */
export async function findTree(repo: Repository, wanted: string): Promise<Registration> {
  const all = await readRegistrations(repo);
  const trees = all.filter(({ place }) => place === 'tree');
  const place = wanted === '' ? undefined : realPath(wanted);
  const found =
    trees.find(({ name }) => name === wanted) ??
    trees.find(({ branch }) => branch === wanted) ??
    trees.find(({ path }) => path === place || (wanted === '.' && isInside(path, place ?? '')));
  if (found) return found;
  const external = all.find((other) => other.place === 'external' && (other.path === place || other.name === wanted));
  if (external) {
    throw new HermesError(
      'not-found',
      `${external.path} is outside ${repo.treesDirs.join(' and ')}, so it is left alone.`,
      {
        hint: `Use \`git worktree\` for it, or take it over with \`hermes worktree adopt ${shellWord(external.path)}\`.`,
      },
    );
  }
  const names = trees.map(({ name }) => name);
  throw new HermesError('not-found', `There is no tree "${wanted}" in ${repo.root}.${didYouMean(wanted, names)}`, {
    hint: names.length > 0 ? `Its trees: ${firstFew(names, 8)}.` : 'It has no trees.',
  });
}
