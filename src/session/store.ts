import type { Message, Usage } from '../agent/messages.js';
import { HermesError, hasCode, messageOf } from '../base/errors.js';
import { randomHex } from '../base/files.js';
import type { Home } from '../config/home.js';
import { openDatabase } from './database.js';

interface NewSession {
  cwd: string;
  model: string;
  provider: string;
  repo?: string | null;
  tree?: string | null;
  branch?: string | null;
}

export interface SessionStore {
  readonly file: string;
  /** Returns the session's id. */
  createSession(session: NewSession): string;
  appendMessage(id: string, message: Message): void;
  /** Records how the last turn ended, and adds its usage to the session's. */
  endSession(id: string, end: { status: string; usage: Usage }): void;
  messages(id: string): Message[];
  close(): void;
}

const MESSAGE_COLUMNS = ['role', 'content', 'tool_calls', 'tool_call_id', 'tool_name', 'reasoning', 'replay'];
const JSON_COLUMNS = new Set(['tool_calls', 'replay']);

/** Every write is one statement, committed at once, so that any number of processes can share the file. */
export function openSessionStore(home: Home): SessionStore {
  const db = explained(`open the session database in ${home.dir}`, () => openDatabase(home.dir));
  const write = (sql: string, ...values: unknown[]): void => {
    explained(`save the session in ${db.name}`, () => db.prepare(sql).run(...values));
  };
  return {
    file: db.name,
    createSession({ cwd, model, provider, repo = null, tree = null, branch = null }) {
      const now = new Date();
      const id = `${now.toISOString().slice(0, 19).replace(/[-:]/g, '').replace('T', '_')}_${randomHex(8)}`;
      write(
        `INSERT INTO sessions (id, started_at, cwd, repo, tree, branch, provider, model)
         VALUES (@id, @now, @cwd, @repo, @tree, @branch, @provider, @model)`,
        { id, now: now.getTime(), cwd, repo, tree, branch, provider, model },
      );
      return id;
    },
    appendMessage(id, message) {
      write(
        `INSERT INTO messages (session_id, created_at, ${MESSAGE_COLUMNS.join(', ')})
         VALUES (?, ?, ${MESSAGE_COLUMNS.map(() => '?').join(', ')})`,
        id,
        Date.now(),
        ...toRow(message),
      );
    },
    endSession(id, { status, usage }) {
      write(
        `UPDATE sessions SET ended_at = @now, status = @status, input_tokens = input_tokens + @input_tokens,
           output_tokens = output_tokens + @output_tokens, total_tokens = total_tokens + @total_tokens
         WHERE id = @id`,
        { ...usage, id, status, now: Date.now() },
      );
    },
    messages(id) {
      const sql = `SELECT ${MESSAGE_COLUMNS.join(', ')} FROM messages WHERE session_id = ? ORDER BY id`;
      return explained(`read ${db.name}`, () => db.prepare<[string], Row>(sql).all(id).map(fromRow));
    },
    close: () => void db.close(),
  };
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

function explained<T>(action: string, work: () => T): T {
  try {
    return work();
  } catch (cause) {
    if (cause instanceof HermesError) throw cause;
    const damaged = hasCode(cause, 'SQLITE_CORRUPT', 'SQLITE_NOTADB');
    throw new HermesError('failed', `Cannot ${action}: ${messageOf(cause)}.`, {
      hint: damaged ? 'Move the damaged database away, and a new one will be made.' : undefined,
      cause,
    });
  }
}
