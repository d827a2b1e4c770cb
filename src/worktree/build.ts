/**
 * Brings a tree into being, for creation and restore alike.
 *
 * It is registered (locked) and filled in a hidden staging folder, then renamed into place. So nobody can meet, or
 * work in, half a tree, and whatever a crash leaves in staging can be deleted without asking what it is.
 */

import fs from 'node:fs';
import path from 'node:path';
import { HermesError, messageOf } from '../base/errors.js';
import {
  deleteFolder,
  deleteLargeFolder,
  exists,
  isInside,
  lstatIfAny,
  moveFolder,
  namesIn,
  randomHex,
} from '../base/files.js';
import { refLockFiles, runLocking } from '../git/lock-files.js';
import { HEADS } from '../git/refs.js';
import { adminDirsOf, locate, pointAt, type Registration, treeGit } from '../git/registrations.js';
import { gitDirOf, type Repository, recordedPath } from '../git/repository.js';
import type { Git } from '../git/run.js';
import { STAGING_PREFIX } from '../git/trees-dirs.js';
import { deleteBranches } from './branches.js';
import {
  abandonOperation,
  type BuildEntry,
  beginOperation,
  endOperation,
  type Operation,
  pathsInTransit,
} from './journal.js';
import { registerRepository } from './known-repos.js';
import { composeProject, registerTreesDir, scratchTreesDir } from './places.js';
import { assignPorts } from './ports.js';
import { lockReasonOf, ownLockReason } from './tree-lock.js';
import { type Workspace, withLock } from './workspace.js';

export interface StartingPoint {
  head: string;
  /** `null` for a detached HEAD. */
  branch: string | null;
  createBranch: boolean;
}

export interface StagedTree {
  path: string;
  adminDir: string;
  git: Git;
}

export interface BuildPlan {
  path: string;
  /** Runs under the registry lock, so what it finds stays true. */
  choose(): Promise<StartingPoint>;
  /** Gets a registered folder with no files and no index. */
  fill(staged: StagedTree): Promise<void>;
  signal?: AbortSignal;
}

export interface BuiltTree extends Registration {
  head: string;
  /** The reason in its lock, which the caller must release. */
  lock: string;
}

export function buildTree(workspace: Workspace, plan: BuildPlan): Promise<BuiltTree> {
  return whileStaged(workspace, plan, async (staged, start, lock) => {
    await plan.fill(staged);
    plan.signal?.throwIfAborted();
    pointAt(staged.adminDir, plan.path);
    moveFolder(staged.path, plan.path);
    const location = locate(workspace.repo, staged.adminDir);
    if (!location) throw new Error(`${plan.path} was unregistered while it was being made`);
    return { ...location, head: start.head, branch: start.branch, lock };
  });
}

/** Lends a detached tree outside the checkout, with no files yet, that never leaves staging. It is deleted afterwards, with no record. */
export function withScratchTree<T>(
  workspace: Workspace,
  head: string,
  work: (tree: StagedTree) => Promise<T>,
): Promise<T> {
  const choose = async (): Promise<StartingPoint> => ({ head, branch: null, createBranch: false });
  return whileStaged(
    workspace,
    { path: path.join(scratchTreesDir(workspace.repo), `scratch-${randomHex(8)}`), choose },
    work,
  );
}

async function whileStaged<T>(
  workspace: Workspace,
  plan: Omit<BuildPlan, 'fill'>,
  work: (staged: StagedTree, start: StartingPoint, lock: string) => Promise<T>,
): Promise<T> {
  const { repo } = workspace;
  const lock = await ownLockReason();
  const staging = path.join(path.dirname(plan.path), STAGING_PREFIX + randomHex(12));
  const staged = path.join(staging, path.basename(plan.path));
  let operation: Operation<BuildEntry> | undefined;
  let hasArrived = false;
  try {
    await registerRepository(workspace.home, repo.root, (message) => workspace.tell('warning', message));
    const { start, adminDir } = await withLock(repo, 'registry', async () => {
      plan.signal?.throwIfAborted();
      refuseIfTaken(repo, plan.path);
      const start = await plan.choose();
      if (isInside(repo.treesDir, plan.path)) registerTreesDir(repo);
      const newBranch = start.createBranch && start.branch ? { name: start.branch, head: start.head } : undefined;
      const entry: BuildEntry = { version: 1, op: 'build', root: repo.root, path: plan.path, lock, staging, newBranch };
      operation = await beginOperation(repo, entry);
      const adminDir = await register(repo, staged, start, lock);
      await assignPorts(workspace, adminDir, plan.path, { compose_project: composeProject(repo, plan.path) });
      return { start, adminDir };
    });
    const result = await work({ path: staged, adminDir, git: treeGit(repo, { adminDir, path: staged }) }, start, lock);
    hasArrived = !exists(staged) && recordedPath(adminDir) === plan.path;
    return result;
  } finally {
    if (operation) await settleOrAbandon(workspace, operation, hasArrived);
  }
}

