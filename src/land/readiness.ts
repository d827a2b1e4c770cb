/** Only commits land, so a lane with anything else under way or uncommitted must wait. */

import { firstFew, shellWord } from '../base/text.js';
import { branchHead } from '../git/refs.js';
import { treeGit } from '../git/registrations.js';
import type { Repository } from '../git/repository.js';
import { operationUnderWay } from '../inspect/git-state.js';
import { type KnownLane, needsOf, type Overview } from '../lane/overview.js';
import { readRecord } from '../lane/read-log.js';
import { isBusy } from '../lane/record.js';
import { readUnsavedWork } from '../lane/uncommitted.js';
import { readLivingHolds } from '../worktree/holds.js';
import { readTreeLock } from '../worktree/tree-lock.js';
import type { Workspace } from '../worktree/workspace.js';
import { Blocked } from './advance.js';

/** Throws `Blocked` unless the lane's commits are all that there is to it. `mid-fix`: an earlier `--fix` left its merge open, or its work uncommitted. */
export async function readinessOf(
  workspace: Workspace,
  overview: Overview,
  lane: KnownLane,
  isOwn: boolean,
  /** The lanes that land together with it, before it. */
  coming: readonly KnownLane[],
): Promise<'ready' | 'mid-fix'> {
  const { record, tree, head } = lane;
  if (record && isBusy(record.state)) throw new Blocked('it is still running');
  const waiting = needsOf(overview, lane).filter((need) => !coming.includes(need));
  if (waiting.length > 0) {
    const names = waiting.map(({ name }) => name);
    // `--all` takes a lane whose tree has been removed for one that was given up.
    const isTreeless = waiting.some((need) => !need.tree && !need.record?.queue && need.record?.status === 'passed');
    const hint = isTreeless
      ? `; with its tree gone, it lands only by name: hermes land ${[...names, lane.name].map(shellWord).join(' ')}`
      : '';
    throw new Blocked(`it needs ${firstFew(names)}, which has not landed${hint}`);
  }
  if (lane.pin)
    throw new Blocked(
      `its tree and branch are gone; \`hermes worktree restore ${record?.tree}\` brings its commits back`,
    );
  if (!head && record?.state !== 'landed' && record?.status !== 'unchanged')
    throw new Blocked('it has no tree and no branch');
  if (record?.queue?.is_behind && head)
    throw new Blocked(`its branch here lacks its result; run \`git merge ${record.head}\` on that`);
  if (tree?.folder !== 'linked') return 'ready';
  const isHeld = (await readLivingHolds(tree.adminDir)).some(({ owner, id }) => owner ?? id.startsWith('session-'));
  if (!isOwn && (isHeld || (await readTreeLock(workspace, tree)).state === 'live'))
    throw new Blocked('an agent is at work in its tree, or a session is open there');
  const git = treeGit(workspace.repo, tree);
  const operation = await operationUnderWay(git, tree.adminDir);
  if (operation === 'a merge' && record?.merged_at !== undefined) return 'mid-fix';
  if (operation) throw new Blocked(`${operation} is under way in its tree`);
  const unsaved = await readUnsavedWork(workspace.repo, record, tree);
  if (unsaved.length > 0 && record?.merged_at !== undefined) return 'mid-fix';
  if (unsaved.length > 0) throw new Blocked(`its tree has uncommitted work: ${firstFew(unsaved)}`);
  return 'ready';
}

/** A check takes a while, and a follow-up may have come meanwhile. */
export async function hasChangedSince(
  repo: Repository,
  { name, record, tree, branch, head }: KnownLane,
): Promise<boolean> {
  const [now, tip, unsaved] = await Promise.all([
    readRecord(repo, record?.tree ?? name),
    branch ? branchHead(repo.git, branch) : head,
    tree?.folder === 'linked' ? readUnsavedWork(repo, record, tree) : [],
  ]);
  return (now !== undefined && isBusy(now.state)) || tip !== head || unsaved.length > 0;
}
