import { existsSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test, vi } from 'vitest';
import { acquire } from '../../src/process/mutex.ts';
import { hermesJson, until } from '../fixtures/cli.ts';
import { faultEnvironment } from '../fixtures/faults/steps.ts';
import { gate } from '../fixtures/gateway.ts';
import { describeWithRedis, makeFleet, reportOf } from '../fixtures/queue.ts';
import { branches, commit, git, refsUnder } from '../fixtures/repos/git.ts';
import { expectNoTrees } from '../fixtures/runs.ts';
import { read, scratch } from '../fixtures/scratch.ts';

const FLAGS = ['--allow-commands', '--lease', '2s'];
const archivesOf = ({ clone }) => refsUnder(clone, 'refs/hermes/archive');

describeWithRedis('workers that fail', () => {
  test('a stalled one that wakes late cannot replace the accepted result, and archives its own', async () => {
    const [{ remote, startWorker, run }, wait] = [await makeFleet(), gate()];
    const late = await startWorker(FLAGS, { env: { WHO: 'late' } });
    const running = run([{ name: 'one', command: `echo $WHO >who; [ $WHO = next ] || { ${wait.command}; }` }]);
    await wait.reached();
    process.kill(late.pid, 'SIGSTOP');
    const next = await startWorker(FLAGS, { env: { WHO: 'next' } });
    const [lane] = reportOf(await running).lanes;
    expect(lane).toMatchObject({ status: 'passed', worker: expect.stringMatching(`-${next.pid}$`) });
    wait.open();
    process.kill(late.pid, 'SIGCONT');
    const archive = await until(() => archivesOf(late)[0]);
    expect([
      git(late.clone, 'show', `${archive}:who`),
      git(remote, 'show', 'hermes/one:who'),
      git(remote, 'rev-parse', 'hermes/one'),
    ]).toEqual(['late', 'next', lane.head]);
  });

  test('SIGTERM drains, and a second gives the lane back', async () => {
    const [{ repo, remote, startWorker, run }, one, two] = [await makeFleet(), gate(), gate()];
    const first = await startWorker(['--allow-commands', '-j', '1']);
    await run(
      [
        { name: 'one', command: `touch 1; ${one.command}` },
        { name: 'two', command: `echo half >2; ${two.command}` },
      ],
      ['--detach'],
    );
    await one.reached();
    process.kill(first.pid, 'SIGTERM');
    await until(() => first.said.includes('finishing 1'));
    one.open();
    expect([(await first.ended()).exitCode, branches(remote), existsSync(two.pidFile)]).toEqual([
      0,
      ['hermes/one', 'main'],
      false,
    ]);
    const second = await startWorker(['--allow-commands']);
    await two.reached();
    process.kill(second.pid, 'SIGTERM');
    await until(() => second.said.includes('finishing 1'));
    process.kill(second.pid, 'SIGTERM');
    await second.ended();
    expect(git(second.clone, 'show', `${archivesOf(second)[0]}:2`)).toBe('half');
    two.open();
    await startWorker(['--allow-commands']);
    expect((await hermesJson(repo, ['run', '--resume'])).ok).toBe(true);
  });

  test("a branch that someone else has pushed meanwhile stays, and so does the lane's work", async () => {
    const [{ repo, remote, upstream, startWorker, run }, wait] = [await makeFleet(), gate()];
    await startWorker(FLAGS);
    const running = run([{ name: 'one', command: `touch mine; ${wait.command}` }]);
    await wait.reached();
    const theirs = commit(upstream, { theirs: '' });
    git(upstream, 'push', '-q', 'origin', 'HEAD:refs/heads/hermes/one');
    wait.open();
    expect(reportOf(await running).lanes).toMatchObject([
      { status: 'failed', reason: expect.stringContaining('it holds other work'), pushed: false },
    ]);
    expect([
      git(remote, 'rev-parse', 'hermes/one'),
      git(repo, 'show', 'hermes/one:mine'),
      refsUnder(remote, 'refs/hermes').length,
    ]).toEqual([theirs, '', 1]);
  });

  test('a tree that a killed one had half removed is reclaimed, also if a sweep is in the way at first', async () => {
    const { startWorker, run } = await makeFleet();
    const at = 'rename ./.git/worktrees/one ./.git/hermes/journal/*/registration #1';
    const first = await startWorker(FLAGS, { env: faultEnvironment({ at, action: 'kill' }) });
    await run([{ name: 'one', command: 'touch 1' }]);
    expect((await first.ended()).signal).toBe('SIGKILL');
    const letGo = await acquire(join(first.clone, '.git/hermes/locks/removal'));
    const second = await startWorker(FLAGS, { place: first.dir });
    await run([{ name: 'two', command: 'touch 2' }]).finally(letGo);
    process.kill(second.pid, 'SIGTERM');
    await second.ended();
    expectNoTrees(second.clone);
  });

  test('200 lanes on 4 workers each get one result, though workers and Redis are killed midway', {
    timeout: 500_000,
  }, async () => {
    const [{ repo, remote, redis, startWorker, run }, ran] = [await makeFleet(), scratch()];
    const flags = ['--allow-commands', '--lease', '5s', '-j', '2'];
    const workers = await Promise.all([0, 1, 2, 3].map((at) => startWorker(flags, { env: { WHO: `${at}` } })));
    // The first worker to run one of these is held in it, to be killed there.
    const [doomed, held] = [[30, 120], scratch()];
    const hold = (n) => `; if mkdir ${held}/${n}; then touch ${held}/${n}/$WHO; sleep 60; fi`;
    // Each execution writes something else, so a second accepted one would show.
    const lanes = Array.from({ length: 200 }, (_, n) => ({
      name: `l${n}`,
      command: `echo $$ >l${n}; touch ${ran}/${n}-$$${doomed.includes(n) ? hold(n) : ''}`,
      needs: n % 20 === 19 ? [`l${n - 1}`, `l${n - 2}`] : [],
    }));
    const running = run(lanes);
    const reach = (amount) => vi.waitUntil(() => readdirSync(ran).length >= amount, { timeout: 200_000, interval: 10 });
    for (const amount of doomed) {
      await reach(amount);
      const at = await until(() => existsSync(`${held}/${amount}`) && readdirSync(`${held}/${amount}`)[0]);
      process.kill(workers[at].pid, 'SIGKILL');
      workers[at] = await startWorker(flags, { place: workers[at].dir, env: { WHO: at } });
      await reach(amount + 30);
      await redis.kill();
      await redis.start();
    }
    const report = reportOf(await running);
    expect(report.lanes.filter(({ status, pushed }) => status !== 'passed' || !pushed)).toEqual([]);
    expect(readdirSync(ran).length).toBeGreaterThanOrEqual(202);
    const heads = (cwd) =>
      git(cwd, 'for-each-ref', '--format=%(refname:lstrip=3) %(objectname)', 'refs/heads/hermes').split('\n').sort();
    const accepted = report.lanes.map(({ name, head }) => `${name} ${head}`).sort();
    expect([heads(remote), heads(repo)]).toEqual([accepted, accepted]);
    expect(git(remote, 'show', 'hermes/l199:l198', 'hermes/l199:l197')).toBe(
      git(remote, 'show', 'hermes/l198:l198', 'hermes/l197:l197'),
    );
    expect(
      lanes.filter(({ name }) => read(repo, `.git/hermes/lanes/${name}.log`).match(/^\[passed\]$/gm).length !== 1),
    ).toEqual([]);
    // With lanes this short, removing their trees lags behind.
    await vi.waitUntil(
      () => workers.every(({ clone }) => readdirSync(join(clone, '.worktrees')).every((name) => name.startsWith('.'))),
      { timeout: 200_000, interval: 200 },
    );
  });
});