async function settleOrAbandon(
  { repo, tell }: Workspace,
  operation: Operation<BuildEntry>,
  hasArrived: boolean,
): Promise<void> {
  try {
    await settleBuild(repo, operation, hasArrived);
  } catch (error) {
    abandonOperation(operation);
    tell('warning', `Could not clear up ${operation.entry.staging} (${messageOf(error)}); a later sweep will.`);
  }
}

export function refuseIfTaken(repo: Repository, target: string): void {
  const refuse = (problem: string, hint?: string): never => {
    throw new HermesError('exists', `${target} ${problem}. Nothing was changed.`, { hint });
  };
  const stats = lstatIfAny(target);
  if (stats && (!stats.isDirectory() || namesIn(target).length > 0)) refuse('already exists and is not empty');
  if (pathsInTransit(repo).has(target)) {
    refuse('is being created or removed by another process');
  }
  if (adminDirsOf(repo).some((adminDir) => recordedPath(adminDir) === target)) {
    refuse('is missing, but still registered as a worktree', 'Drop it with `hermes worktree remove`.');
  }
}

async function register(repo: Repository, staged: string, start: StartingPoint, lock: string): Promise<string> {
  // --no-track: tracking would write to the repository's config, and aim a bare `git push` at trunk.
  const how = start.branch === null ? ['--detach'] : start.createBranch ? ['--no-track', '-b', start.branch] : [];
  const from = start.branch === null || start.createBranch ? start.head : start.branch;
  fs.mkdirSync(path.dirname(path.dirname(staged)), { recursive: true });
  fs.mkdirSync(path.dirname(staged), { mode: 0o700 });
  await runLocking(
    repo.git,
    refLockFiles(start.branch === null ? [] : [HEADS + start.branch], { deleting: false }),
    ['worktree', 'add', '--quiet', '--no-checkout', '--lock', '--reason', lock, ...how, staged, from],
    { config: ['worktree.useRelativePaths=false'] },
  );
  const adminDir = gitDirOf(staged);
  if (!adminDir) throw new Error(`git did not register ${staged}`);
  return adminDir;
}

/** Ends a build at whatever step it stopped. A tree that reached its place stays; anything less is rolled back. */
export async function settleBuild(
  repo: Repository,
  operation: Operation<BuildEntry>,
  hasArrived = false,
): Promise<void> {
  const { entry } = operation;
  const unfinished = (): string[] => adminDirsOf(repo).filter((adminDir) => isUnfinished(adminDir, entry));
  let dropped = false;
  if (!hasArrived && unfinished().length > 0) {
    // Asked again under the lock: until then, one may be a registration that this process is writing for another tree.
    await withLock(repo, 'registry', async () => {
      for (const adminDir of unfinished()) {
        fs.renameSync(adminDir, path.join(operation.dir, randomHex(8)));
        dropped = true;
      }
    });
  }
  // The branch stays if the tree arrived, for then it is checked out.
  if (entry.newBranch && (dropped || !exists(path.join(entry.path, '.git')))) {
    await deleteBranches(repo, [entry.newBranch]);
  }
  await (namesIn(entry.staging).length > 0 ? deleteLargeFolder : deleteFolder)(entry.staging);
  await endOperation(operation);
}

function isUnfinished(adminDir: string, entry: BuildEntry): boolean {
  const recorded = recordedPath(adminDir);
  if (recorded?.includes(`/${path.basename(entry.staging)}/`)) return true;
  const staged = path.join(entry.staging, path.basename(entry.path));
  return (recorded === undefined || gitDirOf(staged) === adminDir) && lockReasonOf(adminDir) === entry.lock;
}
