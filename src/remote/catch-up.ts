/** Brings the records of remote lanes up to date, for a command that looks at lanes. With none, Redis is not loaded. */

import path from 'node:path';
import { HermesError, messageOf } from '../base/errors.js';
import { exists } from '../base/files.js';
import { pause } from '../base/pause.js';
import { allSettled } from '../base/tasks.js';
import type { Repository } from '../git/repository.js';
import { readRecords } from '../lane/read-log.js';
import { isAway, isBusy, type LaneRecord } from '../lane/record.js';
import { addEvents } from '../lane/write-log.js';
import { liveness, parseIdentity } from '../process/identity.js';
import { lanesFolder } from '../worktree/lane-files.js';
import { type Workspace, withLock } from '../worktree/workspace.js';
import { type QueuePlace, withPassword } from './address.js';
import { advanceBranches } from './branches.js';
import type { QueueConnection } from './connection.js';
import type { Mirror } from './mirror.js';

const EVERY_MS = 400;

/** It is there once a lane of the repository has been sent to a queue. */
export const queuedMark = (repo: Repository): string => path.join(lanesFolder(repo), '.queued');

/** The queues that have lanes of ours whose submitter has gone. One that is still there does this itself. */
async function unwatched(repo: Repository): Promise<Map<string, QueuePlace>> {
  const places = new Map<string, QueuePlace>();
  const away = (await readRecords(repo)).filter(isAway);
  for (const { owner = '', queue } of new Map(away.map((one) => [one.queue?.round, one])).values()) {
    const identity = parseIdentity(owner);
    if (queue && !(identity && (await liveness(identity)) === 'alive')) places.set(`${queue.url} ${queue.name}`, queue);
  }
  return places;
}

/** Those whose branch was in use when their result came. */
async function finishArrivals(workspace: Workspace): Promise<void> {
  const { repo } = workspace;
  const read = async (): Promise<LaneRecord[]> =>
    (await readRecords(repo)).filter(({ queue, state }) => queue?.is_behind && !isBusy(state));
  if ((await read()).length === 0) return;
  await withLock(repo, 'queue', async () => {
    const late = await read();
    const arrivals = new Map(late.map(({ branch, head = '' }) => [branch, { branch, head }]));
    const left = await advanceBranches(workspace, [...arrivals.values()]);
    for (const record of late)
      if (record.queue && !left.has(record.branch))
        addEvents(workspace, record, { type: 'queue-changed', queue: { ...record.queue, is_behind: undefined } });
  });
}

/** Keeps them up to date until `work` ends. `isVital`: a queue that cannot be reached is an error, not a warning. */
export async function whileCurrent<T>(workspace: Workspace, work: () => Promise<T>, isVital = false): Promise<T> {
  if (!exists(queuedMark(workspace.repo))) return work();
  const open = new Map<string, { connection: QueueConnection; mirror: Mirror }>();
  const look = async (): Promise<void> => {
    // One that is down does not hold up the others.
    await allSettled(
      [...(await unwatched(workspace.repo))].map(async ([key, place]) => {
        if (!open.has(key)) {
          const [{ QueueConnection }, { Mirror }] = await Promise.all([
            import('./connection.js'),
            import('./mirror.js'),
          ]);
          const connection = await QueueConnection.open(await withPassword(workspace, place));
          open.set(key, { connection, mirror: new Mirror(workspace, connection) });
        }
        await open.get(key)?.mirror.pass();
      }),
    );
  };
  let hasWarned = false;
  const warn = (error: unknown): void => {
    const hint = error instanceof HermesError && error.hint ? ` ${error.hint}` : '';
    if (!hasWarned) workspace.tell('warning', `Remote lanes are shown as they last stood. ${messageOf(error)}${hint}`);
    hasWarned = true;
  };
  const done = new AbortController();
  let looking: Promise<void> | undefined;
  try {
    await finishArrivals(workspace).catch(warn);
    await (isVital ? look() : look().catch(warn));
    looking = (async (): Promise<void> => {
      while (await pause(EVERY_MS, done.signal)) await look().catch(warn);
    })();
    return await work();
  } finally {
    done.abort();
    await looking;
    for (const { connection } of open.values()) connection.close();
  }
}

export const catchUp = (workspace: Workspace): Promise<void> => whileCurrent(workspace, async () => {});
