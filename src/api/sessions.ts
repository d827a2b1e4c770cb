/** The library's functions for stored sessions. */
import { HermesError } from '../base/errors.js';
import { realPath } from '../base/files.js';
import { type HomeOptions, resolveHome } from '../config/home.js';
import { loadSettings } from '../config/settings.js';
import { pruneIdleSessions, type SessionPruning } from '../conversation/prune-sessions.js';
import { holdForWaitingWork, settleLostTurns } from '../conversation/runner.js';
import { loadRedactor } from '../extension/secrets.js';
import { openRepository } from '../git/repository.js';
import { type ExportFormat, renderExport, type Transcript } from '../session/export.js';
import { findSession } from '../session/find.js';
import type { ImportSource } from '../session/import/formats.js';
import { type ImportReport, importFiles } from '../session/import/import.js';
import {
  countSessions,
  describeSession,
  type SessionInfo,
  type SessionStats,
  selectSessions,
} from '../session/listing.js';
import { type SearchHit, searchMessages } from '../session/search.js';
import { standingOf } from '../session/standing.js';
import type { Session, SessionStore, Source } from '../session/store.js';
import { setTitle } from '../session/titles.js';
import { trajectoryOf } from '../session/trajectories.js';
import { discardUnknownTurn, openTurns, type Turn } from '../session/turns.js';
import { withStore } from '../session/with-store.js';

function checkLimit(limit: number): number {
  if (Number.isSafeInteger(limit) && limit > 0) return limit;
  throw new HermesError('usage', `limit must be a whole number, 1 or more, not ${limit}.`);
}

export interface ListSessionsOptions extends HomeOptions {
  /** Defaults to 20, and with `pinned` to all. */
  limit?: number;
  source?: Source;
  pinned?: boolean;
  /** Only those of this repository or folder. */
  workspace?: string;
}

/** The most recently active first. */
export async function listSessions(options: ListSessionsOptions = {}): Promise<SessionInfo[]> {
  const { source, pinned } = options;
  const limit = options.limit === undefined ? (pinned ? -1 : 20) : checkLimit(options.limit);
  const dir = options.workspace === undefined ? undefined : realPath(options.workspace);
  const workspace = dir ? { dir, repo: (await openRepository(dir).catch(() => undefined))?.root ?? dir } : undefined;
  return withStore(options, (store) =>
    selectSessions(store, { limit, source, pinned, workspace }).map((one) => describeSession(store, one)),
  );
}

const transcriptOf = (store: SessionStore, session: Session): Transcript => ({
  ...describeSession(store, session),
  messages: store.messages(session.id),
});

export interface SessionDetails extends Transcript {
  /** Turns that are queued, running or unknown, in order. */
  open_turns: Pick<Turn, 'id' | 'status' | 'prompt'>[];
}

/** Here and below, `session` is an id, the start of one, or a title. */
export function getSession(session: string, options: HomeOptions = {}): Promise<SessionDetails> {
  return withStore(options, async (store) => {
    const found = findSession(store, session);
    await settleLostTurns(store, found.thread);
    return {
      ...transcriptOf(store, found),
      open_turns: openTurns(store, found.thread).map(({ id, status, prompt }) => ({ id, status, prompt })),
    };
  });
}

/** Any text is a query. Best first. */
export function searchSessions(query: string, options: HomeOptions & { limit?: number } = {}): Promise<SearchHit[]> {
  return withStore(options, (store) => searchMessages(store, query, checkLimit(options.limit ?? 20)));
}

function changeSession(
  wanted: string,
  options: HomeOptions,
  change: (store: SessionStore, session: Session) => void,
): Promise<SessionInfo> {
  return withStore(options, (store) => {
    const session = findSession(store, wanted);
    change(store, session);
    return describeSession(store, findSession(store, session.id));
  });
}

