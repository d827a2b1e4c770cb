/** The library's functions for a single tree. */
import { messageOf } from '../base/errors.js';
import type { Registration } from '../git/registrations.js';
import { makeIdleTree } from '../lifecycle/idle-tree.js';
import type { TreeOptions } from '../lifecycle/open-tree.js';
import { recover } from '../sweep/recover.js';
import type { RemovedTree } from '../sweep/remove-by-name.js';
import { removeByName } from '../sweep/remove-by-name.js';
import type { Base } from '../worktree/base.js';
import type { TreeRequest } from '../worktree/create.js';
import { treeEnvironment } from '../worktree/environment.js';
import { findTree } from '../worktree/find.js';
import { lockByHand, lockReasonOf, unlockByHand } from '../worktree/tree-lock.js';
import { openWorkspace, type WorkspaceOptions } from '../worktree/workspace.js';

export interface TreeInfo {
  name: string;
  path: string;
  branch: string | null;
  head: string | null;
  /** The reason in its lock, or `null` if it is not locked. */
  lock: string | null;
  /** `HERMES_TREE`, `HERMES_TREE_PATH`, `HERMES_BRANCH`, `HERMES_PORT` and `COMPOSE_PROJECT_NAME`. */
  env: Record<string, string>;
}

export function infoOf(tree: Registration): TreeInfo {
  const { name, path, branch, head } = tree;
  return { name, path, branch, head, lock: lockReasonOf(tree.adminDir) ?? null, env: treeEnvironment(tree) };
}

/** Creates a tree and runs its `setup`. It is left unlocked, so a sweep may take it once it has been idle. */
export function createTree(options: WorkspaceOptions & TreeRequest = {}): Promise<TreeInfo & { base: Base }> {
  return launchTree(options);
}

export async function launchTree(
  options: WorkspaceOptions & TreeRequest,
  { onCreated }: Pick<TreeOptions, 'onCreated'> = {},
): Promise<TreeInfo & { base: Base }> {
  const workspace = await openWorkspace(options);
  const tree = await makeIdleTree(workspace, { ...options, onCreated });
  if (options.pr !== undefined)
    await (await import('../pull-requests/track.js'))
      .trackPullRequest(workspace, tree, options.pr)
      .catch((error: unknown) => workspace.tell('warning', `It cannot pull or push: ${messageOf(error)}`));
  return { ...infoOf(tree), base: tree.base };
}

/** Here and below, `name` may also be a tree's branch or path. */
export async function getTree(name: string, options: WorkspaceOptions = {}): Promise<TreeInfo> {
  return infoOf(await findTree((await openWorkspace(options)).repo, name));
}

/** Keeps a tree from every sweep and from exit clean-up until it is unlocked. */
export async function lockTree(name: string, options: WorkspaceOptions & { reason?: string } = {}): Promise<TreeInfo> {
  const workspace = await openWorkspace(options);
  await recover(workspace, { wait: true });
  const tree = await findTree(workspace.repo, name);
  await lockByHand(workspace, tree, options.reason ?? '');
  return infoOf(tree);
}

/** A running session's own lock is removed only with `force`. */
export async function unlockTree(
  name: string,
  options: WorkspaceOptions & { force?: boolean } = {},
): Promise<TreeInfo> {
  const workspace = await openWorkspace(options);
  const tree = await findTree(workspace.repo, name);
  await unlockByHand(workspace, tree, options.force ?? false);
  return infoOf(tree);
}

export interface RemoveTreeOptions extends WorkspaceOptions {
  /** Keep unsaved work for 30 days rather than in an archive, and give up what no archive can hold. */
  discard?: boolean;
  /** `false` skips the repository's `teardown`. */
  teardown?: boolean;
}

/** Removes a tree whatever its age, archiving what is unsaved. Throws, and keeps the tree, if that is not safe. */
export async function removeTree(name: string, options: RemoveTreeOptions = {}): Promise<RemovedTree> {
  return removeByName(await openWorkspace(options), name, options);
}
