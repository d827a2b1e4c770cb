/**
 * Makes another tool's worktree a tree, by moving its folder in among ours.
 *
 * Nothing is copied: one rename is the point of no return, and the folder is whole on either side of it. Its
 * registration is locked throughout, or `git worktree prune` could take that before it points at the new place. After
 * a crash the folder is found as any moved tree is, and `worktree/adoption-end.ts` does the rest.
 */

import fs from 'node:fs';
import path from 'node:path';
import { HermesError, hasCode, messageOf } from '../base/errors.js';
import { exists, isInside, moveFolder, namesIn, realPath, writeAtomically } from '../base/files.js';
import { firstFew, shellWord } from '../base/text.js';
import { pointAt, type Registration, readRegistrations } from '../git/registrations.js';
import { type Repository, readConfig, recordedPath } from '../git/repository.js';
import { treePath } from '../git/trees-dirs.js';
import { type CommittedTree, inspectContents } from '../inspect/contents.js';
import { submoduleRepositories } from '../inspect/git-state.js';
import { type Scan, scanTree } from '../inspect/scan.js';
import { findLastingUsers } from '../process/folder-users.js';
import { endAdoption } from '../worktree/adoption-end.js';
import { refuseIfTaken } from '../worktree/build.js';
import { announceTree } from '../worktree/create.js';
import { registerRepository } from '../worktree/known-repos.js';
import { writeLog } from '../worktree/log.js';
import { safeName } from '../worktree/names.js';
import { composeProject, registerTreesDir } from '../worktree/places.js';
import { assignPorts } from '../worktree/ports.js';
import { ownLockReason, readTreeLock, replaceLock } from '../worktree/tree-lock.js';
import { newTreeId } from '../worktree/tree-record.js';
import { type Workspace, withLock } from '../worktree/workspace.js';

function refusal(code: 'busy' | 'failed', { path: dir }: Registration, why: string, hint?: string): HermesError {
  return new HermesError(code, `Cannot adopt ${dir}: ${why}. It stays where it is, with all its work.`, { hint });
}

/** The worktree at `given`, if it is this repository's and not ours yet. */
export async function findAdoptable(repo: Repository, given: string): Promise<CommittedTree> {
  const wanted = realPath(given);
  if (wanted === repo.main?.path || wanted === repo.root)
    throw new HermesError('usage', `${wanted} is the main checkout, which stays yours.`);
  const all = await readRegistrations(repo);
  const tree = all.find((one) => one.path === wanted);
  if (!tree) {
    const others = all.filter(({ place, path: dir }) => place === 'external' && dir !== repo.main?.path);
    const paths = others.map((one) => one.path);
    throw new HermesError('not-found', `${wanted} is not a worktree of ${repo.root}.`, {
      hint: paths.length > 0 ? `Its other worktrees: ${firstFew(paths, 8)}.` : undefined,
    });
  }
  if (tree.place !== 'external') throw new HermesError('exists', `${wanted} is already the tree ${tree.name}.`);
  if (tree.folder === 'missing') throw new HermesError('not-found', `${wanted} is registered, but its folder is gone.`);
  if (tree.folder === 'foreign') throw refusal('failed', tree, 'its .git does not lead to this repository');
  if (tree.head === null) throw refusal('failed', tree, 'its branch has no commit yet');
  return { ...tree, head: tree.head };
}

/** Some tools give each worktree's folder the repository's name, and then the branch says more. */
export function defaultNameOf(repo: Repository, { name, branch }: Registration): string {
  return safeName(name === path.basename(repo.root) && branch ? branch : name);
}

/** Returns it as it then stands. */
export async function adoptWorktree(workspace: Workspace, tree: CommittedTree, name: string): Promise<Registration> {
  const { repo, tell } = workspace;
  const [{ adminDir, branch, head }, target, lock] = [tree, treePath(repo, name), await ownLockReason()];
  await refuseIfLocked(workspace, tree);
  const scan = await scanTree(tree.path);
  await refuseIfUnmovable(workspace, tree, scan);
  const broken = linksThatBreak(tree.path, target, scan);
  await registerRepository(workspace.home, repo.root, (message) => tell('warning', message));
  await refuseIfInUse(tree);

  let isLocked = false;
  try {
    await withLock(repo, 'registry', async () => {
      if (recordedPath(adminDir) === undefined || !exists(tree.path))
        throw new HermesError('not-found', `${tree.path} was moved or removed by another process.`);
      refuseIfTaken(repo, target);
      const stale = await refuseIfLocked(workspace, tree);
      registerTreesDir(repo);
      fs.mkdirSync(path.dirname(target), { recursive: true });
      const record = { id: newTreeId(), keeps_branch: true, compose_project: composeProject(repo, target) };
      await assignPorts(workspace, adminDir, target, { ...record, adopting_from: tree.path });
      isLocked = replaceLock(adminDir, stale, lock);
      if (!isLocked) throw refusal('busy', tree, 'it has just been locked');
      move(tree, target);
    });
  } finally {
    if (isLocked) await endAdoption(workspace, adminDir, lock);
  }

  const adopted = { ...tree, name, path: target, place: 'tree' as const, moved: false };
  writeLog(workspace, { by: 'adopt', action: 'adopt', name, branch, head, reason: `from ${tree.path}` });
  announceTree(workspace, { ...adopted, lock });
  if (broken.length > 0)
    tell('warning', `These relative links led out of ${tree.path}, and now lead elsewhere: ${firstFew(broken, 8)}.`);
  return adopted;
}

