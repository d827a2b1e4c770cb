/** Which of the changes that a confined lane made to its copy of the refs may reach the repository. */
import { HEADS } from '../git/refs.js';

/** Commits and tags by the full names of their refs. */
export type RefValues = ReadonlyMap<string, string>;

export interface Sides {
  /** The repository's refs when the copy was last brought up to date. */
  base: RefValues;
  copy: RefValues;
  real: RefValues;
  /** The branches that the lane was given or has made. */
  own: ReadonlySet<string>;
  /** The branch that its HEAD is on, which it cannot delete. */
  head?: string;
  /** It cannot make this one, even where the repository lacks it. */
  trunk?: string;
}

export interface Change {
  ref: string;
  from?: string;
  to?: string;
}

export interface Verdicts {
  /** For the repository. */
  published: Change[];
  /** Changes to branches, which are taken back. */
  refused: Change[];
  /** Changes to tags and other refs, which last in the copy until the repository changes the same ref. */
  unshared: Change[];
}

export function judgeRefs({ base, copy, real, own, head, trunk }: Sides): Verdicts {
  const verdicts: Verdicts = { published: [], refused: [], unshared: [] };
  // A push moves it, and a tree counts as pushed by it.
  const tracksOwn = (ref: string): boolean => {
    const branch = ref.replace(/^refs\/remotes\/[^/]+\//, HEADS);
    return branch !== ref && branch !== trunk && own.has(branch);
  };
  for (const ref of new Set([...base.keys(), ...copy.keys()])) {
    const change = { ref, from: base.get(ref), to: copy.get(ref) };
    if (change.to === change.from || change.to === real.get(ref)) continue;
    const isUncontested = real.get(ref) === change.from;
    if (ref.startsWith(HEADS)) {
      const isOwn = own.has(ref) || (change.from === undefined && ref !== trunk);
      const isAllowed = isOwn && isUncontested && (change.to !== undefined || ref !== head);
      verdicts[isAllowed ? 'published' : 'refused'].push(change);
    } else if (isUncontested) verdicts[tracksOwn(ref) ? 'published' : 'unshared'].push(change);
  }
  return verdicts;
}

export function withChanges(values: RefValues, changes: readonly Change[]): Map<string, string> {
  const changed = new Map(values);
  for (const { ref, to } of changes) {
    if (to === undefined) changed.delete(ref);
    else changed.set(ref, to);
  }
  return changed;
}

export function changesBetween(before: RefValues, after: RefValues): Change[] {
  return [...new Set([...before.keys(), ...after.keys()])]
    .map((ref) => ({ ref, from: before.get(ref), to: after.get(ref) }))
    .filter(({ from, to }) => from !== to);
}
