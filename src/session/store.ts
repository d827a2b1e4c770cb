/** Sessions and their messages, in SQLite. */
import type { Message, TokenCounts, Usage } from '../agent/messages.js';
import { randomHex } from '../base/files.js';
import type { Home } from '../config/home.js';
import { PLATFORMS } from '../config/platforms.js';
import { openDatabase } from './database.js';
import { explained, Sql } from './sql.js';

/** `cli` is a one-shot run. The last two are imports. */
export const SOURCES = [
  'cli',
  'interactive',
  'cron',
  'api',
  'lane',
  'subagent',
  'background',
  ...PLATFORMS,
  'claude',
  'codex',
] as const;
export type Source = (typeof SOURCES)[number];

/** A row of `sessions`. Compression continues a conversation in a new one: the next `part` of the same `thread`. */
export interface Session extends TokenCounts {
  id: string;
  /** The id of the first part. */
  thread: string;
  part: number;
  title: string | null;
  titled_by: 'user' | 'model' | 'prompt' | null;
  source: Source;
  pinned: 0 | 1;
  started_at: number;
  active_at: number;
  status: string | null;
  /** Where commands start, and the folder that the agent may write in. */
  cwd: string;
  dir: string;
  repo: string | null;
  tree: string | null;
  branch: string | null;
  provider: string;
  model: string;
  /** JSON: what else was fixed at its creation. An import has none until it is first resumed. */
  settings: string | null;
  /** In dollars, where that is known. */
  cost: number | null;
}

export type NewSession = Pick<Session, 'cwd' | 'model' | 'provider'> &
  Partial<Pick<Session, 'dir' | 'repo' | 'tree' | 'branch' | 'source' | 'settings' | 'thread' | 'part' | 'started_at'>>;

const MESSAGE_COLUMNS = ['role', 'content', 'tool_calls', 'tool_call_id', 'tool_name', 'reasoning', 'replay'];
const JSON_COLUMNS = new Set(['tool_calls', 'replay']);

export function openSessionStore(home: Home): SessionStore {
  return new SessionStore(explained(`open the session database in ${home.dir}`, () => openDatabase(home.dir)));
}

export async function withSessionStore<T>(home: Home, work: (store: SessionStore) => T | Promise<T>): Promise<T> {
  const store = openSessionStore(home);
  try {
    return await work(store);
  } finally {
    store.close();
  }
}

export class SessionStore extends Sql {
  /** Returns the session's id. */
  createSession(session: NewSession): string {
    const { cwd, model, provider, dir = cwd, repo = null, tree = null, branch = null, settings = null } = session;
    const { source = 'cli', part = 1, started_at: at = Date.now() } = session;
    const id = `${new Date(at).toISOString().slice(0, 19).replace(/[-:]/g, '').replace('T', '_')}_${randomHex(8)}`;
    this.run(
      `INSERT INTO sessions (id, thread, part, started_at, active_at, source, cwd, dir, repo, tree, branch, provider, model, settings)
       VALUES (@id, @thread, @part, @at, @at, @source, @cwd, @dir, @repo, @tree, @branch, @provider, @model, @settings)`,
      { id, thread: session.thread ?? id, part, at, source, cwd, dir, repo, tree, branch, provider, model, settings },
    );
    return id;
  }

  session(id: string): Session | undefined {
    return this.get('SELECT * FROM sessions WHERE id = ?', id);
  }

  /** The newest part. */
  tipOf(thread: string): Session | undefined {
    return this.get('SELECT * FROM sessions WHERE thread = ? ORDER BY part DESC LIMIT 1', thread);
  }

  /** A `carried` message is a copy of one in the previous part, where a search finds it. */
  appendMessage(id: string, message: Message, { carried = false, at = Date.now() } = {}): void {
    // A search would otherwise find its own earlier results.
    const searchable = !carried && !(message.role === 'tool' && message.tool_name === 'session_search');
    this.atomically(() => {
      this.run(
        `INSERT INTO messages (session_id, created_at, searchable, ${MESSAGE_COLUMNS.join(', ')})
         VALUES (?, ?, ?, ${MESSAGE_COLUMNS.map(() => '?').join(', ')})`,
        ...[id, at, Number(searchable), ...toRow(message)],
      );
      this.run('UPDATE sessions SET active_at = max(active_at, ?) WHERE id = ?', at, id);
    });
  }

  /** Records how the last turn ended, and adds its usage to the session's. */
  endSession(id: string, { status, usage }: { status: string; usage: Usage }): void {
    this.run(
      `UPDATE sessions SET ended_at = @now, active_at = @now, status = @status,
         input_tokens = input_tokens + @input_tokens, output_tokens = output_tokens + @output_tokens,
         total_tokens = total_tokens + @total_tokens, cached_tokens = cached_tokens + @cached_tokens
       WHERE id = @id`,
      { ...usage, id, status, now: Date.now() },
    );
  }

  charge(id: string, { cost_usd }: Usage): void {
    if (cost_usd !== null) this.run('UPDATE sessions SET cost = coalesce(cost, 0) + ? WHERE id = ?', cost_usd, id);
  }

  messages(id: string): Message[] {
    return this.all<Row>(`SELECT ${MESSAGE_COLUMNS.join(', ')} FROM messages WHERE session_id = ? ORDER BY id`, id).map(
      fromRow,
    );
  }

  /** The newest, oldest first. */
  lastMessages(id: string, most: number): Message[] {
    const text = `SELECT ${MESSAGE_COLUMNS.join(', ')} FROM messages WHERE session_id = ? ORDER BY id DESC LIMIT ?`;
    return this.all<Row>(text, id, most).map(fromRow).reverse();
  }

  /** Its place, model and settings. */
  saveSession(session: Session): void {
    this.run(
      `UPDATE sessions SET cwd = @cwd, dir = @dir, repo = @repo, tree = @tree, branch = @branch, model = @model,
         provider = @provider, settings = @settings WHERE id = @id`,
      session,
    );
  }

  /** Differs once anyone has added a message. 0 if there is none. */
  lastMessageId(id: string): number {
    return this.get<{ id: number | null }>('SELECT max(id) AS id FROM messages WHERE session_id = ?', id)?.id ?? 0;
  }

  /** Every part, with its messages and turns. Returns how many parts there were. */
  deleteThread(thread: string): number {
    return this.run('DELETE FROM sessions WHERE thread = ?', thread);
  }
}

type Row = Record<string, string | null>;

function toRow(message: Message): unknown[] {
  const fields: Record<string, unknown> = { ...message };
  return MESSAGE_COLUMNS.map((column) =>
    fields[column] === undefined ? null : JSON_COLUMNS.has(column) ? JSON.stringify(fields[column]) : fields[column],
  );
}

function fromRow(row: Row): Message {
  const fields = Object.entries(row).flatMap(([column, value]) =>
    value === null ? [] : [[column, JSON_COLUMNS.has(column) ? JSON.parse(value) : value]],
  );
  return Object.fromEntries(fields) as Message;
}
