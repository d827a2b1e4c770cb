import { spawnSync } from 'node:child_process';
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { identityOf, parseQueueUrl } from '../../src/remote/address.ts';
import { hermes, hermesJson, until } from '../fixtures/cli.ts';
import { gate, useShellModel } from '../fixtures/gateway.ts';
import { editLine, statusesOf } from '../fixtures/lanes.ts';
import { describeWithRedis, freePort, makeFleet, reportOf } from '../fixtures/queue.ts';
import { branches, commit, git, makeRepo, refsUnder } from '../fixtures/repos/git.ts';
import { expectNoTrees, useModel } from '../fixtures/runs.ts';
import { read, scratch, write } from '../fixtures/scratch.ts';

test("every way of writing a remote's address names one queue", () => {
  const forms = [
    'https://me:pw@GitHub.com/Org/App.git',
    'git@github.com:org/app',
    'ssh://git@github.com:22/org/app.git/',
  ];
  expect(forms.map((url) => identityOf(url, '/'))).toEqual(forms.map(() => 'github.com/org/app'));
  expect(['file:///srv/a.git', '../a', '/srv/a/.git'].map((url) => identityOf(url, '/srv/b'))).toEqual([
    '/srv/a',
    '/srv/a',
    '/srv/a',
  ]);
});

test('a URL is parted from its password, and a bad one is never quoted', () => {
  expect(parseQueueUrl('rediss://me:p%40ss@host:1/2')).toEqual({ url: 'rediss://me@host:1/2', password: 'p@ss' });
  for (const url of [
    'redis://me:12/hidden@host',
    'http://:hidden@host',
    'redis://:hid%den%@host',
    'redis://host?password=hidden',
  ])
    expect(() => parseQueueUrl(url)).toThrow(/^(?!.*hid)The queue must be/);
});

test('without --queue, no command loads Redis', async () => {
  const spy = join(
    write(scratch(), {
      'spy.cjs':
        "const fs = require('fs'), read = fs.readFileSync; fs.readFileSync = (...args) => { const data = read(...args); if (/bzpopmin/.test(data) && /\\.js$/.test(args[0])) console.error('LOADED'); return data; };",
    }),
    'spy.cjs',
  );
  const [repo, env] = [makeRepo(), { NODE_OPTIONS: `--require ${spy}` }];
  const loads = async (...args) =>
    (await hermes(repo, args, { env, input: '[{"command": "touch x"}]' })).stderr.includes('LOADED');
  expect([
    await loads('run', '-'),
    await loads('status'),
    await loads('land', '--all'),
    await loads('worker', '--queue', 'x'),
  ]).toEqual([false, false, false, true]);
});

