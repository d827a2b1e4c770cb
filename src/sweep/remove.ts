/**
 * The one remover. The steps have this order so that, whichever of them is the last to run, the tree is either whole
 * or saved and verified:
 *
 * 1. Judge again, from fresh facts.
 * 2. Write the archive or undo record, and verify it against the files.
 * 3. Lock the registration, or anyone's `git worktree prune` would drop its index and HEAD in the next step.
 * 4. Rename the tree into the trash. From here on nobody can enter it by its path.
 * 5. Look once more for users and changes. If there are any, put it back.
 * 6. Drop the registration, by one rename. A crash before this rolls back; a crash after it rolls forward.
 * 7. Delete the branch, if it still has the judged head, and then the files.
 */

import fs from 'node:fs';
import path from 'node:path';
import { type Preserved, preserveTree } from '../archive/preserve.js';
import type { Subject } from '../archive/snapshot.js';
import { deleteFolder, deleteLargeFolder, exists, moveFolder, randomHex } from '../base/files.js';
import { MB } from '../base/text.js';
import { checkpointRefOf } from '../checkpoint/list.js';
import { type Registration, readHead, readRegistration } from '../git/registrations.js';
import type { Repository } from '../git/repository.js';
import { fire } from '../hooks/fire.js';
import { registrationFingerprint } from '../inspect/fingerprint.js';
import type { Reader } from '../inspect/readers.js';
import { fingerprintTree } from '../inspect/scan.js';
import { findFolderUsers, findLastingUsers } from '../process/folder-users.js';
import { ownBytes } from '../worktree/dependencies/snapshot-list.js';
import { leaveInstalls } from '../worktree/dependencies/used-installs.js';
import { beginOperation, droppedRegistration, type RemoveEntry, saveOperation } from '../worktree/journal.js';
import { megabytes, writeLog } from '../worktree/log.js';
import { isOnOwnBranch } from '../worktree/names.js';
import { lockReasonOf, ownLockReason, replaceLock } from '../worktree/tree-lock.js';
import { readTreeRecord } from '../worktree/tree-record.js';
import { isLocked, type Workspace, withLock } from '../worktree/workspace.js';
import { whyProtected } from './branches.js';
import { decide, openCases } from './facts.js';
import { keep, type Rules, type Verdict } from './judge.js';
import { endOrAbandon, type Removal, rollBack, trashedTree } from './removal-ends.js';
import { deleteInBackground, trashDir } from './trash.js';
import { type TrunkView, viewTrunk } from './trunk-view.js';

export interface RemoveOptions {
  rules: Omit<Rules, 'now'>;
  /** The caller's own lock on the tree, which is no obstacle. */
  ownLock?: string;
  overBudget?: boolean;
  keepBranch?: boolean;
  /** Its own branch goes too if the remote holds that head. */
  takePushedBranch?: boolean;
  skipTeardown?: boolean;
  /** Do not wait for the files of a large tree to be deleted. */
  deleteLater?: boolean;
}

export type Outcome =
  | ({
      status: 'removed';
      verdict: Verdict;
      tree: Registration;
      bytes: number;
      branchDeleted: boolean;
      lost: string[];
    } & Preserved)
  /** `failed`: kept, because something went wrong. */
  | { status: 'kept' | 'failed'; verdict: Verdict }
  /** Someone else removed it first. */
  | { status: 'gone' };

interface Judged extends Subject {
  verdict: Verdict;
  view: TrunkView;
  lock: string | undefined;
  fingerprint: string;
}

export interface Job {
  tree: Registration;
  options: RemoveOptions;
}

/** Trees that are removed by one call. */
export interface Round {
  workspace: Workspace;
  /** To prove together, when the first of them is judged. */
  heads: string[];
  /** Made in this round, with no cache. */
  view?: TrunkView;
  reader?: Reader;
}

export interface Detached {
  outcome: Outcome;
  /** With step 7 still to do. */
  rest?: { removal: Removal; erase: (trash: string) => Promise<void> };
}

const MANY_FILES = 500;
const MANY_BYTES = 50 * MB;

