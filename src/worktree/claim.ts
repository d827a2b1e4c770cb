/** Turns a spare into the tree that a fresh checkout of the base would have been, or passes it over. */

import fs from 'node:fs';
import path from 'node:path';
import { messageOf } from '../base/errors.js';
import { deleteFolder, exists, moveFolder } from '../base/files.js';
import { firstFew } from '../base/text.js';
import { readSteps } from '../git/changes.js';
import { branchHead, changeRefs, HEADS } from '../git/refs.js';
import { type Location, pointAt, treeGit } from '../git/registrations.js';
import { DEFAULT_BRANCH_PREFIX, mainFolder } from '../git/repository.js';
import { GITLINK } from '../git/status.js';
import { treePath, treesDirOf } from '../git/trees-dirs.js';
import { findFolderUsers } from '../process/folder-users.js';
import type { Base } from './base.js';
import { type BuiltTree, refuseIfTaken } from './build.js';
import { hooksFolder, isExecutable } from './git-hooks.js';
import { hookOf } from './hooks.js';
import { copyIncluded, findIncluded, stampFiles } from './include.js';
import { foldersOf, isUnder } from './patterns.js';
import { setupInputMatcher } from './setup-inputs.js';
import { readSpareState } from './spare-state.js';
import { findSpares, holdAsSpare, takeSpare } from './spares.js';
import { ownLockReason, releaseLock } from './tree-lock.js';
import { readTreeRecord, updateTreeRecord } from './tree-record.js';
import type { Workspace } from './workspace.js';
import { withLock } from './workspace.js';

export interface ClaimedTree extends BuiltTree {
  /** `ready`: its `setup` has run, and nothing that it reads has changed since. */
  spare: 'ready' | 'needs-setup';
}

/** The spare is as it was made, but cannot become this tree. */
class Unsuitable extends Error {}

/** What a lane, whose name is settled before it has a tree, needs that tree to be. */
export interface Naming {
  name: string;
  id: string;
  borrowed?: boolean;
}

/** `undefined` if no spare will do. One that someone has worked in is left as an ordinary tree. */
export async function claimSpare(workspace: Workspace, base: Base, naming?: Naming): Promise<ClaimedTree | undefined> {
  const { repo, tell } = workspace;
  const suitable = findSpares(repo).filter(({ adminDir }) => !naming || readTreeRecord(adminDir).spare?.may_rename);
  const untried = new Set(suitable.map((spare) => spare.path));
  if (untried.size === 0) return undefined;
  const users = await findFolderUsers([...untried]).catch(() => undefined);
  const isFree = (spare: Location): boolean => untried.has(spare.path) && users?.has(spare.path) === false;
  const lock = await ownLockReason();
  for (let tree = await takeSpare(repo, lock, isFree); tree; tree = await takeSpare(repo, lock, isFree)) {
    untried.delete(tree.path);
    try {
      const spare = (await bringUpToDate(workspace, tree, base.commit)) ? 'ready' : 'needs-setup';
      const place = naming ? await rename(workspace, tree, base.commit, naming) : tree;
      return { ...place, head: base.commit, branch: repo.branchPrefix + place.name, lock, spare };
    } catch (error) {
      // What does not suit this launch's own base may suit the next. What does not suit trunk is left to the sweep.
      if (error instanceof Unsuitable) holdAsSpare(tree.adminDir, base.source === 'given' ? undefined : 0);
      releaseLock(tree.adminDir, lock);
      tell('info', `Passed over the spare ${tree.name}: ${messageOf(error)}.`);
      if (error instanceof Unsuitable && base.source === 'given') break;
    }
  }
  return undefined;
}

/**
 * Its `setup` and its dependencies may have written its path into files, so a link stays there. After a crash at any
 * step the lane finds its tree by the id, or else makes another.
 */