describeWithRedis('a run on a queue', () => {
  test('reports as a local run does, with needs and attempts, and its lanes can be compared and landed', async () => {
    const { repo, remote, startWorker, run } = await makeFleet();
    await useShellModel();
    const workers = await Promise.all([startWorker(['--allow-commands']), startWorker(['--allow-commands'])]);
    const lanes = [
      { name: 'root', prompt: 'echo root >root.txt', check: 'test -e root.txt' },
      { name: 'left', needs: 'root', command: editLine(1, 'left') },
      { name: 'right', needs: 'root', command: 'cp root.txt right.txt' },
      { name: 'idle', needs: ['left', 'right'], command: 'true' },
      { name: 'top', needs: 'idle', command: 'cat right.txt src/app.txt >top.txt' },
      { name: 'best', attempts: 2, command: `case $HERMES_TREE in *1) seq 9 >long.txt;; esac; ${editLine(1, 'best')}` },
      { name: 'bad', command: 'echo half >half.txt; echo oops', check: 'false' },
      { name: 'after', needs: 'bad', command: 'true' },
    ];
    const out = scratch();
    const [there, here] = await Promise.all([
      run(lanes, ['--junit', `${out}/j.xml`, '--artifacts', out]),
      hermes(makeRepo(), ['run', '-', '--json'], { input: JSON.stringify(lanes) }),
    ]);
    const placeless = (result) =>
      JSON.parse(result.stdout.replace('"hermes/idle"', 'null'), (key, value) =>
        /^(repo|base|path|head|session_id|duration_s|pushed|worker)$/.test(key) ? null : value,
      );
    expect([there.exitCode, placeless(there)], there.stderr).toEqual([here.exitCode, placeless(here)]);
    expect(statusesOf(reportOf(there))).toMatchObject({
      idle: 'unchanged',
      top: 'passed',
      bad: 'failed',
      after: 'skipped',
    });
    expect([read(out, 'j.xml'), existsSync(join(out, 'top.bundle'))]).toEqual([
      expect.stringContaining('tests="8" failures="1"'),
      true,
    ]);
    expect(git(remote, 'show', 'hermes/top:top.txt')).toMatch(/^root\nleft\n/);
    expect(git(remote, 'rev-parse', 'hermes/best')).toBe(git(repo, 'rev-parse', 'hermes/best.2'));
    expect((await hermes(repo, ['logs', 'bad'])).stdout).toMatch(/oops[\s\S]*\[failed: its check/);
    expect((await hermesJson(repo, ['conflicts', 'left', 'best'])).conflicts).toMatchObject([
      { files: ['src/app.txt'] },
    ]);
    expect((await hermesJson(repo, ['land', 'top'])).lanes.map(({ name }) => name)).toEqual([
      'root',
      'left',
      'right',
      'top',
    ]);
    expect(reportOf(await hermes(repo, ['land', '--all', '--json'])).lanes).toMatchObject([
      { name: 'best', status: 'conflict' },
    ]);
    expect([read(repo, 'right.txt'), branches(repo).includes('hermes/root')]).toEqual(['root\n', false]);
    expect((await run(lanes.slice(0, 1))).stderr).toContain('already a tree, branch or running lane for root');

    for (const { pid } of workers) process.kill(pid, 'SIGTERM');
    for (const { clone, ended } of workers) {
      expect((await ended()).exitCode).toBe(0);
      expect(refsUnder(clone, 'refs/hermes/archive')).toEqual([]);
      expectNoTrees(clone);
    }
  });

  test('a lane that changes nothing leaves its worker nothing, though no ref there holds its base', async () => {
    const { repo, remote, upstream, startWorker, run } = await makeFleet();
    const { clone, pid, ended } = await startWorker(['--allow-commands']);
    commit(upstream, { newer: '' });
    git(upstream, 'push', '-q', 'origin', 'main');
    git(repo, 'pull', '-q');
    const report = reportOf(
      await run([
        { name: 'stale', command: 'test -e newer' },
        { name: 'one', command: 'touch 1' },
        { name: 'two', command: 'touch 2' },
        { name: 'merged', needs: ['one', 'two'], command: 'test -e 1 -a -e 2' },
        { name: 'failed', needs: ['merged'], command: 'false' },
      ]),
    );
    expect(statusesOf(report)).toMatchObject({ stale: 'unchanged', merged: 'unchanged', failed: 'failed' });
    process.kill(pid, 'SIGTERM');
    await ended();
    expect([refsUnder(clone, 'refs/hermes/archive'), branches(remote)]).toEqual([
      [],
      ['hermes/one', 'hermes/two', 'main'],
    ]);
    expectNoTrees(clone);
  });

  test('is refused quickly with no server, no worker, a base that the remote lacks, or a secret', async () => {
    const { repo, upstream, startWorker, run } = await makeFleet();
    const lanes = [{ name: 'one', command: 'true' }];
    const refusal = async (...args) => {
      const { exitCode, stderr } = await run(...args);
      return exitCode > 0 && stderr;
    };
    const alone = refusal(lanes);
    expect(await refusal(lanes, [], { url: `redis://:made-up-pw@127.0.0.1:${await freePort()}` })).toMatch(
      /^(?![\s\S]*made-up).*Cannot use the queue/,
    );
    expect(await refusal(lanes, ['--yolo'])).toContain('stay on the workers');
    expect(await refusal(['Use made-up-token-1'], [], { env: { A_TOKEN: 'made-up-token-1' } })).toContain(
      'holds a secret',
    );
    expect(await alone).toContain('No worker serves');
    await startWorker(['--allow-commands']);
    commit(repo, { 'local.txt': 'x' });
    expect(await refusal(lanes, ['--base', 'HEAD'])).toContain('lacks the base');
    expect((await hermesJson(repo, ['status'])).lanes).toEqual([]);
    // The remote has moved past all that this clone knows of.
    commit(upstream, { 'new.txt': 'x' });
    git(upstream, 'push', '-q', 'origin', 'main');
    expect(statusesOf(reportOf(await run(lanes, ['--base', 'HEAD~1'])))).toEqual({ one: 'unchanged' });
  });

  test('a worker keeps its own model and key, and runs only the commands that it allows', async () => {
    const { remote, startWorker, run } = await makeFleet({
      files: { '.hermes/worktrees.yaml': 'check: test -e made' },
    });
    const model = await useModel(({ messages }) =>
      messages.length > 2
        ? { text: 'Done.' }
        : { tools: [{ name: 'write_file', args: { path: 'made', content: '' } }] },
    );
    const ran = join(scratch(), 'ran');
    await startWorker(['--accept-hooks', '-t', 'file'], { files: { '.env': 'OPENAI_API_KEY=sk-of-the-worker' } });
    const lanes = [
      { name: 'agent', prompt: 'go', toolsets: 'file,terminal' },
      { name: 'command', command: `touch ${ran}` },
      { name: 'check', prompt: 'go', check: `touch ${ran}` },
    ];
    const report = reportOf(await run(lanes, ['--accept-hooks'], { env: { OPENAI_BASE_URL: '', HERMES_MODEL: '' } }));
    const refused = { status: 'failed', reason: expect.stringContaining('--allow-commands') };
    expect(report.lanes).toMatchObject([{ status: 'passed', check: { command: 'test -e made' } }, refused, refused]);
    expect([
      existsSync(ran),
      model.headers[0].authorization,
      JSON.stringify(model.requests[0].tools).includes('"terminal"'),
    ]).toEqual([false, 'Bearer sk-of-the-worker', false]);
    await startWorker(['--allow-commands', '-j', '1']);
    const more = ['a', 'b', 'c'].map((name) => ({ name, command: 'touch made' }));
    expect([(await run(more, ['--accept-hooks'])).exitCode, branches(remote).length]).toEqual([0, 5]);
  });

  test('goes on when its submitter dies, and can be watched, stopped and resumed on another worker', async () => {
    const [{ repo, remote, startWorker, run }, wait] = [await makeFleet(), gate()];
    const first = await startWorker(['--allow-commands', '-j', '1']);
    const submitter = run([
      { name: 'slow', command: `echo again >>runs; echo at work; ${wait.command}` },
      { name: 'waiting', command: 'touch w' },
      { name: 'other', command: 'touch o' },
      { name: 'next', needs: 'slow', command: 'cp runs copy' },
    ]);
    await wait.reached();
    submitter.kill('SIGKILL');
    await submitter;
    const following = hermes(repo, ['logs', '-f', 'slow']);
    await until(async () => (await hermesJson(repo, ['status'])).lanes[0].activity === 'at work');
    expect(await hermesJson(repo, ['stop', 'waiting'])).toMatchObject({ state: 'cancelled', worker: null });
    expect(await hermesJson(repo, ['stop', 'slow'])).toMatchObject({ state: 'cancelled', branch: 'hermes/slow' });
    expect((await following).stdout).toMatch(/at work\n[\s\S]*\[cancelled: it was stopped\]$/);
    process.kill(first.pid, 'SIGTERM');
    await first.ended();
    wait.open();
    await startWorker(['--allow-commands']);
    expect(statusesOf(await hermesJson(repo, ['run', '--resume']))).toEqual({
      slow: 'passed',
      waiting: 'passed',
      other: 'passed',
      next: 'passed',
    });
    expect(git(remote, 'show', 'hermes/next:copy')).toBe('again\nagain');
  });

  test('Ctrl+C stops it and keeps the work, --detach leaves it, and budgets hold', async () => {
    const [{ repo, startWorker, run }, wait] = [await makeFleet(), gate()];
    await useShellModel();
    await startWorker(['--allow-commands', '-j', '1']);
    const submitter = run([
      { name: 'one', command: `touch half; ${wait.command}` },
      { name: 'two', command: 'true' },
    ]);
    await wait.reached();
    submitter.kill('SIGINT');
    expect([
      (await submitter).exitCode,
      statusesOf(reportOf(await submitter)),
      git(repo, 'show', 'hermes/one:half'),
    ]).toEqual([130, { one: 'cancelled', two: 'cancelled' }, '']);
    const detached = await run([{ name: 'late', command: wait.command }], ['--detach', '--total-time', '1s']);
    expect([detached.exitCode, statusesOf(reportOf(detached))]).toEqual([0, { late: 'running' }]);
    await until(async () => (await hermesJson(repo, ['status'])).lanes.some(({ status }) => status === 'timed-out'));
    expect(
      reportOf(await run(['touch a', 'touch b'], ['--total-tokens', '20'])).lanes.map(({ reason }) => reason),
    ).toEqual([null, 'the run spent its 20 tokens']);
  });

  test.skipIf(spawnSync('openssl', ['version']).status !== 0)(
    'TLS and a password work, and the password is shown and stored nowhere',
    async () => {
      const dir = scratch();
      const [cert, key] = [join(dir, 'cert'), join(dir, 'key')];
      spawnSync('openssl', [
        ...'req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1'.split(
          ' ',
        ),
        '-out',
        cert,
        '-keyout',
        key,
      ]);
      const { repo, redis, startWorker, run } = await makeFleet({
        redis: (port) => [
          '--port',
          0,
          '--tls-port',
          port,
          '--tls-cert-file',
          cert,
          '--tls-key-file',
          key,
          '--tls-auth-clients',
          'no',
          '--requirepass',
          'made-up@pw',
        ],
      });
      const [url, env] = [`rediss://:made-up%40pw@127.0.0.1:${redis.port}/3`, { NODE_EXTRA_CA_CERTS: cert }];
      const worker = await startWorker(['--allow-commands'], {
        url: url.replace(/:made.*@/, ''),
        env: { ...env, HERMES_QUEUE_PASSWORD: 'made-up@pw' },
      });
      const lanes = [{ name: 'one', command: 'env >env.txt' }];
      const here = await hermesJson(repo, ['run', '-'], {
        input: '[{"command": "! env | grep QUEUE"}]',
        env: { HERMES_QUEUE_PASSWORD: 'other-pw' },
      });
      expect(here.ok).toBe(true);
      const results = [
        await run(lanes, [], { url }),
        await run(lanes, [], { url: url.replace('pw', 'wrong'), env }),
        await run(lanes, [], { url, env }),
      ];
      expect(results.map(({ exitCode }) => exitCode)).toEqual([1, 1, 0]);
      expect([results[0].stderr, results[1].stderr]).toEqual([
        expect.stringContaining('certificate'),
        expect.stringContaining('WRONGPASS'),
      ]);
      const seen = [
        worker.said,
        git(repo, 'show', 'hermes/one:env.txt'),
        read(repo, '.git/hermes/lanes/one.json'),
        ...results.flatMap(({ stdout, stderr }) => [stdout, stderr]),
      ];
      expect(seen.join()).not.toContain('made-up');
    },
  );
});
