/** The life cycle of one task in one tree: create, set up, work, then remove the tree if nothing in it needs keeping. */
import { UNDO_DAYS } from '../archive/format.js';
import { messageOf } from '../base/errors.js';
import { exists } from '../base/files.js';
import { firstFew, HOUR_MS, shellWord } from '../base/text.js';
import { branchHead, shortOid } from '../git/refs.js';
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
import { lockReasonOf, releaseLock, startHeartbeat } from '../worktree/tree-lock.js';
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
  onCreated?: (workspace: Workspace) => Promise<void>;
  /** Leave running what the work started. The tree then stays while they use it. */
  spareLeftovers?: boolean;
}

export async function setUpTree(
  workspace: Workspace,
  tree: NewTree,
  options: { env?: Record<string, string>; signal?: AbortSignal },
): Promise<void> {
  if (tree.spare === 'ready') return;
  const hook = await hookOf(workspace, 'setup', tree.path);
  if (await mayRun(workspace, hook)) await runHook(workspace, hook, tree, options);
}

/** A setup that fails on what its first run left in a spare may well work in a new checkout. */
export function mayStartAfresh({ tell }: Workspace, tree: NewTree, error: unknown, signal?: AbortSignal): boolean {
  if (!tree.spare || signal?.aborted) return false;
  tell('warning', `${messageOf(error)}. That was in a spare, so a new checkout is tried.`);
  return true;
}

export async function runLane<T>(
  workspace: Workspace,
  options: LaneOptions,
  work: (lane: Lane) => Promise<T>,
  useSpares = true,
): Promise<T & LaneResult> {
  await recover(workspace, { wait: false });
  const tree = await makeTree(workspace, options, useSpares);
  const stopHeartbeat = startHeartbeat(tree.adminDir);
  const [setup, run] = [markRun(), markRun()];
  let started = false;

  const end = async (): Promise<LaneResult> => {
    try {
      await tree.told;
      const stopping = options.spareLeftovers ? [setup] : [setup, run];
      const stopped = await Promise.all(stopping.map((marker) => marker.stopLeftovers()));
      if (stopped.some(Boolean)) workspace.tell('info', 'Stopped the processes that were left running.');
      return await leave(workspace, tree, started);
    } finally {
      stopHeartbeat();
      releaseLock(tree.adminDir, tree.lock);
    }
  };

  try {
    await options.onCreated?.(workspace);
    await setUpTree(workspace, tree, { env: setup.env, signal: options.signal });
  } catch (error) {
    await end();
    if (!mayStartAfresh(workspace, tree, error, options.signal)) throw error;
    return runLane(workspace, options, work, false);
  }

  let result: T;
  try {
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
    removeTree(workspace, tree, { rules: rulesFor(workspace, occasion), ownLock: tree.lock, deleteLater: true });
  let outcome = await remove('exit');
  // Unless a person stepped in, it holds only what setup wrote. Either way that stays in the undo record.
  const discard = !started && outcome.status === 'kept' && outcome.verdict.code === 'keep-dirty';
  if (discard) outcome = await remove('discard');

  const removed = outcome.status === 'removed' || outcome.status === 'gone';
  const branchDeleted = outcome.status === 'removed' && outcome.branchDeleted;
  const { code, reason } = verdictOf(outcome, tree);
  if (!removed)
    for (const line of whereTheWorkIs(workspace, tree, summary, { code, reason })) workspace.tell('info', line);
  else if (started || discard) {
    const branch = summary.branch ? `, ${branchDeleted ? 'with' : 'keeping'} the branch ${summary.branch}` : '';
    workspace.tell('info', `Removed ${tree.name}${branch} (${reason}).`);
    if (discard) workspace.tell('info', `Undo, within ${UNDO_DAYS} days: hermes worktree restore ${tree.name}`);
  }
  if (outcome.status === 'removed' && outcome.pinned.length > 0 && summary.commits.length === 0) {
    const commits = firstFew(outcome.pinned.map(shortOid));
    workspace.tell('info', `Commits that only its reflog reached are kept for ${UNDO_DAYS} days: ${commits}.`);
  }
  const own =
    tree.branch &&
    summary.branch !== tree.branch &&
    (await branchHead(workspace.repo.git, tree.branch).catch(() => {}));
  if (own && own !== tree.base.commit) workspace.tell('info', `The branch ${tree.branch} stays, at ${shortOid(own)}.`);
  const cleanup = { removed, branch_deleted: branchDeleted, code, reason };
  return { tree: tree.name, path: tree.path, base: tree.base, ...summary, cleanup };
}

function verdictOf(outcome: Outcome, tree: NewTree): Pick<Verdict, 'code' | 'reason'> {
  if (outcome.status === 'gone') return { code: 'remove', reason: 'already gone' };
  const { code, reason } = outcome.verdict;
  const lock = lockReasonOf(tree.adminDir);
  if (code !== 'skip-live-lock' || !lock?.startsWith(tree.lock)) return { code, reason };
  // A person's lock was joined to ours, and only theirs will remain.
  releaseLock(tree.adminDir, tree.lock);
  return { code, reason: reason.replace(lock, () => lockReasonOf(tree.adminDir) ?? lock) };
}

function whereTheWorkIs(
  { settings }: Workspace,
  tree: NewTree,
  { branch, head, commits }: WorkSummary,
  { code, reason }: Pick<Verdict, 'code' | 'reason'>,
): string[] {
  const hours = tierMs(tree.name, settings.worktrees) / HOUR_MS;
  const later = settings.worktrees.archiveDirty ? `; a sweep does this after ${hours} idle hours` : '';
  const tip = branch ?? head;
  return [
    `Kept ${tree.path}${branch ? ` on ${branch}` : ''}: ${reason}.`,
    exists(tree.path) && `  Look:    cd ${shellWord(tree.path)} && git status`,
    tip && commits.length > 0 && `  Merge:   git merge ${shellWord(tip)}`,
    code === 'skip-live-lock'
      ? `  Unlock:  hermes worktree unlock ${tree.name}`
      : `  Archive: hermes worktree remove ${tree.name}  (can be restored${later})`,
  ].flatMap((line) => line || []);
}
