import type Database from 'better-sqlite3';
import { HermesError, hasCode, messageOf } from '../base/errors.js';

/** The database, with its statements prepared once and its failures explained. Any number of processes may share it. */
export class Sql {
  readonly #db: Database.Database;
  readonly #statements = new Map<string, Database.Statement>();

  constructor(db: Database.Database) {
    this.#db = db;
  }

  get file(): string {
    return this.#db.name;
  }

  #use<T>(text: string, action: string, work: (statement: Database.Statement) => T): T {
    return explained(`${action} ${this.file}`, () => {
      const statement = this.#statements.get(text) ?? this.#db.prepare(text);
      this.#statements.set(text, statement);
      return work(statement);
    });
  }

  /** Returns how many rows changed. */
  run(text: string, ...values: unknown[]): number {
    return this.#use(text, 'write to', (statement) => statement.run(...values).changes);
  }

  get<T>(text: string, ...values: unknown[]): T | undefined {
    return this.#use(text, 'read', (statement) => statement.get(...values) as T | undefined);
  }

  all<T>(text: string, ...values: unknown[]): T[] {
    return this.#use(text, 'read', (statement) => statement.all(...values) as T[]);
  }

  /** No other process writes between what `work` reads and what it writes. */
  atomically<T>(work: () => T): T {
    return explained(`write to ${this.file}`, () => this.#db.transaction(work).immediate());
  }

  /** A small fact that has no table of its own. */
  recall<T>(key: string): T | undefined {
    const row = this.get<{ value: string }>('SELECT value FROM facts WHERE key = ?', key);
    return row && (JSON.parse(row.value) as T);
  }

  remember(key: string, value: unknown): void {
    this.run('INSERT OR REPLACE INTO facts (key, value) VALUES (?, ?)', key, JSON.stringify(value));
  }

  close(): void {
    this.#db.close();
  }
}

export function explained<T>(action: string, work: () => T): T {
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