/** Steps 1 to 6, under the removal lock. */
export async function judgeAndDetach(round: Round, { tree, options }: Job, wasDue = false): Promise<Detached> {
  const hearing = await hear(round, tree.adminDir, options, wasDue);
  return 'status' in hearing ? { outcome: hearing } : detach(round.workspace, hearing, options);
}

/** A proof depends only on commits, so those of this round stand for as long as trunk stays where it is. */
async function currentView(round: Round): Promise<TrunkView> {
  if (round.view && (await round.view.stillHolds())) return round.view;
  // Once trunk has moved it may move again, so each tree is then proved alone.
  if (round.view) round.heads = [];
  round.view = await viewTrunk(round.workspace);
  return round.view;
}

/** Step 1. */
export async function hear(
  round: Round,
  adminDir: string,
  options: RemoveOptions,
  wasDue = false,
): Promise<Judged | Outcome> {
  const { workspace, reader } = round;
  if (!exists(adminDir)) return { status: 'gone' };
  // It may be about to land this tree's lane, however old that is.
  if (options.rules.occasion === 'sweep' && (await isLocked(workspace.repo, 'land')))
    return { status: 'kept', verdict: keep('skip-live-lock', 'a landing is under way') };
  // Taken first, so that whatever changes while the facts are gathered shows as a change.
  const lock = lockReasonOf(adminDir);
  const fingerprint = registrationFingerprint(adminDir);
  const [tree, view] = await Promise.all([readRegistration(workspace.repo, adminDir), currentView(round)]);
  if (!tree) return { status: 'gone' };
  if (tree.moved || (tree.place !== 'tree' && !(tree.place === 'external' && tree.folder === 'missing'))) {
    return { status: 'kept', verdict: keep('keep-changed', `it is now at ${tree.path}`) };
  }
  const cases = await openCases(workspace, [tree], options.ownLock);
  const [one] = cases;
  if (one) one.facts.overBudget = options.overBudget;
  const rules = { ...options.rules, now: wasDue ? Number.MAX_SAFE_INTEGER : Date.now() };
  const [verdict] = await decide(
    { workspace, view, forRemoval: true, reader, alsoProve: round.heads, remotes: new Map() },
    cases,
    rules,
  );
  if (!one || !verdict) throw new Error('it was not judged');
  if (verdict.verdict === 'keep') return { status: 'kept', verdict };
  const { scan, contents } = one.evidence ?? {};
  if (!scan || !contents || !tree.head) throw new Error('it was judged without being read');
  return { tree: { ...tree, head: tree.head }, scan, contents, reader, verdict, view, lock, fingerprint };
}

/** Steps 2 to 6. */
async function detach(workspace: Workspace, hearing: Judged, options: RemoveOptions): Promise<Detached> {
  const { repo } = workspace;
  const { tree, verdict, view, scan } = hearing;
  const by = options.rules.occasion;
  const bytes = ownBytes(tree.adminDir, scan.bytes);
  const { pin, former_name: link, installs } = readTreeRecord(tree.adminDir);
  const removal = await beginOperation<RemoveEntry>(repo, {
    version: 1,
    op: 'remove',
    root: repo.root,
    path: tree.path,
    adminDir: tree.adminDir,
    lock: await ownLockReason(),
    trash: path.join(trashDir(repo, tree.path), randomHex(12)),
    refs: [],
    pins: [pin, checkpointRefOf(tree.adminDir)].filter((ref) => ref !== undefined),
    link,
    deleteBranch:
      tree.branch && takesBranch(repo, hearing, options) ? { name: tree.branch, head: tree.head } : undefined,
  });

  const putBack = (): Promise<void> => endOrAbandon(workspace, removal, rollBack(workspace, removal));
  let saved: Preserved | undefined;
  try {
    saved = await preserveTree(workspace, hearing, {
      archive: verdict.verdict === 'reap-archive' && by !== 'discard',
      reason: verdict.reason,
      trunkTips: view.tips,
      willWrite: (what) => saveOperation({ ...removal, entry: Object.assign(removal.entry, what) }),
    });
    const objection = await moveToTrash(workspace, hearing, removal);
    if (objection) {
      await putBack();
      return { outcome: { status: 'kept', verdict: objection } };
    }
  } catch (error) {
    await putBack();
    // A tree that changes under the archiver is in use, which is no fault.
    const objection = !saved && (await findChange(workspace, hearing, tree.path).catch(() => undefined));
    if (objection) return { outcome: { status: 'kept', verdict: objection } };
    throw error;
  }

  const { name, branch, head } = tree;
  const ref = saved.archive ?? saved.undo;
  writeLog(workspace, {
    by,
    action: verdict.code,
    name,
    branch,
    head,
    reason: verdict.reason,
    ref,
    size_mb: megabytes(bytes),
  });
  const told = { repo: workspace.repo.root, name, path: tree.path, branch, head, ref, reason: verdict.reason };
  if (saved.archive) fire(workspace, 'worktree:archive', told);
  fire(workspace, 'worktree:remove', { ...told, by });
  const isLarge = scan.entries.size > MANY_FILES || scan.bytes > MANY_BYTES;
  const erase = (trash: string): Promise<void> => {
    if (workspace.inRun) leaveInstalls(repo, trashedTree(removal), installs);
    return (!isLarge ? deleteFolder : options.deleteLater ? deleteInBackground : deleteLargeFolder)(trash);
  };
  const lost = hearing.contents.obstacles.map(({ reason }) => reason);
  return {
    rest: { removal, erase },
    outcome: { status: 'removed', verdict, tree, bytes, branchDeleted: false, lost, ...saved },
  };
}

