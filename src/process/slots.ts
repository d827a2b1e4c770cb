/**
 * Lets only so many of one kind of work run at once, across processes, in the order of their coming. Each has a ticket,
 * a file that is named after its time and its process. This spares the machine, and nothing's safety rests on it.
 */
import fs from 'node:fs';
import path from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import pLimit, { type LimitFunction } from 'p-limit';
import { lstatIfAny, namesIn } from '../base/files.js';
import { RUN_MARKER } from './leftovers.js';
import { isAbandoned, putLastTicket, type Ticket } from './mutex.js';

const POLL_MS = 100;
/** A holder that has been silent for this long is suspended, as by Ctrl+Z, and is passed over. */
const SILENCE_MS = 30_000;

export interface Waiting {
  signal?: AbortSignal;
  /** Called once, if it has to wait. */
  onWait?(): void;
}

/** Gives the function that frees the place. */
export function takePlace(limit: LimitFunction, { signal, onWait }: Waiting): Promise<() => void> {
  return new Promise((resolve, reject) => {
    signal?.throwIfAborted();
    const giveUp = (): void => reject(signal?.reason);
    signal?.addEventListener('abort', giveUp);
    if (limit.activeCount + limit.pendingCount >= limit.concurrency) onWait?.();
    void limit(() => {
      signal?.removeEventListener('abort', giveUp);
      return signal?.aborted ? undefined : new Promise<void>((free) => resolve(free));
    });
  });
}

/** A process has no more tickets than there are slots, so a long run does not shut out the others. */
const limits = new Map<string, LimitFunction>();

/** Gives the function that frees the slot. */
export async function takeSlot(folder: string, slots: number, { signal, onWait }: Waiting): Promise<() => void> {
  let hasWaited = false;
  const waits = (): void => {
    if (!hasWaited) onWait?.();
    hasWaited = true;
  };
  const limit = limits.get(folder) ?? pLimit(slots);
  limits.set(folder, Object.assign(limit, { concurrency: slots }));
  const leave = await takePlace(limit, { signal, onWait: waits });
  // What a lane has started may have that lane's own slot to wait for.
  if (process.env[RUN_MARKER]) return leave;
  let ticket: Ticket | undefined;
  const free = (): void => {
    leave();
    ticket?.remove();
  };
  try {
    ticket = await putLastTicket(folder);
    while (await isBehind(ticket.file, slots)) {
      waits();
      await sleep(POLL_MS, undefined, { signal });
    }
  } catch {
    // On a full disk it goes without a ticket.
  }
  if (signal?.aborted) free();
  signal?.throwIfAborted();
  return free;
}

async function isBehind(ticket: string, slots: number): Promise<boolean> {
  const folder = path.dirname(ticket);
  let ahead = 0;
  for (const name of namesIn(folder).sort()) {
    if (name >= path.basename(ticket)) return false;
    const other = path.join(folder, name);
    if (await isAbandoned(other)) fs.rmSync(other, { force: true });
    else if (Date.now() - (lstatIfAny(other)?.mtimeMs ?? 0) < SILENCE_MS && ++ahead >= slots) return true;
  }
  return false;
}
