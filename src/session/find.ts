import fs from 'node:fs';
import { HermesError } from '../base/errors.js';
import { DAY_MS } from '../base/text.js';
import { PLATFORMS } from '../config/platforms.js';
import type { Session, SessionStore } from './store.js';
import { sessionTitled } from './titles.js';

/** By its id, its title, or a start of its id that fits no other. */
export function lookUpSession(store: SessionStore, wanted: string): Session | undefined {
  const exact = store.session(wanted) ?? sessionTitled(store, wanted);
  if (exact || !/^\d{8}_/.test(wanted)) return exact;
  const [only, another] = store.all<Session>('SELECT * FROM sessions WHERE instr(id, ?) = 1 LIMIT 2', wanted);
  if (another) throw new HermesError('not-found', `More than one session's id starts with ${wanted}.`);
  return only;
}

export function findSession(store: SessionStore, wanted: string): Session {
  const found = lookUpSession(store, wanted);
  if (found) return found;
  throw new HermesError('not-found', `There is no session "${wanted}".`, { hint: 'See `hermes sessions list`.' });
}

/** A repository, or a folder outside any. */
export interface SessionWorkspace {
  repo?: string;
  /** The checkout or folder that the user stands in. */
  dir: string;
}

export const IN_WORKSPACE = '(repo = @repo OR dir = @dir OR cwd = @dir)';

/** In a tree, that tree's own sessions come first. What a job, a chat, an API client or another agent started is nobody's latest. */
export function latestSession(store: SessionStore, { repo, dir }: SessionWorkspace): Session | undefined {
  return store.get(
    `SELECT * FROM sessions WHERE ${IN_WORKSPACE} AND source NOT IN (SELECT value FROM json_each(@others))
     ORDER BY (dir = @dir AND tree IS NOT NULL) DESC, active_at DESC, part DESC LIMIT 1`,
    { repo: repo ?? null, dir, others: JSON.stringify(['cron', 'api', 'subagent', 'background', ...PLATFORMS]) },
  );
}

const TERMINAL_MEMORY_MS = 30 * DAY_MS;

/** A device's number is used again by later terminals, so the time at which it was made counts too. */
export function currentTerminal(): string | undefined {
  const fd = [process.stdin, process.stderr, process.stdout].find(({ isTTY }) => isTTY)?.fd;
  const stats = fd === undefined ? undefined : fs.fstatSync(fd);
  return stats && `${stats.dev}:${stats.rdev}:${Math.floor(stats.ctimeMs)}`;
}

export function rememberTerminal(store: SessionStore, terminal: string, thread: string): void {
  store.run('DELETE FROM terminals WHERE used_at < ?', Date.now() - TERMINAL_MEMORY_MS);
  store.run('INSERT OR REPLACE INTO terminals VALUES (?, ?, ?)', terminal, thread, Date.now());
}

export function lastSessionAt(store: SessionStore, terminal: string): Session | undefined {
  const text = 'SELECT thread FROM terminals WHERE terminal = ? AND used_at > ?';
  const row = store.get<{ thread: string }>(text, terminal, Date.now() - TERMINAL_MEMORY_MS);
  return row && store.tipOf(row.thread);
}
