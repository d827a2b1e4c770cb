/** The steps of a merge proof all look at where a branch left trunk and at its own commits, and share these types. */
import { reachable } from '../git/objects.js';
import type { Candidate } from './candidates.js';
import type { Diff } from './diffs.js';

/** A head that is not an ancestor of the tip. */
export interface Fork {
  head: string;
  /** Parents by commit, of the commits that trunk does not have. */
  own: ReadonlyMap<string, readonly string[]>;
  /** The commits of trunk that those have as parents. */
  points: string[];
}

/** A fork with one merge base. `start` is the first position on trunk's line that could hold its net change. */
export interface Case extends Fork {
  base: string;
  net: Diff;
  start: number;
  untried: Candidate[];
}

/** Past this many commits of its own, a branch is judged by its net change alone. */
export const MAX_SERIES = 500;

/** The part of a graph of commits that trunk lacks which `head` reaches, the head first. */
export function forkAt(graph: Fork['own'], head: string): Fork {
  const own = new Map([...reachable(graph, [head])].map((commit) => [commit, graph.get(commit) ?? []]));
  return { head, own, points: [...new Set([...own.values()].flat().filter((parent) => !graph.has(parent)))] };
}
