/** Which lanes would conflict. Only those whose paths meet are really merged, each as it would stand on trunk. */

import type { Change } from '../git/changes.js';
import { mergeCommits } from '../git/merges.js';
import { lookUp } from '../git/objects.js';
import { mergingGit } from '../git/repository.js';
import { foldersOf } from '../worktree/patterns.js';
import type { Workspace } from '../worktree/workspace.js';
import { trialMerges } from './merge-cache.js';
import { type KnownLane, needsOf, type Overview } from './overview.js';
import type { Survey, Surveyed } from './survey.js';

export interface Clash {
  /** Two lanes, or a lane and then trunk. */
  lanes: [string, string];
  files: string[];
  with_trunk: boolean;
}

export interface Conflicts {
  conflicts: Clash[];
  /** They change the same files, and merge cleanly. */
  overlaps: Clash[];
  /** The lanes with something to land, in an order that sets few aside. */
  order: string[];
}

interface Footprint {
  files: Set<string>;
  folders: Set<string>;
  /** Folders that may have been renamed, since it deletes from them and adds elsewhere. */
  left: Set<string>;
  /** Folders that it adds to. */
  grown: Set<string>;
}

const footprints = new WeakMap<readonly Change[], Footprint>();

function footprintOf(changes: readonly Change[]): Footprint {
  const files = (kind?: string): string[] => changes.filter((one) => !kind || one.kind === kind).map((one) => one.path);
  const known = footprints.get(changes) ?? {
    files: new Set(files()),
    folders: foldersOf(files()),
    left: foldersOf(files('A').length > 0 ? files('D') : []),
    grown: foldersOf(files('A')),
  };
  footprints.set(changes, known);
  return known;
}

function common(one: ReadonlySet<string>, other: ReadonlySet<string>): string[] {
  return one.size > other.size ? common(other, one) : [...one].filter((name) => other.has(name));
}

/** The files that both change, or `undefined` if the two cannot conflict. */
function meeting(changes: readonly Change[], others: readonly Change[]): string[] | undefined {
  const [a, b] = [footprintOf(changes), footprintOf(others)];
  const files = common(a.files, b.files);
  const collides = (one: Footprint, other: Footprint): boolean =>
    common(one.files, other.folders).length + common(one.left, other.grown).length > 0;
  return files.length > 0 || collides(a, b) || collides(b, a) ? files.sort() : undefined;
}

