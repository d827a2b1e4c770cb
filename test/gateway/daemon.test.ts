import { execFileSync } from 'node:child_process';
import { existsSync, mkdirSync, readdirSync, rmSync, statSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import { resolveHome } from '../../src/config/home.ts';
import { connectToGateway } from '../../src/gateway/client.ts';
import { logFile, openLog } from '../../src/gateway/log.ts';
import { createTree, listArchives } from '../../src/index.ts';
import { withSessionStore } from '../../src/session/store.ts';
import { hermes, hermesJson, occupant, until } from '../fixtures/cli.ts';
import { crash, startGateway, tidyGateway, useShellModel } from '../fixtures/gateway.ts';
import { age, collectGarbage, makeRepo } from '../fixtures/repos/git.ts';
import { stateOf } from '../fixtures/repos/state.ts';
import { isRunning } from '../fixtures/runs.ts';
import { read, scratch, write, writeConfig } from '../fixtures/scratch.ts';

const gateway = (...args) => hermesJson(scratch(), ['gateway', ...args]);

test('ten clients at once get one gateway, in a home too long for a socket, where only the user can reach it', async () => {
  process.env.HERMES_HOME = join(scratch(), 'long'.repeat(40));
  tidyGateway();
  const results = await Promise.all(Array.from({ length: 10 }, () => gateway('ensure')));
  expect(new Set(results.map(({ pid }) => pid)).size).toBe(1);
  expect(results.filter(({ started }) => started)).toHaveLength(1);
  const { pid, socket, load } = await gateway('status');
  expect([pid, load.sessions]).toEqual([results[0].pid, 0]);
  expect([socket, dirname(socket)].map((file) => statSync(file).mode & 0o777)).toEqual([0o600, 0o700]);
  expect((await hermes(scratch(), ['gateway', 'run'])).stderr).toContain('has a gateway already');
  expect(await gateway('stop')).toEqual({ stopped: true, pid });
  expect(await gateway('status')).toMatchObject({ running: false, load: null });
});

test('what a killed gateway left is no obstacle, and a process that has its PID now is not stopped', async () => {
  const pid = await startGateway();
  await crash(pid);
  const file = join(process.env.HERMES_HOME, 'run/gateway/pid.json');
  const other = await occupant(scratch());
  write('/', { [file]: read(file).replaceAll(`${pid}`, `${other.pid}`) });
  expect(await gateway('stop')).toMatchObject({ stopped: false });
  expect(isRunning(other.pid)).toBe(true);
  const second = await gateway('start');
  const third = await gateway('restart');
  expect([second.started, third.started, isRunning(second.pid)]).toEqual([true, true, false]);
});

test('a client of another version is told so, and bad requests get errors', async () => {
  await startGateway();
  await expect(connectToGateway(resolveHome(), '99.0.0')).rejects.toMatchObject({
    message: expect.stringMatching(/gateway is version \d.*this is version 99/),
    hint: expect.stringContaining('gateway restart'),
  });
  const client = await connectToGateway(resolveHome(), (await gateway('status')).version);
  await expect(client.request('constructor', {})).rejects.toThrow('a method that it knows');
  await expect(client.request('submit', { prompt: 'x', key: 'k' })).rejects.toThrow('No session is attached');
  await expect(client.request('attach', { thread: 'none', model: {} })).rejects.toThrow('no session "none"');
  client.close();
});

test('a bad config stops it from starting, with the line', async () => {
  writeConfig('worktrees:\n  idle_hours: {auto: -1}');
  expect(await hermes(scratch(), ['gateway', 'start'])).toMatchObject({
    exitCode: 1,
    stderr: expect.stringContaining('config.yaml:2'),
  });
});

test('the log rotates, and keeps three old files', () => {
  const home = resolveHome();
  const log = openLog(home);
  for (let line = 0; line < 14; line++) log('info', `${line} \x1b[2J${'x'.repeat(1 << 20)}`);
  expect(readdirSync(dirname(logFile(home))).map((name) => name.replace(/.*log/, ''))).toEqual(['', '.1', '.2', '.3']);
  expect(read(logFile(home))).toMatch(/ info 13 \\x1b\[2Jx+\n$/);
});

test('by itself it archives a stale tree, past a repository that is gone, and --resume brings all of it back', async () => {
  const model = await useShellModel();
  const [gone, repo] = [makeRepo(), makeRepo()];
  await createTree({ repo: gone });
  rmSync(gone, { recursive: true });
  const work = 'echo draft >notes.txt; echo staged >README.md; git add README.md; echo A=1 >.env';
  const { path, session_id } = await hermesJson(repo, ['-w', '-z', work]);
  await until(
    () => !existsSync(join(repo, '.git/hermes/locks/sweep')) && existsSync(join(repo, '.git/hermes/usage.json')),
  );
  const before = stateOf(age(path, 25));

  await startGateway();
  const { last_sweep, next_sweep_at } = await until(async () => {
    const status = await gateway('status');
    return status.last_sweep?.finished_at && status;
  });
  expect(last_sweep.repos).toMatchObject([
    { repo: gone, errors: [expect.any(String)] },
    { repo, removed: 1, archived: 1, errors: [] },
  ]);
  expect(Date.parse(next_sweep_at) - Date.parse(last_sweep.started_at)).toBe(6 * 3_600_000);
  expect((await hermes(repo, ['gateway', 'status'])).stdout).toMatch(
    /removed 1 tree \(1 archived\), freeing \d+ KB[\s\S]*Next sweep: in 5h/,
  );
  expect([existsSync(path), (await listArchives({ repo })).length]).toEqual([false, 1]);
  collectGarbage(repo);

  const resumed = await hermesJson(scratch(), ['--resume', session_id, '-z', 'cat notes.txt']);
  expect(resumed).toMatchObject({ answer: expect.stringContaining('draft'), path, session_id });
  expect(stateOf(path)).toEqual(before);
  expect(
    model.requests
      .at(-1)
      .messages.filter(({ role }) => role === 'user')
      .map(({ content }) => content),
  ).toEqual([work, 'cat notes.txt']);
});

test('a tick sweeps at most once in six hours, also when several run at once or the clock was set back', async () => {
  const tick = async () => (await hermesJson(scratch(), ['cron', 'tick'])).sweep;
  const shift = (hours) =>
    withSessionStore(resolveHome(), (store) =>
      store.remember('last-sweep', {
        ...store.recall('last-sweep'),
        started_at: new Date(Date.now() - hours * 3_600_000),
      }),
    );
  expect((await Promise.all([tick(), tick(), tick()])).filter(Boolean)).toHaveLength(1);
  for (const [hours, due] of [
    [5.9, false],
    [6.1, true],
    [-48, true],
  ]) {
    await shift(hours);
    expect((await tick()) !== null).toBe(due);
  }
});

test('install writes a unit or a plist in which an odd path stays one word', async () => {
  process.env.HERMES_HOME = join(scratch(), 'a "b" 100% $HOME <&>');
  mkdirSync(join(process.env.HERMES_HOME, 'profiles/work'), { recursive: true });
  const unit = await gateway('install', '--manager', 'systemd', '-p', 'work');
  expect(unit.file).toMatch(/\.config\/systemd\/user\/hermes-worktrees-\w{8}-work\.service$/);
  expect(read(unit.file)).toContain('/a \\"b\\" 100%% $HOME <&>"\n');
  expect(read(unit.file)).toMatch(/^ExecStart=".*" ".*hermes\.js" "gateway" "run" "--profile" "work"$/m);
  const plist = await gateway('install', '--manager', 'launchd');
  const parse =
    'import plistlib,sys; print(plistlib.load(open(sys.argv[1],"rb"))["EnvironmentVariables"]["HERMES_HOME"])';
  expect(read(plist.file)).toContain('$HOME &#60;&#38;&#62;</string>');
  expect(execFileSync('python3', ['-c', parse, plist.file], { encoding: 'utf8' }).trim()).toBe(process.env.HERMES_HOME);
});
