// What becomes of a remote lane's work when the lane does not simply pass, and when someone comes back to it.
import { chmodSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { hermes, hermesJson, until } from '../fixtures/cli.ts';
import { gate, useShellModel } from '../fixtures/gateway.ts';
import { statusesOf } from '../fixtures/lanes.ts';
import { describeWithRedis, makeFleet, reportOf } from '../fixtures/queue.ts';
import { commit, git, makeRepo, refsUnder } from '../fixtures/repos/git.ts';
import { read, scratch, write } from '../fixtures/scratch.ts';

const resume = (repo, ...flags) => hermes(repo, ['run', '--json', ...(flags.length > 0 ? flags : ['--resume'])]);
const land = async (repo, ...names) => reportOf(await hermes(repo, ['land', '--json', ...names])).lanes;

async function servedFleet() {
  const fleet = await makeFleet();
  return {
    ...fleet,
    worker: await fleet.startWorker(['--allow-commands'], {
      files: { '.gitconfig': '[user]\nname = W\nemail = w@example.invalid' },
    }),
  };
}

describeWithRedis('coming back to remote lanes', () => {
  test('a stopped lane may amend its work or be in its check, and never lands as it was when stopped', async () => {
    const [{ repo, remote, run }, one, two] = [await servedFleet(), gate(), gate()];
    const amend = `if [ -e a ]; then echo finished >a; git commit -qa --amend -m Done; else echo broken >a; ${one.command}; fi`;
    await run(
      [
        { name: 'amend', command: amend },
        { name: 'once', command: 'echo line >>list', check: two.command },
      ],
      ['--detach'],
    );
    await Promise.all([one.reached(), two.reached()]);
    await Promise.all(['amend', 'once'].map((name) => hermesJson(repo, ['stop', name])));
    two.open();
    git(repo, 'switch', '-q', 'hermes/amend');
    expect(statusesOf(reportOf(await resume(repo)))).toEqual({ amend: 'passed', once: 'passed' });
    expect(git(remote, 'show', 'hermes/amend~:a', 'hermes/amend:a', 'hermes/once:list')).toBe('broken\nfinished\nline');
    expect(await land(repo, 'amend')).toMatchObject([
      { status: 'blocked', reason: expect.stringContaining('lacks its result') },
    ]);
    git(repo, 'switch', '-q', 'main');
    await land(repo, '--all');
    expect(read(repo, 'a')).toBe('finished\n');
  });

  test("a tree made on a lane's branch is the lane's, and what is committed there is carried on from", async () => {
    const { repo, remote, run } = await servedFleet();
    await run([{ name: 'one', command: 'touch 1', check: 'test -e mended' }]);
    const { path } = await hermesJson(repo, ['worktree', 'new', '--branch', 'hermes/one']);
    expect((await hermesJson(repo, ['status'])).lanes).toMatchObject([{ name: 'one', status: 'failed', path }]);
    expect(await land(repo, 'one')).toMatchObject([{ status: 'check-failed' }]);
    const mended = commit(path, { mended: '' });
    expect((await resume(repo, '--retry-failed')).stderr).toContain('lacks your commits on hermes/one');
    git(path, 'push', '-q', 'origin', 'HEAD');
    expect(reportOf(await resume(repo, '--retry-failed')).lanes).toMatchObject([{ status: 'passed', head: mended }]);
    expect([git(remote, 'rev-parse', 'hermes/one'), await land(repo, '--all')]).toMatchObject([
      mended,
      [{ status: 'landed' }],
    ]);
  });

  test('a commit that was dropped from a branch stays dropped', async () => {
    const [{ repo, remote, run }, flags] = [await servedFleet(), scratch()];
    const command = `if [ -e ${flags}/again ]; then touch good; else touch kept; git add .; git commit -qm Kept; touch bad; fi`;
    const names = ['some', 'all', 'deleted'];
    await run(names.map((name) => ({ name, command, check: '! test -e bad' })));
    write(flags, { again: '' });
    git(repo, 'branch', '-f', 'hermes/some', 'hermes/some~');
    const { stderr } = await resume(repo, '--retry-failed');
    expect(stderr).toContain('hermes/some has commits on origin that it lacks');
    git(repo, .../git (push --force-with-lease.*)/.exec(stderr)[1].split(' '));
    git(repo, 'branch', '-f', 'hermes/all', 'main');
    git(repo, 'branch', '-D', 'hermes/deleted');
    git(repo, 'push', '-qf', 'origin', 'hermes/all', ':hermes/deleted');
    expect((await resume(repo, '--retry-failed')).exitCode).toBe(0);
    expect(names.map((name) => git(remote, 'diff', '--name-only', 'main', `hermes/${name}`))).toEqual([
      'kept',
      'good',
      'good',
    ]);
  });

  test("what is done to a branch on the remote alone, or to a need's, counts too", async () => {
    const [{ repo, remote, run }, flags] = [await servedFleet(), scratch()];
    const twice = (name) => `touch ${name}; git add .; git commit -qm Kept; touch bad-${name}`;
    const failing = (name) => ({
      name,
      command: `test -e ${flags}/again || { ${twice(name)}; }`,
      check: `test -e ${flags}/again`,
    });
    await run([
      ...['there', 'both', 'gone'].map(failing),
      { name: 'need', command: twice('need') },
      { name: 'after', command: `test -e ${flags}/again && touch after`, needs: 'need' },
    ]);
    write(flags, { again: '' });
    const kept = git(remote, 'rev-parse', 'hermes/gone');
    for (const name of ['there', 'both', 'need']) git(remote, 'branch', '-f', `hermes/${name}`, `hermes/${name}~`);
    git(repo, 'branch', '-D', 'hermes/there', 'hermes/need');
    git(remote, 'branch', '-D', 'hermes/gone');
    const { stderr } = await resume(repo, '--retry-failed');
    expect(stderr).toContain('hermes/both has commits here that were dropped on origin');
    git(repo, .../git (branch --force \S+ \w+)/.exec(stderr)[1].split(' '));
    expect((await resume(repo, '--retry-failed')).stderr).toContain(
      'hermes/gone has been deleted on origin, but not here',
    );
    git(repo, 'push', '-q', 'origin', `${kept}:refs/heads/hermes/gone`);
    expect((await resume(repo, '--retry-failed')).exitCode).toBe(0);
    expect(
      ['there', 'both', 'after'].map((name) => git(remote, 'diff', '--name-only', 'main', `hermes/${name}`)),
    ).toEqual(['there', 'both', 'after\nneed']);
    git(remote, 'branch', '-f', 'hermes/gone', 'hermes/gone~');
    expect((await resume(repo, '--resume', '--push')).stderr).toContain(
      'hermes/gone has commits here that were dropped',
    );
    expect(await land(repo, 'after')).toMatchObject([{ name: 'need', status: 'landed' }, { status: 'landed' }]);
    expect(git(repo, 'ls-files', 'need', 'bad-*')).toBe('need');
  });

  test('a lane that had only merged its needs goes on without that commit', async () => {
    const [{ repo, remote, run, worker, startWorker }, flags] = [await servedFleet(), scratch()];
    const both = { name: 'both', command: `test -e ${flags}/again && cat a b >c`, needs: ['a', 'b'] };
    await run([{ name: 'a', command: 'echo a >a' }, { name: 'b', command: 'echo b >b' }, both]);
    process.kill(worker.pid, 'SIGTERM');
    await worker.ended();
    const parked = refsUnder(remote, 'refs/hermes/results');
    expect(parked).toHaveLength(1);
    git(remote, 'update-ref', '-d', parked[0]);
    git(remote, 'prune', '--expire=now');
    await startWorker(['--allow-commands']);
    write(flags, { again: '' });
    expect((await resume(repo, '--retry-failed')).exitCode).toBe(0);
    expect(git(remote, 'show', 'hermes/both:c')).toBe('a\nb');
  });

  test('what cannot leave a worker is not run again, and the reason says where it is', async () => {
    const [{ repo, remote, run, worker }, runs] = [await servedFleet(), scratch()];
    const hook = 'case $1 in *-refused/*) echo not here; exit 1;; esac';
    chmodSync(join(write(remote, { 'hooks/update': `#!/bin/sh\n${hook}` }), 'hooks/update'), 0o755);
    const save = (text) => `echo ${text} >f; git add f; git commit -qm ${text}`;
    const { lanes } = reportOf(
      await run([
        {
          name: 'half',
          command: `git branch side; ${save('mine')}; git switch side; ${save('side')}; git switch -; git merge side`,
        },
        { name: 'refused', command: `echo run >>${runs}/log; touch r` },
        {
          name: 'module',
          command: `git -c protocol.file.allow=always submodule add ${makeRepo()} lib; cd lib; ${save('in')}`,
        },
        { name: 'loud', command: 'yes $(seq 99) | head -c 2500000; echo; echo the cause; false' },
      ]),
    );
    const failed = (why) => ({
      status: 'failed',
      reason: expect.stringMatching(`${why}.* is on .*-${worker.pid}: .*${worker.clone}$`),
    });
    expect(lanes.slice(0, 3)).toMatchObject([
      failed('a merge was left'),
      { ...failed('not here'), head: null },
      failed('submodule lib'),
    ]);
    expect([git(repo, 'show', 'hermes/half:f'), read(runs, 'log')]).toEqual(['mine', 'run\n']);
    expect(read(repo, '.git/hermes/lanes/loud.log').slice(-1000)).toContain('the cause');
    await until(() => refsUnder(worker.clone, 'refs/hermes/archive').some((ref) => ref.includes('refused')));
  });

  test('each queue is followed by itself, and one that has forgotten a lane does not cost its work', async () => {
    const [{ repo, redis, run, startWorker }, wait] = [await servedFleet(), gate()];
    const other = `${redis.url}/2`;
    await startWorker(['--allow-commands'], { url: other });
    await run([{ name: 'slow', command: `touch s; ${wait.command}` }], ['--detach']);
    await run([{ name: 'quick', command: 'touch q' }], ['--detach'], { url: other });
    const states = async (...flags) =>
      (await hermesJson(repo, ['status', ...flags])).lanes.map(({ state }) => state).join();
    await until(async () => (await states('--queue', other)) === 'working,done');
    const again = await run([{ name: 'slow', command: `touch s; ${wait.command}` }], ['--resume'], { url: other });
    expect(again.stderr).toContain(`under way at ${redis.url}.`);
    wait.open();
    await until(() => git(repo, 'ls-remote', 'origin', 'hermes/slow'));
    await redis.kill();
    rmSync(join(redis.dir, 'appendonlydir'), { recursive: true, force: true });
    rmSync(join(redis.dir, 'appendonly.aof'), { force: true });
    await redis.start();
    expect([await states(), await land(repo, 'slow')]).toMatchObject(['cancelled,done', [{ status: 'landed' }]]);
  });

  test('a merge of needs that was parked for later lanes is deleted once the run is through', async () => {
    const { remote, run, startWorker } = await makeFleet();
    await startWorker(['--allow-commands']);
    const lanes = [
      { name: 'a', command: 'touch a' },
      { name: 'b', command: 'touch b' },
      { name: 'both', command: 'true', needs: ['a', 'b'] },
      { name: 'last', command: 'cat a b >c', needs: 'both' },
    ];
    expect(statusesOf(reportOf(await run(lanes)))).toEqual({
      a: 'passed',
      b: 'passed',
      both: 'unchanged',
      last: 'passed',
    });
    expect(refsUnder(remote, 'refs/hermes/results')).toEqual([]);
  });

  test('a worker that cannot run a lane leaves it to another, and with none a lane can still be ended', async () => {
    const { repo, redis, run, startWorker } = await makeFleet();
    const modelless = await startWorker();
    expect(reportOf(await run(['true'])).lanes).toMatchObject([
      { status: 'failed', reason: expect.stringContaining('No model') },
    ]);
    await useShellModel();
    const able = await startWorker(['-j', '1']);
    expect((await run(['touch a', 'touch b', 'touch c'])).exitCode).toBe(0);
    process.kill(able.pid, 'SIGTERM');
    await able.ended();
    process.kill(modelless.pid, 'SIGSTOP');
    const waiting = run(
      [
        { name: 'late', prompt: 'x' },
        { name: 'stopped', prompt: 'y' },
      ],
      ['--total-time', '2s'],
    );
    await until(async () => (await hermes(repo, ['stop', 'stopped'])).exitCode === 0);
    expect(statusesOf(reportOf(await waiting))).toEqual({ late: 'timed-out', stopped: 'cancelled' });
    redis.freeze();
    for (const signal of ['SIGCONT', 'SIGTERM']) process.kill(modelless.pid, signal);
    expect((await modelless.ended()).exitCode).toBe(0);
  });
});
