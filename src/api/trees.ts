import { HermesError, messageOf } from '../base/errors.js';
import type { Registration } from '../git/registrations.js';
import { mayStartAfresh, type TreeOptions } from '../lifecycle/open-tree.js';
import { prepareTree } from '../lifecycle/prepare.js';
import type { KeepCode, Verdict } from '../sweep/judge.js';
import { rulesFor } from '../sweep/plan.js';
import { recover } from '../sweep/recover.js';
import { removeTree as removeJudged } from '../sweep/remove.js';
import type { Base } from '../worktree/base.js';
import { makeTree, type TreeRequest } from '../worktree/create.js';
import { treeEnvironment } from '../worktree/environment.js';
import { findTree } from '../worktree/find.js';
import { lockByHand, lockReasonOf, releaseLock, startHeartbeat, unlockByHand } from '../worktree/tree-lock.js';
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

function infoOf(tree: Registration): TreeInfo {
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
  useSpares = true,
): Promise<TreeInfo & { base: Base }> {
  const workspace = await openWorkspace(options);
  await recover(workspace, { wait: false });
  const tree = await makeTree(workspace, options, useSpares);
  const stopHeartbeat = startHeartbeat(tree.adminDir);
  try {
    await onCreated?.(workspace);
    await tree.told;
    await prepareTree(workspace, tree, { signal: options.signal });
  } catch (cause) {
    options.signal?.throwIfAborted();
    if (mayStartAfresh(workspace, tree, cause)) {
      await removeJudged(workspace, tree, { rules: rulesFor(workspace, 'discard'), ownLock: tree.lock });
      return await launchTree(options, { onCreated }, false);
    }
    const hint = `The tree is kept, at ${tree.path}. Finish its setup there, or run \`hermes worktree remove ${tree.name}\`.`;
    throw new HermesError('failed', messageOf(cause), { hint, cause });
  } finally {
    stopHeartbeat();
    releaseLock(tree.adminDir, tree.lock);
  }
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

export interface RemovedTree {
  name: string;
  path: string;
  branch: string | null;
  head: string | null;
  action: Verdict['code'];
  reason: string;
  /** The ref of its archive, if it needed one. */
  archive: string | null;
  /** The ref of its undo record. */
  undo: string;
  tarball: string | null;
  branch_deleted: boolean;
  /** With `discard`: what `restore` will not bring back. */
  lost: string[];
}

const DISCARD_HINT = 'Deal with that first, or pass --discard to give it up for good.';
const HINTS: Partial<Record<KeepCode, string>> = {
  'skip-live-lock': 'Wait for its session to end, or run `hermes worktree unlock`.',
  'skip-live-process': 'Leave the tree, or stop that process, and try again.',
  'keep-in-progress': 'Finish or abort it first, or pass --discard.',
  'keep-unarchivable': 'Move that out of the tree. For a repository, --discard gives it up for good.',
  'keep-submodule-work': DISCARD_HINT,
  'keep-worktree-refs': DISCARD_HINT,
  'keep-large-untracked': DISCARD_HINT,
};

/** Removes a tree whatever its age, archiving what is unsaved. Throws, and keeps the tree, if that is not safe. */
export async function removeTree(name: string, options: RemoveTreeOptions = {}): Promise<RemovedTree> {
  const workspace = await openWorkspace(options);
  await recover(workspace, { wait: true });
  const tree = await findTree(workspace.repo, name);
  workspace.tell('progress', `Removing ${tree.name}`);
  const rules = rulesFor(workspace, options.discard ? 'discard' : 'remove');
  const outcome = await removeJudged(workspace, tree, { rules, skipTeardown: options.teardown === false });
  workspace.tell('progress', '');
  if (outcome.status === 'gone') throw new HermesError('not-found', `${tree.name} was removed by another process.`);
  const { code, reason } = outcome.verdict;
  if (outcome.status !== 'removed') {
    const hint = reason.startsWith('The teardown') ? 'Pass --no-teardown to skip it.' : HINTS[code as KeepCode];
    throw new HermesError(code.startsWith('skip-live') ? 'busy' : 'failed', `Kept ${tree.name}: ${reason}.`, { hint });
  }
  return {
    name: tree.name,
    path: tree.path,
    branch: outcome.tree.branch,
    head: outcome.tree.head,
    action: options.discard && !outcome.archive && code === 'archive-remove' ? 'remove' : code,
    reason,
    archive: outcome.archive ?? null,
    undo: outcome.undo,
    tarball: outcome.tarball ?? null,
    branch_deleted: outcome.branchDeleted,
    lost: outcome.lost,
  };
}
