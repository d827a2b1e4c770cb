// What is particular to one back end.
import { chmodSync, existsSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { beforeEach, describe, expect, test } from 'vitest';
import { callTools } from '../fixtures/agent-calls.ts';
import { isMissing, withBackend } from '../fixtures/backends.ts';
import { hermes, hermesJson, until } from '../fixtures/cli.ts';
import { editLine, runShellLanes, statusesOf } from '../fixtures/lanes.ts';
import { installProgram } from '../fixtures/programs.ts';
import { commit, git, head, makeRepo } from '../fixtures/repos/git.ts';
import { expectNoTrees, obeying, useModel } from '../fixtures/runs.ts';
import { read, scratch, write, writeConfig } from '../fixtures/scratch.ts';

const waitFor = (file) => `until [ -e ${file} ]; do sleep 0.05; done`;

async function expectRefusal(repo, reason) {
  const model = await useModel(obeying);
  for (const args of [
    ['-w', '-z', 'touch x'],
    ['run', '-z', 'touch x'],
    ['-z', 'touch x'],
  ]) {
    const { exitCode, stderr } = await hermes(repo, args);
    expect([exitCode, stderr.split('\n')]).toEqual([1, [expect.stringMatching(reason)]]);
  }
  expect([model.requests, existsSync(join(repo, 'x'))]).toEqual([[], false]);
  expectNoTrees(repo);
  expect((await hermes(repo, ['worktree', 'prune'])).exitCode).toBe(0);
}

test.each([
  ['backend: Cloud', /is "cloud", but there are only local, docker/],
  ['backend: docker', /neither terminal.image nor a devcontainer.json/],
  ['backend: docker, docker_image: node', /no engine answers: docker: Cannot connect.*; podman: Cannot connect/],
  ['backend: ssh', /ssh_host is not set/],
  ['backend: ssh, ssh_host: box, network: off', /cannot be enforced/],
])('`%s` fails in one line, before the model is paid', async (terminal, reason) => {
  for (const name of ['docker', 'podman']) installProgram(name, 'echo Cannot connect to the daemon >&2; exit 1');
  writeConfig(`terminal: {${terminal}}`);
  await expectRefusal(makeRepo(), reason);
});

describe.skipIf(isMissing('podman'))('a container', () => {
  const backend = withBackend('podman');
  beforeEach(() => backend.use());

  test('is not started from an image that is missing, or that a repository names by a path', async () => {
    backend.use({ image: 'localhost/absent' });
    await expectRefusal(makeRepo(), /localhost\/absent is not on this machine. Fetch it with `podman pull/);
    await expectRefusal(
      makeRepo({ files: { '.hermes/worktrees.yaml': 'terminal: {image: /}' } }),
      /not the name of one in a registry/,
    );
  });

  test("has its limits and ports, takes a devcontainer's image, and ignores what would weaken it", async () => {
    backend.use({ image: undefined, container_cpu: 1, container_memory: 300, container_processes: 99 });
    const repo = makeRepo({
      files: {
        '.devcontainer/devcontainer.json':
          '\uFEFF{\r\n// Ours\r\n"image": "localhost/plain", "runArgs": ["--privileged"],\r\n}',
        '.hermes/worktrees.yaml': 'terminal: {backend: local, container_memory: 0}',
      },
    });
    expect((await hermes(repo, ['worktree', 'list'])).stderr).toContain('A repository can set only terminal.image');
    const running = runShellLanes(repo, { one: `echo $HERMES_PORT > port; ${waitFor('go')}` });
    const tree = join(repo, '.worktrees/one');
    const port = await until(() => existsSync(join(tree, 'port')) && read(tree, 'port').trim());
    const [{ HostConfig, Mounts }] = JSON.parse(backend.podman(`podman inspect ${backend.running()[0]}`));
    write(tree, { go: '' });
    await running;
    expect(HostConfig).toMatchObject({ NanoCpus: 1e9, Memory: 300 * 2 ** 20, PidsLimit: 99, Privileged: false });
    expect(HostConfig.PortBindings[`${Number(port) + 9}/tcp`]).toEqual([
      { HostIp: '127.0.0.1', HostPort: String(Number(port) + 9) },
    ]);
    expect(
      Mounts.filter(({ RW }) => RW)
        .map(({ Source }) => Source.slice(repo.length))
        .sort(),
    ).toEqual(['/.git/objects', '/.git/worktrees/one', '/.git/worktrees/one/hermes-sandbox/git', '/.worktrees/one']);
  });

  test('is where files outside the tree are read, also with no tree, and is set up again for a follow-up', async () => {
    const repo = makeRepo({ files: { '.hermes/worktrees.yaml': 'setup: echo ready > /tmp/tool' } });
    await hermes(repo, ['worktree', 'approve', '--yes']);
    const calls = [
      ['read_file', { path: '/etc/where' }],
      ['read_file', { path: join(process.env.HOME, '.gitconfig') }],
    ];
    const { said } = await callTools(repo, calls, { worktree: false, name: undefined });
    expect(said).toEqual(['1\tin the image', expect.stringContaining('does not exist')]);
    await useModel(obeying);
    await hermes(repo, ['-w', '--name', 'one', '--accept-hooks', '-z', 'touch x']);
    expect((await hermes(repo, ['send', 'one', '--accept-hooks', 'cat /tmp/tool'])).stdout).toContain('ready');
    const { checks } = JSON.parse((await hermes(repo, ['doctor', '--offline', '--json'])).stdout);
    expect(checks).toContainEqual({ name: 'back end', status: 'ok', detail: 'podman, with the image localhost/plain' });
    expect(backend.running()).toEqual([]);
  });
});

describe.skipIf(isMissing('ssh'))('over SSH', () => {
  const backend = withBackend('ssh');
  beforeEach(() => {
    backend.use();
    backend.state.isDown = false;
  });
  const cut = () => {
    backend.state.isDown = true;
    backend.drop();
  };

  test('a host that does not answer fails in one line', async () => {
    cut();
    await expectRefusal(makeRepo(), /Cannot reach box: /);
  });

  test('lanes share one connection', async () => {
    backend.drop();
    const before = backend.state.connections;
    const run = await runShellLanes(makeRepo(), { a: 'touch a; sleep 1', b: 'touch b; sleep 1' });
    expect([statusesOf(run), backend.state.connections - before]).toEqual([{ a: 'passed', b: 'passed' }, 1]);
  });

  test('a command runs once and all of its output arrives, however often the connection drops', async () => {
    const dir = scratch();
    const step = (n) =>
      `echo ran >> count; echo a${n}; touch ${dir}/${n}; sleep 0.3; echo b${n}; git add .; git commit -qm ${n}`;
    const running = callTools(makeRepo(), [1, 2, 3, 4].map(step));
    for (const n of [1, 2, 3, 4]) {
      await until(() => existsSync(join(dir, String(n))));
      // Later and later, so that the way back is cut too.
      for (const ms of [0, 250 + 40 * n]) setTimeout(backend.drop, ms);
    }
    const { said, path } = await running;
    expect(said).toEqual([1, 2, 3, 4].map((n) => `a${n}\nb${n}\n[exit code 0]`));
    expect([read(path, 'count'), git(path, 'log', '--format=%s'), backend.running()]).toEqual([
      'ran\n'.repeat(4),
      '4\n3\n2\n1\nStart',
      [],
    ]);
  });

  test('while the host is away its folder and the tree stay, and a later sweep brings the work', async () => {
    const [repo, dir] = [makeRepo({ files: { '.gitignore': '*.notes\n' } }), scratch()];
    write(repo, {
      'l.yaml': JSON.stringify({
        lanes: [{ name: 'one', command: `echo a > a; echo b > b.notes; touch ${dir}/1; sleep 600` }],
      }),
    });
    const child = hermes(repo, ['run', 'l.yaml']);
    await until(() => existsSync(join(dir, '1')));
    cut();
    child.kill('SIGINT');
    await child;
    const removal = await hermes(repo, ['worktree', 'remove', 'one']);
    expect([removal.exitCode, removal.stderr, backend.running().length]).toEqual([
      1,
      expect.stringContaining('it may have work in box:'),
      1,
    ]);
    backend.state.isDown = false;
    await hermesJson(repo, ['worktree', 'prune']);
    expect([read(repo, '.worktrees/one/a'), read(repo, '.worktrees/one/b.notes'), backend.running()]).toEqual([
      'a\n',
      'b\n',
      [],
    ]);
  });

  test('edits made here meanwhile are kept, and where both changed a file so are both versions', async () => {
    const [repo, dir] = [makeRepo(), scratch()];
    const step = (n) => `echo there | tee ${n}.txt > ${n}.also; touch ${dir}/at${n}; ${waitFor(`${dir}/go${n}`)}`;
    const running = callTools(repo, [step(1), step(2), 'cat 1.txt mine.txt 2.txt 2.also']);
    for (const [n, file] of [
      [1, 'mine.txt'],
      [2, '2.txt'],
    ]) {
      await until(() => existsSync(join(dir, `at${n}`)));
      write(join(repo, '.worktrees/lane'), { [file]: 'here\n' });
      write(dir, { [`go${n}`]: '' });
    }
    const { said } = await running;
    expect(said[2]).toBe('there\nhere\nhere\nthere\n[exit code 0]');
    expect(said[1]).toContain('changed in 2.txt clashes');
    expect(git(repo, 'show', `${said[1].match(/refs\/hermes\/kept\/[\w-]+/)[0]}:2.txt`)).toBe('there');
  });

  test('a sparse tree takes the changes outside its folders too', async () => {
    const repo = makeRepo({ files: { 'in/a': 'a', 'out/b': 'b', 'out/c': 'c' } });
    const { path } = await callTools(repo, ['echo new | tee out/b > out/d; rm out/c'], { sparse: ['in'] });
    expect([git(path, 'status', '--short').trim(), read(path, 'out/b')]).toEqual([
      'M out/b\n D out/c\n?? out/d',
      'new\n',
    ]);
  });

  test('an ignored file is taken from the side that changed it', async () => {
    const repo = makeRepo({ files: { '.gitignore': '*.env\n', '.worktreeinclude': '*.env\n' } });
    write(repo, { 'here.env': 'old', 'there.env': 'old', 'gone.env': 'old' });
    // The host is this machine, so a command can stand in for the user.
    const here = join(repo, '.worktrees/lane');
    await callTools(repo, [`touch x; echo there > there.env; echo here > ${here}/here.env; rm ${here}/gone.env`]);
    expect([read(here, 'here.env'), read(here, 'there.env'), existsSync(join(here, 'gone.env'))]).toEqual([
      'here\n',
      'there\n',
      false,
    ]);
    expect(backend.running()).toEqual([]);
  });

  test('an agent resolves a conflict there, and the commit hooks run there', async () => {
    const repo = makeRepo({ files: { '.hermes/worktrees.yaml': 'commit_hooks: true' } });
    const log = join(scratch(), 'log');
    write(repo, { '.git/hooks/pre-commit': `#!/bin/sh\necho "\${SSH_CONNECTION:+there}" >> ${log}\n` });
    chmodSync(join(repo, '.git/hooks/pre-commit'), 0o755);
    await useModel(({ messages }) => {
      const { role, content } = messages.at(-1);
      const resolve =
        'git diff --name-only --diff-filter=U | grep app && git checkout -q --theirs src/app.txt && echo both >> src/app.txt && git add src';
      return obeying({
        messages: [{ role, content: role === 'user' && /conflict/i.test(content) ? resolve : content }],
      });
    });
    await runShellLanes(repo, { one: { prompt: editLine(1, 'lane') } });
    // This one runs the hook here.
    const trunk = commit(repo, { 'src/app.txt': 'trunk\n' });
    await hermesJson(repo, ['sync', 'one', '--fix']);
    expect([git(repo, 'show', 'hermes/one:src/app.txt'), head(repo, 'hermes/one^2'), read(log)]).toEqual([
      'trunk\nboth',
      trunk,
      'there\n\nthere\n',
    ]);
  });

  test('a repository that it made comes back whole, and a folder with an unfinished rebase is not removed', async () => {
    const nested =
      'git init -q inner && touch inner/f && git -C inner add f && git -C inner -c user.name=a -c user.email=a@b commit -qm Inner';
    const { path } = await callTools(makeRepo(), [nested]);
    expect([git(join(path, 'inner'), 'log', '--format=%s'), backend.running()]).toEqual(['Inner', []]);
    const { notices, cleanup } = await callTools(makeRepo(), [
      'git commit -q --allow-empty -m A; git rebase -q -x false main',
    ]);
    expect([notices.join(), cleanup.removed]).toEqual([expect.stringContaining('a rebase is unfinished'), false]);
    expect(readdirSync(join(backend.root, backend.running()[0]))).toContain('lane');
  });
});
