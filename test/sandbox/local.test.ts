// The sandbox on this machine, and what is noticed without it.
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test } from 'vitest';
import { landLanes, runTask } from '../../src/index.ts';
import { callTools } from '../fixtures/agent-calls.ts';
import { isMissing } from '../fixtures/backends.ts';
import { hermes, hermesJson, until } from '../fixtures/cli.ts';
import { gate } from '../fixtures/gateway.ts';
import { runShellLanes, statusesOf } from '../fixtures/lanes.ts';
import { hasReftable } from '../fixtures/repos/archives.ts';
import { addTree, commit, git, head, makeClone, makeRepo, refsUnder } from '../fixtures/repos/git.ts';
import { obeying, useModel } from '../fixtures/runs.ts';
import { scratch, write, writeConfig } from '../fixtures/scratch.ts';

const TAKE_TRUNK = 'touch x; git add x; git commit -qm Unchecked; git update-ref refs/heads/main HEAD';
const waitFor = (file) => `until [ -e ${file} ]; do sleep 0.05; done`;

describe.skipIf(isMissing('bubblewrap')).each(hasReftable ? ['files', 'reftable'] : ['files'])(
  'with refs as %s',
  (format) => {
    const flags = format === 'files' ? [] : ['--ref-format=reftable'];

    test("with `on`, a lane's command, another agent and a hosted command are all confined", async () => {
      const repo = makeRepo({ init: flags });
      const before = head(repo);
      const script = `${TAKE_TRUNK}; git symbolic-ref main-worktree/HEAD refs/heads/none; touch ${repo}/new; true`;
      writeConfig(JSON.stringify({ terminal: { sandbox: 'on' }, agents: { mine: { command: ['sh', '-c', script] } } }));
      const run = await runShellLanes(repo, { a: script, b: { agent: 'mine', prompt: 'Go' } });
      const hosted = await hermes(repo, ['-w', '--name', 'c', '--', 'sh', '-c', script]);
      expect([statusesOf(run), hosted.stderr]).toEqual([
        { a: 'passed', b: 'passed' },
        expect.stringContaining('main was undone'),
      ]);
      expect([head(repo), git(repo, 'symbolic-ref', 'HEAD'), existsSync(join(repo, 'new'))]).toEqual([
        before,
        'refs/heads/main',
        false,
      ]);
      for (const name of 'abc') expect(git(repo, 'log', '-1', '--format=%s', `hermes/${name}`)).toBe('Unchecked');
      expect((await hermes(repo, ['-w', '--', 'no-such-program'])).exitCode).toBe(127);
    });

    test('two lanes that stash at once each get their own work back', async () => {
      writeConfig('terminal: {sandbox: on}');
      const [repo, dir] = [makeRepo({ init: flags }), scratch()];
      await runShellLanes(repo, {
        a: `touch a; git stash -qu; touch ${dir}/1; ${waitFor(`${dir}/2`)}; git stash pop -q; touch ${dir}/3`,
        b: `${waitFor(`${dir}/1`)}; touch b; git stash -qu; touch ${dir}/2; ${waitFor(`${dir}/3`)}; git stash pop -q`,
      });
      expect(['a', 'b'].map((name) => git(repo, 'diff', '--name-only', 'main', `hermes/${name}`))).toEqual(['a', 'b']);
    });

    test('a run warns of a stash that a lane leaves', async () => {
      writeConfig('terminal: {sandbox: on}');
      const [repo, notices] = [makeRepo({ init: flags }), []];
      await runShellLanes(repo, { a: 'echo mine >README.md; git stash -q' }, { onNotice: (one) => notices.push(one) });
      const [warning] = notices.filter(({ level }) => level === 'warning');
      expect(git(repo, 'show', `${warning.message.match(/^a left 1 entry .* apply (.*)/)[1]}:README.md`)).toBe('mine');
    });

    test('a commit reaches its branch while the command still runs, and the command sees what others commit', async () => {
      writeConfig('terminal: {sandbox: on}');
      const repo = makeRepo({ init: flags });
      const sees = 'until git cat-file -e main:news; do sleep 0.1; done';
      const running = runShellLanes(repo, { one: `git commit -q --allow-empty -m Early; ${sees}` });
      await until(() => git(repo, 'for-each-ref', '--format=%(subject)', 'refs/heads/hermes/one') === 'Early');
      commit(repo, { news: 'x' });
      expect(statusesOf(await running)).toEqual({ one: 'passed' });
    });

    test('it can fetch and push, and only its own remote branch is noted in the repository', async () => {
      const { repo, upstream } = makeClone({ clone: flags });
      const [before, theirs] = [head(repo), commit(upstream, { theirs: 'x' })];
      git(upstream, 'push', '-q', 'origin', 'main');
      const { said, cleanup } = await callTools(
        repo,
        [
          'git fetch -q',
          'git rebase -q origin/HEAD && git commit -q --allow-empty -m Mine && git push -q -u origin HEAD',
          'git rev-parse origin/main; git status -sb',
        ],
        { base: 'main' },
      );
      expect(said[2]).toBe(`${theirs}\n## hermes/lane...origin/hermes/lane\n[exit code 0]`);
      expect([head(repo, 'origin/main'), head(repo, 'origin/hermes/lane^'), cleanup.removed]).toEqual([
        before,
        theirs,
        true,
      ]);
    });

    test('a rename that takes long is not taken for a deletion', async () => {
      const repo = makeRepo({ init: flags });
      const { said } = await callTools(repo, [
        'git commit -q --allow-empty -m Kept',
        `head=$(git rev-parse HEAD); git update-ref -d "$(git symbolic-ref HEAD)"; sleep 1.5
         git branch topic/new $head; git symbolic-ref HEAD refs/heads/topic/new; git log -1 --format=%s`,
      ]);
      expect([said[1], git(repo, 'log', '-1', '--format=%s', 'topic/new')]).toEqual(['Kept\n[exit code 0]', 'Kept']);
      expect(refsUnder(repo, 'refs/heads')).toEqual(['refs/heads/main', 'refs/heads/topic/new']);
    });

    test('a lane that deletes all of its refs loses nothing, and a branch that it renames follows', async () => {
      const repo = makeRepo({ init: flags });
      const { said } = await callTools(repo, [
        'git commit -q --allow-empty -m Kept',
        'cd "$(git rev-parse --git-common-dir)" && rm -rf refs packed-refs reftable config HEAD',
        'git branch -m topic/new; git log -1 --format=%s',
      ]);
      expect([said[2], git(repo, 'log', '-1', '--format=%s', 'topic/new')]).toEqual(['Kept\n[exit code 0]', 'Kept']);
      expect(refsUnder(repo, 'refs/heads')).toEqual(['refs/heads/main', 'refs/heads/topic/new']);
    });

    test.runIf(format === 'files')("the loss of its branch's file is not taken for a reset", async () => {
      const repo = makeRepo();
      const { said } = await callTools(repo, [
        'git commit -q --allow-empty -m Kept',
        'rm -r "$(git rev-parse --git-common-dir)/refs/heads"',
        'git log -1 --format=%s',
      ]);
      expect([said[2], git(repo, 'log', '-1', '--format=%s', 'hermes/lane')]).toEqual(['Kept\n[exit code 0]', 'Kept']);
    });

    test('a lane that is killed just after a switch does not come to own that branch', async () => {
      writeConfig('terminal: {sandbox: on}');
      const [repo, dir] = [makeRepo({ init: flags }), scratch()];
      git(repo, 'branch', 'develop');
      const script = `touch ${dir}/1; ${waitFor(`${dir}/2`)}; git switch -q develop; touch ${dir}/3`;
      const child = hermes(repo, ['run', '-'], {
        input: JSON.stringify({
          name: 'one',
          command: `if [ -e ${dir}/3 ]; then git commit -q --allow-empty -m Late; else ${script}; fi`,
        }),
        env: { CI: '1' },
      });
      await until(() => existsSync(join(dir, '1')));
      child.kill('SIGKILL');
      await child;
      write(dir, { 2: '' });
      await until(() => existsSync(join(dir, '3')));
      await hermes(repo, ['worktree', 'prune']);
      expect(git(join(repo, '.worktrees/one'), 'branch', '--show-current')).toBe('');
      await hermesJson(repo, ['run', '--resume']);
      expect([head(repo, 'develop'), git(repo, 'log', '-1', '--format=%s', 'hermes/one')]).toEqual([
        head(repo),
        'Late',
      ]);
    });

    test('a landing leaves alone the files of a command that has gone to trunk', async () => {
      writeConfig('terminal: {sandbox: on}');
      const [repo, wait] = [makeRepo({ init: flags }), gate()];
      git(repo, 'switch', '-qc', 'mine');
      await runShellLanes(repo, { first: 'touch first' });
      const running = runShellLanes(repo, { late: `git switch -q main; ${wait.command}; touch late` });
      await wait.reached();
      await landLanes({ repo, lanes: ['first'], check: ['true'] });
      wait.open();
      await running;
      expect(['main', 'hermes/late'].map((one) => git(repo, 'diff', '--name-only', 'mine', one))).toEqual([
        'first',
        'late',
      ]);
    });

    test('a tree that is put on trunk from outside has trunk as it is now', async () => {
      const repo = makeRepo({ init: flags });
      git(repo, 'switch', '-qc', 'mine');
      await useModel(obeying);
      const { path } = await runTask({ repo, worktree: true, name: 'lane', prompt: 'touch a' });
      git(repo, 'branch', '-f', 'main', commit(repo, { news: 'x' }));
      git(path, 'switch', '-q', 'main');
      const { stdout } = await hermes(repo, ['send', 'lane', 'echo "[$(git status --short)]"']);
      expect(stdout).toContain('[?? a]');
    });

    test('another hermes leaves the refs of a running lane to the process that runs it', async () => {
      writeConfig('terminal: {sandbox: on}');
      const [repo, dir] = [makeRepo({ init: flags }), scratch()];
      git(repo, 'branch', 'other');
      const script = `touch ${dir}/1; ${waitFor(`${dir}/2`)}; git switch -q other; git commit -q --allow-empty -m Stray
        touch ${dir}/3; ${waitFor(`${dir}/4`)}; git branch --show-current`;
      const child = hermes(repo, ['-w', '--name', 'one', '--', 'sh', '-c', script]);
      onTestFinished(() => void child.kill('SIGKILL'));
      await until(() => existsSync(join(dir, '1')));
      // Stopped, so that the prune is sure to come first.
      child.kill('SIGSTOP');
      write(dir, { 2: '' });
      await until(() => existsSync(join(dir, '3')));
      const prune = await hermes(repo, ['worktree', 'prune']);
      child.kill('SIGCONT');
      write(dir, { 4: '' });
      const { stdout, stderr } = await child;
      expect([prune.exitCode, prune.stderr, stdout]).toEqual([0, '', 'other']);
      expect(stderr).toContain('The change to other was undone');
    });

    test('a commit from outside during a command is not overwritten, and both are kept', async () => {
      writeConfig('terminal: {sandbox: on}');
      const [repo, dir] = [makeRepo({ init: flags }), scratch()];
      const command = `touch ${dir}/1; ${waitFor(`${dir}/2`)}; git commit -q --allow-empty -m Inside; touch ${dir}/3; sleep 600`;
      write(repo, { 'l.yaml': JSON.stringify({ lanes: [{ name: 'one', command }] }) });
      // In CI a run starts no sweep, which could find the clash before the prune does.
      const child = hermes(repo, ['run', 'l.yaml'], { env: { CI: '1' } });
      await until(() => existsSync(join(dir, '1')));
      child.kill('SIGKILL');
      await child;
      const outside = commit(join(repo, '.worktrees/one'), { outside: 'x' });
      write(dir, { 2: '' });
      await until(() => existsSync(join(dir, '3')));
      const { stderr } = await hermes(repo, ['worktree', 'prune']);
      await hermes(repo, ['stop', 'one']);
      expect(stderr).toContain('it was also moved from outside');
      const [kept] = refsUnder(repo, 'refs/hermes/kept');
      expect([head(repo, 'hermes/one'), git(repo, 'log', '-1', '--format=%s', kept)]).toEqual([outside, 'Inside']);
      // A sweep has nobody to warn.
      expect((await hermesJson(repo, ['worktree', 'log'])).entries).toEqual([
        expect.objectContaining({
          action: 'keep-commit',
          name: 'one',
          reason: `the change to hermes/one was undone; kept as ${kept}`,
        }),
      ]);
    });
  },
);

