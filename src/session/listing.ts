import { lstatIfAny } from '../base/files.js';
import { MB } from '../base/text.js';
import { sessionKeyOf } from './chats.js';
import { IN_WORKSPACE, type SessionWorkspace } from './find.js';
import type { Session, SessionStore, Source } from './store.js';

export interface SessionInfo
  extends Pick<Session, 'id' | 'title' | 'source' | 'status' | 'repo' | 'tree' | 'branch' | 'cwd'> {
  /** The id of the session that this one continues, by way of compression, or its own. */
  thread: string;
  /** `agent:main:PLATFORM:CHAT_TYPE:CHAT_ID`, if it is in a chat. */
  session_key: string | null;
  pinned: boolean;
  /** ISO 8601. */
  started_at: string;
  active_at: string;
  provider: string;
  model: string;
  message_count: number;
  total_tokens: number;
}

export function describeSession(store: SessionStore, session: Session): SessionInfo {
  const { id, title, thread, source, status, repo, tree, branch, cwd, provider, model, total_tokens } = session;
  const counted = store.get<{ n: number }>('SELECT count(*) AS n FROM messages WHERE session_id = ?', id);
  return {
    ...{ id, title, thread, source, status, pinned: session.pinned === 1 },
    session_key: sessionKeyOf(store, thread),
    started_at: new Date(session.started_at).toISOString(),
    active_at: new Date(session.active_at).toISOString(),
    ...{ repo, tree, branch, cwd, provider, model, message_count: counted?.n ?? 0, total_tokens },
  };
}

export interface SessionFilter {
  /** -1 for all. */
  limit: number;
  source?: Source;
  pinned?: boolean;
  workspace?: SessionWorkspace;
}

/** The most recently active first. */
export function selectSessions(store: SessionStore, { limit, source, pinned, workspace }: SessionFilter): Session[] {
  return store.all(
    `SELECT * FROM sessions
     WHERE (@source IS NULL OR source = @source) AND pinned >= @pinned AND (@dir IS NULL OR ${IN_WORKSPACE})
     ORDER BY active_at DESC, part DESC LIMIT @limit`,
    {
      limit,
      source: source ?? null,
      pinned: Number(pinned ?? 0),
      repo: workspace?.repo ?? null,
      dir: workspace?.dir ?? null,
    },
  );
}

export interface SessionStats {
  sessions: number;
  pinned: number;
  messages: number;
  input_tokens: number;
  output_tokens: number;
  by_source: Record<string, number>;
  file: string;
  size_mb: number;
}

export function countSessions(store: SessionStore): SessionStats {
  const totals = store.get<Omit<SessionStats, 'by_source' | 'file' | 'size_mb'>>(
    `SELECT count(*) AS sessions, total(pinned) AS pinned, (SELECT count(*) FROM messages) AS messages,
       total(input_tokens) AS input_tokens, total(output_tokens) AS output_tokens FROM sessions`,
  );
  const sources = store.all<{ source: string; n: number }>(
    'SELECT source, count(*) AS n FROM sessions GROUP BY source',
  );
  const bytes = ['', '-wal'].reduce((sum, ending) => sum + (lstatIfAny(store.file + ending)?.size ?? 0), 0);
  return {
    ...(totals as NonNullable<typeof totals>),
    by_source: Object.fromEntries(sources.map(({ source, n }) => [source, n])),
    file: store.file,
    size_mb: Math.round((bytes / MB) * 100) / 100,
  };
}
