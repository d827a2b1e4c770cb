/**
 * A lock between processes that frees itself when its holder dies.
 *
 * The lock is a folder with one file in it, named after the holder. Renaming a prepared folder over it succeeds only
 * while it is missing or empty. A dead holder is evicted by deleting its own file, so two waiters that both notice
 * the death cannot evict each other.
 */
import fs from 'node:fs';
import path from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { HermesError, hasCode } from '../base/errors.js';
import { lstatIfAny, namesIn, randomHex, removeIfEmpty } from '../base/files.js';
import { MINUTE_MS } from '../base/text.js';
import { formatIdentity, liveness, ownIdentity, parseIdentity } from './identity.js';

const HEARTBEAT_MS = 10_000;
const SILENCE_MS = 5 * MINUTE_MS;

/** A file name that is unique, and tells which process made the file. */
export async function ownedName(): Promise<string> {
  return `${randomHex(12)},${formatIdentity(await ownIdentity()).replaceAll(' ', ',')}`;
}

const disowned = new Set<string>();

/** Says that this process is done with an `ownedName` file that it could not delete, so that it can recover it too. */
export function disown(file: string): void {
  disowned.add(path.basename(file));
}

/** Whether the maker of an `ownedName` file is gone. One that we cannot see must keep the file fresh. */
export async function isAbandoned(file: string, silenceMs = SILENCE_MS): Promise<boolean> {
  if (disowned.has(path.basename(file))) return true;
  const owner = parseIdentity(path.basename(file).split(',').slice(1).join(' '));
  const state = owner ? await liveness(owner) : 'elsewhere';
  if (state !== 'elsewhere') return state === 'dead';
  return Date.now() - (lstatIfAny(file)?.mtimeMs ?? Date.now()) > silenceMs;
}

/** Touches a file at intervals until the returned function is called. */
export function keepFresh(file: string, everyMs = HEARTBEAT_MS): () => void {
  const timer = setInterval(() => fs.utimes(file, new Date(), new Date(), () => {}), everyMs).unref();
  return () => clearInterval(timer);
}

export interface Ticket {
  file: string;
  /** Never throws. */
  remove(): void;
}

/** An empty `ownedName` file in a folder that any number of processes may have one in. */
export async function putTicket(folder: string, prefix = ''): Promise<Ticket> {
  const file = path.join(folder, prefix + (await ownedName()));
  fs.mkdirSync(folder, { recursive: true });
  fs.writeFileSync(file, '');
  const stopHeartbeat = keepFresh(file);
  return {
    file,
    remove() {
      stopHeartbeat();
      removeOwned(file);
    },
  };
}

/**
 * A ticket whose name sorts after those that are there. Whoever has a later one already may have gone ahead without
 * seeing ours, so then we take another.
 */
export async function putLastTicket(folder: string): Promise<Ticket> {
  for (let time = Date.now(); ; ) {
    const ticket = await putTicket(folder, `${time}-`);
    const later = namesIn(folder)
      .filter((name) => name > path.basename(ticket.file))
      .map((name) => Number.parseInt(name, 10))
      .filter((other) => other >= time && Number.isSafeInteger(other));
    if (later.length === 0) return ticket;
    ticket.remove();
    time = Math.max(Date.now(), ...later) + 1;
  }
}

function removeOwned(file: string): void {
  try {
    fs.rmSync(file, { force: true });
  } catch {
    disown(file);
  }
}

/** Whether a living process holds the lock, or has a ticket in the folder. */
export async function isHeld(lock: string): Promise<boolean> {
  for (const holder of namesIn(lock)) if (!(await isAbandoned(path.join(lock, holder)))) return true;
  return false;
}

/** A long wait often means a long queue, whose polling would take the processor from the holder. */
const longestPause = (waitedMs: number): number => Math.min(Math.max(80, waitedMs / 10), 2000);

/** Waiters in this process stand in line, so that only the first of them polls. */
const queues = new Map<string, Promise<unknown>>();

/** Runs `work` while holding the lock. Throws a `busy` error if one holder keeps it for `waitMs`. Not re-entrant. */
export async function withMutex<T>(lock: string, work: () => Promise<T>, waitMs?: number): Promise<T> {
  const take = async (): Promise<T> => holding(await acquire(lock, waitMs), work);
  if (waitMs !== undefined) return take();
  const result = (queues.get(lock) ?? Promise.resolve()).then(take);
  const last: Promise<unknown> = result.catch(() => {}).then(() => queues.get(lock) === last && queues.delete(lock));
  queues.set(lock, last);
  return result;
}

/** For a lock that one process takes many times in a row. Whoever has to wait holds the next place, and so gets a turn. */
export async function withFairMutex<T>(lock: string, work: () => Promise<T>): Promise<T> {
  const next = `${lock}-next`;
  const isFree = namesIn(lock).length + namesIn(next).length === 0;
  return holding(await (isFree ? acquire(lock) : withMutex(next, () => acquire(lock))), work);
}

async function holding<T>(letGo: () => void, work: () => Promise<T>): Promise<T> {
  try {
    return await work();
  } finally {
    letGo();
  }
}

/** Returns the function that lets go of it. */
export async function acquire(lock: string, waitMs = 10 * MINUTE_MS): Promise<() => void> {
  const name = await ownedName();
  const began = Date.now();
  let turn = { holder: namesIn(lock)[0], since: began };
  for (let pause = 4; !tryTake(lock, name); pause = Math.min(pause * 1.5, longestPause(Date.now() - began))) {
    if (await evictAbandoned(lock)) continue;
    const [holder = turn.holder] = namesIn(lock);
    if (holder !== turn.holder) turn = { holder, since: Date.now() };
    if (Date.now() - turn.since >= waitMs) {
      throw new HermesError(
        'busy',
        `Another hermes process (${holder?.split(',').slice(1).join(' ')}) holds ${lock}.`,
        {
          hint: 'Try again when it has finished.',
        },
      );
    }
    await sleep(pause * (0.5 + Math.random()));
  }
  const stopHeartbeat = keepFresh(path.join(lock, name));
  return () => {
    stopHeartbeat();
    release(lock, name);
  };
}

/** Never throws: the work is done, and the caller must learn that. */
function release(lock: string, name: string): void {
  removeOwned(path.join(lock, name));
  removeIfEmpty(lock);
}

function tryTake(lock: string, name: string): boolean {
  if (namesIn(lock).length > 0) return false;
  const prepared = path.join(path.dirname(lock), name);
  try {
    fs.mkdirSync(prepared, { recursive: true });
    fs.writeFileSync(path.join(prepared, name), '');
    fs.renameSync(prepared, lock);
    return true;
  } catch (error) {
    fs.rmSync(prepared, { recursive: true, force: true });
    if (hasCode(error, 'ENOTEMPTY', 'EEXIST')) return false;
    throw error;
  }
}

/** Unless a living process is there too, which gives `false`. */
export async function evictAbandoned(lock: string): Promise<boolean> {
  if (await isHeld(lock)) return false;
  for (const holder of namesIn(lock)) {
    const file = path.join(lock, holder);
    if (await isAbandoned(file)) fs.rmSync(file, { force: true });
  }
  return true;
}
