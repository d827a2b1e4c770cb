/** `hermes worktree remove`: one tree that the user has named, whatever its age. */

import { HermesError } from '../base/errors.js';
import { findTree } from '../worktree/find.js';
import type { Workspace } from '../worktree/workspace.js';
import type { KeepCode, Verdict } from './judge.js';
import { rulesFor } from './plan.js';
import { recover } from './recover.js';
import { removeTree } from './remove-trees.js';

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
const HINTS_BY_REASON = [
  ['The teardown', 'Pass --no-teardown to skip it.'],
  ['held: it may have work in', 'Once that host answers, `hermes worktree prune` brings the work back.'],
] as const;
const HINTS: Partial<Record<KeepCode, string>> = {
  'skip-live-lock': 'Wait for its session to end, or run `hermes worktree unlock`.',
  'skip-live-process': 'Leave the tree, or stop that process, and try again.',
  'keep-in-progress': 'Finish or abort it first, or pass --discard.',
  'keep-unarchivable': 'Move that out of the tree. For a repository, --discard gives it up for good.',
  'keep-submodule-work': DISCARD_HINT,
  'keep-worktree-refs': DISCARD_HINT,
  'keep-large-untracked': DISCARD_HINT,
};

/** Throws, and keeps the tree, if that is not safe. */
export async function removeByName(
  workspace: Workspace,
  name: string,
  options: { discard?: boolean; teardown?: boolean },
): Promise<RemovedTree> {
  await recover(workspace, { wait: true });
  const tree = await findTree(workspace.repo, name);
  workspace.tell('progress', `Removing ${tree.name}`);
  const rules = rulesFor(workspace, options.discard ? 'discard' : 'remove');
  const outcome = await removeTree(workspace, tree, { rules, skipTeardown: options.teardown === false });
  workspace.tell('progress', '');
  if (outcome.status === 'gone') throw new HermesError('not-found', `${tree.name} was removed by another process.`);
  const { code, reason } = outcome.verdict;
  if (outcome.status !== 'removed') {
    const hint = HINTS_BY_REASON.find(([start]) => reason.startsWith(start))?.[1] ?? HINTS[code as KeepCode];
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
