import { spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { cpSync, readdirSync, readFileSync, rmSync, statSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { resolveHome } from '../../src/config/home.js';
import { openSqlite } from '../../src/session/sqlite.ts';
import { openSessionStore } from '../../src/session/store.js';
import { bundled } from '../agent/harness.js';
import { scratch, write } from '../fixtures/scratch.js';

const MODULES = join(import.meta.dirname, '../../node_modules');
const SESSION = { cwd: '/x', model: 'm', provider: 'custom' };

function open(home = resolveHome()) {
  const store = openSessionStore(home);
  onTestFinished(() => store.close());
  return store;
}

function inspect(file: string) {
  const db = openSqlite(file);
  onTestFinished(() => void db.close());
  return db;
}

/** Waits for a line on stdin, so that all start together, then prints a line for each message that it has saved. */
const WRITER = `
  import { writeSync, readSync } from 'node:fs';
  import { resolveHome } from './src/config/home.ts';
  import { openSessionStore } from './src/session/store.ts';
  writeSync(1, 'ready\\n');
  readSync(0, Buffer.alloc(1));
  const store = openSessionStore(resolveHome());
  const id = store.createSession({ cwd: String(process.pid), model: 'm', provider: 'custom' });
  for (let n = 0; n < 40; n++) {
    store.appendMessage(id, { role: 'user', content: String(n) });
    writeSync(1, 'saved\\n');
  }
  store.close();`;

async function writers(amount: number) {
  const dir = scratch();
  symlinkSync(MODULES, join(dir, 'node_modules'));
  const script = bundled(WRITER, dir);
  const all = Array.from({ length: amount }, () => {
    const child = spawn(process.execPath, [script]);
    const writer = { child, output: '', ready: once(child.stdout, 'data'), closed: once(child, 'close') };
    for (const stream of [child.stdout, child.stderr])
      stream.on('data', (data) => {
        writer.output += data;
      });
    return writer;
  });
  await Promise.all(all.map(({ ready }) => ready));
  for (const { child } of all) child.stdin.end('\n');
  return all;
}

test('messages come back as they went in, from a private WAL database', () => {
  const store = open();
  const id = store.createSession({ ...SESSION, tree: 't' });
  const messages = [
    { role: 'user', content: 'nul \0 and 🙂' },
    {
      role: 'assistant',
      content: '',
      reasoning: 'r',
      replay: { a: [1] },
      tool_calls: [{ id: 'c', name: 'n', arguments: '{' }],
    },
    { role: 'tool', content: 'out', tool_call_id: 'c', tool_name: 'n' },
  ];
  for (const message of messages) store.appendMessage(id, message);
  store.endSession(id, {
    status: 'done',
    usage: { input_tokens: 1, output_tokens: 2, total_tokens: 3, cached_tokens: 0, cost_usd: null },
  });
  expect(open().messages(id)).toEqual(messages);
  const db = inspect(store.file);
  expect(db.prepare('SELECT * FROM sessions').get()).toMatchObject({ status: 'done', tree: 't', total_tokens: 3 });
  expect(db.pragma('journal_mode', { simple: true })).toBe('wal');
  for (const suffix of ['', '-wal', '-shm']) expect(statSync(store.file + suffix).mode & 0o777).toBe(0o600);
});

test.each(['a database with an unmerged log', 'an empty file', 'text'])(
  'state.db is left alone when it is %s',
  (kind) => {
    const { dir } = resolveHome();
    write(dir, { 'state.db': kind === 'text' ? 'hello' : '' });
    if (kind.includes('database')) {
      const theirs = scratch();
      inspect(join(theirs, 'state.db')).exec('PRAGMA journal_mode = WAL; CREATE TABLE sessions (x)');
      cpSync(theirs, dir, { recursive: true });
    }
    const snapshot = () =>
      readdirSync(dir).flatMap((name) =>
        name.startsWith('state.db') ? [name, readFileSync(join(dir, name), 'hex')] : [],
      );
    const before = snapshot();
    const store = open();
    store.createSession(SESSION);
    store.close();
    expect(snapshot()).toEqual(before);
    rmSync(join(dir, 'state.db'));
    expect([store.file, open().file]).toEqual(Array(2).fill(join(dir, 'state.worktrees.db')));
  },
);

test('a newer schema is refused', () => {
  inspect(open().file).pragma('user_version = 999');
  expect(() => open()).toThrow(
    expect.objectContaining({
      message: expect.stringContaining('version 999'),
      hint: expect.stringContaining('Upgrade'),
    }),
  );
});

test("a deleted database's log and a crashed creation's draft are not picked up", () => {
  const old = open(resolveHome({ home: scratch() }));
  old.createSession(SESSION);
  write(resolveHome().dir, { 'state.db-wal': readFileSync(`${old.file}-wal`), 'run/state.draft': 'half' });
  expect(inspect(open().file).prepare('SELECT * FROM sessions').all()).toEqual([]);
});

test('32 processes create one database and all write to it', async () => {
  const all = await writers(32);
  await Promise.all(all.map(({ closed }) => closed));
  expect(all.filter(({ child }) => child.exitCode !== 0).map(({ output }) => output)).toEqual([]);
  expect(readdirSync(resolveHome().dir).filter((name) => name.endsWith('.db'))).toEqual(['state.db']);
  expect(inspect(open().file).prepare('SELECT count(*) FROM messages').pluck().get()).toBe(32 * 40);
});

test('SIGKILL during creation or writing loses no saved message and blocks nobody', async () => {
  const all = await writers(32);
  const spared = all.slice(24);
  for (const [index, { child }] of all.slice(0, 24).entries()) {
    if (index % 2) child.stdout.once('data', () => child.kill('SIGKILL'));
    else setTimeout(() => child.kill('SIGKILL'), index * 8);
  }
  await Promise.all(all.map(({ closed }) => closed));
  expect(spared.filter(({ child }) => child.exitCode !== 0).map(({ output }) => output)).toEqual([]);
  const { file } = open();
  const db = inspect(file);
  expect([file, db.pragma('integrity_check', { simple: true })]).toEqual([join(resolveHome().dir, 'state.db'), 'ok']);
  const saved = db.prepare('SELECT count(*) FROM messages JOIN sessions s ON s.id = session_id WHERE cwd = ?').pluck();
  for (const { child, output } of all) {
    expect(saved.get(String(child.pid))).toBeGreaterThanOrEqual(output.split('saved').length - 1);
  }
});

test('a native module that is missing, or was built for another Node, gives the command that mends it', () => {
  const dir = write(scratch(), { 'package.json': '{"name": "hermes-worktrees"}' });
  const run = () => spawnSync(process.execPath, [bundled(WRITER, dir)], { input: '\n', encoding: 'utf8' }).stderr;
  expect(run()).toContain(`npm install --no-save --ignore-scripts --include=optional --omit=dev --prefix ${dir}`);
  const [name, script] =
    process.versions.napi >= 10 ? ['better-sqlite3-13', 'build-release'] : ['better-sqlite3', 'install'];
  const copy = write(join(dir, 'node_modules', name), { 'build/Release/better_sqlite3.node': 'for another Node' });
  for (const part of ['lib', 'package.json']) cpSync(join(MODULES, name, part), join(copy, part), { recursive: true });
  symlinkSync(join(MODULES, 'bindings'), join(dir, 'node_modules/bindings'));
  expect(run()).toContain(`npm run ${script} --prefix ${copy}`);
});