describe('outside the sandbox', () => {
  async function warningsOf(repo, lanes) {
    const warnings = [];
    await runShellLanes(repo, lanes, {
      onNotice: ({ level, message }) => level === 'warning' && warnings.push(message),
    });
    return warnings;
  }

  test('harm to trunk, a sibling or the stash is noticed, and the command that is given puts it back', async () => {
    const repo = makeRepo();
    for (const name of ['gone', 'back']) commit(addTree(repo, name), { [name]: 'x' });
    write(repo, { 'README.md': 'stashed' });
    git(repo, 'stash', 'push', '-qm', "it's $(mine)");
    const state = () => [
      git(repo, 'rev-parse', 'main', 'hermes/gone', 'hermes/back'),
      git(repo, 'stash', 'list', '--format=%H %gs'),
    ];
    const before = state();
    const warnings = await warningsOf(repo, {
      one: `${TAKE_TRUNK}; git update-ref -d refs/heads/hermes/gone; git update-ref refs/heads/hermes/back hermes/back^; git stash drop`,
    });
    expect(warnings.map((line) => line.match(/sandbox, (.*?)[,.] /)[1].replace(/[0-9a-f]{7}/, 'X'))).toEqual([
      "main took the lane's commit X",
      'hermes/back was rewound',
      'hermes/gone was deleted',
      `the stash entry "On main: it's $(mine)" was popped or dropped`,
    ]);
    git(repo, 'reflog', 'expire', '--expire=now', '--all');
    git(repo, 'gc', '-q', '--prune=now');
    for (const line of warnings) git(repo, '-c', `alias.mend=!${line.split('with: ')[1]}`, 'mend');
    expect(state()).toEqual(before);
  });

  test('a reset in a tree where no agent is at work is noticed', async () => {
    const repo = makeRepo();
    commit(addTree(repo, 'idle'), { idle: 'x' });
    expect(await warningsOf(repo, { one: 'git -C ../idle reset -q --hard HEAD^' })).toEqual([
      expect.stringContaining('hermes/idle was rewound'),
    ]);
  });

  test('what an agent left in a tree that it switched to trunk is committed on its own branch', async () => {
    writeConfig('terminal: {sandbox: off}');
    const repo = makeRepo();
    git(repo, 'switch', '-qc', 'mine');
    await useModel(obeying);
    await runTask({ repo, worktree: true, name: 'lane', prompt: 'git checkout -q main; touch a' });
    await hermesJson(repo, ['commit', 'lane', '-m', 'Mine']);
    expect([head(repo, 'main'), git(repo, 'diff', '--name-only', 'main', 'hermes/lane')]).toEqual([head(repo), 'a']);
  });

  test('a rewind that takes a commit of the user with it keeps that commit', async () => {
    const repo = makeRepo();
    const mine = `git -C ${repo} commit -q --allow-empty -m Mine`;
    expect(await warningsOf(repo, { one: `${mine}; git update-ref refs/heads/main HEAD` })).toEqual([
      expect.stringContaining('main was rewound'),
    ]);
    expect(git(repo, 'for-each-ref', '--format=%(subject)', 'refs/hermes/kept')).toBe('Mine');
  });

  test('what the user, the siblings and hermes itself ordinarily do raises no alarm', async () => {
    const [repo, dir] = [makeRepo(), scratch()];
    await runShellLanes(repo, { landed: 'touch l', removed: 'touch r', reworked: 'touch w' });
    const merge = 'git merge -q --no-edit main';
    const warnings = warningsOf(repo, {
      one: `touch x; git add x; git commit -qm X; touch ${dir}/1; ${waitFor(`${dir}/2`)}; ${merge}`,
    });
    await until(() => existsSync(join(dir, '1')));
    commit(repo, { mine: 'x' });
    git(repo, 'commit', '-q', '--amend', '-m', 'Reworded');
    await landLanes({ repo, lanes: ['landed'], check: ['true'] });
    await hermesJson(repo, ['worktree', 'remove', 'removed']);
    git(join(repo, '.worktrees/reworked'), 'rebase', '-q', 'main');
    git(repo, 'worktree', 'lock', '.worktrees/reworked');
    git(join(repo, '.worktrees/reworked'), 'reset', '-q', 'HEAD^');
    write(dir, { 2: '' });
    expect([await warnings, refsUnder(repo, 'refs/hermes/kept')]).toEqual([[], []]);
  });

  test("the stash needs approval there, since it is the user's", async () => {
    writeConfig('terminal: {sandbox: off}');
    await useModel(obeying);
    const { answer } = await runTask({ repo: makeRepo(), worktree: true, prompt: 'git stash' });
    expect(answer).toContain('changes the stash');
  });
});
