/** Looks for a commit on one trunk tip's line that holds a branch's whole net change. A fixed number of git processes. */
import { reachable } from '../git/objects.js';
import type { Repository } from '../git/repository.js';
import { type Candidate, findIdentical, rankCandidates } from './candidates.js';
import { type Diff, patchIds, readDiffs, type Span } from './diffs.js';
import { runTrials } from './trial-merge.js';
import { readTrunkChanges, readTrunkLine, type TrunkLine } from './trunk-line.js';

/** A head that is not an ancestor of the tip. */
export interface Fork {
  head: string;
  /** Parents by commit, of the commits that trunk does not have. */
  own: ReadonlyMap<string, readonly string[]>;
  /** The commits of trunk that those have as parents. */
  points: string[];
}

export interface Landing {
  commit: string;
  /** Whether that one commit brought all of it, as a squash does. */
  whole: boolean;
}

export interface ContentProofs {
  landed: Map<string, Landing>;
  /** The paths of each branch's net change: only a new commit that touches one can change the answer. */
  paths: Map<string, string[]>;
}

interface Case extends Fork {
  base: string;
  net: Diff;
  start: number;
  untried: Candidate[];
}

const FIRST_ROUND = 2;
const SECOND_ROUND = 16;
/** Past this many commits of its own, a branch is judged by its net change alone. */
const MAX_SERIES = 500;

export async function proveByContent(repo: Repository, tip: string, forks: readonly Fork[]): Promise<ContentProofs> {
  const proofs: ContentProofs = { landed: new Map(), paths: new Map() };
  if (forks.length === 0) return proofs;
  const line = await readTrunkLine(repo.git, tip, [...new Set(forks.flatMap(({ points }) => points))]);
  // With two merge bases there is no one net change to look for.
  const based = forks.flatMap((fork) => {
    const [base, ...others] = line.newest(fork.points);
    return base && others.length === 0 ? { ...fork, base } : [];
  });
  const nets = await readDiffs(
    repo.git,
    based.map(({ base, head }) => ({ from: base, to: head })),
  );
  const cases = based
    .map((fork, at): Case => ({ ...fork, net: nets[at] ?? new Map(), start: line.joined(fork.base), untried: [] }))
    .filter(({ net }) => net.size > 0);
  const wanted = new Set(cases.flatMap(({ net }) => [...net.keys()]));
  const from = cases.reduce((least, { start }) => Math.min(least, start), line.commits.length);
  const changes = await readTrunkChanges(repo.git, line, from, wanted);

  const found = new Map<Case, number>();
  for (const one of cases) {
    proofs.paths.set(one.head, [...one.net.keys()]);
    // The base's own changes are not a landing.
    if (line.commits[one.start] === one.base) one.start += 1;
    const position = findIdentical(one.net, one.start, changes);
    if (position === undefined) one.untried = rankCandidates(one.net, one.start, changes);
    else found.set(one, position);
  }

  const open = (): Case[] => cases.filter((one) => !found.has(one) && one.untried.length > 0);
  const tryOut = async (choose: (one: Case) => number[]): Promise<void> => {
    const trials = open().flatMap((one) =>
      choose(one).flatMap((position) => {
        const trial = { head: one.head, base: one.base, container: line.commits[position] ?? '', one, position };
        // Merging a change into a commit that has it can conflict, when trunk edited the lines around it first. So
        // the squash is also made again, on the commit's parent.
        return position > line.joined(one.base) ? [trial, { ...trial, into: line.parentOf(position) }] : trial;
      }),
    );
    for (const [at, holds] of (await runTrials(repo, trials)).entries()) {
      const trial = trials[at];
      if (holds && trial) found.set(trial.one, Math.min(trial.position, found.get(trial.one) ?? trial.position));
    }
  };
  const next = (one: Case, amount: number): number[] => one.untried.splice(0, amount).map(({ position }) => position);
  await tryOut((one) => next(one, FIRST_ROUND));
  const crowded = open().filter(({ untried }) => untried.length > SECOND_ROUND);
  const equivalent = await findPatchEquivalents(repo, line, crowded);
  await tryOut((one) => {
    const latest = one.untried.reduce((last, { position }) => Math.max(last, position), 0);
    return [...new Set([...(equivalent.get(one) ?? []), ...next(one, SECOND_ROUND), latest])];
  });

  const undone = await findLaterUndoing(repo, line, found);
  for (const [{ head, net }, position] of found) {
    const whole = [...net.keys()].every((file) =>
      changes.touches.get(file)?.some((touch) => touch.position === position),
    );
    if (!undone.has(head)) proofs.landed.set(head, { commit: line.commits[position] ?? '', whole });
  }
  return proofs;
}

