/** Turns a spare into the tree that a fresh checkout of the base would have been, or passes it over. */
import fs from 'node:fs';
import path from 'node:path';
import { messageOf } from '../base/errors.js';
import { deleteFolder, lstatIfAny } from '../base/files.js';
import { changeRefs, HEADS } from '../git/refs.js';
import { type Location, treeGit } from '../git/registrations.js';
import { findFolderUsers } from '../process/folder-users.js';
import type { BuiltTree } from './build.js';
import { hookOf } from './hooks.js';
import { copyIncluded, findIncluded, stampIncluded } from './include.js';
import { BRANCH_PREFIX } from './names.js';
import { foldersOf } from './patterns.js';
import { setupInputMatcher } from './setup-inputs.js';
import { findSpares, isAsPrepared, takeSpare } from './spares.js';
import { ownLockReason, releaseLock } from './tree-lock.js';
import { readTreeRecord, updateTreeRecord } from './tree-record.js';
import type { Workspace } from './workspace.js';

export interface ClaimedTree extends BuiltTree {
  /** Its `setup` has run, and nothing that it reads has changed since. */
  isSetUp: boolean;
}

/** `undefined` if no spare will do. One that is passed over is left as an ordinary tree, for a sweep to judge. */
export async function claimSpare(workspace: Workspace, commit: string): Promise<ClaimedTree | undefined> {
  const { repo, tell } = workspace;
  const paths = findSpares(repo).map((spare) => spare.path);
  if (paths.length === 0) return undefined;
  const users = await findFolderUsers(paths).catch(() => undefined);
  const isFree = (spare: Location): boolean => paths.includes(spare.path) && users?.has(spare.path) === false;
  const lock = await ownLockReason();
  for (let spare = await takeSpare(repo, lock, isFree); spare; spare = await takeSpare(repo, lock, isFree)) {
    try {
      const isSetUp = await bringUpToDate(workspace, spare, commit);
      return { ...spare, head: commit, branch: BRANCH_PREFIX + spare.name, lock, isSetUp };
    } catch (error) {
      releaseLock(spare.adminDir, lock);
      tell('info', `Passed over the spare ${spare.name}: ${messageOf(error)}.`);
    }
  }
  return undefined;
}

/** Returns whether its setup still stands. */
async function bringUpToDate(workspace: Workspace, spare: Location, commit: string): Promise<boolean> {
  const { repo } = workspace;
  const git = treeGit(repo, spare);
  const { base, included = [], spare: prepared } = readTreeRecord(spare.adminDir);
  if (!base || !prepared) throw new Error('its record cannot be read');
  const diff = ['diff-tree', '-r', '-z', '--name-status', '--no-renames', '--ignore-submodules=none', base, commit];
  const [untouched, fields, wanted] = await Promise.all([
    isAsPrepared(repo, spare),
    base === commit ? [] : git.fields(diff),
    findIncluded(workspace),
  ]);
  if (!untouched) throw new Error('someone has worked in it');
  const changed = fields.filter((_, at) => at % 2 === 1);
  const changes = (name: string): boolean => changed.some((file) => path.basename(file) === name);
  // Git would leave the other files as the old rules wrote them.
  if (changes('.gitattributes')) throw new Error('.gitattributes has changed since it was made');
  refuseIfInTheWay(spare.path, changed, (at) => fields[2 * at] === 'A');

  const stamp = (root: string, name: string): string => stampIncluded(workspace, root, name);
  const stale = included.filter(
    (name) =>
      changes('.gitignore') || !wanted.includes(name) || prepared.included[name]?.[0] !== stamp(repo.root, name),
  );
  const edited = included.find((name) => prepared.included[name]?.[1] !== stamp(spare.path, name));
  if (edited) throw new Error(`its ${edited} has been changed`);

  if (base !== commit) {
    await git.text(['read-tree', '-m', '-u', '--no-recurse-submodules', base, commit]);
    await changeRefs(git, [{ move: HEADS + BRANCH_PREFIX + spare.name, from: base, oid: commit }]);
  }
  updateTreeRecord(spare.adminDir, { base: commit, spare: undefined });
  for (const name of stale) await deleteFolder(path.join(spare.path, name));
  const copied = await copyIncluded(workspace, { ...spare, git }, wanted);
  const kept = included.filter((name) => !stale.includes(name));
  if (stale.length + copied.length > 0) updateTreeRecord(spare.adminDir, { included: [...kept, ...copied] });
  // It is new as of now, however long it has waited.
  fs.utimesSync(spare.path, new Date(), new Date());

  const { commands } = await hookOf(workspace, 'setup', spare.path);
  if (stale.length + copied.length > 0 || JSON.stringify(commands) !== JSON.stringify(prepared.setup)) return false;
  return commands.length === 0 || !changed.some(await setupInputMatcher(workspace, spare.path, commands));
}

/** Git overwrites an ignored file without a word when a commit starts to track its path. */
function refuseIfInTheWay(root: string, changed: readonly string[], isAdded: (at: number) => boolean): void {
  const added = changed.filter((_, at) => isAdded(at));
  const folders = foldersOf(added);
  const blocked = [...folders, ...added].find((name) => {
    const stats = lstatIfAny(path.join(root, name));
    return stats && !(stats.isDirectory() && folders.has(name));
  });
  if (blocked) throw new Error(`its ${blocked} is in the way`);
}
