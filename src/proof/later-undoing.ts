import { reachable } from '../git/objects.js';
import type { Repository } from '../git/repository.js';
import { type Claim, SAMPLED_PATHS } from './added-lines.js';
import { type Diff, eachDiff, isDeletion } from './diffs.js';
import { type Case, forkAt, MAX_SERIES } from './fork.js';
import type { Lab, Trial } from './trial-merge.js';
import { type TrunkChanges, type TrunkLine, valueAt } from './trunk-line.js';

/** Trunk's line, and the position on it at which each case was found. */
export interface Search {
  repo: Repository;
  lab: Lab;
  line: TrunkLine;
  changes: TrunkChanges;
  found: Map<Case, number>;
}

interface Stage {
  commit: string;
  base: string;
  end: string;
}

/**
 * Heads with a commit that takes back part of what landed. Their net change has shrunk, so trunk still holds all of
 * it, yet that commit is work which trunk lacks. It shows as two commits that trunk both holds, while it does not
 * hold the way from the earlier to the later.
 */
export async function findLaterUndoing({ repo, lab, line, changes, found }: Search): Promise<string[]> {
  const stages = [...found]
    .filter(([{ own }]) => own.size > 1 && own.size <= MAX_SERIES)
    .flatMap(([one, position]) =>
      stagesOf(one, line).map((stage) => ({ ...stage, one, position, container: line.commits[position] ?? '' })),
    );
  const spans = stages.flatMap(({ base, commit, end }) => [
    { from: base, to: commit },
    { from: commit, to: end },
  ]);
  const claims: ((typeof stages)[number] & Claim)[] = [];
  let before: Diff = new Map();
  await eachDiff(repo.git, spans, (diff, at) => {
    const stage = stages[(at - 1) / 2];
    // Only a path that is changed again can be taken back, and not one that trunk has just as it ended up.
    const mayUndo = ([file, value]: [string, string]): boolean =>
      before.has(file) && (isDeletion(value) || valueAt(changes, file, stage?.position ?? -1) !== value);
    if (!stage) before = diff;
    const paths = stage ? [...diff].filter(mayUndo).map(([file]) => file) : [];
    if (stage && paths.length > 0) claims.push({ ...stage, head: stage.commit, paths: paths.slice(0, SAMPLED_PATHS) });
  });
  let suspects = await lab.plausible(claims);

  const narrow = async (held: boolean, span: (stage: Stage) => Omit<Trial, 'container'>): Promise<void> => {
    const answers = await lab.run(suspects.map((stage) => ({ container: stage.container, ...span(stage) })));
    suspects = suspects.filter((_, at) => answers[at] === held);
  };
  await narrow(false, ({ commit, end }) => ({ base: commit, head: end }));
  await narrow(true, ({ base, commit }) => ({ base, head: commit }));
  await narrow(true, ({ base, end }) => ({ base, head: end }));
  return suspects.map(({ one }) => one.head);
}

/** Each earlier commit, with the last one that has the same merge base: a merge of trunk brings changes of its own. */
function stagesOf({ own, base: lastBase }: Case, line: TrunkLine): Stage[] {
  const ends = new Map<string, string>();
  return [...own.keys()].flatMap((commit) => {
    const base = line.newest(forkAt(own, commit).points)[0] ?? lastBase;
    const end = ends.get(base);
    if (end === undefined) ends.set(base, commit);
    return end !== undefined && reachable(own, [end]).has(commit) ? { commit, base, end } : [];
  });
}
