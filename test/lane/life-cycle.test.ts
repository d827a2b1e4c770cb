// The same scenarios over every way of starting work. Each driver runs one shell script, which a scenario writes.
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { readLaneLog } from '../../src/api/lanes.ts';
import { addJob } from '../../src/cron/manage.ts';
import { landLanes, listLanes, restoreTree, stopLane, warmTrees } from '../../src/index.ts';
import { hermes, until } from '../fixtures/cli.ts';
import { gate } from '../fixtures/gateway.ts';
import { collectGarbage, commit, git, makeRepo, refsUnder } from '../fixtures/repos/git.ts';
import { isRunning, pidIn, shellCall, useModel } from '../fixtures/runs.ts';
import { read, scratch, write, writeConfig } from '../fixtures/scratch.ts';

const WORK = 'echo did-$((6*7)); echo work >work; git add work; git commit -qm Work';
const ONLY_IN_ITS_TREE = 'test ! -e first || { test -e work && test "$HERMES_TREE" = lane; }';
const hosted = (script) => ['sh', script];
const lanes = (dir, lane) => {
  write(dir, { 'lanes.jsonl': JSON.stringify({ name: 'lane', check: 'test -e work', retries: 0, ...lane }) });
  return ['run', join(dir, 'lanes.jsonl'), '--yolo'];
};
const job = (repo, options) =>
  addJob({ repo, name: 'job', schedule: 'every 1h', prompt: 'Work', yolo: true, ...options });

/** `start` gives the arguments that start it. Without `resume`, one resumes it by asking the agent in its tree. */
const DRIVERS = {
  "a session's turn": {
    start: () => ['-w', '--yolo', '-z', 'Work'],
    // A session never repeats or skips a lost turn unasked.
    async resume({ repo }) {
      await hermes(repo, ['sessions', 'discard', (await listLanes({ repo })).lanes[0].session_id]);
      return ['-c', '--yolo', '-z', 'Work'];
    },
  },
  'a hosted command': { start: ({ script }) => ['-w', '--name', 'lane', '--', ...hosted(script)] },
  'another agent': { start: () => ['-w', '--agent', 'other', '-z', 'Work'] },
  'a lane of a run': {
    isChecked: true,
    start: ({ dir }) => lanes(dir, { prompt: 'Work' }),
    resume: () => ['run', '--resume'],
  },
  'a command of a run': {
    isChecked: true,
    start: ({ dir, script }) => lanes(dir, { command: hosted(script) }),
    resume: () => ['run', '--resume'],
  },
  'a delegate': { name: /^subagent-/, start: () => ['--yolo', '-z', 'Delegate'] },
  'land --fix': {
    isChecked: true,
    hasTree: true,
    async start({ repo }) {
      await hermes(repo, ['worktree', 'new', 'lane']);
      commit(join(repo, '.worktrees/lane'), { first: '' });
      // Its check passes only in its own tree, so that a scenario can land it later.
      return ['land', 'lane', '--fix', '--check', ONLY_IN_ITS_TREE];
    },
    resume: () => ['land', 'lane', '--fix', '--check', ONLY_IN_ITS_TREE],
  },
  'a cron job': { start: ({ repo }) => job(repo).then(() => ['cron', 'run', 'job']) },
  'a cron job in a named tree': {
    hasTree: true,
    start: ({ repo }) => job(repo, { tree: 'lane' }).then(() => ['cron', 'run', 'job']),
    resume: () => ['cron', 'run', 'job'],
  },
};

async function setUp(driver) {
  const [repo, dir] = [makeRepo(), scratch()];
  const script = join(dir, 'work.sh');
  writeConfig(`agents: {other: {command: [sh, -c, 'sh ${script}']}}`);
  await useModel(({ messages, tools }) => {
    const { role, content } = messages.at(-1);
    if (!tools) return { text: 'A title' };
    if (content === 'Delegate') return { tools: [{ name: 'delegate', args: { tasks: ['Work'] } }] };
    if (role === 'user') return shellCall(`sh ${script}`);
    return /exit code 3/.test(content) ? { status: 400, body: { error: { message: 'It broke' } } } : { text: content };
  });
  const context = { repo, dir, script };
  const lane = async () =>
    (await listLanes({ repo })).lanes.find(({ name, state }) => state !== 'idle' && (driver.name ?? /./).test(name));
  return {
    repo,
    lane,
    /** The process is wrapped, since it is itself a promise. */
    async start(work) {
      write(dir, { 'work.sh': work });
      return { process: hermes(repo, await driver.start(context)) };
    },
    async again(work, args = driver.resume?.(context)) {
      write(dir, { 'work.sh': work });
      return args ? hermes(repo, await args) : hermes((await lane()).path, ['--yolo', '-z', 'Work']);
    },
    async log() {
      let text = '';
      await readLaneLog((await lane()).name, { repo }, (more) => (text += more));
      return text;
    },
  };
}