function ownSpans({ own }: Fork): Span[] {
  return own.size > MAX_SERIES ? [] : [...own].flatMap(([to, [from, other]]) => (from && !other ? { from, to } : []));
}

/** On busy paths overlap says little. The commits with the patch ID of the net change, or of the series, stand out. */
async function findPatchEquivalents(repo: Repository, line: TrunkLine, cases: Case[]): Promise<Map<Case, number[]>> {
  const narrow = ({ untried }: Case): number[] =>
    untried.filter(({ overlap, width }) => overlap === width).map(({ position }) => position);
  const ofTrunk = [...new Set(cases.flatMap(narrow))].map((position) => ({
    from: line.parentOf(position) ?? '',
    to: line.commits[position] ?? '',
  }));
  const ofBranches = cases.flatMap((one) => [{ from: one.base, to: one.head }, ...ownSpans(one)]);
  // A partial clone may lack the blobs, and this only widens the search.
  const ids = await patchIds(repo.git, [...ofTrunk, ...ofBranches]).catch(() => new Map<string, string[]>());
  return new Map(
    cases.map((one) => {
      const own = new Set([...one.own.keys()].flatMap((commit) => ids.get(commit) ?? []));
      const matches = narrow(one).filter((position) =>
        ids.get(line.commits[position] ?? '')?.some((id) => own.has(id)),
      );
      return [one, matches.sort((a, b) => b - a).slice(0, 3)];
    }),
  );
}

/**
 * Heads with a commit that takes back part of what landed. Their net change has shrunk, so trunk still holds all of
 * it, yet that commit is work which trunk lacks. It shows as two commits that trunk both holds, while it does not
 * hold the way from the earlier to the later.
 */
async function findLaterUndoing(repo: Repository, line: TrunkLine, found: Map<Case, number>): Promise<Set<string>> {
  const series = [...found].filter(([{ own }]) => own.size > 1 && own.size <= MAX_SERIES);
  const steps = series.flatMap(([one]) => [...one.own].map(([to, [from = to]]) => ({ one, from, to })));
  const diffs = await readDiffs(repo.git, steps);
  const touched = new Map<Case, Set<string>>();
  const revisited = new Set<Case>();
  for (const [at, { one }] of steps.entries()) {
    const seen = touched.get(one) ?? new Set<string>();
    touched.set(one, seen);
    for (const file of diffs[at]?.keys() ?? []) {
      if (seen.has(file)) revisited.add(one);
      seen.add(file);
    }
  }

  const earlier = series.flatMap(([one, position]) =>
    (revisited.has(one) ? stagesOf(one, line) : []).map((stage) => ({
      ...stage,
      one,
      container: line.commits[position] ?? '',
    })),
  );
  const restLanded = await runTrials(
    repo,
    earlier.map(({ container, commit, end }) => ({ container, base: commit, head: end })),
  );
  const suspects = earlier.filter((_, at) => !restLanded[at]);
  const landed = await runTrials(
    repo,
    suspects.flatMap(({ container, base, commit, end }) => [commit, end].map((head) => ({ container, base, head }))),
  );
  return new Set(suspects.filter((_, at) => landed[2 * at] && landed[2 * at + 1]).map(({ one }) => one.head));
}

/** Each earlier commit, with the last one that has the same merge base: a merge of trunk brings changes of its own. */
function stagesOf({ own, base: lastBase }: Case, line: TrunkLine): { commit: string; base: string; end: string }[] {
  const ends = new Map<string, string>();
  return [...own.keys()].flatMap((commit) => {
    const base = line.newest(forkAt(own, commit).points)[0] ?? lastBase;
    const end = ends.get(base);
    if (end === undefined) ends.set(base, commit);
    return end !== undefined && reachable(own, [end]).has(commit) ? { commit, base, end } : [];
  });
}

/** The part of a graph of commits that trunk lacks which `head` reaches, the head first. */
export function forkAt(graph: Fork['own'], head: string): Fork {
  const own = new Map([...reachable(graph, [head])].map((commit) => [commit, graph.get(commit) ?? []]));
  return { head, own, points: [...new Set([...own.values()].flat().filter((parent) => !graph.has(parent)))] };
}
