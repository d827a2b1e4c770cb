/** Looks for a commit on one trunk tip's line that holds a branch's whole net change. A fixed number of git processes. */
import { allSettled } from '../base/tasks.js';
import type { Repository } from '../git/repository.js';
import { SAMPLED_PATHS } from './added-lines.js';
import { type Candidate, findIdentical, rankCandidates } from './candidates.js';
import { readDiffs } from './diffs.js';
import type { Case, Fork } from './fork.js';
import { findLaterUndoing, type Search } from './later-undoing.js';
import { FEW_TRIALS, Lab } from './trial-merge.js';
import { readTrunkChanges, readTrunkLine, valueAt } from './trunk-line.js';
import { findPatchEquivalents, followRenames } from './wider-search.js';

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

const FIRST_ROUND = 2;
const SECOND_ROUND = 16;

export async function proveByContent(repo: Repository, tip: string, forks: readonly Fork[]): Promise<ContentProofs> {
  const proofs: ContentProofs = { landed: new Map(), paths: new Map() };
  if (forks.length === 0) return proofs;
  const line = await readTrunkLine(repo.git, tip, [...new Set(forks.flatMap(({ points }) => points))]);
  // With two merge bases there is no one net change to look for.
  const based = forks.flatMap((fork) => {
    const [base, ...others] = line.newest(fork.points);
    return base && others.length === 0 ? { ...fork, base } : [];
  });
  const reading = readDiffs(
    repo.git,
    based.map(({ base, head }) => ({ from: base, to: head })),
  );
  const wanted = reading.then((nets) => new Set(nets.flatMap((net) => [...net.keys()])));
  const from = based.reduce((least, { base }) => Math.min(least, line.joined(base)), line.commits.length);
  const changes = await readTrunkChanges(repo.git, line, from, wanted);
  const nets = await reading;
  const cases = based
    .map((fork, at): Case => ({ ...fork, net: nets[at] ?? new Map(), start: line.joined(fork.base), untried: [] }))
    .filter(({ net }) => net.size > 0);

  const found = new Map<Case, number>();
  for (const one of cases) {
    proofs.paths.set(one.head, [...one.net.keys()]);
    // The base's own changes are not a landing.
    if (line.commits[one.start] === one.base) one.start += 1;
    const position = findIdentical(one.net, one.start, changes);
    if (position === undefined) one.untried = rankCandidates(one.net, one.start, changes);
    else found.set(one, position);
  }

  const lab = new Lab(repo);
  const undoings: Promise<string[]>[] = [];
  // What has been found is checked while the rest is still being looked for.
  const settle = (more: Search['found']): void => {
    for (const [one, position] of more) found.set(one, position);
    const undoing = findLaterUndoing({ repo, lab, line, changes, found: more });
    undoing.catch(() => {});
    undoings.push(undoing);
  };
  settle(new Map(found));
  const open = cases.filter((one) => !found.has(one));
  const undone = await searchByTrial({ repo, lab, line, changes }, open, proofs.paths, settle)
    .finally(() => Promise.allSettled(undoings))
    .then(async () => new Set((await Promise.all(undoings)).flat()))
    .finally(() => lab.close());
  for (const [{ head, net }, position] of found) {
    const whole = [...net.keys()].every((file) =>
      changes.touches.get(file)?.some((touch) => touch.position === position),
    );
    if (!undone.has(head)) proofs.landed.set(head, { commit: line.commits[position] ?? '', whole });
  }
  return proofs;
}

async function searchByTrial(
  search: Omit<Search, 'found'>,
  cases: readonly Case[],
  paths: ContentProofs['paths'],
  settle: (found: Search['found']) => void,
): Promise<void> {
  const { repo, line, changes } = search;
  const likeliest = await tryOut(search, cases, (one) => one.untried.splice(0, FIRST_ROUND));
  settle(likeliest);
  const unproved = cases.filter((one) => !likeliest.has(one));

  const amongMore = async (): Promise<Search['found']> => {
    const crowded = unproved.filter(({ untried }) => untried.length > SECOND_ROUND);
    const equivalent = await findPatchEquivalents(repo, line, crowded);
    return tryOut(search, unproved, (one) => {
      const latest = one.untried.toSorted((a, b) => b.position - a.position).slice(0, 1);
      return [...new Set([...(equivalent.get(one) ?? []), ...one.untried.splice(0, SECOND_ROUND), ...latest])];
    });
  };
  const underNewNames = async (): Promise<Search['found']> => {
    const renamed = await followRenames(repo, line, changes, unproved);
    for (const [one, { net }] of renamed) paths.set(one.head, [...one.net.keys(), ...net.keys()]);
    return tryOut(search, [...renamed.keys()], (one) => renamed.get(one)?.untried.slice(0, FIRST_ROUND) ?? []);
  };
  const [moved, more] = await allSettled([underNewNames(), amongMore()]);
  settle(new Map([...moved, ...more]));
}

/** Takes the first candidate that holds each case. The likeliest trial of each goes first, and most end there. */
async function tryOut(
  { lab, line, changes }: Omit<Search, 'found'>,
  cases: readonly Case[],
  choose: (one: Case) => Candidate[],
): Promise<Search['found']> {
  const found: Search['found'] = new Map();
  const queues = cases.map((one) =>
    choose(one).map((candidate) => {
      const { position } = candidate;
      const differing = [...one.net].filter(([file, value]) => valueAt(changes, file, position) !== value);
      const paths = differing.slice(0, SAMPLED_PATHS).map(([file]) => file);
      return { ...candidate, head: one.head, base: one.base, container: line.commits[position] ?? '', one, paths };
    }),
  );
  const plausible = new Set(await lab.plausible(queues.flat()));
  const waiting = queues.map((queue) =>
    queue
      .filter((trial) => plausible.has(trial))
      .flatMap((trial) => {
        // Merging a change into a commit that has it can conflict, when trunk edited the lines around it first. So the
        // squash is also made again, on the commit's parent. That cannot give a commit which changes other paths too.
        const maySquash = trial.position > line.joined(trial.base) && trial.overlap === trial.width;
        return maySquash ? [{ ...trial, into: line.parentOf(trial.position) }, trial] : trial;
      }),
  );
  for (const most of [waiting.flat().length > FEW_TRIALS ? 1 : 0, Number.POSITIVE_INFINITY]) {
    const trials = waiting.flatMap((queue) => queue.splice(0, most)).filter(({ one }) => !found.has(one));
    for (const [at, holds] of (await lab.run(trials)).entries()) {
      const trial = trials[at];
      if (holds && trial && !found.has(trial.one)) found.set(trial.one, trial.position);
    }
  }
  return found;
}