describe.each(Object.entries(DRIVERS))('%s', (_, driver) => {
  test('succeeds, takes a follow-up, and lands only with all of its work', async () => {
    const { repo, start, again, lane, log } = await setUp(driver);
    await (await start(WORK)).process;
    const { name, path, head } = await lane();
    expect(await lane()).toMatchObject({ state: 'done', status: 'passed', verified: driver.isChecked === true });
    expect(await log()).toMatch(/did-42[\s\S]*\[passed\]\n$/);
    expect(git(repo, 'for-each-ref', '--format=%(objectname)', 'refs/hermes/lanes')).toBe(head);

    await again('echo more >>work', null);
    expect(await lane()).toMatchObject({ name, state: 'done', verified: false });
    const land = async () => (await landLanes({ repo, lanes: [name], check: ['test -e work'] })).lanes[0];
    expect(await land()).toMatchObject({ status: 'blocked', reason: 'its tree has uncommitted work: work' });
    await again('git commit -qam More', null);
    expect(await lane()).toMatchObject({ head: git(path, 'rev-parse', 'HEAD'), verified: false });
    expect(await land()).toMatchObject({ status: 'landed', check: { passed: true } });
    expect([read(repo, 'work'), refsUnder(repo, 'refs/hermes/lanes')]).toEqual(['work\nmore\n', []]);
  });

  test('fails, and its commits outlive the removal of its tree and branch by another program', async () => {
    const { repo, start, lane, log } = await setUp(driver);
    await (await start(`${WORK}; exit 3`)).process;
    const { name, path, branch } = await lane();
    expect(await lane()).toMatchObject({ state: 'failed', status: 'failed', verified: false });
    expect(await log()).toMatch(/\[failed: .*(It broke|3).*\]\n$/);
    git(repo, 'worktree', 'remove', '--force', '--force', path);
    git(repo, 'branch', '-D', branch);
    collectGarbage(repo);
    expect((await lane()).activity).toContain(`hermes worktree restore ${name}`);
    await restoreTree(name, { repo });
    expect([read(path, 'work'), git(path, 'branch', '--show-current')]).toEqual(['work\n', branch]);
  });

  test('shows as working, and is stopped with its work kept', async () => {
    const [{ repo, start, lane }, wait] = [await setUp(driver), gate()];
    const { process } = await start(`echo half >work; ${wait.command}`);
    const pid = await pidIn(wait.pidFile);
    const { name, path, state } = await lane();
    expect(state).toBe('working');
    expect(await stopLane(name, { repo })).toMatchObject({
      stopped: true,
      state: 'cancelled',
      activity: 'it was stopped',
    });
    await process;
    expect([read(path, 'work'), isRunning(pid)]).toEqual(['half\n', false]);
  });

  test('is killed while git holds its index, and resumes', async () => {
    const [{ start, again, lane }, wait] = [await setUp(driver), gate()];
    const { process } = await start(`echo half >half; touch "$(git rev-parse --git-path index.lock)"; ${wait.command}`);
    const pid = await pidIn(wait.pidFile);
    process.kill('SIGKILL');
    wait.open();
    await process;
    await until(() => !isRunning(pid));
    expect(await lane()).toMatchObject({ state: 'cancelled', activity: 'its process died', verified: false });
    const { stderr } = await again(`git add half; ${WORK}`);
    const { head, path, ...rest } = await lane();
    expect(rest, stderr).toMatchObject({ state: 'done', status: 'passed', verified: driver.isChecked === true });
    expect([git(path, 'show', `${head}:half`), git(path, 'show', `${head}:work`)]).toEqual(['half', 'work']);
  });

  if (!driver.hasTree)
    test('takes a spare', async () => {
      const { repo, start, lane } = await setUp(driver);
      const [spare] = (await warmTrees({ repo, count: 1 })).spares;
      const before = git(spare.path, 'rev-parse', '--absolute-git-dir');
      await (await start(WORK)).process;
      const { path, status } = await lane();
      expect([status, git(path, 'rev-parse', '--absolute-git-dir')]).toEqual(['passed', before]);
      expect(existsSync(join(path, 'work'))).toBe(true);
    });
});
