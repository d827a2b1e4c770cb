/** The life cycle of one task in one tree: create, set up, work, then remove the tree if nothing in it needs keeping. */
import { messageOf } from '../base/errors.js';
import { shellWord } from '../base/text.js';
import { markRun } from '../process/leftovers.js';
import type { Verdict } from '../sweep/judge.js';
import { rulesFor } from '../sweep/plan.js';
import { recover } from '../sweep/recover.js';
import { type Outcome, removeTree } from '../sweep/remove.js';
import type { Base } from '../worktree/base.js';
import { makeTree, type NewTree, type TreeRequest } from '../worktree/create.js';
import { hookOf, mayRun, runHook } from '../worktree/hooks.js';
import { tierMs } from '../worktree/names.js';
import { treeEnvironment } from '../worktree/ports.js';
import { releaseLock, startHeartbeat } from '../worktree/tree-lock.js';
import type { Workspace } from '../worktree/workspace.js';
import { summarizeWork, type WorkSummary } from './work-summary.js';

export interface LaneResult extends WorkSummary {
  /** The tree's name. This, `path`, `base` and `cleanup` are `null` for a run with no tree of its own. */
  tree: string | null;
  path: string | null;
  base: Base | null;
  cleanup: { removed: boolean; branch_deleted: boolean; code: Verdict['code']; reason: string } | null;
}

export interface Lane {
  tree: NewTree;
  /** To add to the environment of whatever runs in the tree. */
  env: Record<string, string>;
  /** Says that nothing was done, so the tree may go whatever `setup` wrote in it. */
  neverStarted(): void;
}

export interface LaneOptions extends TreeRequest {
  /** Called once the tree exists, before `setup`. */
  onCreated?: (workspace: Workspace) => void;
  /** Leave running what the work started. The tree then stays while they use it. */
  spareLeftovers?: boolean;
}

export async function setUpTree(
  workspace: Workspace,
  tree: NewTree,
  options: { env?: Record<string, string>; signal?: AbortSignal },
): Promise<void> {
  const hook = await hookOf(workspace, 'setup', tree.path);
  if (await mayRun(workspace, hook)) await runHook(workspace, hook, tree, options);
}

export async function runLane<T>(
  workspace: Workspace,
  options: LaneOptions,
  work: (lane: Lane) => Promise<T>,
): Promise<T & LaneResult> {
  await recover(workspace, { wait: false });
  const tree = await makeTree(workspace, options);
  const stopHeartbeat = startHeartbeat(tree.adminDir);
  const [setup, run] = [markRun(), markRun()];
  let started = false;

  const end = async (): Promise<LaneResult> => {
    try {
      const stopping = options.spareLeftovers ? [setup] : [setup, run];
      const stopped = await Promise.all(stopping.map((marker) => marker.stopLeftovers()));
      if (stopped.some(Boolean)) workspace.tell('info', 'Stopped the processes that were left running.');
      return await leave(workspace, tree, started);
    } finally {
      stopHeartbeat();
      releaseLock(tree.adminDir, tree.lock);
    }
  };

  let result: T;
  try {
    options.onCreated?.(workspace);
    await setUpTree(workspace, tree, { env: setup.env, signal: options.signal });
    started = true;
    const neverStarted = (): void => {
      started = false;
    };
    result = await work({ tree, env: { ...treeEnvironment(tree), ...run.env }, neverStarted });
  } catch (error) {
    await end();
    throw error;
  }
  return { ...result, ...(await end()) };
}

async function leave(workspace: Workspace, tree: NewTree, started: boolean): Promise<LaneResult> {
  const summary = await summarizeWork(workspace.repo, tree, tree.base.commit).catch((error: unknown): WorkSummary => {
    workspace.tell('warning', `Could not list what changed: ${messageOf(error)}`);
    return { branch: tree.branch, head: null, changed_files: [], commits: [] };
  });
  const remove = (occasion: 'exit' | 'discard'): Promise<Outcome> =>
    removeTree(workspace, tree, { rules: rulesFor(workspace, occasion), ownLock: tree.lock });
  let outcome = await remove('exit');
  // Only what setup wrote can be in it, and even that stays in the undo record.
  if (!started && outcome.status === 'kept' && outcome.verdict.code === 'keep-dirty') outcome = await remove('discard');

  const removed = outcome.status === 'removed' || outcome.status === 'gone';
  const branchDeleted = outcome.status === 'removed' && outcome.branchDeleted;
  const { code, reason } =
    outcome.status === 'gone' ? { code: 'remove' as const, reason: 'already gone' } : outcome.verdict;
  if (!removed) for (const line of whereTheWorkIs(workspace, tree, summary, reason)) workspace.tell('info', line);
  else if (started) {
    const branch = summary.branch ? `, ${branchDeleted ? 'with' : 'keeping'} the branch ${summary.branch}` : '';
    workspace.tell('info', `Removed ${tree.name}${branch} (${reason}).`);
  }
  const cleanup = { removed, branch_deleted: branchDeleted, code, reason };
  return { tree: tree.name, path: tree.path, base: tree.base, ...summary, cleanup };
}

function whereTheWorkIs(
  { settings }: Workspace,
  tree: NewTree,
  { branch, commits }: WorkSummary,
  reason: string,
): string[] {
  const hours = tierMs(tree.name, settings.worktrees) / 3_600_000;
  const later = settings.worktrees.archiveDirty ? `, as a sweep may after ${hours} idle hours` : '';
  return [
    `Kept ${tree.path}${branch ? ` on ${branch}` : ''}: ${reason}.`,
    `  Look:    cd ${shellWord(tree.path)} && git status`,
    ...(branch && commits.length > 0 ? [`  Merge:   git merge ${shellWord(branch)}`] : []),
    `  Archive: hermes worktree remove ${tree.name}  (can be restored${later})`,
  ];
}