async function rename(
  { repo }: Workspace,
  spare: Location,
  head: string,
  { name, ...facts }: Naming,
): Promise<Location> {
  const [target, git] = [treePath(repo, name), repo.git.at(spare.adminDir)];
  const [before, after] = [HEADS + repo.branchPrefix + spare.name, HEADS + repo.branchPrefix + name];
  await withLock(repo, 'registry', async () => {
    refuseIfTaken(repo, target);
    if (await branchHead(repo.git, repo.branchPrefix + name)) throw new Error(`there is a branch for ${name} already`);
    updateTreeRecord(spare.adminDir, { ...facts, former_name: spare.name });
    moveFolder(spare.path, target);
    fs.symlinkSync(name, spare.path);
    pointAt(spare.adminDir, target);
    await changeRefs(git, [{ create: after, oid: head }]);
    await git.text(['symbolic-ref', 'HEAD', after]);
    await changeRefs(git, [{ delete: before, oid: head }]);
  });
  return { ...spare, name, path: target };
}

/** Returns whether its setup still stands. */
async function bringUpToDate(workspace: Workspace, spare: Location, commit: string): Promise<boolean> {
  const { repo, tell } = workspace;
  const git = treeGit(repo, spare);
  const { base, included = [], spare: prepared } = readTreeRecord(spare.adminDir);
  if (!base || !prepared) throw new Error('its record cannot be read');
  const [{ digest, extras }, steps, wanted] = await Promise.all([
    readSpareState(workspace, spare),
    base === commit ? [] : readSteps(git, base, commit),
    findIncluded(workspace),
  ]);
  if (digest !== prepared.state) throw new Error('someone has worked in it');

  if ((prepared.branch_prefix ?? DEFAULT_BRANCH_PREFIX) !== repo.branchPrefix)
    throw new Unsuitable('branch_prefix has changed');
  if (treesDirOf(repo, spare.path) !== repo.treesDir) throw new Unsuitable('worktrees.root has changed');

  const changed = steps.map(({ file }) => file);
  const sources = new Map(Object.entries(prepared.included));
  const stale = included.filter(
    (name) => !wanted.includes(name) || sources.get(name) !== stampFiles(workspace, mainFolder(repo), [name]),
  );
  const shadowed = wanted.find((name) => !sources.has(name) && exists(path.join(spare.path, name)));
  if (shadowed) throw new Unsuitable(`it has a ${shadowed} that is not the main checkout's`);
  refuseUnlessMovable(changed, extras);

  if (base !== commit) {
    await git.text(['read-tree', '-m', '-u', '--no-recurse-submodules', base, commit]);
    await changeRefs(git, [{ move: HEADS + repo.branchPrefix + spare.name, from: base, oid: commit }]);
  }
  updateTreeRecord(spare.adminDir, { base: commit, spare: undefined });
  for (const name of stale) await deleteFolder(path.join(spare.path, name));
  const copied = await copyIncluded(workspace, { ...spare, git }, wanted);
  const kept = included.filter((name) => !stale.includes(name));
  if (stale.length + copied.length > 0) updateTreeRecord(spare.adminDir, { included: [...kept, ...copied] });
  if (copied.length > 0) tell('info', `Copied ${firstFew(copied)} from the main checkout.`);
  // It is new as of now, however long it has waited.
  fs.utimesSync(spare.path, new Date(), new Date());

  const { commands } = await hookOf(workspace, 'setup', spare.path);
  if (
    prepared.not_ready ||
    stale.length + copied.length > 0 ||
    JSON.stringify(commands) !== JSON.stringify(prepared.setup)
  )
    return false;
  const movesSubmodule = steps.some(({ before, after }) => before?.mode === GITLINK || after?.mode === GITLINK);
  // A `post-checkout` hook expects to hear of each move.
  if (base !== commit && isExecutable(path.join(hooksFolder(repo, spare.path), 'post-checkout'))) return false;
  return !movesSubmodule && !changed.some(await setupInputMatcher(workspace, spare.path, commands));
}

function refuseUnlessMovable(changed: readonly string[], extras: readonly string[]): void {
  const changes = (name: string): boolean => changed.some((file) => path.basename(file) === name);
  // Git would leave the other files as the old rules wrote them.
  if (changes('.gitattributes')) throw new Unsuitable('.gitattributes has changed');
  // A secret that was ignored might no longer be.
  if (changes('.gitignore') && extras.length > 0) throw new Unsuitable('.gitignore has changed');
  // Git overwrites an ignored file without a word when a commit starts to track its path.
  const [paths, folders] = [new Set(changed), foldersOf(changed)];
  const blocker = extras.find((name) => folders.has(name) || isUnder(paths, name));
  if (blocker) throw new Unsuitable(`its ${blocker} is in the way`);
}