/** A relative one would lead nowhere from the new place. Where it can be, the draft is kept out of the user's files. */
function makeLinkAbsolute({ path: dir, adminDir }: Registration): void {
  const [dotGit, draft, link] = [path.join(dir, '.git'), path.join(adminDir, 'hermes-link'), `gitdir: ${adminDir}\n`];
  if (fs.readFileSync(dotGit, 'utf8') === link) return;
  if (fs.statSync(dir).dev === fs.statSync(adminDir).dev) {
    writeAtomically(draft, link);
    fs.renameSync(draft, dotGit);
  } else writeAtomically(dotGit, link);
}

function move(tree: Registration, target: string): void {
  try {
    makeLinkAbsolute(tree);
    moveFolder(tree.path, target);
  } catch (error) {
    if (!hasCode(error, 'EXDEV')) throw refusal('failed', tree, messageOf(error));
    const hint = 'Set worktrees.root to a folder on its file system.';
    throw refusal('failed', tree, `it is on another file system than ${path.dirname(target)}`, hint);
  }
  pointAt(tree.adminDir, target);
}

/** Returns the reason in a lock that is stale, and may be replaced. */
async function refuseIfLocked(workspace: Workspace, tree: Registration): Promise<string | undefined> {
  const lock = await readTreeLock(workspace, tree);
  if (lock.state === 'none') return undefined;
  if (lock.state === 'stale') return lock.reason;
  if (lock.state === 'live') throw refusal('busy', tree, `it is in use by hermes (pid ${lock.pid})`);
  const hint = `If its owner is done with it, run \`git worktree unlock ${shellWord(tree.path)}\`.`;
  throw refusal('busy', tree, `it is locked${lock.reason && ` (${lock.reason})`}`, hint);
}

async function refuseIfInUse(tree: Registration): Promise<void> {
  const user = (await findLastingUsers([tree.path])).get(tree.path);
  const hint = 'Leave the folder, or stop that process, and try again.';
  if (user) throw refusal('busy', tree, `it is in use by ${user.command} (pid ${user.pid})`, hint);
  const gitLock = namesIn(tree.adminDir).find((file) => file.endsWith('.lock'));
  if (gitLock) throw refusal('busy', tree, `a git is at work in it, or has left ${path.join(tree.adminDir, gitLock)}`);
}

/** What a move would break, and what no archive could hold afterwards. A file over the cap is the user's to settle later. */
async function refuseIfUnmovable(workspace: Workspace, tree: CommittedTree, scan: Scan): Promise<void> {
  const { repo } = workspace;
  if ([repo.commonDir, ...repo.treesDirs].some((dir) => isInside(tree.path, dir)))
    throw refusal('failed', tree, 'the repository, or a folder of its trees, lies inside it');
  const ownConfig = path.join(tree.adminDir, 'config.worktree');
  if (exists(ownConfig) && (await readConfig(repo.git, '--file', ownConfig)).has('core.worktree'))
    throw refusal('failed', tree, 'its core.worktree ties it to that path');
  const { obstacles, submodules } = await inspectContents(workspace, tree, scan);
  const obstacle = obstacles.find(({ code }) => code !== 'keep-large-untracked');
  if (obstacle) throw refusal('failed', tree, obstacle.reason, 'Deal with that first.');
  if (submodules.length + submoduleRepositories(tree.adminDir).length > 0)
    throw refusal('failed', tree, 'it has submodules, which git ties to that path');
}

function linksThatBreak(from: string, to: string, { entries }: Scan): string[] {
  const breaks = (name: string): boolean => {
    const text = fs.readlinkSync(path.join(from, name));
    const ledFrom = (root: string): string => path.resolve(root, path.dirname(name), text);
    return !isInside(from, ledFrom(from)) && ledFrom(from) !== ledFrom(to);
  };
  return [...entries.values()].filter(({ kind, name }) => kind === 'link' && breaks(name)).map(({ name }) => name);
}
