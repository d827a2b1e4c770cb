/** One tab: it gets every update, and its requests are answered. */

import type { WebSocket } from 'ws';
import { parseObject } from '../agent/messages.js';
import { HermesError } from '../base/errors.js';
import { pause } from '../base/pause.js';
import { MB } from '../base/text.js';
import { eventReader } from '../lane/read-log.js';
import { problemOf } from '../operation/messages.js';
import { ACTIONS } from './actions.js';
import type { Dashboard, TabContext } from './method.js';
import type { LoggedEvent, Reply, Update } from './protocol.js';
import { QUERIES } from './queries.js';
import type { WatchedRepo } from './watched-repo.js';

const METHODS = { ...QUERIES, ...ACTIONS };

export type Methods = typeof METHODS;

const ALIVE_MS = 5000;
const LOOK_MS = 1500;
const SHOWN_LOG_BYTES = 4 * MB;
/** A tab that has stopped reading is cut off, and catches up when it connects again. */
const MOST_UNREAD_BYTES = 128 * MB;

export function serveTab(socket: WebSocket, dashboard: Dashboard): void {
  const { board, jobs } = dashboard;
  const send = (message: Update | Reply): void =>
    socket.bufferedAmount > MOST_UNREAD_BYTES ? socket.terminate() : socket.send(JSON.stringify(message));
  const sendJobs = (): void => send({ type: 'jobs', jobs: jobs.views });
  let following: AbortController | undefined;
  const follow: TabContext['follow'] = (wanted) => {
    following?.abort();
    following = new AbortController();
    if (wanted)
      followLane(board.repo(wanted.repo), wanted.name, following.signal, (events) =>
        send({ type: 'log', tag: wanted.tag, events }),
      );
  };

  const [unsubscribe, alive] = [board.subscribe(send), setInterval(() => send({ type: 'alive' }), ALIVE_MS)];
  jobs.changes.on('change', sendJobs);
  sendJobs();
  socket.on('error', () => socket.terminate());
  socket.on('close', () => {
    unsubscribe();
    clearInterval(alive);
    jobs.changes.off('change', sendJobs);
    following?.abort();
  });
  socket.on('message', async (data) => {
    const { id, method, args } = parseObject(String(data)) ?? {};
    const reply = { type: 'reply', id: Number(id) } as const;
    try {
      if (!Object.hasOwn(METHODS, String(method))) throw new HermesError('usage', 'There is no such request.');
      send({
        ...reply,
        result: (await METHODS[method as keyof Methods](args as never, { ...dashboard, follow })) ?? null,
      });
    } catch (error) {
      send({ ...reply, problem: problemOf(error) });
    }
  });
}

/** While a lane is on some screen, git is asked about it more often than about the rest. */
function followLane(repo: WatchedRepo, name: string, signal: AbortSignal, send: (events: LoggedEvent[]) => void): void {
  const { watcher } = repo;
  // A best-of-N lane began in the attempt that stands for it.
  const logs = new Set([repo.lane(name).lane.record?.tree ?? name, name]);
  const readers = [...logs].map((log) => eventReader(watcher.workspace.repo, log, SHOWN_LOG_BYTES));
  const read = (): LoggedEvent[] => readers.flatMap((readMore) => readMore()).sort((a, b) => a.at - b.at);
  const sendMore = (): void => {
    const events = read();
    if (events.length > 0) send(events);
  };
  send(read());
  repo.changes.on('change', sendMore);
  signal.addEventListener('abort', () => repo.changes.off('change', sendMore));
  void (async (): Promise<void> => {
    for (let took = 0; !signal.aborted; await pause(Math.max(LOOK_MS, 4 * took), signal)) {
      const began = Date.now();
      await watcher.look([name]).catch(() => {});
      took = Date.now() - began;
    }
  })();
}
