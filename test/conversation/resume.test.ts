import { existsSync, renameSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { resolveHome } from '../../src/config/home.ts';
import {
  discardTurn,
  getSession,
  listSessions,
  pruneTrees,
  removeTree,
  runTask,
  searchSessions,
} from '../../src/index.ts';
import { withSessionStore } from '../../src/session/store.ts';
import { hermes, hermesJson, until } from '../fixtures/cli.ts';
import { gate, isTitleRequest, useShellModel } from '../fixtures/gateway.ts';
import { commit, git, head, makeRepo } from '../fixtures/repos/git.ts';
import { dueAtOnce, stateOf } from '../fixtures/repos/state.ts';
import { shellCall, storedRows, useModel } from '../fixtures/runs.ts';
import { read, scratch, writeConfig } from '../fixtures/scratch.ts';

const LOOK = 'pwd; git rev-parse HEAD; git branch --show-current';

describe('a removed tree comes back at the same path', () => {
  const start = async (prompt, more = {}) => {
    await useShellModel();
    const repo = makeRepo({ files: { '.hermes/worktrees.yaml': 'setup: mkdir -p node_modules' } });
    const { session_id, path } = await runTask({ repo, name: 'work', prompt, acceptHooks: true, ...more });
    return { repo, path, resume: async (next = LOOK) => (await runTask({ resume: session_id, prompt: next })).answer };
  };

  test('from its archive, set up again', async () => {
    const { repo, path, resume } = await start('git commit -q --allow-empty -m One; echo draft >notes.txt');
    const before = stateOf(path);
    await removeTree('work', { repo });
    await resume();
    expect([stateOf(path), existsSync(join(path, 'node_modules'))]).toEqual([before, true]);
  });

  test('with a warning if setup writes over what was restored', async () => {
    await useShellModel();
    const setup = 'setup: echo default | tee .env same >lock';
    const repo = makeRepo({ files: { '.hermes/worktrees.yaml': setup, '.gitignore': '.env\n' } });
    const prompt = 'echo mine | tee .env lock >notes';
    const { session_id } = await runTask({ repo, name: 'work', prompt, acceptHooks: true });
    await removeTree('work', { repo });
    const { stderr } = await hermes(repo, ['--resume', session_id, '-z', 'true']);
    const [, files, ref] = /written over (.*)\. The archive.*restore (\S+) --path/.exec(stderr);
    const { path } = await hermesJson(repo, ['worktree', 'restore', ref, '--path', join(scratch(), 'old')]);
    expect([files, read(path, '.env')]).toEqual(['lock, .env', 'mine\n']);
  });

  test('from its branch, and not from an archive that it has outgrown', async () => {
    const { repo, path, resume } = await start('echo draft >notes.txt');
    await removeTree('work', { repo });
    await resume('git add .; git commit -qm Done');
    git(repo, 'merge', '-q', 'hermes/work');
    dueAtOnce();
    await pruneTrees({ repo, only: 'trees' });
    const tip = head(repo);
    commit(repo, { 'later.txt': '' });
    expect(await resume()).toContain(`${path}\n${tip}\nhermes/work`);
  });

  test('never as a later tree of the same name, or from its archive or branch', async () => {
    const { repo, path, resume } = await start('echo mine >a.txt');
    await removeTree('work', { repo });
    await runTask({ repo, name: 'work', prompt: 'echo theirs >b.txt', acceptHooks: true });
    await expect(resume()).rejects.toThrow('is now another tree of the same name');
    await removeTree('work', { repo });
    await resume();
    expect([read(path, 'a.txt'), existsSync(join(path, 'b.txt'))]).toEqual(['mine\n', false]);
  });

  test('not on a branch that a later tree of the same name has made', async () => {
    const { repo, resume } = await start('true');
    await runTask({ repo, name: 'work', prompt: 'git commit -q --allow-empty -m Theirs', acceptHooks: true });
    await removeTree('work', { repo });
    await expect(resume()).rejects.toThrow('now the work of another tree');
  });

  test('from its branch, if plain git removed it after its archive had been restored', async () => {
    const { repo, path, resume } = await start('echo v1 >f');
    await removeTree('work', { repo });
    await resume('echo v2 >f; git add f; git commit -qm v2');
    git(repo, 'worktree', 'remove', '--force', path);
    expect(await resume('cat f; git branch --show-current')).toContain('v2\nhermes/work');
  });

  test('in a repository that has moved, whose sessions are not pruned meanwhile', async () => {
    const { repo } = await start('echo draft >notes.txt');
    await removeTree('work', { repo });
    const [{ id }] = storedRows('SELECT id FROM sessions');
    const moved = `${repo}-moved`;
    renameSync(repo, moved);
    await withSessionStore(
      resolveHome(),
      (store) => store.run('UPDATE sessions SET active_at = 1') + store.run('DELETE FROM facts'),
    );
    await runTask({ dir: scratch(), prompt: 'true' });
    const { answer } = await runTask({ resume: id, dir: moved, prompt: 'pwd; cat notes.txt' });
    expect(answer).toContain(`${moved}/.worktrees/work\ndraft`);
  });

  test('new from HEAD, as sparse as it was', async () => {
    const { repo, path, resume } = await start('true', { sparse: ['src'] });
    const tip = commit(repo, { 'other/file': '' });
    expect(await resume(`${LOOK}; ls`)).toContain(`${path}\n${tip}\nhermes/work\nREADME.md\nnode_modules\nsrc\n`);
    expect(existsSync(path)).toBe(false);
  });

  test('with its commits, after its folder was deleted by hand', async () => {
    const { path, resume } = await start('echo kept >a.txt; git add .; git commit -qm One');
    rmSync(path, { recursive: true });
    expect(await resume('cat a.txt')).toContain('kept');
  });
});

test('-c finds the latest of this repository or of --in, and a title finds its session from anywhere', async () => {
  await useShellModel();
  const [one, two, plain] = [makeRepo(), makeRepo(), scratch()];
  const ids = [];
  for (const dir of [one, two, plain]) ids.push((await runTask({ dir, prompt: `: in ${ids.length}` })).session_id);
  const found = async (cwd, ...args) => (await hermesJson(cwd, [...args, '-z', 'pwd'])).session_id;
  expect(await found(join(one, 'src'), '-c')).toBe(ids[0]);
  expect(await found(one, '--resume', 'latest', '--in', plain)).toBe(ids[2]);
  expect(await hermesJson(plain, ['-c', ': IN 1', '-z', 'pwd'])).toMatchObject({
    session_id: ids[1],
    answer: expect.stringContaining(two),
  });
  await expect(runTask({ resume: 'latest', dir: scratch(), prompt: 'x' })).rejects.toThrow('no session to continue');
  await expect(runTask({ resume: 'nothing', prompt: 'x' })).rejects.toThrow('no session "nothing"');
  await expect(runTask({ resume: ids[0], dir: two, prompt: 'x' })).rejects.toThrow('cannot change');
  rmSync(plain, { recursive: true });
  await expect(runTask({ resume: ids[2], prompt: 'x' })).rejects.toThrow('which is gone');
  expect((await runTask({ resume: ids[2], dir: two, prompt: 'pwd' })).answer).toContain(two);
});

test('simultaneous runs with --create-if-missing share one session and one tree, and take turns', async () => {
  await useShellModel();
  const repo = makeRepo();
  const args = ['-w', '-c', 'Nightly ✓', '--create-if-missing', '-z', 'echo in >>log; sleep 0.2; echo out >>log'];
  const runs = await Promise.all([1, 2, 3].map(() => hermesJson(repo, args)));
  expect(new Set(runs.map(({ session_id, path }) => session_id + path)).size).toBe(1);
  expect(read(runs[0].path, 'log')).toBe('in\nout\n'.repeat(3));
  expect(await listSessions()).toMatchObject([{ title: 'Nightly ✓', message_count: 12 }]);
  expect((await hermes(repo, ['-c', '--create-if-missing', '-z', 'x'])).exitCode).toBe(2);
});

test('the model and the approval settings are frozen', async () => {
  const model = await useShellModel();
  const repo = makeRepo();
  const { session_id: resume } = await runTask({ repo, prompt: 'true', model: 'first' });
  for (const change of [
    { model: 'other' },
    { yolo: true },
    { toolsets: [] },
    { baseUrl: 'http://localhost/v1' },
    { worktree: true },
  ]) {
    await expect(runTask({ resume, prompt: 'true', ...change })).rejects.toMatchObject({ code: 'usage' });
  }
  await runTask({ resume, prompt: 'true', model: 'first' });
  process.env.HERMES_MODEL = 'other';
  await runTask({ resume, prompt: 'true' });
  expect(model.requests.map(({ model }) => model)).toEqual(Array(6).fill('first'));
});

test('a killed one-shot run leaves an unknown turn, and once that is discarded every call has a result', async () => {
  const model = await useShellModel();
  const [repo, wait] = [makeRepo(), gate()];
  const run = hermes(repo, ['-z', wait.command]);
  await wait.reached();
  run.kill('SIGKILL');
  await run;
  wait.open();
  const [{ id }] = await listSessions();
  await expect(runTask({ resume: id, prompt: 'echo second' })).rejects.toMatchObject({ code: 'unknown-turn' });
  expect((await getSession(id)).open_turns.map(({ status }) => status)).toEqual(['unknown', 'queued']);
  await discardTurn(id);
  await runTask({ resume: id, prompt: 'echo third' });
  const { messages } = model.requests.at(-1);
  expect(messages[3]).toMatchObject({ role: 'tool', content: expect.stringContaining('may or may not') });
  expect(messages.filter(({ role }) => role === 'user').map(({ content }) => content)).toEqual([
    wait.command,
    'echo second',
    'echo third',
  ]);
});

test('Ctrl+C takes back a prompt that is still queued', async () => {
  await useShellModel();
  const [repo, wait] = [makeRepo(), gate()];
  const first = runTask({ repo, prompt: wait.command });
  await wait.reached();
  const second = hermes(repo, ['-c', '-z', 'touch never']);
  await until(() => storedRows('SELECT 1 FROM turns').length === 2);
  second.kill('SIGINT');
  expect((await second).exitCode).toBe(130);
  wait.open();
  await first;
  expect(storedRows('SELECT status FROM turns ORDER BY id')).toEqual([{ status: 'ended' }, { status: 'cancelled' }]);
});

describe('compression', () => {
  /** 14 replies with two calls each, so that both cuts would fall between a call and its result. */
  async function longRun(summary) {
    writeConfig('model: {context_length: 10}\ncompression: {threshold: 0.5}');
    let steps = 0;
    const call = () => shellCall(`echo step-${steps}`).tools[0];
    const model = await useModel((request) =>
      isTitleRequest(request) ? summary : ++steps > 11 ? { text: 'Done.' } : { tools: [call(), call()] },
    );
    const notices = [];
    const onEvent = (event) => event.type === 'notice' && notices.push(event.text);
    const result = await runTask({ repo: makeRepo(), prompt: 'Long task', onEvent });
    return { model, result, notices };
  }

  test('keeps the first 3 and last 20 messages with every call whole, and continues as #2', async () => {
    const { model, result } = await longRun({ text: 'The gist.' });
    const at = model.requests.findIndex(isTitleRequest);
    const [before, after] = [model.requests[at - 1].messages.slice(1), model.requests[at + 1].messages.slice(1)];
    expect(after.slice(0, 4)).toEqual(before.slice(0, 4));
    expect(after[4].content).toContain('The gist.');
    expect([after.length, after[5].role]).toEqual([4 + 1 + 21, 'assistant']);
    expect(after.slice(5, -3)).toEqual(before.slice(-18));
    const sessions = await listSessions();
    expect(sessions.map(({ title }) => title)).toEqual(['Long task #2', 'Long task']);
    expect(result.session_id).toBe(sessions[0].id);
    expect((await runTask({ resume: 'Long task', prompt: 'More' })).session_id).toBe(sessions[0].id);
    expect(await searchSessions('"Long task"')).toHaveLength(1);
  });

  test('that fails loses nothing', async () => {
    const { model, result, notices } = await longRun({ status: 400 });
    expect([result.status, model.requests.at(-1).messages.length]).toEqual(['done', 2 + 11 * 3]);
    expect(notices).toEqual([expect.stringContaining('could not be summarised')]);
  });
});

test('the agent can search earlier sessions', async () => {
  const repo = makeRepo();
  const search = {
    tools: [
      { name: 'session_search', args: { query: 'zebra AND (' } },
      { name: 'session_search', args: { query: 'zebra' } },
    ],
  };
  await useModel(
    ({ messages }, n) => [{ text: 'We chose the zebra.' }, search][n] ?? { text: messages.at(-1).content },
  );
  const { session_id } = await runTask({ repo, prompt: 'Choose' });
  const { answer } = await runTask({ repo, prompt: 'Recall' });
  expect(answer.split('\n').map((line) => JSON.parse(line))).toContainEqual(
    expect.objectContaining({ session_id, excerpt: 'We chose the zebra.' }),
  );
});
