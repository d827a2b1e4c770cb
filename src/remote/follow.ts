/** The submitter's side of a run: it only watches, so the lanes go on without it. */

import { setTimeout as sleep } from 'node:timers/promises';
import { HermesError, messageOf } from '../base/errors.js';
import { duration, MINUTE_MS } from '../base/text.js';
import { readRecords } from '../lane/read-log.js';
import { isBusy, type LaneRecord } from '../lane/record.js';
import type { Workspace } from '../worktree/workspace.js';
import { PRESENCE_MS, type QueueConnection, WHOLE_ROUND } from './connection.js';
import { type Mirror, stopRemote } from './mirror.js';

const EVERY_MS = 250;
const OUTAGE_MS = 2 * MINUTE_MS;
/** How long workers are given to hand in the work of lanes that were stopped. */
const STOPPING_MS = 20_000;

export interface Following {
  names: ReadonlySet<string>;
  /** Stops the lanes, unless `shouldDetach` then says to leave them running. */
  signal?: AbortSignal;
  shouldDetach?(): boolean;
  onState(record: LaneRecord): void;
}

/** Until all have ended, or it has been told to go. */
export async function follow(
  workspace: Workspace,
  connection: QueueConnection,
  mirror: Mirror,
  { names, signal, shouldDetach, onState }: Following,
): Promise<void> {
  const { repo, tell } = workspace;
  const read = async (): Promise<LaneRecord[]> => (await readRecords(repo)).filter(({ name }) => names.has(name));
  let busy = (await read()).filter(({ state }) => isBusy(state));
  let [heardAt, workerAt, stoppedAt, warning] = [Date.now(), Date.now(), 0, ''];
  const warn = (message: string): void => {
    if (message && message !== warning) tell('warning', message);
    warning = message;
  };
  while (busy.length > 0 && !(signal?.aborted && shouldDetach?.())) {
    const began = Date.now();
    try {
      if (signal?.aborted && !stoppedAt && connection.isUp) {
        await stopRemote(connection, WHOLE_ROUND, busy);
        stoppedAt = Date.now();
      }
      await mirror.pass();
      heardAt = Date.now();
      if ((await connection.workers()).length > 0) workerAt = heardAt;
      const isAlone = heardAt - workerAt > PRESENCE_MS;
      warn(isAlone ? 'No worker is serving the queue now. The lanes wait for one.' : '');
      if (stoppedAt && (isAlone || heardAt - stoppedAt > STOPPING_MS)) return;
    } catch (cause) {
      workerAt = Date.now();
      const hint = 'The lanes go on. Come back to them with `hermes run --resume`.';
      if (signal?.aborted) return tell('warning', `The lanes may not have been stopped: ${messageOf(cause)}. ${hint}`);
      if (Date.now() - heardAt > OUTAGE_MS)
        throw new HermesError('failed', `Gave up after ${duration(OUTAGE_MS)}: ${messageOf(cause)}.`, { hint, cause });
      warn(`Trying again: ${messageOf(cause)}.`);
    }
    const before = new Map(busy.map(({ name, state }) => [name, state]));
    const now = await read();
    for (const record of now) if (before.has(record.name) && before.get(record.name) !== record.state) onState(record);
    busy = now.filter(({ state }) => isBusy(state));
    if (busy.length > 0) await sleep(Math.min(Math.max(EVERY_MS, 2 * (Date.now() - began)), 2000));
  }
}
