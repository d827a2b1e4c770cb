import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { followPullRequests, openPullRequests, runLanes } from '../../src/index.ts';
import { hermes, hermesJson, until } from '../fixtures/cli.ts';
import { onBothForges, useForgeModel } from '../fixtures/forges/both.ts';
import { withGitHub } from '../fixtures/forges/github.ts';
import { editLine, runShellLanes } from '../fixtures/lanes.ts';
import { commit, git, head, lines } from '../fixtures/repos/git.ts';
import { read, write } from '../fixtures/scratch.ts';

const treeOf = (repo, name) => join(repo, '.worktrees', name);

onBothForges((start) => {
  test('`pr` commits, checks and pushes what `-w -z "Fix issue #1"` left, and later updates the same pull request', async () => {
    const forge = await start();
    const [repo, model] = [forge.clone(), await useForgeModel(() => 'Closes #2, says @owner.')];
    await forge.comment(await forge.openIssue('It is silent', 'Make it speak.'), 'RUN(echo hi >voice)', 'stranger');
    const ran = await hermes(repo, ['-w', '--yolo', '-z', 'Fix issue #1']);
    expect(ran.exitCode, ran.stderr).toBe(0);
    expect(model.prompts).toEqual([
      expect.stringMatching(
        /^Fix issue #1\n.*<(data-\w+)>\nIssue #1: It is silent.*speak.*by stranger:\nRUN.*\n<\/\1>$/s,
      ),
    ]);
    const [{ name, path, branch }] = (await hermesJson(repo, ['status'])).lanes;
    expect(ran.stderr).toContain(`hermes pr ${name}`);

    const refused = await hermes(repo, ['pr', name, '--check', 'false', '--json']);
    expect([refused.exitCode, JSON.parse(refused.stdout).lanes[0].status, await forge.pulls()]).toEqual([
      1,
      'failed',
      [],
    ]);
    const check = ['--check', 'test -e voice && test -z "$GH_TOKEN$GITEA_TOKEN"'];
    expect((await hermesJson(repo, ['pr', name, '--draft', ...check])).lanes).toMatchObject([
      { status: 'opened', number: 2 },
    ]);
    expect(await forge.pulls()).toMatchObject([
      {
        ...{ draft: true, title: expect.stringMatching(/^(WIP: )?It is silent$/), base: { ref: 'main' } },
        body: expect.stringMatching(`\nCloses #1\n[^]*\`text\nCloses #2, says @owner.\n\`[^]*passed on ${head(path)}`),
      },
    ]);

    write(path, { louder: 'HI\n' });
    expect((await hermesJson(repo, ['pr', name, ...check])).lanes).toMatchObject([{ status: 'updated', number: 2 }]);
    expect([git(repo, 'show', `${await forge.tip(branch)}:louder`), await forge.pulls()]).toMatchObject([
      'HI',
      [{ body: expect.stringContaining('- louder') }],
    ]);
    await forge.ci(head(path), 'failure');
    await until(async () => /#2 .*CI failed/.test((await hermes(repo, ['status'])).stdout));
  });

  test('a lane is stacked on the one that it needs, and goes to trunk with its own work alone when that is merged', async () => {
    const forge = await start();
    const repo = forge.clone();
    await runShellLanes(repo, { below: editLine(1, 'one'), above: { command: editLine(1, 'two'), needs: 'below' } });
    expect((await openPullRequests(['above'], { repo })).lanes.map(({ name }) => name)).toEqual(['below', 'above']);
    expect((await forge.pulls()).map(({ base }) => base.ref)).toEqual(['main', 'hermes/below']);

    await forge.merge(1);
    const seen = [];
    await until(async () => {
      const { events, errors } = await followPullRequests({ repo, once: true });
      expect(errors).toEqual([]);
      return seen.push(...events.map(({ name, event }) => `${name} ${event}`)) && seen.includes('above pushed');
    });
    expect(seen).toEqual(['above retargeted', 'below merged', 'above conflict', 'above pushed']);
    expect((await forge.pulls())[1]).toMatchObject({ state: 'open', base: { ref: 'main' } });
    expect((await forge.pulls())[1].body).not.toMatch(/builds on|includes the work/);
    await forge.merge(2);
    await followPullRequests({ repo, once: true });
    expect([
      `${git(repo, 'show', 'origin/main:src/app.txt')}\n`,
      (await hermesJson(repo, ['worktree', 'list'])).trees,
    ]).toEqual([lines({ 1: 'two' }), []]);
  });

  test('a pull request that is closed and reopened is followed again, with no comment answered twice', async () => {
    const forge = await start();
    const [repo, model] = [forge.clone(), await useForgeModel()];
    await runShellLanes(repo, { below: 'touch a', above: { command: 'touch b', needs: 'below' } });
    await openPullRequests(['above'], { repo });
    const look = async () => {
      const { events, errors } = await followPullRequests({ repo, once: true });
      return [...events.map(({ name, event }) => `${name} ${event}`), ...errors];
    };
    await forge.comment(1, 'Why?');
    expect(await look()).toEqual(['below review']);
    await forge.close(1);
    expect([await look(), await look()]).toEqual([['above needs-person', 'below closed'], []]);
    await forge.close(1, 'open');
    await forge.comment(1, 'RUN(touch asked)');
    expect(await look()).toEqual(['below reopened', 'below review', 'below pushed']);
    expect(model.prompts[1]).not.toContain('Why?');
    expect((await hermesJson(repo, ['status'])).lanes.filter(({ needs_person }) => needs_person)).toEqual([]);
  });

  test.each([false, true])('work after a squash gets a pull request of its own (merge seen: %s)', async (isSeen) => {
    const forge = await start();
    const repo = forge.clone();
    await runShellLanes(repo, { a: 'touch first' }, { pullRequests: true });
    await forge.merge(1);
    await hermesJson(repo, ['worktree', 'lock', 'a']);
    if (isSeen) await followPullRequests({ repo, once: true });
    expect((await openPullRequests(['a'], { repo })).lanes).toMatchObject([{ reason: 'it has landed' }]);
    write(treeOf(repo, 'a'), { second: '' });
    expect((await openPullRequests(['a'], { repo })).lanes).toMatchObject([{ status: 'opened', number: 2 }]);
    expect(git(repo, 'diff', '--name-only', `origin/main...${await forge.tip('hermes/a')}`)).toBe('second');
    expect((await forge.pulls())[1].body).not.toContain('- first');
  });

  test("from a fork's clone the branch goes to the fork, and the pull request to upstream", async () => {
    const forge = await start();
    const fork = await forge.fork();
    const repo = forge.clone(fork);
    git(repo, 'remote', 'add', '-f', 'upstream', `${forge.url}/${forge.repo}.git`);
    expect((await runShellLanes(repo, { a: 'touch a' }, { pullRequests: true })).errors).toEqual([]);
    expect((await openPullRequests(['a'], { repo })).lanes).toMatchObject([{ status: 'updated' }]);
    expect(await forge.pulls()).toMatchObject([{ head: { ref: 'hermes/a', repo: { full_name: fork } } }]);

    const model = await useForgeModel();
    await forge.comment(1, 'RUN(touch stranger)', 'stranger');
    await forge.comment(1, 'RUN(touch asked)');
    expect((await followPullRequests({ repo, once: true })).errors).toEqual([]);
    expect([model.prompts.length, git(repo, 'diff', '--name-only', 'main', await forge.tip('hermes/a', fork))]).toEqual(
      [1, 'a\nasked'],
    );
  });

  test("a tree of `worktree new --pr` pulls from the pull request's branch, and pushes to it", async () => {
    const forge = await start();
    const [repo, theirs] = [forge.clone(), forge.clone()];
    commit(theirs, { first: '' });
    git(theirs, 'push', '-q', 'origin', 'HEAD:refs/heads/feature');
    await forge.openPull({ head: 'feature' }, 'owner');
    const { path, name } = await hermesJson(repo, ['worktree', 'new', '--pr', '1']);
    commit(theirs, { second: '' });
    git(theirs, 'push', '-q', 'origin', 'HEAD:feature');
    git(path, 'pull', '-q');
    const mine = commit(path, { third: '' });
    git(path, 'push', '-q');
    expect([await forge.tip('feature'), head(path, 'HEAD~')]).toEqual([mine, head(theirs)]);
    expect(git(repo, 'config', '--default=unset', 'push.default')).toBe('unset');

    write(path, { fourth: '' });
    expect((await openPullRequests([name], { repo })).lanes).toMatchObject([{ status: 'updated', number: 1 }]);
    expect([await forge.tip('feature'), await forge.pulls()]).toMatchObject([head(path), [{ title: 'feature' }]]);

    await useForgeModel();
    await forge.comment(1, 'Why?');
    const eventsOf = async (lanes) => (await followPullRequests({ repo, once: true, lanes })).events;
    expect([await eventsOf(), await eventsOf([name])]).toMatchObject([[], [{ event: 'review' }]]);
  });

  test('`run --issues` makes one lane for each labelled issue, and never a second, here or in another clone', async () => {
    const forge = await start();
    const [repo, model] = [forge.clone(), await useForgeModel()];
    for (const name of ['one', 'two', 'closed'])
      await forge.label(await forge.openIssue(name, `RUN(touch ${name})`), 'agent');
    await forge.openIssue('unlabelled');
    await forge.close(3);
    const namesOf = async (cwd, ...args) => (await hermesJson(cwd, ['run', ...args])).lanes.map(({ name }) => name);
    expect(await namesOf(repo, '--issues', 'no-such-label')).toEqual([]);
    await runLanes({ repo, lanes: [{ name: 'mine', issue: 2 }] });
    expect(await namesOf(repo, '--issues', 'agent', '--pr')).toEqual(['issue-1']);
    expect(await namesOf(repo, '--issues', 'agent')).toEqual([]);
    expect(await namesOf(forge.clone(), '--issues', 'agent')).toEqual(['issue-2']);
    expect([model.prompts.length, await forge.pulls()]).toMatchObject([
      3,
      [{ title: 'one', head: { ref: 'hermes/issue-1' } }],
    ]);
  });
});

describe('what is on the remote', () => {
  const start = withGitHub();

  async function published() {
    const forge = await start();
    const repo = forge.clone();
    await runShellLanes(repo, { a: editLine(1, 'ours') }, { pullRequests: true });
    const [tree, theirs] = [treeOf(repo, 'a'), forge.clone(forge.repo, '--branch=hermes/a')];
    return { forge, repo, tree, theirs, pr: async () => (await openPullRequests(['a'], { repo })).lanes[0] };
  }

  test('is taken in before a push', async () => {
    const { forge, tree, theirs, pr } = await published();
    const pushed = commit(theirs, { theirs: '' });
    git(theirs, 'push', '-q');
    write(tree, { mine: '' });
    expect(await pr()).toMatchObject({ status: 'updated', head: forge.tip('hermes/a') });
    expect(git(tree, 'merge-base', pushed, 'HEAD')).toBe(pushed);
    expect(git(tree, 'ls-files', 'mine', 'theirs')).toBe('mine\ntheirs');
  });

  test('stays if it conflicts, and so does our own work', async () => {
    const { forge, tree, theirs, pr } = await published();
    const pushed = commit(theirs, { 'src/app.txt': lines({ 1: 'theirs' }) });
    git(theirs, 'push', '-q');
    write(tree, { 'src/app.txt': lines({ 1: 'mine' }) });
    expect(await pr()).toMatchObject({ status: 'failed', reason: expect.stringContaining('src/app.txt') });
    expect([forge.tip('hermes/a'), read(tree, 'src/app.txt')]).toEqual([pushed, lines({ 1: 'mine' })]);
  });

  test('does not get back what somebody has dropped from it by force', async () => {
    const { forge, tree, theirs, pr } = await published();
    git(theirs, 'reset', '-q', '--hard', 'HEAD~');
    const pushed = commit(theirs, { theirs: '' });
    git(theirs, 'push', '-q', '--force');
    write(tree, { mine: '' });
    expect(await pr()).toMatchObject({ status: 'updated' });
    expect([head(forge.bare(), 'hermes/a~'), read(tree, 'src/app.txt')]).toEqual([pushed, lines()]);
  });

  test('is replaced after a rewrite here only while it is all our own', async () => {
    const { forge, tree, theirs, pr } = await published();
    git(tree, 'commit', '-q', '--amend', '-m', 'Better');
    expect([(await pr()).status, git(forge.bare(), 'log', '--format=%s', 'hermes/a')]).toEqual([
      'updated',
      'Better\nStart',
    ]);

    git(theirs, 'fetch', '-q');
    git(theirs, 'reset', '-q', '--hard', '@{upstream}');
    const pushed = commit(theirs, { theirs: '' });
    git(theirs, 'push', '-q');
    await pr();
    git(tree, 'reset', '-q', '--hard', 'HEAD~');
    commit(tree, { mine: '' });
    await pr();
    expect(git(forge.bare(), 'merge-base', pushed, 'hermes/a')).toBe(pushed);
  });

  test('stops a run before its model is paid, and with --resume is gone on from', async () => {
    const { forge } = await published();
    const [model, pushed] = [await useForgeModel(), forge.tip('hermes/a')];
    const again = (more) =>
      runLanes({ repo: forge.clone(), lanes: [{ name: 'a', prompt: 'Do it again' }], pullRequests: true, ...more });
    expect((await again()).errors).toEqual([expect.stringContaining('origin has a branch hermes/a already')]);
    expect(await again({ resume: true })).toMatchObject({
      ok: true,
      lanes: [{ head: pushed, pull_request: forge.pulls()[0].html_url }],
    });
    expect([model.requests, forge.tip('hermes/a'), forge.pulls().length]).toEqual([[], pushed, 1]);
  });
});