/** Pairs beyond `mostMerges` that have never been tried are left out, until a later call gets to them. */
export async function findConflicts(
  workspace: Workspace,
  overview: Overview,
  survey: Survey,
  mostMerges: number,
): Promise<Conflicts> {
  const { repo, tip, inLab } = survey;
  const found: Conflicts = { conflicts: [], overlaps: [], order: [] };
  const note = (
    lanes: Clash['lanes'],
    shared: string[],
    conflicts: string[] | undefined,
    with_trunk: boolean,
  ): void => {
    if (conflicts) found.conflicts.push({ lanes, files: conflicts, with_trunk });
    else if (shared.length > 0) found.overlaps.push({ lanes, files: shared, with_trunk });
  };
  const commits = new Map(survey.lanes.filter(({ changes }) => changes.length > 0).map((one) => [one, one.commit]));
  const stuck = new Map<Surveyed, string[]>();

  const nearTrunk = [...commits.keys()].flatMap((one) => {
    // Trunk may have undone a part that has landed, which leaves no change to show for it.
    const shared = meeting(one.changes, one.trunkChanges) ?? (one.landed.length > 0 ? [] : undefined);
    return shared ? { one, shared } : [];
  });
  const [trunkTree] = tip && nearTrunk.length > 0 ? await lookUp(repo.git, [`${tip}^{tree}`]) : [];
  if (tip && trunkTree) {
    const pairs = nearTrunk.map(({ one }) => [survey.commit(trunkTree, [tip, ...one.landed]), one.commit] as const);
    const merges = await mergeCommits(mergingGit(repo), pairs, inLab);
    for (const [at, { one, shared }] of nearTrunk.entries()) {
      const { tree = '', conflicts } = merges[at] ?? {};
      if (conflicts) stuck.set(one, conflicts);
      else if (tree === trunkTree) commits.delete(one);
      else commits.set(one, survey.commit(tree, [tip, one.commit]));
      if (commits.has(one)) note([one.lane.name, overview.trunk?.branch ?? ''], shared, conflicts, true);
    }
  }

  const lanes = [...commits.keys()];
  const pairs = lanes.flatMap((a, at) =>
    lanes.slice(at + 1).flatMap((b) => {
      const shared = meeting(a.changes, b.changes);
      return shared ? { a, b, shared } : [];
    }),
  );
  const stuckTrees = await lookUp(
    repo.git,
    [...stuck.keys()].map(({ commit }) => `${commit}^{tree}`),
    inLab,
  );
  const treeOf = new Map([...stuck.keys()].map((one, at) => [one, stuckTrees[at]]));
  // A lane that cannot stand on trunk gets only the other's own changes, or it would meet trunk's again.
  const sidesOf = (a: Surveyed, b: Surveyed): [string, string] => {
    const [one, other] = stuck.has(a) ? [a, b] : [b, a];
    const tree = treeOf.get(one);
    return tree ? [survey.commit(tree, [other.from]), other.commit] : [commits.get(a) ?? '', commits.get(b) ?? ''];
  };
  const merges = await trialMerges(
    workspace,
    pairs.map(({ a, b }) => sidesOf(a, b)),
    inLab,
    mostMerges,
  );
  for (const [at, { a, b, shared }] of pairs.entries()) {
    if (merges[at] === undefined) continue;
    const all = merges[at] ?? undefined;
    // A lane that conflicts with trunk does so too with any lane that has trunk's change.
    const theirs = all?.filter(
      (file) => shared.includes(file) || ![a, b].some((one) => stuck.get(one)?.includes(file)),
    );
    note([a.lane.name, b.lane.name], shared, all?.length && !theirs?.length ? undefined : theirs, false);
  }
  found.order = landingOrder(
    overview,
    lanes.map(({ lane }) => lane),
    found.conflicts,
  );
  return found;
}

/** Needs come first. Otherwise the lane that shuts out the fewest others goes next, and those that would be set aside go last. */
function landingOrder(overview: Overview, lanes: readonly KnownLane[], conflicts: readonly Clash[]): string[] {
  const rivals = new Map(lanes.map(({ name }) => [name, [] as string[]]));
  const shutOut = new Set<string>();
  for (const {
    lanes: [a, b],
    with_trunk,
  } of conflicts) {
    if (with_trunk) shutOut.add(a);
    else
      for (const [one, other] of [
        [a, b],
        [b, a],
      ] as const)
        rivals.get(one)?.push(other);
  }
  const left = new Map(lanes.map((lane) => [lane.name, needsOf(overview, lane).map(({ name }) => name)]));
  const order: string[] = [];
  while (left.size > 0) {
    const costOf = (name: string): number =>
      shutOut.has(name) || left.get(name)?.some((need) => shutOut.has(need))
        ? lanes.length
        : (rivals.get(name) ?? []).filter((other) => left.has(other) && !shutOut.has(other)).length;
    const costs = new Map([...left.keys()].map((name) => [name, costOf(name)]));
    const cost = (name: string): number => costs.get(name) ?? 0;
    const ready = [...left].filter(([, needs]) => !needs.some((need) => left.has(need))).map(([name]) => name);
    const next = (ready.length > 0 ? ready : [...left.keys()]).reduce((best, name) =>
      cost(name) < cost(best) ? name : best,
    );
    if (cost(next) === lanes.length) shutOut.add(next);
    else for (const other of rivals.get(next) ?? []) if (left.has(other)) shutOut.add(other);
    left.delete(next);
    order.push(next);
  }
  return order;
}
