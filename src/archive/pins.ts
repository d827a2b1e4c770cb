/**
 * A pin is a ref of ours at a lane's head. If another program deletes the lane's tree and branch, the pin keeps its
 * commits from `git gc`, and `restore` brings them back. It goes when the lane lands or our own remover takes the tree.
 */

import { exists, readJsonIfSound } from '../base/files.js';
import { changeRefs, isBranchName, readRefs } from '../git/refs.js';
import type { Registration } from '../git/registrations.js';
import { adminDirsOf } from '../git/registrations.js';
import type { Repository } from '../git/repository.js';
import { laneFiles, lanesFolder, lastWriteTo } from '../worktree/lane-files.js';
import { safeName } from '../worktree/names.js';
import { lockReasonOf } from '../worktree/tree-lock.js';
import { readTreeRecord, updateTreeRecord } from '../worktree/tree-record.js';
import { readSaved, type Saved } from './catalog.js';

export const PIN_REFS = 'refs/hermes/lanes/';

/** With the tree's id in its name, a later tree of the same name cannot overwrite it. */
export const pinOf = (name: string, id: string): string => `${PIN_REFS}${safeName(name)}--${id}`;

export async function pinTree(repo: Repository, tree: { name: string; adminDir: string }, head: string): Promise<void> {
  const { id = '', pin } = readTreeRecord(tree.adminDir);
  const ref = pin ?? pinOf(tree.name, id);
  if (!pin) updateTreeRecord(tree.adminDir, { pin: ref });
  await changeRefs(repo.git, [{ set: ref, oid: head }]);
}

/** For commits that were made while no process of ours worked in the lane. */
export async function renewPins(repo: Repository, trees: readonly Registration[]): Promise<void> {
  const ofLanes = trees.filter(({ name, adminDir }) => exists(laneFiles(repo, name).summary) && exists(adminDir));
  const pins = ofLanes.length > 0 ? await readRefs(repo.git, PIN_REFS) : undefined;
  for (const tree of ofLanes) {
    const [{ id, base, pin = '' }, lane] = [
      readTreeRecord(tree.adminDir),
      readJsonIfSound<{ state: string; head: string }>(laneFiles(repo, tree.name).summary),
    ];
    const hasLanded = lane?.state === 'landed' && lane.head === tree.head;
    // One that is at work keeps its own pin.
    const isAtRest = lockReasonOf(tree.adminDir) === undefined;
    if (id && tree.head && tree.head !== base && tree.head !== pins?.get(pin)?.oid && !hasLanded && isAtRest)
      await pinTree(repo, tree, tree.head);
  }
}

export const dropPins = (repo: Repository, refs: readonly string[]): Promise<void> =>
  changeRefs(
    repo.git,
    [...new Set(refs)].map((ref) => ({ delete: ref })),
  );

/** The pins whose tree is gone, each as if it were the undo record of a clean tree. */
export async function readTreelessPins(repo: Repository): Promise<Saved[]> {
  if (!exists(lanesFolder(repo))) return [];
  const lines = await repo.git.lines([
    'for-each-ref',
    '--format=%(refname) %(objectname) %(committerdate:unix)',
    PIN_REFS,
  ]);
  const inUse = new Set(lines.length > 0 ? adminDirsOf(repo).map((adminDir) => readTreeRecord(adminDir).id) : []);
  return lines.flatMap((line): Saved[] => {
    const [ref = '', head = '', seconds] = line.split(' ');
    const [, name = '', tree_id = ''] = /^(.+)--(\w+)$/.exec(ref.slice(PIN_REFS.length)) ?? [];
    if (!name || inUse.has(tree_id)) return [];
    const lane = readJsonIfSound<{ tree_id: string; branch: string }>(laneFiles(repo, name).summary);
    const isItsLane = lane !== undefined && (lane.tree_id ?? tree_id) === tree_id;
    const branch = isItsLane && isBranchName(String(lane.branch)) ? lane.branch : repo.branchPrefix + name;
    const createdMs = isItsLane ? lastWriteTo(repo, name) : Number(seconds) * 1000;
    return [{ kind: 'tree', ref, oid: head, name, branch, head, createdMs, meta: { tree_id } }];
  });
}

export const isPin = ({ ref }: Saved): boolean => ref.startsWith(PIN_REFS);

/** Archives, undo records and pins whose tree is gone. Newest first. */
export async function readRestorable(repo: Repository): Promise<Saved[]> {
  const [saved, pins] = await Promise.all([readSaved(repo), readTreelessPins(repo)]);
  return [...saved, ...pins].sort((a, b) => b.createdMs - a.createdMs);
}
