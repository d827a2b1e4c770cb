/** The two ways in which a removal ends, at once or after a crash. Each can be repeated from any point. */

import fs from 'node:fs';
import path from 'node:path';
import { dropPins } from '../archive/pins.js';
import { messageOf } from '../base/errors.js';
import { deleteFolder, exists, lstatIfAny, moveFolder, namesIn, randomHex, removeIfEmpty } from '../base/files.js';
import { changeRefs, readRefs } from '../git/refs.js';
import { pointAt } from '../git/registrations.js';
import { gitDirOf, type Repository } from '../git/repository.js';
import { deleteBranches } from '../worktree/branches.js';
import { abandonOperation, endOperation, type Operation, type RemoveEntry } from '../worktree/journal.js';
import { releaseLock } from '../worktree/tree-lock.js';
import type { Workspace } from '../worktree/workspace.js';

export type Removal = Operation<RemoveEntry>;

export const trashedTree = ({ entry }: Removal): string => path.join(entry.trash, path.basename(entry.path));

/** Puts the tree back and withdraws what was saved of it. Returns where it is now. */
export async function rollBack({ repo, tell }: Workspace, removal: Removal): Promise<string> {
  const { entry } = removal;
  let home = entry.path;
  if (exists(trashedTree(removal))) {
    // Something wrote to the old path while the tree was away. Both stay.
    if (lstatIfAny(home)?.isDirectory() === false || namesIn(home).length > 0) {
      home = `${entry.path}-kept-${randomHex(4)}`;
      tell('warning', `${entry.path} is taken, so the tree that was there is now at ${home}.`);
    }
    fs.mkdirSync(path.dirname(home), { recursive: true });
    moveFolder(trashedTree(removal), home);
    if (home !== entry.path && exists(entry.adminDir)) pointAt(entry.adminDir, home);
  }
  releaseLock(entry.adminDir, entry.lock);
  // Unless the tree is whole, what was saved may be all that there is.
  if (exists(entry.adminDir) && gitDirOf(home) === entry.adminDir) await withdraw(repo, entry);
  clearTrash(entry.trash);
  await endOperation(removal);
  return home;
}

async function withdraw(repo: Repository, { refs, tarball }: RemoveEntry): Promise<void> {
  const current = refs.length > 0 ? await readRefs(repo.git, ...refs.map(({ ref }) => ref)) : undefined;
  await changeRefs(
    repo.git,
    refs.filter(({ ref, oid }) => current?.get(ref)?.oid === oid).map(({ ref, oid }) => ({ delete: ref, oid })),
  );
  if (tarball) fs.rmSync(tarball, { force: true });
}

/** Returns the names of the branches that are gone. One that cannot be deleted now is left for a later prune. */
export async function dropBranches(workspace: Workspace, removals: readonly Removal[]): Promise<string[]> {
  // Their undo records hold what these held.
  await dropPins(
    workspace.repo,
    removals.flatMap(({ entry }) => entry.pins ?? []),
  ).catch((error: unknown) => workspace.tell('warning', `Kept the pin of a removed tree: ${messageOf(error)}`));
  const branches = removals.flatMap(({ entry }) => entry.deleteBranch ?? []);
  if (branches.length === 0) return [];
  const kept = await deleteBranches(workspace.repo, branches).catch(messageOf);
  const gone: string[] = [];
  if (typeof kept === 'string' && branches.length > 1) {
    // One ref that cannot be locked must not keep the others.
    for (const removal of removals) gone.push(...(await dropBranches(workspace, [removal])));
    return gone;
  }
  for (const { name } of branches) {
    const why = typeof kept === 'string' ? kept : kept.get(name);
    if (why) workspace.tell('warning', `Kept the branch ${name}: ${why}.`);
    else gone.push(name);
  }
  return gone;
}

export async function deleteFiles(removal: Removal, erase = deleteFolder): Promise<void> {
  const link = path.join(path.dirname(removal.entry.path), path.basename(removal.entry.link ?? '.'));
  if (removal.entry.link && lstatIfAny(link)?.isSymbolicLink()) fs.rmSync(link, { force: true });
  await erase(removal.entry.trash);
  clearTrash(removal.entry.trash);
  await endOperation(removal);
}

/** An end that fails is left to the next recovery, and does not hide how the removal itself went. */
export async function endOrAbandon({ tell }: Workspace, removal: Removal, end: Promise<unknown>): Promise<void> {
  await end.catch((error: unknown) => {
    abandonOperation(removal);
    const away = exists(trashedTree(removal)) ? ` Its files are in ${trashedTree(removal)}.` : '';
    const problem = `Could not clear up after ${path.basename(removal.entry.path)} (${messageOf(error)})`;
    tell('warning', `${problem}; the next prune will.${away}`);
  });
}

function clearTrash(trash: string): void {
  removeIfEmpty(trash);
  removeIfEmpty(path.dirname(trash));
}
