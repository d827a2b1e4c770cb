/** The end of a lane: the tree is removed if nothing in it needs keeping, and the user is told where the work is. */

import { UNDO_DAYS } from '../archive/format.js';
import { messageOf } from '../base/errors.js';
import { exists } from '../base/files.js';
import { firstFew, HOUR_MS, shellWord } from '../base/text.js';
import { baseRemoteOf, siteOf } from '../forge/locate.js';
import { branchHead, shortOid } from '../git/refs.js';
import type { Registration } from '../git/registrations.js';
import type { Verdict } from '../sweep/judge.js';
import { rulesFor } from '../sweep/plan.js';
import type { Outcome } from '../sweep/remove.js';
import { removeTree } from '../sweep/remove-trees.js';
import type { Base } from '../worktree/base.js';
import { tierMs } from '../worktree/names.js';
import { lockReasonOf, releaseLock } from '../worktree/tree-lock.js';
import type { Workspace } from '../worktree/workspace.js';
import { type LeaveLater, mayLeaveLater } from './leave-later.js';
import { summarizeWork, type WorkSummary } from './work-summary.js';

export interface LaneResult extends WorkSummary {
  /** The tree's name. This, `path`, `base` and `cleanup` are `null` for a run with no tree of its own. */
  tree: string | null;
  path: string | null;
  base: Base | null;
  cleanup: { removed: boolean; branch_deleted: boolean; code: Verdict['code']; reason: string } | null;
}

export interface LaneTree extends Registration {
  base: Base;
  /** The reason in its lock, if this lane holds that. */
  lock?: string;
}

export function summarize(workspace: Workspace, tree: LaneTree): Promise<WorkSummary> {
  return summarizeWork(workspace.repo, tree, tree.base.commit).catch((error: unknown): WorkSummary => {
    workspace.tell('warning', `Could not list what changed: ${messageOf(error)}`);
    return { branch: tree.branch, head: null, changed_files: [], commits: [] };
  });
}

/** With `later`, a large tree that looks untouched is left to that, so that a person need not wait while it is verified. */
export async function leave(
  workspace: Workspace,
  tree: LaneTree,
  started: boolean,
  later?: LeaveLater,
): Promise<LaneResult> {
  if (later && started && (await mayLeaveLater(workspace, tree))) {
    if (tree.lock) releaseLock(tree.adminDir, tree.lock);
    await later(workspace, tree.name);
    workspace.tell('info', `${tree.name} looks untouched, so it is being checked and removed in the background.`);
    const cleanup = {
      removed: false,
      branch_deleted: false,
      code: 'remove',
      reason: 'left to the background',
    } as const;
    const summary = { branch: tree.branch, head: tree.base.commit, changed_files: [], commits: [] };
    return { tree: tree.name, path: tree.path, base: tree.base, ...summary, cleanup };
  }
  const summary = await summarize(workspace, tree);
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

function verdictOf(outcome: Outcome, tree: LaneTree): Pick<Verdict, 'code' | 'reason'> {
  if (outcome.status === 'gone') return { code: 'remove', reason: 'already gone' };
  const { code, reason } = outcome.verdict;
  const lock = lockReasonOf(tree.adminDir);
  if (code !== 'skip-live-lock' || !tree.lock || !lock?.startsWith(tree.lock)) return { code, reason };
  // A person's lock was joined to ours, and only theirs will remain.
  releaseLock(tree.adminDir, tree.lock);
  return { code, reason: reason.replace(lock, () => lockReasonOf(tree.adminDir) ?? lock) };
}

function whereTheWorkIs(
  { repo, settings }: Workspace,
  tree: LaneTree,
  { branch, commits }: WorkSummary,
  { code, reason }: Pick<Verdict, 'code' | 'reason'>,
): string[] {
  const hours = tierMs(tree.name, settings.worktrees) / HOUR_MS;
  const later = settings.worktrees.archiveDirty ? `; a sweep does this after ${hours} idle hours` : '';
  const name = shellWord(tree.name);
  const isOnForge = siteOf(repo.config.get(`remote.${baseRemoteOf(repo)}.url`) ?? '') !== undefined;
  return [
    `Kept ${tree.path}${branch ? ` on ${branch}` : ''}: ${reason}.`,
    exists(tree.path) && `  Look:    hermes diff ${name}`,
    exists(tree.path) && `  Go on:   hermes send ${name} "…"`,
    exists(tree.path) &&
      `  Land:    hermes land ${name}${code === 'keep-dirty' || commits.length === 0 ? ' --commit' : ''}`,
    exists(tree.path) && isOnForge && `  Propose: hermes pr ${name}`,
    code === 'skip-live-lock'
      ? !reason.startsWith('held: ') && `  Unlock:  hermes worktree unlock ${tree.name}`
      : `  Archive: hermes worktree remove ${tree.name}  (can be restored${later})`,
  ].flatMap((line) => line || []);
}