/** A branch with commits that are not merged outlives its tree, unless it is the tree's own and is discarded. */
function takesBranch(
  repo: Repository,
  { tree, verdict, view }: Judged,
  { rules, keepBranch, takePushedBranch }: RemoveOptions,
): boolean {
  if (keepBranch || tree.place !== 'tree' || whyProtected(tree.branch ?? '', view.trunk)) return false;
  if (readTreeRecord(tree.adminDir).keeps_branch) return false;
  if (verdict.verdict === 'reap-keep-branch') return takePushedBranch === true && isOnOwnBranch(repo, tree);
  if (verdict.verdict !== 'reap-archive') return verdict.verdict === 'reap';
  return verdict.merged || (rules.occasion === 'discard' && isOnOwnBranch(repo, tree));
}

/** Steps 3 to 6. Returns a verdict if the tree must be put back. */
async function moveToTrash(workspace: Workspace, hearing: Judged, removal: Removal): Promise<Verdict | undefined> {
  const { repo } = workspace;
  const { tree } = hearing;
  const { entry } = removal;
  const relocked = keep('skip-live-lock', 'it was locked just now');
  if (!(await withLock(repo, 'registry', async () => replaceLock(tree.adminDir, hearing.lock, entry.lock))))
    return relocked;
  if (tree.folder === 'linked') {
    fs.mkdirSync(entry.trash, { recursive: true });
    moveFolder(tree.path, trashedTree(removal));
  }
  const objection = await findChange(workspace, hearing, tree.folder === 'linked' ? trashedTree(removal) : tree.path);
  if (objection) return objection;
  return withLock(repo, 'registry', async () => {
    if (lockReasonOf(tree.adminDir) !== entry.lock) return relocked;
    fs.renameSync(tree.adminDir, droppedRegistration(removal));
    return undefined;
  });
}

/** Users are looked for on both sides of the walk: one may write and leave, or arrive late and still be writing. */
async function findChange({ repo }: Workspace, judged: Judged, at: string): Promise<Verdict | undefined> {
  const { tree, scan, fingerprint, reader } = judged;
  const folders = [at, tree.adminDir];
  for (let rounds = 0; rounds < 3; rounds++) {
    const [user] = (await findLastingUsers(folders)).values();
    if (user) return keep('skip-live-process', `in use by ${user.command} (pid ${user.pid})`);
    const { head, branch } = await readHead(repo.git.at(tree.adminDir));
    const sameFiles =
      tree.folder === 'linked' ? (await fingerprintTree(at, reader)) === scan.fingerprint() : !exists(at);
    const sameHead = head === tree.head && branch === tree.branch;
    if (!sameFiles || !sameHead || registrationFingerprint(tree.adminDir) !== fingerprint) {
      return keep('keep-changed', 'it changed while it was being saved');
    }
    if ((await findFolderUsers(folders)).size === 0) return undefined;
  }
  return keep('skip-live-process', 'processes keep entering it');
}
