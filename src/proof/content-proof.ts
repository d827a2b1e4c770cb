/** Looks for a commit on one trunk tip's line that holds a branch's whole net change. A fixed number of git processes. */
import type { Repository } from '../git/repository.js';
import { findIdentical, rankCandidates } from './candidates.js';
import { readDiffs } from './diffs.js';
import type { Case, Fork } from './fork.js';
import { findLaterUndoing } from './later-undoing.js';
import { runTrials } from './trial-merge.js';
import { readTrunkChanges, readTrunkLine } from './trunk-line.js';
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

  const renamed = await followRenames(
    repo,
    line,
    changes,
    cases.filter((one) => !found.has(one)),
  );
  for (const [one, { net, untried }] of renamed) {
    one.untried = untried;
    proofs.paths.set(one.head, [...one.net.keys(), ...net.keys()]);
  }
  await tryOut((one) => (renamed.has(one) ? next(one, FIRST_ROUND) : []));

  const undone = await findLaterUndoing(repo, line, found);
  for (const [{ head, net }, position] of found) {
    const whole = [...net.keys()].every((file) =>
      changes.touches.get(file)?.some((touch) => touch.position === position),
    );
    if (!undone.has(head)) proofs.landed.set(head, { commit: line.commits[position] ?? '', whole });
  }
  return proofs;
}
