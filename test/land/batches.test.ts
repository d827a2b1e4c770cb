import { chmodSync, existsSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { createTree, findLaneConflicts, landLanes, listLanes, runLanes } from '../../src/index.ts';
import { landFrom } from '../../src/land/land.ts';
import { hermes } from '../fixtures/cli.ts';
import { editLine, runShellLanes, statusesOf } from '../fixtures/lanes.ts';
import { withGitShim } from '../fixtures/repos/archives.ts';
import { addTree, commit, git, head, makeClone, makeRepo } from '../fixtures/repos/git.ts';
import { expectNoTrees, obeying, shellCall, useModel } from '../fixtures/runs.ts';
import { read, scratch, write } from '../fixtures/scratch.ts';

const touching = (...names) => Object.fromEntries(names.map((name) => [name, `touch ${name}`]));

/** A check that notes the tree of each of its runs. */
function counted(condition) {
  const file = join(scratch(), 'checked');
  return { check: [`git rev-parse HEAD^{tree} >>${file}; ${condition}`], trees: () => read(file).trim().split('\n') };
}

test.each([
  [{}, 8],
  [{ jobs: 3 }, 9],
  [{ batch: 1, checkRetries: 0 }, 9],
])(
  'with %o the bad lane is found, each other is a commit, and trunk is only ever at a tree that passed',
  async (options, most) => {
    const [repo, names] = [makeRepo(), ['a', 'b', 'c', 'd', 'e', 'bad', 'f', 'g']];
    await runShellLanes(repo, touching(...names));
    const { check, trees } = counted('! test -e bad');
    const report = await landLanes({ repo, lanes: names, check, ...options });
    expect(report.lanes.map(({ status }) => status)).toEqual(
      names.map((name) => (name === 'bad' ? 'check-failed' : 'landed')),
    );
    expect(git(repo, 'log', '--reverse', '--format=', '--name-only', `${report.before}..main`).split('\n')).toEqual(
      names.filter((name) => name !== 'bad'),
    );
    expect((await listLanes({ repo })).lanes.filter(({ needs_person }) => needs_person)).toMatchObject([
      { next: 'hermes diff bad' },
    ]);
    expect(report.checks).toBe(trees().length);
    expect(report.checks).toBeLessThanOrEqual(most);
    expect(trees().length - new Set(trees()).size).toBe(options.checkRetries ?? 1);
    const visited = git(repo, 'log', '-g', '--format=%T', '--grep-reflog=hermes land', 'main').split('\n');
    expect(trees()).toEqual(expect.arrayContaining(visited));
  },
);

test('a lane that conflicts only with one that is then set aside lands, and any other names its rival', async () => {
  const repo = makeRepo();
  await runShellLanes(repo, {
    bad: `${editLine(1, 'bad')}; touch bad`,
    one: editLine(1, 'one'),
    two: editLine(1, 'two'),
    late: { command: 'touch late', needs: 'bad' },
  });
  const { lanes } = await landLanes({ repo, lanes: ['bad', 'late', 'one', 'two'], check: ['! test -e bad'] });
  expect(lanes).toMatchObject([
    { status: 'check-failed' },
    { status: 'blocked' },
    { status: 'landed' },
    { status: 'conflict', clashes_with: ['one'] },
  ]);
});

describe('blame', () => {
  test('a red trunk blames no lane, and the lane that mends it lets the others land', async () => {
    const repo = makeRepo({ files: { broken: '' } });
    await runShellLanes(repo, { ...touching('a', 'b', 'bad'), mend: 'rm broken' });
    const check = ['! test -e broken -o -e bad'];
    const red = await landLanes({ repo, lanes: ['a', 'b'], check, fix: true });
    expect([statusesOf(red), red.red_trunk.passed, red.lanes[1].reason]).toEqual([
      { a: 'blocked', b: 'blocked' },
      false,
      expect.stringContaining('main itself is red'),
    ]);
    const report = await landLanes({ repo, lanes: ['a', 'bad', 'mend', 'b'], check });
    expect([statusesOf(report), report.red_trunk]).toEqual([
      { a: 'landed', bad: 'check-failed', mend: 'landed', b: 'landed' },
      null,
    ]);
  });

  test.each([
    ['green', {}, { a: 'landed', b: 'landed', bad: 'check-failed', c: 'landed' }, 5],
    ['red', { broken: '' }, { a: 'blocked', b: 'blocked', bad: 'blocked', c: 'blocked' }, 8],
  ])('later in a run, trunk is asked only if no batch passes: it is %s', async (_, files, statuses, checks) => {
    const [repo, check] = [makeRepo(), ['! test -e broken -o -e bad']];
    await runShellLanes(repo, touching('first', 'a', 'b', 'bad', 'c'));
    await landLanes({ repo, lanes: ['first'], check });
    commit(repo, files);
    const report = await landFrom(undefined, { repo, lanes: ['a', 'b', 'bad', 'c'], check }, new Set(['first']));
    expect([statusesOf(report), report.checks]).toEqual([statuses, checks]);
  });

  test("a lane's own check makes trunk red only if it passed where the lane began", async () => {
    const repo = makeRepo();
    await runShellLanes(repo, {
      own: { command: 'touch own', check: 'test -e own -a ! -e broken' },
      common: { command: 'touch a', check: '! test -e broken' },
    });
    commit(repo, { broken: '' });
    for (const [name, status] of [
      ['own', 'check-failed'],
      ['common', 'blocked'],
    ])
      expect(statusesOf(await landLanes({ repo, lanes: [name] }))).toEqual({ [name]: status });
  });

  test('trunk is red for one command, whichever lanes land or fail before and after', async () => {
    const repo = makeRepo();
    const common = (name) => ({ command: `touch ${name}`, check: '! test -e broken' });
    await runShellLanes(repo, {
      a: { command: 'touch a', check: 'test -e a -a ! -e undoes' },
      b: common('b'),
      c: { command: 'touch c', check: 'test -e c' },
      undoes: 'touch undoes',
      d: common('d'),
    });
    commit(repo, { broken: '' });
    const report = await landLanes({ repo, lanes: ['a', 'b', 'c', 'undoes', 'd'], batch: 1 });
    expect([statusesOf(report), report.red_trunk.command]).toEqual([
      { a: 'landed', b: 'blocked', c: 'landed', undoes: 'check-failed', d: 'blocked' },
      '! test -e broken',
    ]);
  });

  test('a flake is reported as one, and its lane lands', async () => {
    const [repo, once] = [makeRepo(), join(scratch(), 'once')];
    await runShellLanes(repo, touching('a', 'b'));
    const { stdout, exitCode } = await hermes(repo, [
      'land',
      '--all',
      '--check',
      `test -e ${once} || { touch ${once}; false; }`,
    ]);
    expect([exitCode, stdout]).toEqual([
      0,
      expect.stringMatching(/Landed a, as \w+\.\nLanded b, as \w+; its check is flaky/),
    ]);
  });
});

describe('run --land', () => {
  test('lands lanes while others work, starts later ones from that, fixes, and pushes trunk', async () => {
    await useModel((request) =>
      /Resolve the conflicts/.test(request.messages.at(-1).content) ? shellCall('echo both >a') : obeying(request),
    );
    const { repo, remote } = makeClone();
    const landed = `until git cat-file -e main:a 2>/dev/null; do sleep 0.1; done`;
    const lanes = [
      { name: 'rival', prompt: `${landed}; echo rival >a` },
      { name: 'first', command: 'echo first >a' },
      { name: 'waits', command: landed },
      { name: 'later', command: 'cp a copy' },
    ];
    const report = await runLanes({ repo, lanes, jobs: 2, land: true, fix: true, push: true, yolo: true });
    expect(report, JSON.stringify(report.lanes.map(({ reason }) => reason))).toMatchObject({
      ok: true,
      landings: [{ name: 'rival', fixed: true }, { name: 'first' }, { name: 'later' }],
    });
    expect([git(remote, 'show', 'main:a'), git(remote, 'branch'), existsSync(join(repo, 'copy'))]).toEqual([
      'both',
      '* main',
      true,
    ]);
    expectNoTrees(repo);
  });

  test('keeps the checks of the lanes that it has landed, and names the lane whose check fails', async () => {
    const repo = makeRepo();
    const { landings } = await runShellLanes(
      repo,
      {
        a: { command: 'touch a', check: 'test -e a -a ! -e b' },
        b: 'until git cat-file -e main:a 2>/dev/null; do sleep 0.1; done; touch b',
      },
      { land: true },
    );
    expect(landings).toMatchObject([
      { status: 'landed' },
      { status: 'check-failed', clashes_with: ['a'], reason: expect.stringMatching(/^with main/) },
    ]);
  });

  test('a resumed run finishes a fix that was interrupted', async () => {
    const [repo, stop] = [makeRepo(), new AbortController()];
    await useModel((request) => {
      if (!/Resolve the conflicts/.test(request.messages.at(-1).content)) return obeying(request);
      stop.abort();
      return shellCall('echo both >a');
    });
    const lanes = [
      { name: 'rival', prompt: 'until git cat-file -e main:a 2>/dev/null; do sleep 0.1; done; echo rival >a' },
      { name: 'first', command: 'echo first >a' },
    ];
    const options = { repo, land: true, fix: true };
    await runLanes({ ...options, lanes, jobs: 2, yolo: true, signal: stop.signal });
    expect(read(repo, 'a')).toBe('first\n');
    expect(await runLanes({ ...options, resume: true })).toMatchObject({
      ok: true,
      landings: [{ name: 'rival', fixed: true }],
    });
    expect(read(repo, 'a')).toBe('both\n');
  });

  test('fails if a lane is set aside, and a resumed run lands it', async () => {
    const repo = write(makeRepo(), { a: 'mine' });
    expect(await runShellLanes(repo, touching('a', 'b'), { land: true })).toMatchObject({
      ok: false,
      landings: [{ status: 'blocked' }, { status: 'landed' }],
    });
    git(repo, 'clean', '-f', 'a');
    expect(await runLanes({ repo, resume: true, land: true })).toMatchObject({
      ok: true,
      landings: [{ name: 'a', status: 'landed' }],
    });
  });
});

test("a second wave starts from what has landed, without the user's later commits, unless it is to be pushed", async () => {
  const { repo } = makeClone();
  await runShellLanes(repo, touching('a'));
  const { after } = await landLanes({ repo, lanes: 'all' });
  commit(repo, { mine: '' });
  expect((await createTree({ repo })).base).toMatchObject({ commit: after, source: 'landed' });
  expect((await runShellLanes(repo, touching('b'), { push: true })).base.commit).toBe(head(repo, 'origin/main'));
});

test('a trunk that a fetch has left behind catches up, and one that has diverged is said to have', async () => {
  const { repo, upstream } = makeClone();
  await runShellLanes(repo, touching('a', 'b'));
  const publish = (files) =>
    [commit(upstream, files), git(upstream, 'push', '-q', 'origin', 'main'), git(repo, 'fetch', '-q')][0];
  const theirs = publish({ theirs: '' });
  await landLanes({ repo, lanes: ['a'] });
  expect(head(repo, 'main^')).toBe(theirs);
  publish({ later: '' });
  expect((await hermes(repo, ['land', 'b'])).stderr).toContain('main and origin/main have diverged');
});

test('a landing that the remote has overtaken is merged with it for the next push', async () => {
  const { repo, upstream, remote } = makeClone();
  await runShellLanes(repo, touching('a', 'b', 'c'));
  const publish = (files) => [commit(upstream, files), git(upstream, 'push', '-q', 'origin', 'main')];
  await landLanes({ repo, lanes: ['a'] });
  publish({ theirs: '' });
  const check = ['test -e a -a -e theirs'];
  expect(await landLanes({ repo, lanes: ['b'], push: true, check })).toMatchObject({ ok: true, pushed: true });
  expect(head(remote, 'main')).toBe(head(repo));
  git(upstream, 'pull', '-q', 'origin', 'main');
  publish({ later: '' });
  commit(repo, { mine: '' });
  expect((await landLanes({ repo, lanes: ['c'], push: true })).lanes[0].reason).toContain('have diverged');
});

test('what has landed is still known after `git pull --rebase`', async () => {
  const { repo, upstream } = makeClone();
  await runShellLanes(repo, touching('a'));
  await landLanes({ repo, lanes: 'all' });
  commit(upstream, { theirs: '' });
  git(upstream, 'push', '-q', 'origin', 'main');
  git(repo, 'pull', '-q', '--rebase');
  expect((await createTree({ repo })).base).toMatchObject({ commit: head(repo), source: 'landed' });
});

test('--onto lands on another branch, and pre-push is told the branch', async () => {
  const { repo, remote } = makeClone();
  const [before, told] = [head(repo), join(scratch(), 'told')];
  git(repo, 'push', '-q', 'origin', 'main:release');
  chmodSync(
    join(write(repo, { '.git/hooks/pre-push': `#!/bin/sh\ncut -d' ' -f1 >>${told}\n` }), '.git/hooks/pre-push'),
    0o755,
  );
  await runShellLanes(repo, touching('a'), { push: true });
  await expect(landLanes({ repo, lanes: 'all', onto: 'nowhere' })).rejects.toThrow('no branch "nowhere"');
  expect(await landLanes({ repo, lanes: 'all', onto: 'release', push: true })).toMatchObject({
    ok: true,
    trunk: 'release',
    pushed: true,
  });
  expect([head(repo), head(remote, 'release^'), read(told)]).toEqual([
    before,
    before,
    'refs/heads/hermes/a\nrefs/heads/release\n',
  ]);
  const [, advice] = /landed on release, not on main; `hermes (.*)`/.exec(
    (await landLanes({ repo, lanes: ['a'] })).lanes[0].reason,
  );
  await hermes(repo, advice.split(' '));
  expect(statusesOf(await landLanes({ repo, lanes: ['a'] }))).toEqual({ a: 'landed' });
});

test('a squash keeps the convention and the trailers', async () => {
  const repo = makeRepo();
  const tree = addTree(repo, 'a');
  commit(tree, { a: '1' }, 'test: first\n\nWhy.\n\nSigned-off-by: A <a@example.invalid>');
  commit(tree, { a: '2' }, 'feat(x): second\n\nSigned-off-by: A <a@example.invalid>\nFixes: #1');
  git(tree, 'commit', '-q', '--allow-empty', '-m', 'wip', '--author=B <b@example.invalid>');
  await landLanes({ repo, lanes: ['a'] });
  expect(git(repo, 'log', '-1', '--format=%B').replace(/ +$/gm, '')).toBe(
    'feat(x): second\n\n* test: first\n\n  Why.\n* feat(x): second\n* wip\n\nSigned-off-by: A <a@example.invalid>\nFixes: #1\nCo-authored-by: B <b@example.invalid>\n',
  );
});

test('a trial merge is made once for the same files', async () => {
  const repo = makeRepo();
  const { lanes } = await runShellLanes(repo, { a: editLine(1, 'a'), b: editLine(1, 'b') });
  write(lanes[0].path, { draft: '' });
  const first = await findLaneConflicts({ repo });
  const withoutMerges = () =>
    withGitShim('case "$*" in *merge-tree*) exit 128;; esac', () => findLaneConflicts({ repo }));
  expect([first.conflicts.length, await withoutMerges()]).toEqual([1, first]);
  git(lanes[0].path, 'checkout', '-q', 'main', '--', 'src');
  write(lanes[0].path, { 'src/app.txt': `${read(repo, 'src/app.txt')}more\n` });
  expect((await findLaneConflicts({ repo })).conflicts).toEqual([]);
});
