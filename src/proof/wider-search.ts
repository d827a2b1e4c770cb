/** Further candidates for the branches that path overlap did not settle. None of this is proof. */
import type { Repository } from '../git/repository.js';
import { type Candidate, rankCandidates } from './candidates.js';
import { isDeletion, patchIds, readRenames, type Span } from './diffs.js';
import { type Case, type Fork, MAX_SERIES } from './fork.js';
import { readTrunkChanges, type TrunkChanges, type TrunkLine } from './trunk-line.js';

/** Where trunk renamed a file that the branch edits, the landing is among the commits to the new path. */
export async function followRenames(
  repo: Repository,
  line: TrunkLine,
  { touches }: TrunkChanges,
  cases: readonly Case[],
): Promise<Map<Case, Pick<Case, 'net' | 'untried'>>> {
  const deletions = ({ net, start }: Case): number[] =>
    [...net]
      .flatMap(([file, value]) => (isDeletion(value) ? [] : (touches.get(file) ?? [])))
      .flatMap(({ position, value }) => (position >= start && isDeletion(value) ? position : []));
  const affected = cases.filter((one) => deletions(one).length > 0);
  const spans = [...new Set(affected.flatMap(deletions))].map((position) => spanAt(line, position));
  const renames = await readRenames(repo.git, spans).catch(() => new Map<string, string>());
  const moved = affected
    .filter(({ net }) => [...net.keys()].some((file) => renames.has(file)))
    .map((one) => ({ one, net: new Map([...one.net].map(([file, value]) => [renames.get(file) ?? file, value])) }));
  const from = moved.reduce((least, { one }) => Math.min(least, one.start), line.commits.length);
  const wanted = new Set(moved.flatMap(({ net }) => [...net.keys()]));
  const changes = await readTrunkChanges(repo.git, line, from, Promise.resolve(wanted));
  return new Map(moved.map(({ one, net }) => [one, { net, untried: rankCandidates(net, one.start, changes) }]));
}

function spanAt(line: TrunkLine, position: number): Span {
  return { from: line.parentOf(position) ?? '', to: line.commits[position] ?? '' };
}

function ownSpans({ own }: Fork): Span[] {
  return own.size > MAX_SERIES ? [] : [...own].flatMap(([to, [from, other]]) => (from && !other ? { from, to } : []));
}

/** On busy paths overlap says little. The commits with the patch ID of the net change, or of the series, stand out. */
export async function findPatchEquivalents(
  repo: Repository,
  line: TrunkLine,
  cases: Case[],
): Promise<Map<Case, Candidate[]>> {
  const narrow = ({ untried }: Case): Candidate[] => untried.filter(({ overlap, width }) => overlap === width);
  const ofTrunk = [...new Set(cases.flatMap(narrow).map(({ position }) => position))].map((at) => spanAt(line, at));
  const ofBranches = cases.flatMap((one) => [{ from: one.base, to: one.head }, ...ownSpans(one)]);
  // A partial clone may lack the blobs, and this only widens the search.
  const ids = await patchIds(repo.git, [...ofTrunk, ...ofBranches]).catch(() => new Map<string, string[]>());
  return new Map(
    cases.map((one) => {
      const own = new Set([...one.own.keys()].flatMap((commit) => ids.get(commit) ?? []));
      const matches = narrow(one).filter(({ position }) =>
        ids.get(line.commits[position] ?? '')?.some((id) => own.has(id)),
      );
      return [one, matches.sort((a, b) => b.position - a.position).slice(0, 3)];
    }),
  );
}
