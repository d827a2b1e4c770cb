// What holds wherever a lane's commands run.
import { existsSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { afterEach, beforeEach, describe, expect, test } from 'vitest';
import { landLanes, runLanes, runTask } from '../../src/index.ts';
import { callTools, sleepers, uniqueSeconds } from '../fixtures/agent-calls.ts';
import { BACKENDS, isMissing, withBackend } from '../fixtures/backends.ts';
import { hermes, hermesJson, until } from '../fixtures/cli.ts';
import { runShellLanes, statusesOf } from '../fixtures/lanes.ts';
import { addTree, commit, git, head, makeRepo } from '../fixtures/repos/git.ts';
import { obeying, shellCall, useModel } from '../fixtures/runs.ts';
import { read, write } from '../fixtures/scratch.ts';

describe.each(BACKENDS)('%s', (name) => {
  if (isMissing(name)) return test.skip('is not installed');
  const backend = withBackend(name);
  beforeEach(() => backend.use());
  afterEach(() => expect(backend.running()).toEqual([]));

  test('a command gives its output and exit code, and gets the variables of its tree and no key', async () => {
    Object.assign(process.env, { SOME_TOKEN: 'hidden-value-1234', WANTED_TOKEN: 'a b' });
    backend.use({ env_passthrough: ['WANTED_TOKEN'] });
    const { said } = await callTools(makeRepo(), [
      String.raw`printf '%s\n' "it's \\n é" '$HOME'; echo two >&2; exit 3`,
      'echo "$HERMES_TREE $HERMES_BRANCH [$SOME_TOKEN] $(printf %s "$WANTED_TOKEN" | wc -c)"; test "$HERMES_TREE_PATH" -ef . && cat',
      'seq 200000 | tail -n 1; seq 200000',
      'bash -c \'trap "echo heard" INT; kill -INT $$\'',
    ]);
    expect(said.slice(0, 2)).toEqual(["it's \\n é\n$HOME\ntwo\n[exit code 3]", 'lane hermes/lane [] 3\n[exit code 0]']);
    expect(said[2]).toMatch(/^200000\n1\n.*\n200000\n\[exit code 0]$/s);
    expect(said[3]).toBe('heard\n[exit code 0]');
  });

  test('a command that times out is killed with its children, and what it wrote stays', async () => {
    const seconds = uniqueSeconds();
    const command = `echo begun; touch early; sleep ${seconds} & sleep ${seconds}`;
    const { said, path } = await callTools(makeRepo(), [
      ['terminal', { command, timeout: 3 }],
      'grep -ls "^sleep.600" /proc/*/cmdline | wc -l',
    ]);
    expect(said[0]).toBe('begun\n[timed out after 3 s, and was killed]');
    expect([sleepers(seconds), existsSync(join(path, 'early'))]).toEqual(['0', true]);
  });

  test('an interrupt ends the command, and keeps its work', async () => {
    const [repo, seconds, stop] = [makeRepo(), uniqueSeconds(), new AbortController()];
    const running = runShellLanes(
      repo,
      { one: `touch a; git add a; git commit -qm A; touch b; sleep ${seconds}` },
      { signal: stop.signal },
    );
    await until(() => sleepers(seconds) === '1');
    stop.abort();
    const [{ status, path }] = (await running).lanes;
    expect([status, sleepers(seconds), git(path, 'log', '-1', '--format=%s'), git(path, 'status', '--short')]).toEqual([
      'cancelled',
      '0',
      'A',
      '?? b',
    ]);
  });

  test('the file tools and the shell see the same files, ignored ones too, and they belong to the user', async () => {
    const repo = makeRepo({ files: { '.gitignore': '*.log\n', 'old.txt': 'old\n' } });
    const { said, path } = await callTools(repo, [
      ['write_file', { path: "dir/it's new.txt", content: 'from the tool\n' }],
      'cat dir/*; echo from the shell > made.txt; chmod +x made.txt; rm old.txt; ln -s made.txt link; echo first > run.log',
      ['patch', { path: 'made.txt', old_string: 'shell', new_string: 'patch' }],
      ['patch', { path: 'run.log', old_string: 'first', new_string: 'second' }],
      ['read_file', { path: 'run.log' }],
      ['search_files', { pattern: 'from the' }],
      './made.txt 2> /dev/null; cat link run.log',
      ['write_file', { path: join(repo, 'outside'), content: '' }],
    ]);
    expect([said[1], ...said.slice(4)]).toEqual([
      'from the tool\n[exit code 0]',
      '1\tsecond',
      "dir/it's new.txt:1:from the tool\nmade.txt:1:from the patch",
      'from the patch\nsecond\n[exit code 0]',
      expect.stringContaining("outside the agent's folder"),
    ]);
    expect(git(path, 'status', '--short')).toMatch(/D old.txt\n\?\? dir\/\n\?\? link\n\?\? made.txt$/);
    const { uid, mode } = statSync(join(path, 'made.txt'));
    expect([uid, mode & 0o100, read(path, 'run.log')]).toEqual([process.getuid(), 0o100, 'second\n']);
  });

  test('commit, rebase, merge, stash and new branches work, and trunk is seen as it moves', async () => {
    const repo = makeRepo();
    git(repo, 'branch', 'side', commit(addTree(repo, 'other'), { side: 'x' }));
    let moved = '';
    const calls = [
      'echo a > a; git add a; git commit -qm A; git commit -q --amend -m Amended',
      'git rebase -q main && git merge -q --no-edit side && echo more >> a && git stash -q && git branch spare && git stash list',
      'git stash pop -q && touch staged && git add staged && git status --short',
    ];
    const model = await useModel(({ messages }) => {
      const step = messages.filter(({ role }) => role === 'tool').length;
      if (step === 1) moved = commit(repo, { news: 'x' });
      return calls[step] ? shellCall(calls[step]) : { text: 'Done.' };
    });
    // Without --yolo: a stash that is its own needs no approval.
    const { path } = await runTask({ repo, worktree: true, name: 'lane', prompt: 'Go' });
    expect(model.requests.at(-1).messages.at(-1).content).toBe(' M a\nA  staged\n[exit code 0]');
    expect(git(repo, 'log', '-1', '--format=%s %P', 'hermes/lane^')).toBe(`Amended ${moved}`);
    expect([head(repo, 'hermes/lane^2'), head(repo, 'spare')]).toEqual([head(repo, 'side'), head(path)]);
    expect(git(path, 'status', '--short')).toMatch(/M a\nA {2}staged$/);
    expect(git(repo, 'for-each-ref', 'refs/stash', 'refs/hermes/stash', 'refs/hermes/kept')).toBe('');
    git(repo, 'fsck', '--strict');
  });

  test("it cannot move trunk, a sibling's branch, the main checkout's HEAD or the user's stash", async () => {
    const repo = makeRepo();
    commit(addTree(repo, 'other'), { other: 'x' });
    write(repo, { 'README.md': 'stashed' });
    git(repo, 'stash', '-q');
    git(repo, 'tag', 'v1');
    const state = () => [
      git(repo, 'for-each-ref', 'refs/heads/main', 'refs/heads/hermes/other', 'refs/tags', 'refs/stash'),
      git(repo, 'symbolic-ref', 'HEAD'),
      read(repo, '.git/config'),
      git(repo, 'stash', 'show', '-p'),
    ];
    const before = state();
    const { said, notices } = await callTools(repo, [
      'touch x; git add x; git commit -qm Unchecked; git update-ref refs/heads/main HEAD; git update-ref -d refs/heads/hermes/other; git tag -f v1; git stash clear; git config a.b c',
      'git symbolic-ref main-worktree/HEAD refs/heads/none; git --git-dir="$(git rev-parse --git-common-dir)" update-ref refs/heads/main hermes/lane; git gc -q --prune=now; git prune; git repack -adq',
      'git rev-parse main hermes/other',
      'git checkout -q --ignore-other-worktrees hermes/other; git commit -q --allow-empty -m Astray; git checkout -q hermes/lane',
    ]);
    expect(state()).toEqual(before);
    for (const what of ['deletion of hermes/other', 'change to main'])
      expect(said[0]).toContain(`The ${what} was undone`);
    expect(said[2]).toBe(`${head(repo)}\n${head(repo, 'hermes/other')}\n[exit code 0]`);
    expect(notices.join('\n')).toContain('lane: The change to main was undone');
    expect(git(repo, 'log', '-1', '--format=%s', 'hermes/lane')).toBe('Unchecked');
    expect(git(repo, 'for-each-ref', '--format=%(subject)', 'refs/hermes/kept')).toBe('Astray');
    git(repo, 'fsck');
  });

  test.each(['main', 'release'])(
    'a follow-up does not commit on %s because the agent switched to it',
    async (theirs) => {
      const repo = makeRepo();
      git(repo, 'branch', 'release');
      git(repo, 'switch', '-qc', 'mine');
      const before = head(repo);
      await useModel(obeying);
      await runTask({ repo, worktree: true, name: 'lane', prompt: `git checkout -q ${theirs}; touch a` });
      await hermesJson(repo, ['send', 'lane', 'touch b']);
      expect([head(repo, theirs), git(repo, 'diff', '--name-only', before, 'hermes/lane')]).toEqual([before, 'a\nb']);
    },
  );

  test.each(['git switch -qc fix', 'git branch -m fix'])(
    'lanes that all run `%s` each keep their own work, and no other',
    async (take) => {
      const repo = makeRepo();
      const before = head(repo);
      const work = (name) =>
        `${take}; sleep 1; touch ${name}; git add .; git commit -qm ${name}; sleep 2; touch ${name}2`;
      const run = await runShellLanes(repo, { a: work('a'), b: work('b'), c: work('c') });
      expect(statusesOf(run)).toEqual({ a: 'passed', b: 'passed', c: 'passed' });
      for (const name of 'abc')
        expect(git(repo, 'log', '--format=', '--name-status', `${before}..hermes/${name}`)).toBe(
          `A\t${name}2\nA\t${name}`,
        );
    },
  );

  test.each([1, 2])("a lane on another's branch does not undo what that gains before its step %i", async (when) => {
    const repo = makeRepo();
    git(repo, 'branch', 'release');
    const calls = ['git switch -q release', 'touch mine'];
    await useModel(({ messages }) => {
      const step = messages.filter(({ role }) => role === 'tool').length;
      if (step === when) git(repo, 'update-ref', 'refs/heads/release', 'main');
      return calls[step] ? shellCall(calls[step]) : { text: 'Done.' };
    });
    const base = head(repo);
    commit(repo, { news: 'x' });
    await runLanes({ repo, base, yolo: true, lanes: [{ name: 'lane', prompt: 'Go' }] });
    expect(git(repo, 'log', '--format=', '--name-status', `${base}..hermes/lane`)).toBe('A\tmine');
  });

  test('a stash that is left outlives its tree, and is back for a follow-up', async () => {
    const repo = makeRepo();
    await useModel(obeying);
    await runTask({
      repo,
      worktree: true,
      name: 'lane',
      prompt: 'for n in 1 2; do echo $n > README.md; git stash push -q -m "try $n"; done; touch kept',
    });
    await hermesJson(repo, ['worktree', 'remove', 'lane']);
    git(repo, 'gc', '-q', '--prune=now');
    const { stdout } = await hermes(repo, ['send', 'lane', 'git stash list; git stash pop -q; cat README.md']);
    expect(stdout).toMatch(/stash@\{0}: On hermes\/lane: try 2\n.*stash@\{1}: On hermes\/lane: try 1\n *2\n/);
    expect([git(repo, 'stash', 'list'), git(repo, 'for-each-ref', '--format=%(subject)', 'refs/hermes/stash')]).toEqual(
      ['', 'On hermes/lane: try 1'],
    );
  });

  test('a background job lasts from one command to the next, and ends with the lane', async () => {
    const seconds = uniqueSeconds();
    const { said } = await callTools(makeRepo(), [
      `(while :; do echo noise; sleep 0.1; done) & echo $! > pid; setsid sleep ${seconds} &`,
      'sleep 0.5; kill -0 $(cat pid)',
    ]);
    expect([said[1], sleepers(seconds)]).toEqual(['[exit code 0]', '0']);
  });

  test('setup, the check and the check of a landing run there, and cannot move trunk', async () => {
    const where =
      { bubblewrap: 'test ! -w "$(git rev-parse --git-common-dir)/info"', ssh: 'test -n "$SSH_CONNECTION"' }[name] ??
      'test -e /etc/where';
    const check = `${where} && test -e node_modules/ready && test ! -e stale.log && touch stale.log && git update-ref refs/heads/main HEAD && test ! -e bad`;
    const settings = JSON.stringify({ setup: `${where} && mkdir -p node_modules && touch node_modules/ready`, check });
    const repo = makeRepo({ files: { '.gitignore': 'node_modules\n*.log\n', '.hermes/worktrees.yaml': settings } });
    const [before, options] = [head(repo), { acceptHooks: true, checkRetries: 0 }];
    const run = await runShellLanes(repo, { a: 'touch a', b: 'touch b', bad: 'touch bad' }, options);
    expect([statusesOf(run), head(repo)]).toEqual([{ a: 'passed', b: 'passed', bad: 'failed' }, before]);
    const landed = await landLanes({ repo, lanes: ['a', 'b'], batch: 1, ...options });
    expect(git(repo, 'diff', '--name-only', before, 'main'), JSON.stringify(landed)).toBe('a\nb');
  });

  test('after a kill, the next sweep has its commits and files, and ends what it left', async () => {
    const [repo, seconds] = [makeRepo(), uniqueSeconds()];
    write(repo, {
      'l.yaml': JSON.stringify({
        lanes: [{ name: 'one', command: `touch a; git add a; git commit -qm A; touch b; sleep ${seconds}` }],
      }),
    });
    const child = hermes(repo, ['run', 'l.yaml']);
    await until(() => sleepers(seconds) === '1');
    child.kill('SIGKILL');
    await child;
    expect((await hermes(repo, ['worktree', 'prune'])).exitCode).toBe(0);
    expect([
      git(repo, 'log', '-1', '--format=%s', 'hermes/one'),
      git(join(repo, '.worktrees/one'), 'status', '--short'),
    ]).toEqual(['A', '?? b']);
    if (name === 'bubblewrap') await hermes(repo, ['stop', 'one']);
    await until(() => sleepers(seconds) === '0');
  });

  // This sshd is on our own file system and network, where another host would not be.
  if (name === 'ssh') return;

  test("it cannot write to the main checkout or another tree, nor read the profile's keys", async () => {
    const [repo, home] = [makeRepo(), process.env.HERMES_HOME];
    const other = addTree(repo, 'other');
    write(home, { '.env': 'A=1 in-profile\n', 'serve.token': 'in-profile', 'run/gateway/pid.json': '"in-profile"' });
    const { said } = await callTools(repo, [
      `touch ${repo}/new ${other}/new; echo x > .git; echo x > "$(git rev-parse --git-dir)/commondir"; echo x >> ${home}/config.yaml; cat ${home}/.env ${home}/serve.token ${home}/run/gateway/*; git status --short`,
      ['read_file', { path: join(home, '.env') }],
      ['search_files', { pattern: 'in-prof', path: home, glob: '{.env,*.token,pid.json}' }],
    ]);
    expect([existsSync(join(repo, 'new')), existsSync(join(other, 'new')), read(home, 'config.yaml').at(-1)]).toEqual([
      false,
      false,
      '}',
    ]);
    expect(said.join()).not.toContain('in-profile');
    expect(said[0]).toMatch(/\[exit code 0]$/);
  });

  test('with the network off it has only its own loopback', async () => {
    backend.use({ network: 'off' });
    const { said } = await callTools(makeRepo(), [
      'tail -n +3 /proc/net/dev | while read -r name rest; do echo $name; done',
    ]);
    expect(said).toEqual(['lo:\n[exit code 0]']);
  });
});
