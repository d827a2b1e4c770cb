/**
 * Git never clears the `.lock` files of a git that was killed, and they block everyone. So each call that takes shared
 * ones runs in a folder that lists them. After a crash the folder tells whether that git is still at work, and if not,
 * which files it may have left.
 */
import fs from 'node:fs';
import path from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { deleteFolder, isInside, lstatIfAny, namesIn, readJsonIfSound } from '../base/files.js';
import { HOUR_MS, MINUTE_MS } from '../base/text.js';
import { findFolderUsers, findLastingUsers } from '../process/folder-users.js';
import { disown, isAbandoned, ownedName } from '../process/mutex.js';
import { type Git, GitKilled, type GitOptions } from './run.js';

/** Our git takes its locks, or gives up, well within this long of starting. */
const TAKEN_WITHIN_MS = 30_000;
/** No git holds a ref lock for this long. */
const SURELY_STALE_MS = 10 * MINUTE_MS;

const callsDir = (commonDir: string): string => path.join(commonDir, 'hermes', 'calls');

/** How long to wait for a git that has outlived a killed run. */
export const GIT_WAIT_MS = 30_000;

/** The files that git locks to change these refs, relative to the git directory. */
export function refLockFiles(refs: readonly string[], { deleting }: { deleting: boolean }): string[] {
  const packed = deleting ? ['packed-refs.new', 'packed-refs.lock'] : [];
  return [...refs.map((ref) => `${ref}.lock`), ...packed, 'reftable/tables.list.lock'];
}

export async function runLocking(
  git: Git,
  lockFiles: readonly string[],
  args: readonly string[],
  options: GitOptions = {},
): Promise<void> {
  if (!git.commonDir) throw new Error(`git ${args[0]} was not given a repository`);
  await withLockFiles(git.commonDir, lockFiles, (call) => git.text(args, { ...options, cwd: call }));
}

/** Lists the lock files that `work` may take, for as long as it runs. */
export async function withLockFiles<T>(
  commonDir: string,
  lockFiles: readonly string[],
  work: (call: string) => Promise<T>,
): Promise<T> {
  const call = path.join(callsDir(commonDir), await ownedName());
  let killed = false;
  try {
    fs.mkdirSync(call, { recursive: true });
    fs.writeFileSync(path.join(call, 'locks.json'), JSON.stringify(lockFiles));
    return await work(call);
  } catch (error) {
    killed = error instanceof GitKilled;
    throw error;
  } finally {
    if (killed) disown(call);
    else await deleteFolder(call).catch(() => disown(call));
  }
}

export async function abandonedCalls(commonDir: string): Promise<string[]> {
  const found: string[] = [];
  for (const name of namesIn(callsDir(commonDir))) {
    const call = path.join(callsDir(commonDir), name);
    if (await isAbandoned(call, HOUR_MS)) found.push(call);
  }
  return found;
}

/**
 * Clears what the git of an abandoned call left. Returns that git's PID if it is still running.
 * A lock stays if it is not from the time of the call, or if it may belong to a git at work in one of `checkouts`.
 */
export async function settleCall(commonDir: string, call: string, checkouts: string[]): Promise<number | undefined> {
  const running = (await findLastingUsers([call])).get(call);
  if (running) return running.pid;
  const list = path.join(call, 'locks.json');
  const began = lstatIfAny(list)?.mtimeMs ?? 0;
  const left = locksAmong(commonDir, readJsonIfSound<string[]>(list) ?? []).filter(
    ({ stats }) => stats.mtimeMs >= began && stats.mtimeMs < began + TAKEN_WITHIN_MS,
  );
  const mayBeLive = Date.now() - began < SURELY_STALE_MS;
  if (await clearLocks(left, mayBeLive ? [commonDir, ...checkouts] : [])) await deleteFolder(call);
  return undefined;
}

type Lock = { file: string; stats: fs.Stats };

function locksAmong(commonDir: string, names: readonly string[]): Lock[] {
  return names.flatMap((name) => {
    const file = path.join(commonDir, name);
    const stats = isInside(commonDir, file) ? lstatIfAny(file) : undefined;
    return stats ? { file, stats } : [];
  });
}

/** False, with nothing cleared, if a git is at work in one of `folders`. */
async function clearLocks(locks: readonly Lock[], folders: readonly string[]): Promise<boolean> {
  if (locks.length > 0 && folders.length > 0) {
    if ((await findFolderUsers(folders, /^git/)).size > 0) return false;
    // A git that we cannot see gets a moment to finish.
    await sleep(1000);
  }
  for (const { file, stats } of locks)
    if (lstatIfAny(file)?.ctimeMs === stats.ctimeMs) fs.rmSync(file, { force: true });
  return true;
}

/** Clears the locks on one tree's index, HEAD and branch, whoever's git was killed there. A living one gets `waitMs` to finish. */
export async function clearTreeLocks(
  commonDir: string,
  { path: folder, adminDir, branch }: { path: string; adminDir: string; branch: string | null },
  waitMs = 0,
): Promise<void> {
  const own = ['index', 'HEAD', 'ORIG_HEAD', 'reftable/tables.list'].map((name) =>
    path.relative(commonDir, path.join(adminDir, name)),
  );
  const names = [...own, ...(branch ? [`refs/heads/${branch}`] : [])].map((name) => `${name}.lock`);
  const deadline = Date.now() + waitMs;
  while (!(await clearLocks(locksAmong(commonDir, names), [folder, adminDir])) && Date.now() < deadline)
    await sleep(200);
}
