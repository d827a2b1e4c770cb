/** Every lane of a repository: those with a record, and any other tree. */

import { PIN_REFS, pinOf } from '../archive/pins.js';
import { HermesError } from '../base/errors.js';
import { didYouMean } from '../base/nearest.js';
import { firstFew } from '../base/text.js';
import { HEADS, readRefs } from '../git/refs.js';
import { type Registration, readRegistration, readRegistrations } from '../git/registrations.js';
import { gitDirOf, type Repository } from '../git/repository.js';
import { treePath } from '../git/trees-dirs.js';
import { readBranchRefs, type Trunk, trunkAmong } from '../git/trunk.js';
import { findSpares } from '../worktree/spares.js';
import { readTreeRecord } from '../worktree/tree-record.js';
import type { Workspace } from '../worktree/workspace.js';
import type { Damage } from './read-log.js';
import { readLanes } from './read-log.js';
import { hasCommits, isBusy, type LaneRecord } from './record.js';

export interface KnownLane {
  name: string;
  record?: LaneRecord;
  tree?: Registration;
  branch: string | null;
  /** Of its tree, or else of its branch. `null` if it has neither. */
  head: string | null;
  /** The ref that holds its commits, if another program has removed its tree and its branch. */
  pin?: string;
}

export interface Overview {
  /** Also those that have nothing left but their record. */
  lanes: KnownLane[];
  trunk: Trunk | undefined;
  damage: Damage[];
}

/** A later tree may have been given the name of a lane that is gone. */
export function isTreeOf(record: LaneRecord, tree: Pick<Registration, 'adminDir'>): boolean {
  if (record.tree_id) return record.tree_id === readTreeRecord(tree.adminDir).id;
  // A remote lane leaves only a branch, and no tree of that name can be made except on it.
  return (record.queue !== undefined && record.state !== 'landed' && hasCommits(record)) || isBusy(record.state);
}

export async function treeOf(repo: Repository, record: LaneRecord): Promise<Registration | undefined> {
  const adminDir = gitDirOf(treePath(repo, record.tree));
  return adminDir && isTreeOf(record, { adminDir }) ? readRegistration(repo, adminDir) : undefined;
}

/** The pin of its tree. A remote lane has no tree here, so its pin is named after its run. */
export function lanePinOf(record: LaneRecord | undefined): string | undefined {
  const id = record?.tree_id ?? record?.run?.id;
  return record && id && pinOf(record.tree, id);
}

export async function readOverview({ repo, repoSettings }: Workspace): Promise<Overview> {
  const [registrations, refs, { records, damage }] = await Promise.all([
    readRegistrations(repo),
    readBranchRefs(repo),
    readLanes(repo),
  ]);
  const spares = new Set(findSpares(repo).map(({ name }) => name));
  const trees = new Map(
    registrations.filter(({ place, name }) => place === 'tree' && !spares.has(name)).map((tree) => [tree.name, tree]),
  );
  const lanes: KnownLane[] = [];
  for (const record of records) {
    const tree = trees.get(record.tree);
    if (tree && !isTreeOf(record, tree)) continue;
    const branch = tree ? tree.branch : record.branch;
    const head = tree ? tree.head : ((record.base && refs.get(HEADS + record.branch)?.oid) ?? null);
    lanes.push({ name: record.name, record, tree, branch, head });
  }
  const headless = lanes.filter(
    ({ record, head }) => !head && record && record.state !== 'landed' && hasCommits(record),
  );
  const pins = headless.length > 0 ? await readRefs(repo.git, PIN_REFS) : undefined;
  for (const lane of headless) lane.pin = [lanePinOf(lane.record)].find((ref) => ref && pins?.has(ref));
  const claimed = new Set(lanes.flatMap(({ name, record }) => [name, record?.tree]));
  for (const tree of trees.values())
    if (!claimed.has(tree.name)) lanes.push({ name: tree.name, tree, branch: tree.branch, head: tree.head });
  return { lanes, trunk: trunkAmong(repo, refs, repoSettings?.trunk), damage };
}

/** Those with work or a tree, and all of the newest run. */
export function currentLanes({ lanes }: Overview): KnownLane[] {
  const newest = lanes.findLast(({ record }) => record?.run)?.record?.run?.id;
  return lanes.filter(({ record, tree, head, pin }) => {
    const isOfNewest = newest !== undefined && record?.run?.id === newest && record.kind === 'batch';
    return (
      tree ||
      pin ||
      isOfNewest ||
      ((record?.pull || record?.following?.stuck) && !record.following?.ended && record.state !== 'landed') ||
      (record && isBusy(record.state)) ||
      (head && record?.state !== 'landed' && record?.kind !== 'attempt')
    );
  });
}

/** By its name or its branch. */
export function findLane(overview: Overview, wanted: string): KnownLane {
  const found =
    overview.lanes.find(({ name }) => name === wanted) ?? overview.lanes.find(({ branch }) => branch === wanted);
  if (found) return found;
  const names = currentLanes(overview).map(({ name }) => name);
  throw new HermesError('not-found', `There is no lane "${wanted}".${didYouMean(wanted, names)}`, {
    hint: names.length > 0 ? `The lanes: ${firstFew(names, 8)}.` : 'Start some with `hermes run`.',
  });
}

export const findLanes = (overview: Overview, names: readonly string[]): KnownLane[] => [
  ...new Set(names.map((name) => findLane(overview, name))),
];

/** The lanes that have to land before it. */
export function needsOf({ lanes }: Overview, { record }: KnownLane): KnownLane[] {
  const waiting: KnownLane[] = [];
  const names = new Set(record?.needs);
  for (const name of names) {
    const need = lanes.find((one) => one.name === name && one.record?.run?.id === record?.run?.id);
    if (need?.record?.status === 'unchanged') for (const further of need.record.needs) names.add(further);
    else if (need?.head && need.record?.state !== 'landed') waiting.push(need);
  }
  return waiting;
}
