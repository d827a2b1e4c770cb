import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { execa } from 'execa';
import { describe, expect, test } from 'vitest';
import { bin, hermes, until } from '../fixtures/cli.ts';
import { crash, gate, isTitleRequest, startGateway, tidyGateway, useShellModel } from '../fixtures/gateway.ts';
import { addTree, git, makeRepo } from '../fixtures/repos/git.ts';
import { expectNoTrees, storedRows, useModel } from '../fixtures/runs.ts';
import { read, scratch } from '../fixtures/scratch.ts';
import { atTerminal, hasTerminal } from '../fixtures/terminal.ts';

const DUMB = { env: { TERM: 'dumb' } };

describe.skipIf(!hasTerminal)('at a terminal', () => {
  test('prompts continue one conversation in one tree, a dangerous command asks, and Ctrl+D ends it', async () => {
    const repo = makeRepo();
    const model = await useShellModel();
    tidyGateway();
    git(repo, 'branch', 'mine');
    const session = atTerminal(repo, ['-w', '--name', 'one'], DUMB);
    await session.on('> ', '\r');
    await session.on('> ', 'echo edit | tee -a README.md\r');
    await session.on('> ', 'git branch -D mine\r');
    await session.on('[y/n]', 'n\r');
    await session.on('> ', '\x04');
    const { exitCode, screen } = await session.ended;
    expect(exitCode, screen).toBe(0);
    expect(screen).toContain('Kept ');
    expect(screen).not.toContain('\x1b');
    expect(read(repo, '.worktrees/one/README.md')).toBe('readme\nedit\n');
    expect(git(repo, 'branch', '--list', 'mine')).toContain('mine');
    expect(
      model.requests.findLast((one) => !isTitleRequest(one)).messages.filter(({ role }) => role === 'user'),
    ).toHaveLength(2);
  });

  test('lines that are pasted together are one prompt, and Ctrl+C twice cleans up', async () => {
    const repo = makeRepo();
    const model = await useModel(() => ({ text: 'Answered.' }));
    tidyGateway();
    const session = atTerminal(repo, ['-w'], DUMB);
    await session.on('> ', 'Fix this:\r\r  at line 2\r');
    await session.on('Answered.', '');
    await session.on('> ', '\x03');
    await session.on('again to leave', '\x03');
    expect((await session.ended).exitCode).toBe(130);
    expect(model.requests.filter((one) => !isTitleRequest(one)).map(({ messages }) => messages.at(-1).content)).toEqual(
      ['Fix this:\n\n  at line 2'],
    );
    expectNoTrees(repo);
  });

  test('a turn outlives its terminal, and -c in another shows the answer', async () => {
    const [repo, wait] = [makeRepo(), gate()];
    await useShellModel();
    tidyGateway();
    const first = atTerminal(repo, ['-w'], DUMB);
    await first.on('> ', `${wait.command}; echo fin$((1+1))shed >out; cat out\r`);
    await wait.reached();
    await first.hangUp();
    wait.open();
    await until(() => storedRows("SELECT 1 FROM turns WHERE status = 'ended'").length === 1);
    const second = atTerminal(repo, ['-c'], DUMB);
    await second.on('fin2shed', '');
    await second.on('> ', '/TITLE Mine\r');
    await second.on('> ', '/quit\r');
    await second.on('[K/a/d]', '\r');
    expect((await second.ended).screen).toMatch(/Kept .*1 untracked file[\s\S]*Resume with: hermes --resume \d/);
    expect(storedRows('SELECT title FROM sessions')).toEqual([{ title: 'Mine' }]);
  });

  test('Ctrl+C stops a turn; after a crash the terminal reconnects, and /discard goes on', async () => {
    const [repo, one, two] = [makeRepo(), gate(), gate()];
    await useShellModel();
    const pid = await startGateway();
    const session = atTerminal(repo, [], DUMB);
    await session.on('> ', `${one.command}\r`);
    await one.reached();
    await session.on('', '\x03');
    await session.on('Interrupted', '');
    await session.on('> ', `${two.command}\r`);
    await two.reached();
    await crash(pid);
    await session.on('type /discard', '');
    await session.on('> ', 'echo af$((1+1))ter\r');
    await session.on('queued behind', '');
    await session.on('> ', '/discard\r');
    await session.on('af2ter', '');
    await session.on('> ', '\x04');
    two.open();
    expect((await session.ended).exitCode).toBe(0);
  });

  test('in queue mode what is typed during a turn is queued at once, and Ctrl+D leaves it all running', async () => {
    const [repo, wait] = [makeRepo(), gate()];
    await useShellModel();
    tidyGateway();
    const session = atTerminal(repo, ['--yolo'], DUMB);
    await session.on('> ', `${wait.command}\r`);
    await wait.reached();
    await session.on('', '/busy queue\r');
    await session.on('will queue', 'echo one >>log\r');
    await session.on('queued behind', 'echo two >>log\r');
    await session.on('queued behind', '\x04');
    expect((await session.ended).screen).toContain('Its work goes on');
    wait.open();
    await until(() => storedRows("SELECT 1 FROM turns WHERE status = 'ended'").length === 3);
    expect(read(repo, 'log')).toBe('one\ntwo\n');
  });

  test('at a signal, half a line is shown and not left for the shell', async () => {
    const [repo, wait] = [makeRepo(), gate()];
    await useShellModel();
    tidyGateway();
    const session = atTerminal(repo, ['--yolo'], DUMB);
    await session.on('> ', `${wait.command}\r`);
    await wait.reached();
    await session.on('', 'git checkout .');
    await session.on('git checkout .', '');
    const [{ id }] = storedRows('SELECT id FROM sessions');
    expect((await hermes(repo, ['sessions', 'delete', id])).stderr).toContain('is open in a terminal');
    process.kill(session.pid(), 'SIGTERM');
    expect(await session.ended).toMatchObject({
      exitCode: 130,
      screen: expect.stringContaining('Not sent: git checkout .'),
    });
  });

  test("a bare -c prefers this terminal's session to a newer one", async () => {
    const repo = makeRepo();
    await useShellModel();
    const run = `'${process.execPath}' '${bin}'`;
    const script = `${run} -z ': mine'; ${run} -z ': other' </dev/null >/dev/null 2>&1; ${run} -c -z ': again'`;
    await execa('script', ['-qec', script, '/dev/null'], { cwd: repo, env: { SHELL: '/bin/sh' } });
    const sql = "SELECT title FROM sessions JOIN messages ON session_id = sessions.id WHERE content = ': again'";
    expect(storedRows(sql)).toEqual([{ title: ': mine' }]);
  });

  test('a hosted command has the terminal, and Ctrl+C is its own to handle', async () => {
    const repo = makeRepo();
    const script = `test -t 0 -a -t 1 -a -t 2 || exit 9; trap 'echo caught' INT; echo ready
      while [ -z "$word" ]; do read word; done; echo "got $word"; exit 3`;
    const session = atTerminal(repo, ['-w', '--', 'sh', '-c', script]);
    await session.on('ready', '\x03');
    await session.on('caught', 'typed\r');
    const { exitCode, screen } = await session.ended;
    expect(exitCode, screen).toBe(3);
    expect(screen).toContain('got typed');
    expect(screen.match(/caught/g)).toHaveLength(1);
    expectNoTrees(repo);
  });

  test("the repository's setup runs only after a yes", async () => {
    const marker = join(scratch(), 'ran');
    const repo = makeRepo({ files: { '.hermes/worktrees.yaml': `setup: touch ${marker}\n` } });
    const session = atTerminal(repo, ['-w', '--', 'true']);
    await session.on(`touch ${marker}`, '');
    expect(existsSync(marker)).toBe(false);
    await session.on('[y/N]', 'y\r');
    expect((await session.ended).exitCode).toBe(0);
    expect(existsSync(marker)).toBe(true);
  });

  test('a table is coloured unless NO_COLOR is set, and fits the width', async () => {
    const repo = makeRepo();
    addTree(repo, '日本語の作業');
    const list = async (env) => (await atTerminal(repo, ['worktree'], { env, columns: 40 }).ended).screen;
    expect(await list({})).toContain('\x1b[36mkeep\x1b[0m');
    const plain = (await list({ NO_COLOR: '1' })).split('\r\x1b[K').at(-1);
    expect(plain).toContain('日本語の作業');
    expect(plain).not.toContain('\x1b');
    expect(plain.split('\n').filter((line) => line.length > 40)).toEqual([]);
  });
});
