import { HermesError } from '../base/errors.js';
import { didYouMean } from '../base/nearest.js';
import { firstFew } from '../base/text.js';
import type { Repository } from '../git/repository.js';
import { matchSaved, readSaved, type Saved } from './catalog.js';

/** The archives that a name means, newest first. Throws if there is none. */
export async function pickArchives(repo: Repository, wanted: string): Promise<[Saved, ...Saved[]]> {
  const archives = (await readSaved(repo)).filter(({ kind }) => kind === 'archive');
  const [newest, ...older] = matchSaved(archives, wanted);
  if (newest) return [newest, ...older];
  const names = [...new Set(archives.map(({ name }) => name))];
  throw new HermesError('not-found', `There is no archive "${wanted}" in ${repo.root}.${didYouMean(wanted, names)}`, {
    hint: names.length > 0 ? `Its archives: ${firstFew(names, 8)}.` : 'It has no archives.',
  });
}
