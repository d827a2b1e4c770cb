/** Trunk's first-parent line, numbered from old to new, as far back as the branches in question began. */
import { allSettled } from '../base/tasks.js';
import { reachable, readGraph } from '../git/objects.js';
import { type Git, linesOf } from '../git/run.js';
import { eachDiff } from './diffs.js';

export interface TrunkLine {
  commits: string[];
  /** The position of the first commit of the line that has this one in its history; -1 if they all do. */
  joined(commit: string): number;
  parentOf(position: number): string | undefined;
  /** Those of the commits that are not ancestors of another. */
  newest(commits: readonly string[]): string[];
}

export interface Touch {
  position: number;
  /** `mode oid` after that commit. */
  value: string;
}

export interface TrunkChanges {
  /** In order of position. */
  touches: Map<string, Touch[]>;
  /** How many paths each commit changed. */
  widths: number[];
}

/** `forks` are commits of trunk from which branches set out. */
export async function readTrunkLine(git: Git, tip: string, forks: readonly string[]): Promise<TrunkLine> {
  const floor = await commonAncestors(git, forks);
  const graph = await readGraph(git, [tip], floor);
  const commits: string[] = [];
  for (let commit: string | undefined = tip; commit && graph.has(commit); commit = graph.get(commit)?.[0]) {
    commits.push(commit);
  }
  commits.reverse();

  const joined = new Map<string, number>();
  for (const [position, commit] of commits.entries()) {
    const pending = [commit];
    for (let next = pending.pop(); next; next = pending.pop()) {
      if (joined.has(next) || !graph.has(next)) continue;
      joined.set(next, position);
      pending.push(...(graph.get(next) ?? []));
    }
  }
  // The floor is in no graph, and the line may pass it by: it then joins with the first commit that reaches it.
  for (const [commit, parents] of graph) {
    const position = joined.get(commit) ?? commits.length;
    for (const parent of parents.filter((one) => floor.includes(one))) {
      joined.set(parent, Math.min(position, joined.get(parent) ?? position));
    }
  }

  const joinedAt = (commit: string): number => joined.get(commit) ?? -1;
  return {
    commits,
    joined: joinedAt,
    parentOf: (position) => graph.get(commits[position] ?? '')?.[0],
    newest(candidates) {
      const last = Math.max(...candidates.map(joinedAt));
      const onLine = candidates.find((commit) => commit === commits[last]);
      if (onLine || candidates.length === 1) return onLine ? [onLine] : [...candidates];
      const older = reachable(
        graph,
        candidates.flatMap((commit) => graph.get(commit) ?? []),
      );
      return candidates.filter((commit) => graph.has(commit) && !older.has(commit));
    },
  };
}

const FEW_FORKS = 8;
/** As many as fit on a command line on every system. */
const MOST_FORKS = 3000;

async function commonAncestors(git: Git, forks: readonly string[]): Promise<string[]> {
  if (forks.length === 1) return [...forks];
  // Git walks from each to the answer so far. Newest first, those walks add up to one; in any other order, to many.
  const sorted =
    forks.length > FEW_FORKS ? await git.lines(['rev-list', '--no-walk', '--stdin'], { input: linesOf(forks) }) : forks;
  let floor: string[] = [];
  for (let at = 0; at < sorted.length && (at === 0 || floor.length > 0); at += MOST_FORKS) {
    floor = await git.lines(['merge-base', '--octopus', ...floor, ...sorted.slice(at, at + MOST_FORKS)], {
      allow: [1],
    });
  }
  return floor;
}

/** What each commit from `start` on did to the wanted paths. Git need not wait to be told which those are. */
export async function readTrunkChanges(
  git: Git,
  line: TrunkLine,
  start: number,
  wanted: Promise<ReadonlySet<string>>,
): Promise<TrunkChanges> {
  const changes: TrunkChanges = { touches: new Map(), widths: [] };
  const spans = line.commits.flatMap((to, position) => {
    const from = line.parentOf(position);
    return from && position >= start ? { from, to, position } : [];
  });
  let known: ReadonlySet<string> | undefined;
  const reading = eachDiff(git, spans, (diff, at) => {
    const position = spans[at]?.position ?? 0;
    changes.widths[position] = diff.size;
    for (const [file, value] of diff) {
      if (known && !known.has(file)) continue;
      const touches = changes.touches.get(file) ?? [];
      if (touches.push({ position, value }) === 1) changes.touches.set(file, touches);
    }
  });
  await allSettled([reading, wanted.then((files) => (known = files))]);
  for (const file of changes.touches.keys()) if (!known?.has(file)) changes.touches.delete(file);
  return changes;
}

/** The `mode oid` of a wanted path at a position, if one of the commits that were read had changed it by then. */
export function valueAt({ touches }: TrunkChanges, file: string, position: number): string | undefined {
  return touches.get(file)?.findLast((touch) => touch.position <= position)?.value;
}
