/**
 * Finds, creates and migrates our database.
 *
 * Ownership is read from the file's header, as opening another program's database with SQLite could checkpoint it or
 * roll it back. For that to be sound, ours is never seen half made: it is built under another name, already marked
 * and in WAL mode, and then renamed.
 */

import fs from 'node:fs';
import path from 'node:path';
import type Database from 'better-sqlite3';
import { HermesError } from '../base/errors.js';
import { exists, flush, realPath } from '../base/files.js';
import { privateFolder } from '../config/home.js';
import { MIGRATIONS } from './migrations.js';
import { openSqlite } from './sqlite.js';

/** "HMWT" */
const APPLICATION_ID = 0x484d5754;
const APPLICATION_ID_OFFSET = 68;
/** No other program's schema has it, and ours is written first, within this many bytes. */
const [OUR_COLUMN, SCHEMA_BYTES] = ['titled_by TEXT', 1 << 20];
const BUSY_TIMEOUT_MS = 60_000;
const NAMES = ['state.db', 'state.worktrees.db'];

/** Closing any descriptor of a file drops all of this process's locks on it, so an open one is never read directly. */
const connections = new Set<Database.Database>();

export function openDatabase(dir: string): Database.Database {
  const candidates = NAMES.map((name) => path.join(dir, name));
  const db = connect(candidates.find(isOurs) ?? create(dir, candidates), { fileMustExist: true });
  try {
    db.pragma('foreign_keys = ON');
    db.pragma('synchronous = NORMAL');
    migrate(db);
  } catch (error) {
    db.close();
    throw error;
  }
  connections.add(db);
  return db;
}

function isOurs(file: string): boolean {
  for (const db of connections) {
    if (!db.open) connections.delete(db);
    else if (realPath(db.name) === realPath(file) && exists(file)) return true;
  }
  return startOf(file, 100)?.readUInt32BE(APPLICATION_ID_OFFSET) === APPLICATION_ID;
}

/**
 * For a file whose header is not ours. It was ours if it has our schema, or if it is no database at all in a folder that
 * `hadOne` of ours.
 */
function isDamaged(file: string, hadOne: boolean): boolean {
  const start = startOf(file, SCHEMA_BYTES);
  return start !== undefined && (start.includes(OUR_COLUMN) || (hadOne && start.indexOf('SQLite format 3\0') !== 0));
}

/** Padded with zeros. */
function startOf(file: string, length: number): Buffer | undefined {
  if (!fs.statSync(file, { throwIfNoEntry: false })?.isFile()) return undefined;
  const [bytes, fd] = [Buffer.alloc(length), fs.openSync(file, 'r')];
  try {
    fs.readSync(fd, bytes);
  } finally {
    fs.closeSync(fd);
  }
  return bytes;
}

function create(dir: string, candidates: string[]): string {
  const hadOne = exists(path.join(dir, 'run', 'state.lock'));
  // SQLite's own lock serves as the mutex: it needs no `await`, and the kernel frees it when its holder dies.
  const lock = connect(path.join(privateFolder(dir, 'run'), 'state.lock'));
  try {
    lock.exec('BEGIN IMMEDIATE');
    const madeMeanwhile = candidates.find(isOurs);
    if (madeMeanwhile) return madeMeanwhile;
    const damaged = candidates.find((candidate) => isDamaged(candidate, hadOne));
    if (damaged) {
      throw new HermesError('failed', `The session database ${damaged} is damaged: its header cannot be read.`, {
        hint: 'It was left as it is. Put back a copy of it, or move it and its -wal file away to start with no sessions. Trees and lanes do not need it.',
      });
    }
    const file = candidates.find((candidate) => !exists(candidate));
    if (!file) {
      throw new HermesError('failed', `Neither ${NAMES.join(' nor ')} in ${dir} is our session database.`, {
        hint: `Both were left as they are. Move ${NAMES[1]} away and try again.`,
      });
    }
    const draft = path.join(dir, 'run', 'state.draft');
    // A log left by a deleted database would be replayed into the new one.
    const logs = [draft, file].flatMap((name) => [`${name}-wal`, `${name}-shm`, `${name}-journal`]);
    for (const stale of [draft, ...logs]) fs.rmSync(stale, { force: true });
    build(draft);
    fs.renameSync(draft, file);
    return file;
  } finally {
    lock.close();
  }
}

function build(file: string): void {
  // SQLite gives its -wal and -shm files the mode of this one.
  fs.writeFileSync(file, '', { mode: 0o600 });
  const db = connect(file);
  try {
    db.pragma('synchronous = OFF');
    db.pragma(`application_id = ${APPLICATION_ID}`);
    migrate(db);
    db.pragma('journal_mode = WAL');
  } finally {
    db.close();
  }
  flush(file);
}

function migrate(db: Database.Database): void {
  const pending = (): readonly string[] => {
    const version = Number(db.pragma('user_version', { simple: true }));
    if (version <= MIGRATIONS.length) return MIGRATIONS.slice(version);
    const problem = `${db.name} has schema version ${version}; this hermes knows up to ${MIGRATIONS.length}.`;
    throw new HermesError('failed', problem, {
      hint: 'A newer release wrote it, and it was left as it is. Upgrade hermes-worktrees.',
    });
  };
  if (pending().length === 0) return;
  db.transaction(() => {
    for (const migration of pending()) db.exec(migration);
    db.pragma(`user_version = ${MIGRATIONS.length}`);
  }).immediate();
}

function connect(file: string, options: Database.Options = {}): Database.Database {
  return openSqlite(file, { ...options, timeout: BUSY_TIMEOUT_MS });
}
