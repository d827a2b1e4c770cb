import { reachable } from '../git/objects.js';
import type { Repository } from '../git/repository.js';
import { readDiffs } from './diffs.js';
import { type Case, forkAt, MAX_SERIES } from './fork.js';
import { runTrials } from './trial-merge.js';
import type { TrunkLine } from './trunk-line.js';

/**
 * Heads with a commit that takes back part of what landed. Their net change has shrunk, so trunk still holds all of
 * it, yet that commit is work which trunk lacks. It shows as two commits that trunk both holds, while it does not
 * hold the way from the earlier to the later.
 */
export async function findLaterUndoing(
  repo: Repository,
  line: TrunkLine,
  found: Map<Case, number>,
): Promise<Set<string>> {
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
