import { existsSync, readdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { readSteps } from '../../src/git/changes.ts';
import { openRepository } from '../../src/git/repository.ts';
import { Git } from '../../src/git/run.ts';
import { findLaneConflicts, landLanes, listLanes, restoreTree, runLanes } from '../../src/index.ts';
import { filesInTheWay } from '../../src/inspect/in-the-way.ts';
import { hermes } from '../fixtures/cli.ts';
import { gate } from '../fixtures/gateway.ts';
import { editLine, runShellLanes, statusesOf } from '../fixtures/lanes.ts';
import { addTree, branches, commit, git, head, lines, makeClone, makeRepo, refsUnder } from '../fixtures/repos/git.ts';
import { ownStateOf, stateOf } from '../fixtures/repos/state.ts';
import { expectNoTrees, shellCall, useModel } from '../fixtures/runs.ts';
import { read, write } from '../fixtures/scratch.ts';

const subjects = (repo) => git(repo, 'log', '--first-parent', '--format=%s', 'main').split('\n');

test('trunk stays green: a lane that conflicts or breaks another is set aside, and the rest land and go', async () => {
  const repo = makeRepo();
  await runShellLanes(repo, {
    left: { command: 'touch left', check: '! test -e right' },
    right: { command: 'touch right', check: 'touch built' },
    one: editLine(1, 'one'),
    two: editLine(1, 'two'),
    after: { command: 'touch after', needs: 'two' },
    clean: { command: 'touch clean', check: '! test -e built' },
    failed: 'touch failed; false',
  });
  write(repo, { 'README.md': 'my edit\n' });
  const [before, refs] = [stateOf(repo), refsUnder(repo, 'refs')];
  const expected = {
    left: 'landed',
    right: 'check-failed',
    clean: 'landed',
    one: 'landed',
    two: 'conflict',
    after: 'blocked',
  };
  expect(statusesOf(await landLanes({ repo, lanes: 'all', dryRun: true }))).toEqual(expected);
  expect([stateOf(repo), refsUnder(repo, 'refs')]).toEqual([before, refs]);

  const report = await landLanes({ repo, lanes: 'all' });
  expect([statusesOf(report), report.ok, report.after]).toEqual([expected, false, head(repo)]);
  expect(report.lanes[1]).toMatchObject({ reason: 'with main this fails: ! test -e right', clashes_with: ['left'] });
  expect(report.lanes.find(({ name }) => name === 'after').reason).toBe('it needs two, which has not landed');
  expect(
    readdirSync(repo)
      .filter((name) => /^[a-z]/.test(name))
      .sort(),
  ).toEqual(['clean', 'left', 'src']);
  expect([git(repo, 'status', '--short'), subjects(repo).length]).toEqual([' M README.md', 4]);
  expect(
    readdirSync(join(repo, '.worktrees'))
      .filter((name) => name !== '.trash')
      .sort(),
  ).toEqual(['after', 'failed', 'right', 'two']);
  expect(branches(repo)).not.toContain('hermes/left');
  expect(existsSync(join((await restoreTree('left', { repo })).path, 'left'))).toBe(true);
});

test.each([
  ['squash', ['second', 'first', 'Trunk', 'Start']],
  ['rebase', ['more', 'second', 'first', 'Trunk', 'Start']],
  ['merge', ['Merge the lane b', 'Merge the lane a', 'Trunk', 'Start']],
])('--%s lands a lane after the one that it needs, though both change one line', async (strategy, expected) => {
  const repo = makeRepo();
  await runShellLanes(repo, {
    a: `${editLine(1, 'a')}; git commit -qam first --author='Other <o@example.invalid>'`,
    b: {
      command: `${editLine(1, 'b')}; git commit -qam second; touch more; git add .; git commit -qm more`,
      needs: 'a',
    },
  });
  commit(repo, { 'src/app.txt': lines({ 20: 'trunk' }) }, 'Trunk');
  expect((await findLaneConflicts({ repo })).conflicts).toEqual([]);
  expect(statusesOf(await landLanes({ repo, lanes: ['b'], strategy }))).toEqual({ a: 'landed', b: 'landed' });
  expect([subjects(repo), read(repo, 'src/app.txt')]).toEqual([expected, lines({ 1: 'b', 20: 'trunk' })]);
  expect(git(repo, 'log', '--format=%an', '--grep=^first')).toBe('Other');
  expectNoTrees(repo);
});

describe('nothing moves', () => {
  test.each([
    ['an edit', { 'README.md': 'mine\n' }, { 'README.md': 'theirs\n' }],
    ['an untracked file', { 'new.txt': 'mine\n' }, { 'new.txt': 'theirs\n' }],
    ['an ignored file', { 'local.db': 'mine\n' }, { 'local.db': 'theirs\n', '.gitignore': '' }],
    ['an ignored file where a folder comes', { 'x.db': 'mine\n' }, { 'x.db/inner': '', '.gitignore': '' }],
    ['an ignored folder where a file comes', { 'node_modules/mine': 'mine\n' }, { node_modules: 'theirs\n' }],
  ])('when %s is in the way', async (_, mine, theirs) => {
    const repo = makeRepo();
    commit(addTree(repo, 'a'), theirs);
    const before = stateOf(write(repo, mine));
    expect((await landLanes({ repo, lanes: ['a'] })).lanes).toMatchObject([
      { status: 'blocked', reason: expect.stringContaining('in the way') },
    ]);
    expect(stateOf(repo)).toEqual(before);
  });

  test.each([
    ['a file', { 'deps/lib': 'theirs\n' }],
    ['a plain folder', { 'deps/lib/README.md': 'theirs\n' }],
    ['a file, with its folder', { deps: 'theirs\n' }],
  ])('when a submodule that is checked out becomes %s', async (_, theirs) => {
    const repo = makeRepo();
    git(repo, 'submodule', '-q', 'add', makeRepo(), 'deps/lib');
    commit(repo, {});
    const tree = addTree(repo, 'a');
    git(tree, 'rm', '-q', 'deps/lib');
    rmSync(join(tree, 'deps'), { recursive: true, force: true });
    commit(tree, theirs);
    const before = ownStateOf(write(repo, { 'deps/lib/README.md': 'mine\n', 'deps/lib/draft': 'mine\n' }));
    expect((await landLanes({ repo, lanes: ['a'] })).lanes[0].reason).toMatch(/in the way: deps\/lib$/);
    expect(ownStateOf(repo)).toEqual(before);
    git(repo, 'submodule', '-q', 'deinit', '-f', 'deps/lib');
    expect(statusesOf(await landLanes({ repo, lanes: ['a'] }))).toEqual({ a: 'landed' });
  });

  test('when git overlooks what is in the way: in another repository, behind a flag, or stripped by a filter', async () => {
    const repo = makeRepo({
      files: { flagged: 'base\n', book: 'base\n', '.gitattributes': 'book filter=strip\n', '.gitignore': 'vendor\n' },
    });
    const tree = addTree(repo, 'a');
    git(tree, 'rm', '-rq', 'src');
    commit(tree, { flagged: '', book: '', src: '', 'vendor/lib.c': '', '.gitignore': '' });
    git(repo, 'config', 'filter.strip.clean', 'sed /mine/d');
    git(repo, 'update-index', '--skip-worktree', 'flagged');
    git(write(repo, { flagged: 'mine\n', book: 'base\nmine\n', 'vendor/lib.c': 'mine\n' }), 'add', 'book');
    for (const folder of ['src', 'vendor']) git(repo, 'init', '-q', '--template=', folder);
    const blockers = await filesInTheWay(
      await openRepository(repo),
      { path: repo, gitDir: join(repo, '.git') },
      await readSteps(new Git(repo), 'main', 'hermes/a'),
    );
    expect(blockers.map((one) => one.split(' ')[0])).toEqual(['book', 'flagged', 'src', 'vendor/lib.c']);
    const before = ownStateOf(repo);
    expect([statusesOf(await landLanes({ repo, lanes: ['a'] })), ownStateOf(repo)]).toEqual([{ a: 'blocked' }, before]);
  });

  test('when a new file is staged where a file or a folder comes', async () => {
    const repo = makeRepo();
    commit(addTree(repo, 'a'), { one: '', 'two/inner': '' });
    git(write(repo, { 'one/mine': 'mine\n', two: 'mine\n' }), 'add', 'one', 'two');
    const before = ownStateOf(repo);
    expect((await landLanes({ repo, lanes: ['a'] })).lanes[0].reason).toMatch(/in the way: one\/mine, two$/);
    expect(ownStateOf(repo)).toEqual(before);
  });

  test('when an edit comes during the check, or hides behind an index flag', async () => {
    const [repo, wait] = [makeRepo(), gate()];
    commit(addTree(repo, 'a'), { 'local.db': 'theirs\n', '.gitignore': '' });
    commit(addTree(repo, 'b'), { 'README.md': 'theirs\n' });
    git(write(repo, { 'README.md': 'mine\n' }), 'update-index', '--assume-unchanged', 'README.md');
    const landing = landLanes({ repo, lanes: ['a', 'b'], check: [wait.command] });
    await wait.reached();
    const before = ownStateOf(write(repo, { 'local.db': 'mine\n' }));
    wait.open();
    expect([statusesOf(await landing), ownStateOf(repo)]).toEqual([{ a: 'blocked', b: 'blocked' }, before]);
  });

  test('for a lane with uncommitted work, or while trunk is being rebased', async () => {
    const repo = makeRepo();
    commit(addTree(repo, 'a'), { a: '' });
    write(join(repo, '.worktrees/a'), { draft: '' });
    commit(addTree(repo, 'b'), { b: '' });
    commit(repo, { later: '' });
    git(repo, '-c', 'sequence.editor=echo break >', 'rebase', '-qi', 'HEAD^');
    expect((await landLanes({ repo, lanes: ['a', 'b'] })).lanes.map(({ reason }) => reason)).toEqual([
      'its tree has uncommitted work: draft',
      'main is being rebased',
    ]);
  });
});

test.each(['checked out', 'not checked out'])(
  'a commit to a trunk that is %s, made during the check, is kept and checked too',
  async (how) => {
    const [repo, wait] = [makeRepo(), gate()];
    commit(addTree(repo, 'a'), { a: '' });
    commit(addTree(repo, 'b'), { b: '' });
    const landing = landLanes({ repo, lanes: ['a', 'b'], check: [`${wait.command}; ! test -e a -a -e mine`] });
    await wait.reached();
    const mine = commit(repo, { mine: '' });
    if (how !== 'checked out') git(repo, 'checkout', '-q', '-b', 'side');
    wait.open();
    expect([statusesOf(await landing), head(repo, 'main^')]).toEqual([{ a: 'check-failed', b: 'landed' }, mine]);
    expect([existsSync(join(repo, 'b')), git(repo, 'status', '--short')]).toEqual([how === 'checked out', '']);
  },
);

test('a landing that is killed leaves trunk as it was, and the next clears up', async () => {
  const [repo, wait] = [makeRepo(), gate()];
  const before = head(repo);
  commit(addTree(repo, 'a'), { a: '' });
  const landing = hermes(repo, ['land', 'a', '--check', wait.command]);
  await wait.reached();
  landing.kill('SIGKILL');
  await landing;
  wait.open();
  expect(head(repo)).toBe(before);
  expect((await hermes(repo, ['land', 'a'])).stdout).toMatch(
    /^Landed a, as \w{7}, with no check\.\n1 lane landed on main\.$/,
  );
  expectNoTrees(repo);
});

test("a local trunk that is behind takes the remote's commits as they are, and a push is never forced", async () => {
  const { repo, remote, upstream } = makeClone();
  const publish = (files) => [commit(upstream, files), git(upstream, 'push', '-q', 'origin', 'main')][0];
  const theirs = publish({ theirs: '' });
  await runShellLanes(repo, { a: 'touch a', b: 'touch b' });
  await landLanes({ repo, lanes: ['a'] });
  expect(head(repo, 'main^')).toBe(theirs);

  const wait = gate();
  const landing = landLanes({ repo, lanes: ['b'], push: true, check: [wait.command] });
  await wait.reached();
  const later = publish({ later: '' });
  wait.open();
  expect([await landing, head(remote)]).toMatchObject([
    { ok: false, pushed: false, errors: [expect.stringContaining('could not be pushed')] },
    later,
  ]);
});

test('the best attempt lands, and the others are archived', async () => {
  const repo = makeRepo();
  await runShellLanes(repo, { a: { command: 'seq $(echo $HERMES_TREE | cut -c3) >f', attempts: 2 } });
  expect((await findLaneConflicts({ repo })).order).toEqual(['a']);
  expect(statusesOf(await landLanes({ repo, lanes: 'all' }))).toEqual({ a: 'landed' });
  expect([read(repo, 'f'), refsUnder(repo, 'refs/hermes/archive')]).toEqual(['1\n', ['refs/hermes/archive/a.2']]);
});

test('--fix writes over no ignored file, and goes on once that is out of the way', async () => {
  await useModel(({ messages }) => {
    const { role, content } = messages.at(-1);
    return role === 'tool'
      ? { text: 'Done.' }
      : shellCall(/^Your work/.test(content) ? 'echo both >README.md' : content);
  });
  const repo = makeRepo({ files: { '.gitignore': '*.log\ndata\nout\n' } });
  const theirs = 'echo theirs | tee results.log >data; mkdir out; touch out/x; git add -f results.log data out';
  const mine = { file: 'results.log', folder: 'data/rows', parent: 'out' };
  const lanes = Object.entries(mine).map(([name, file]) => ({
    name,
    prompt: `echo ${name} >README.md; mkdir -p $(dirname ${file}); echo mine >${file}`,
  }));
  await runLanes({ repo, lanes: [{ name: 'first', command: `echo first >README.md; ${theirs}` }, ...lanes] });
  const before = lanes.map(({ name }) => ownStateOf(join(repo, '.worktrees', name)));
  const report = await landLanes({ repo, lanes: ['first', ...Object.keys(mine)], fix: true });
  expect(report.lanes.slice(1).map(({ reason }) => reason.split('move them first: ')[1])).toEqual(Object.values(mine));
  expect(lanes.map(({ name }) => ownStateOf(join(repo, '.worktrees', name)))).toEqual(before);

  rmSync(join(repo, '.worktrees/file/results.log'));
  expect(statusesOf(await landLanes({ repo, lanes: 'all', fix: true }))).toEqual({
    file: 'landed',
    folder: 'conflict',
    parent: 'conflict',
  });
  const { lanes: shown } = await listLanes({ repo });
  expect(shown.find(({ name }) => name === 'file').diffstat, "without trunk's files").toEqual({
    files: 1,
    added: 1,
    deleted: 1,
  });
});

test("--fix undoes no hidden edit nor trunk's move of a submodule, and commits nothing that was ignored", async () => {
  await useModel(({ messages }) => {
    const [{ role, content }, task] = [messages.at(-1), messages[1].content];
    const more = task.includes('eager') ? 'git commit -qm Fixed' : task.includes('out/mine') ? 'touch out/new' : '';
    if (role === 'tool') return { text: 'Done.' };
    return shellCall(content === task ? task : `echo "both $PWD" >README.md; git add -A; ${more}`);
  });
  const [repo, lib] = [makeRepo({ files: { '.gitignore': 'creds.json\nout\n', conf: 'start\n' } }), makeRepo()];
  git(repo, 'submodule', '-q', 'add', lib, 'lib');
  commit(repo, {});
  const lanes = [
    { name: 'hidden', prompt: 'git update-index --assume-unchanged conf; echo mine | tee README.md >conf' },
    { name: 'eager', prompt: 'echo eager | tee README.md >creds.json', retries: 0 },
    {
      name: 'exposed',
      prompt: 'git submodule update --init; mkdir out; echo mine | tee README.md out/mine >creds.json',
    },
  ];
  await runLanes({ repo, lanes });
  const newer = commit(lib, { newer: '' });
  git(join(repo, 'lib'), 'pull', '-q');
  commit(repo, { 'README.md': 'trunk\n', '.gitignore': '', 'out/theirs': '', '.env': '' });
  const before = stateOf(join(repo, '.worktrees/hidden'));
  expect((await landLanes({ repo, lanes: lanes.map(({ name }) => name), fix: true })).lanes).toMatchObject([
    { reason: expect.stringMatching(/not show.*: conf$/) },
    { reason: expect.stringMatching(/leave out what was ignored: creds.json$/) },
    { status: 'landed' },
  ]);
  expect(stateOf(join(repo, '.worktrees/hidden'))).toEqual(before);
  expect([git(repo, 'ls-files', 'out', 'creds.json', '.env'), head(repo, 'main:lib')]).toEqual([
    '.env\nout/new\nout/theirs',
    newer,
  ]);
  expect(read((await restoreTree('exposed', { repo })).path, 'creds.json')).toBe('mine\n');
});

test('--fix hands a conflict or a failure back to the agent, and takes no marker for an answer', async () => {
  await useModel(({ messages }) => {
    const [{ role, content }, task] = [messages.at(-1), messages[1].content];
    if (role === 'tool' || (content !== task && task.includes('lazy'))) return { text: 'Done.' };
    if (content.includes('Resolve the conflicts')) return shellCall('echo both >README.md');
    return shellCall(content.includes('no right beside left') ? 'git mv right fixed' : content);
  });
  const repo = makeRepo();
  const prompts = {
    one: 'echo one >README.md; touch left',
    two: 'echo two >README.md',
    lazy: 'echo lazy >README.md',
    right: 'touch right',
  };
  const check = '! test -e left -a -e right || { echo no right beside left; false; }';
  await runLanes({
    repo,
    defaults: { check },
    lanes: [
      ...Object.entries(prompts).map(([name, prompt]) => ({ name, prompt })),
      { name: 'after', command: 'touch after', needs: 'two' },
    ],
  });
  const report = await landLanes({
    repo,
    lanes: ['one', 'two', 'lazy', 'right', 'after'],
    fix: true,
    strategy: 'rebase',
  });
  expect(statusesOf(report)).toEqual({
    one: 'landed',
    two: 'landed',
    lazy: 'conflict',
    right: 'landed',
    after: 'landed',
  });
  expect(report.lanes[2].reason).toContain('the fix failed: conflicts are unresolved in README.md');
  expect([
    read(repo, 'README.md'),
    existsSync(join(repo, 'fixed')),
    git(repo, 'show', 'hermes/lazy:README.md'),
  ]).toEqual(['both\n', true, 'lazy']);
});

test('only a lane that has an agent is offered --fix', async () => {
  const repo = makeRepo();
  await runShellLanes(repo, { script: 'echo lane >a' });
  commit(addTree(repo, 'mine'), { a: 'mine' });
  commit(repo, { a: 'trunk' });
  for (const command of ['land', 'sync']) {
    const { stderr } = await hermes(repo, [command, 'script', 'mine']);
    expect(stderr.split('\n').slice(-2)).toEqual([
      expect.stringMatching(`: hermes ${command} --fix mine$`),
      'script has no agent to mend it. To see its work: hermes diff script',
    ]);
  }
});
