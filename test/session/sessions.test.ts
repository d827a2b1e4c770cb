import { existsSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { describe, expect, onTestFinished, test } from 'vitest';
import { deleteSession, importSessions, pinSession, pruneSessions, renameSession } from '../../src/api/sessions.ts';
import { resolveHome } from '../../src/config/home.ts';
import { getSession, listSessions, removeTree, runTask, searchSessions } from '../../src/index.ts';
import { MIGRATIONS } from '../../src/session/migrations.ts';
import { searchMessages } from '../../src/session/search.ts';
import { openSqlite } from '../../src/session/sqlite.ts';
import { openSessionStore } from '../../src/session/store.ts';
import { suggestTitle } from '../../src/session/titles.ts';
import { hermes, hermesJson } from '../fixtures/cli.ts';
import { useShellModel } from '../fixtures/gateway.ts';
import { makeRepo } from '../fixtures/repos/git.ts';
import { read, scratch, write, writeConfig } from '../fixtures/scratch.ts';

function storeWith(...texts) {
  const store = openSessionStore(resolveHome());
  onTestFinished(() => store.close());
  const ids = texts.map((content) => {
    const id = store.createSession({ cwd: '/x', model: 'm', provider: 'custom' });
    store.appendMessage(id, { role: 'user', content });
    suggestTitle(store, id, content, 'prompt');
    return id;
  });
  return { store, ids };
}

test('a database of the first schema keeps its sessions, which can then be searched and resumed', async () => {
  const model = await useShellModel();
  const db = openSqlite(join(write(process.env.HERMES_HOME, { '.keep': '' }), 'state.db'));
  db.exec(`PRAGMA application_id = ${0x484d5754}; PRAGMA user_version = 1; ${MIGRATIONS[0]}`);
  db.prepare("INSERT INTO sessions (id, started_at, cwd, provider, model) VALUES ('old', ?, ?, 'custom', 'm')").run(
    Date.now(),
    scratch(),
  );
  db.exec("INSERT INTO messages (session_id, created_at, role, content) VALUES ('old', 5, 'user', 'a giraffe')");
  db.close();
  expect(await searchSessions('giraffe')).toMatchObject([{ session_id: 'old' }]);
  await runTask({ resume: 'old', prompt: 'true' });
  expect(model.requests[0].messages[1].content).toBe('a giraffe');
});

test('titles are unique whatever their case, and at most 100 characters', async () => {
  const { ids } = storeWith('Fix it', 'fix  IT\n', 'Fix it', 'latest', '🙂'.repeat(200));
  const titles = await Promise.all(ids.map(async (id) => (await getSession(id)).title));
  expect(titles).toEqual(['Fix it', 'fix IT (2)', 'Fix it (3)', 'latest (2)', `${'🙂'.repeat(59)}…`]);
  await renameSession(ids[0], 'Été');
  await expect(renameSession(ids[1], 'E\u0301TE\u0301')).rejects.toMatchObject({ code: 'exists' });
  for (const title of [' ', 'Latest', '🙂'.repeat(101)])
    await expect(renameSession(ids[1], title)).rejects.toMatchObject({ code: 'usage' });
  expect((await renameSession('été', '🙂'.repeat(100))).id).toBe(ids[0]);
});

describe('search', () => {
  const TEXTS = [
    'Deploy the café API',
    'use --force-with-lease, NOT push',
    '認証のバグを直す',
    'a => b && c',
    'the API was deployed',
  ];
  test.for([
    ['cafe deploy', [0]],
    ['deploy*', [0, 4]],
    ['"the api"', [4]],
    ['--force-with-lease', [1]],
    ['NOT', [1]],
    ['バグ', [2]],
    ['=> &&', [3]],
    ['api =>', []],
    ['"unclosed', []],
    ['', []],
  ])('%j', async ([query, expected]) => {
    const { ids } = storeWith(...TEXTS);
    expect((await searchSessions(query)).map(({ session_id }) => ids.indexOf(session_id)).sort()).toEqual(expected);
  });

  test('any text is a query, and finds a message that consists of it', () => {
    const { store, ids } = storeWith('');
    const unit = fc.constantFrom(...'"*^:()-+{}%_\\\' \né́字🙂a1', 'NEAR', 'OR', 'content');
    fc.assert(
      fc.property(fc.string({ unit, maxLength: 12 }), (text) => {
        store.run('DELETE FROM messages');
        store.appendMessage(ids[0], { role: 'user', content: text });
        expect(searchMessages(store, text, 5)).toHaveLength(text.trim() ? 1 : 0);
        searchMessages(store, `${text}\0\ud800`, 5);
      }),
      { numRuns: 500, seed: 1 },
    );
  });
});

test('exports keep text as text, and never overwrite', async () => {
  const nasty = '<script>alert(1)</script> ![x](y) ```\n# Heading\n\x1b[2J';
  const { ids } = storeWith(nasty, 'other');
  const run = async (...args) => (await hermes(scratch(), ['sessions', ...args])).stdout;
  const [html, md, json, shown] = await Promise.all([
    ...['html', 'Markdown'].map((format) => run('export', ids[0], '--format', format)),
    run('export', '--format', 'json'),
    run('show', ids[0]),
  ]);
  expect(html).toContain('&#60;script&#62;');
  expect(html).not.toContain('<script');
  expect(md).toContain(`\`\`\`\`text\n${nasty}\n\`\`\`\``);
  expect(md).toMatch(/^# \\<script\\>/);
  expect(
    JSON.parse(json)
      .sessions.map(({ messages }) => messages[0].content)
      .sort(),
  ).toEqual([nasty, 'other']);
  expect(shown).not.toContain('\x1b');
  const dir = write(scratch(), { 'out.json': 'mine' });
  expect((await hermes(dir, ['sessions', 'export', '-o', 'out.json'])).exitCode).toBe(1);
  expect(read(dir, 'out.json')).toBe('mine');
});

test('a deleted session leaves the search and the counts, and a pinned one needs --force', async () => {
  const { ids } = storeWith('first zebra', 'second zebra');
  await pinSession(ids[0], true);
  await expect(deleteSession(ids[0])).rejects.toThrow('is pinned');
  await deleteSession('second zebra');
  const cli = (...args) => hermesJson(scratch(), ['sessions', ...args]);
  const [stats, pinned, found] = await Promise.all([cli('stats'), cli('pinned'), cli('search', '-zebra')]);
  expect([stats, pinned.sessions, found.matches]).toMatchObject([
    { sessions: 1, messages: 1, pinned: 1 },
    [{ id: ids[0] }],
    [{ session_id: ids[0] }],
  ]);
});

describe('pruning', () => {
  const ageAll = (store, days) => store.run('UPDATE sessions SET active_at = ?', Date.now() - days * 86_400_000);

  test('spares what is pinned, or has a tree or an archive', async () => {
    await useShellModel();
    const repo = makeRepo();
    for (const name of ['tree', 'archive']) await runTask({ repo, name, prompt: `touch ${name}` });
    await runTask({ repo, worktree: true, prompt: ': merged' });
    await removeTree('archive', { repo });
    const { store } = storeWith('pinned');
    await pinSession('pinned', true);
    ageAll(store, 31);
    expect((await pruneSessions(32)).deleted).toEqual([]);
    const dry = await pruneSessions(30, { dryRun: true });
    expect(await listSessions()).toHaveLength(4);
    expect(await pruneSessions(30)).toEqual({ ...dry, dry_run: false });
    expect((await listSessions()).map(({ title }) => title).sort()).toEqual(['pinned', 'touch archive', 'touch tree']);
  });

  test('happens by itself at most daily, and not on a nonsensical setting', async () => {
    await useShellModel();
    const { store } = storeWith('old');
    const warnings = [];
    const run = async (config) => {
      writeConfig(config);
      ageAll(store, 91);
      await runTask({
        dir: scratch(),
        prompt: 'true',
        onNotice: ({ level, message }) => level === 'warning' && warnings.push(message),
      });
      return (await listSessions()).length;
    };
    for (const value of ['-1', '0', 'soon']) await run(`sessions:\n  retention_days: ${value}`);
    expect(warnings).toEqual(Array(3).fill(expect.stringMatching(/config.yaml:2: sessions.retention_days must be/)));
    expect([await run('sessions: {auto_prune: no}'), await run(''), await run('')]).toEqual([5, 1, 2]);
  });
});

describe('import', () => {
  const at = { timestamp: '2025-01-02T03:04:05Z' };
  const line = (type, content, more) => ({
    ...at,
    type,
    sessionId: 's1',
    cwd: '/gone',
    message: { role: type, content },
    ...more,
  });
  const item = (payload) => ({ ...at, type: 'response_item', payload });
  const FILES = {
    claude: [
      { type: 'summary', summary: 'Listing' },
      line('user', 'Caveat', { isMeta: true }),
      line('user', 'List é'),
      line('assistant', [{ type: 'text', text: 'Looking' }]),
      line('assistant', [{ type: 'tool_use', id: 'c', name: 'shell', input: { command: 'ls' } }]),
      line('user', 'A subagent', { isSidechain: true }),
      line('user', [{ type: 'tool_result', tool_use_id: 'c', content: [{ type: 'text', text: 'a.txt' }] }]),
    ],
    codex: [
      { ...at, type: 'session_meta', payload: { id: 's1', cwd: '/gone' } },
      item({ type: 'message', role: 'user', content: [{ type: 'input_text', text: '<environment_context>x' }] }),
      item({ type: 'message', role: 'user', content: [{ type: 'input_text', text: 'List é' }] }),
      { ...at, type: 'event_msg', payload: { type: 'user_message', message: 'List é' } },
      item({ type: 'message', role: 'assistant', content: [{ type: 'output_text', text: 'Looking' }] }),
      item({ type: 'function_call', call_id: 'c', name: 'shell', arguments: '{"command":"ls"}' }),
      item({ type: 'function_call_output', call_id: 'c', output: 'a.txt' }),
    ],
  };
  const MESSAGES = [
    { role: 'user', content: 'List é' },
    { role: 'assistant', content: 'Looking', tool_calls: [{ id: 'c', name: 'shell', arguments: '{"command":"ls"}' }] },
    { role: 'tool', content: 'a.txt', tool_call_id: 'c', tool_name: 'shell' },
  ];

  test.for(['claude', 'codex'])('from %s: once, with what it gained since, and it can be resumed', async (from) => {
    const model = await useShellModel();
    const file = join(from === 'claude' ? '.claude/projects/p' : '.codex/sessions/2025/01/02', 'a.jsonl');
    const save = (entries) =>
      write(process.env.HOME, { [file]: `\ufeff${entries.map((one) => JSON.stringify(one)).join('\r\n\r\n')}` });
    save(FILES[from].slice(0, -1));
    const [{ id }] = (await importSessions(from)).imported;
    save(FILES[from]);
    expect((await importSessions(from)).imported).toMatchObject([{ id, messages: 1 }]);
    expect(await importSessions(from)).toMatchObject({ imported: [], errors: [] });
    expect(await getSession(id)).toMatchObject({
      source: from,
      messages: MESSAGES,
      started_at: '2025-01-02T03:04:05.000Z',
    });
    expect((await pruneSessions(90)).deleted).toEqual([]);
    const dir = scratch();
    await runTask({ resume: id, dir, prompt: 'touch here' });
    expect([model.requests[0].messages.length, existsSync(join(dir, 'here'))]).toEqual([5, true]);
  });

  test('a damaged line, and a file of the other tool, are named', async () => {
    const text = FILES.claude.map((one) => JSON.stringify(one)).join('\n');
    const path = join(write(scratch(), { a: `${text}\n{"cut` }), 'a');
    expect(await importSessions('claude', { path })).toMatchObject({
      imported: [{ messages: 3 }],
      errors: [expect.stringContaining('a:8')],
    });
    expect((await importSessions('codex', { path })).errors).toEqual([expect.stringContaining('no conversation')]);
  });
});
