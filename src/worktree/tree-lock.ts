/** A tree's lock is git's own: the `locked` file of its registration, which `git worktree prune` and `remove` respect. */
import fs from 'node:fs';
import { HermesError } from '../base/errors.js';
import { createAtomically, exists, lstatIfAny, readIfAny, writeAtomically } from '../base/files.js';
import { HOUR_MS, MINUTE_MS } from '../base/text.js';
import type { Location } from '../git/registrations.js';
import { formatIdentity, liveness, ownIdentity, parseIdentity } from '../process/identity.js';
import { keepFresh } from '../process/mutex.js';
import { dropHold, readHolds } from './holds.js';
import { tierMs } from './names.js';
import { type Workspace, withLock } from './workspace.js';

export type TreeLock =
  | { state: 'none' }
  | { state: 'stale'; reason: string }
  | { state: 'live'; reason: string; pid: number; host?: string }
  /** Put there by a person or another tool. It never goes stale. */
  | { state: 'foreign'; reason: string };

const OURS = 'hermes ';
/** Joins a person's lock to that of a running session, which makes the whole a foreign lock. */
const HELD = ' held: ';

const lockFile = (adminDir: string): string => `${adminDir}/locked`;

export async function ownLockReason(): Promise<string> {
  return OURS + formatIdentity(await ownIdentity());
}

export function lockReasonOf(adminDir: string): string | undefined {
  // Most trees have none, and an error costs several times what a look does.
  return exists(lockFile(adminDir)) ? readIfAny(lockFile(adminDir))?.trim() : undefined;
}

export async function readTreeLock({ settings }: Workspace, tree: Location): Promise<TreeLock> {
  const reason = lockReasonOf(tree.adminDir);
  return reason === undefined ? { state: 'none' } : classify(reason, tree, tierMs(tree.name, settings.worktrees));
}

async function classify(reason: string, tree: Location, tier: number): Promise<TreeLock> {
  const owner = reason.startsWith(OURS) ? parseIdentity(reason.slice(OURS.length)) : undefined;
  if (!owner) return { state: 'foreign', reason };
  const state = await liveness(owner);
  if (state === 'alive') return { state: 'live', reason, pid: owner.pid };
  const silence = Date.now() - (lstatIfAny(lockFile(tree.adminDir))?.mtimeMs ?? Date.now());
  if (state === 'dead' || silence > Math.max(tier, HOUR_MS)) return { state: 'stale', reason };
  return { state: 'live', reason, pid: owner.pid, host: owner.host };
}

/** Takes the lock if it is still as `expected`. The caller holds the registry lock. */
export function replaceLock(adminDir: string, expected: string | undefined, reason: string): boolean {
  // `git worktree lock` does not wait for the registry lock.
  if (expected === undefined) return createAtomically(lockFile(adminDir), `${reason}\n`);
  if (lockReasonOf(adminDir) !== expected) return false;
  writeAtomically(lockFile(adminDir), `${reason}\n`);
  return true;
}

/** Gives up a lock of ours, leaving any that a person has added to it. */
export function releaseLock(adminDir: string, reason: string): void {
  const current = lockReasonOf(adminDir);
  if (current === reason) fs.rmSync(lockFile(adminDir), { force: true });
  else if (current?.startsWith(reason + HELD))
    replaceLock(adminDir, current, current.slice(reason.length + HELD.length));
}

/** The reason in a lock that this program took, in a process that has certainly ended. */
export async function deadLockOf(adminDir: string): Promise<string | undefined> {
  const reason = lockReasonOf(adminDir)?.split(HELD)[0];
  const owner = reason?.startsWith(OURS) ? parseIdentity(reason.slice(OURS.length)) : undefined;
  return owner?.host !== undefined && (await liveness(owner)) === 'dead' ? reason : undefined;
}

export function startHeartbeat(adminDir: string): () => void {
  return keepFresh(lockFile(adminDir), MINUTE_MS);
}

/** Keeps a tree from every sweep until it is unlocked. */
export async function lockByHand(workspace: Workspace, tree: Location, why: string): Promise<void> {
  const text = why.replace(/\s+/g, ' ').trim();
  const reason = text.startsWith(OURS) ? `by hand: ${text}` : text || 'locked by hand';
  await withLock(workspace.repo, 'registry', async () => {
    const lock = await readTreeLock(workspace, tree);
    if (lock.state === 'foreign') {
      throw new HermesError('exists', `${tree.name} is already locked${lock.reason && `: ${lock.reason}`}.`);
    }
    writeAtomically(lockFile(tree.adminDir), `${lock.state === 'live' ? lock.reason + HELD : ''}${reason}\n`);
  });
}

/** False if it was not locked. A running session's lock goes only with `force`. */
export async function unlockByHand(workspace: Workspace, tree: Location, force: boolean): Promise<boolean> {
  return withLock(workspace.repo, 'registry', async () => {
    // The database that knew of a hold may be gone.
    if (force) for (const { id } of readHolds(tree.adminDir)) dropHold(tree.adminDir, id);
    const reason = lockReasonOf(tree.adminDir);
    if (reason === undefined) return false;
    const session = await classify(reason.split(HELD)[0] ?? '', tree, tierMs(tree.name, workspace.settings.worktrees));
    if (session.state !== 'live' || force) fs.rmSync(lockFile(tree.adminDir), { force: true });
    else if (session.reason !== reason) replaceLock(tree.adminDir, reason, session.reason);
    else {
      throw new HermesError('busy', `${tree.name} is locked by a running session (pid ${session.pid}).`, {
        hint: 'Let it finish, or pass --force.',
      });
    }
    return true;
  });
}