export function renameSession(session: string, title: string, options: HomeOptions = {}): Promise<SessionInfo> {
  return changeSession(session, options, (store, { id }) => setTitle(store, id, title));
}

/** With its continuations. */
export function pinSession(session: string, pinned: boolean, options: HomeOptions = {}): Promise<SessionInfo> {
  return changeSession(session, options, (store, { thread }) =>
    store.run('UPDATE sessions SET pinned = ? WHERE thread = ?', Number(pinned), thread),
  );
}

export function sessionStats(options: HomeOptions = {}): Promise<SessionStats> {
  return withStore(options, countSessions);
}

/** With its continuations. Its tree and archives stay. `force` goes past a pin and waiting work, but not a running turn. */
export function deleteSession(
  session: string,
  options: HomeOptions & { force?: boolean } = {},
): Promise<{ deleted: string[] }> {
  return withStore(options, async (store) => {
    const found = findSession(store, session);
    await settleLostTurns(store, found.thread);
    const deleted = store.atomically(() => {
      const turns = openTurns(store, found.thread).map(({ status }) => status);
      if (turns.includes('running'))
        throw new HermesError('busy', `${found.id} has a turn running. Nothing was deleted.`);
      const waiting = turns.includes('queued') ? 'queued prompt' : standingOf(store, found.thread)[0]?.kind;
      if ((waiting || found.pinned) && !options.force) {
        throw new HermesError(
          'busy',
          `${found.id} ${waiting ? `has a ${waiting}` : 'is pinned'}. Nothing was deleted.`,
          {
            hint: 'Pass --force to delete it anyway.',
          },
        );
      }
      const parts = store.all<Session>('SELECT id FROM sessions WHERE thread = ? ORDER BY part', found.thread);
      store.deleteThread(found.thread);
      return parts.map(({ id }) => id);
    });
    holdForWaitingWork(store, found);
    return { deleted };
  });
}

/** Gives up the turn whose process died, so that those behind it can run. */
export function discardTurn(
  session: string,
  options: HomeOptions = {},
): Promise<{ id: string; prompt: string; queued: number }> {
  return withStore(options, async (store) => {
    const found = findSession(store, session);
    await settleLostTurns(store, found.thread);
    const turn = discardUnknownTurn(store, found.thread);
    if (!turn) throw new HermesError('not-found', `${found.id} has no unknown turn.`);
    holdForWaitingWork(store, found);
    return { id: found.id, prompt: turn.prompt, queued: openTurns(store, found.thread).length };
  });
}

/** One session with its continuations, or else all of them, oldest first. */
export function exportSessions(
  session: string | undefined,
  options: HomeOptions & { format: ExportFormat | 'sharegpt' },
  write: (text: string) => void | Promise<void>,
): Promise<void> {
  return withStore(options, async (store) => {
    const thread = session === undefined ? null : findSession(store, session).thread;
    const text = 'SELECT * FROM sessions WHERE @thread IS NULL OR thread = @thread ORDER BY started_at, part';
    function* transcripts(): Generator<Transcript> {
      for (const one of store.all<Session>(text, { thread })) yield transcriptOf(store, one);
    }
    if (options.format === 'sharegpt')
      for (const one of store.all<Session>(text, { thread })) await write(trajectoryOf(store, one));
    else for (const part of renderExport(transcripts(), options.format)) await write(part);
  });
}

export async function importSessions(
  from: ImportSource,
  options: HomeOptions & { path?: string } = {},
): Promise<ImportReport> {
  const home = resolveHome(options);
  const redact = await loadRedactor({ home, settings: await loadSettings(home, () => {}) });
  return withStore(options, (store) => importFiles(store, from, options.path, redact));
}

export function pruneSessions(
  olderThanDays: number,
  options: HomeOptions & { dryRun?: boolean } = {},
): Promise<SessionPruning> {
  return withStore(options, (store) => pruneIdleSessions(store, olderThanDays, options.dryRun ? 'dry-run' : 'asked'));
}
