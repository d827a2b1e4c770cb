import { execFileSync } from 'node:child_process';
import { readdirSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeEach, expect, test } from 'vitest';
import { pruneTrees } from '../../src/index.ts';
import { addTree, branches, commit, git, head, lines, makeClone, makeRepo, squash } from '../fixtures/repos/git.ts';
import { dueAtOnce, expectRoundTrip, listed } from '../fixtures/repos/state.ts';
import { read, write } from '../fixtures/scratch.ts';

beforeEach(() => void dueAtOnce());

const APP = 'src/app.txt';

/** Adds commits that each write one file, in one process. */
function pileUp(cwd, amount, contentOf, file = APP) {
  const branch = git(cwd, 'symbolic-ref', 'HEAD');
  const data = (text) => `data ${Buffer.byteLength(text)}\n${text}\n`;
  const commits = Array.from({ length: amount }, (_, at) => {
    const from = at === 0 ? `from ${head(cwd)}\n` : '';
    return `commit ${branch}\ncommitter T <t@example.invalid> ${1.8e9 + at} +0000\n${data(`Step ${at}`)}${from}M 100644 inline ${file}\n${data(contentOf(at))}`;
  });
  execFileSync('git', ['fast-import', '--quiet'], { cwd, input: commits.join('') });
  git(cwd, 'reset', '-q', '--hard');
}

function threeCommits(tree) {
  commit(tree, { [APP]: lines({ 5: 'draft' }) });
  commit(tree, { [APP]: lines({ 5: 'fix' }), 'new.txt': 'new' });
  git(tree, 'mv', 'README.md', 'README.txt');
  commit(tree, {});
}

/** Each returns the commit that the reason must name. */
const landed = {
  'three commits squashed into one'(repo, tree) {
    threeCommits(tree);
    return squash(repo, 'hermes/work');
  },
  'squashed, and trunk has since edited the same lines'(repo, tree) {
    threeCommits(tree);
    commit(repo, { [APP]: lines({ 25: 'before' }) });
    const proof = squash(repo, 'hermes/work');
    commit(repo, { [APP]: lines({ 5: 'rewritten', 25: 'before' }) });
    return proof;
  },
  'squashed amid 2,000 commits to the same file'(repo, tree) {
    commit(tree, { [APP]: lines({ 5: 'draft' }) });
    commit(tree, { [APP]: lines({ 5: 'fix' }) });
    pileUp(repo, 100, (at) => lines({ 25: `before ${at}` }));
    const proof = squash(repo, 'hermes/work');
    pileUp(repo, 2000, (at) => lines({ 5: `after ${at}` }));
    return proof;
  },
  'thirty commits rebased onto trunk, which then moved on'(repo, tree) {
    pileUp(tree, 30, (at) => lines({ 5: `step ${at}` }));
    pileUp(repo, 30, (at) => lines({ 25: `before ${at}` }));
    git(repo, 'cherry-pick', 'main..hermes/work');
    const proof = head(repo);
    pileUp(repo, 30, (at) => lines({ 5: `after ${at}` }));
    return proof;
  },
  'squashed after it merged trunk twice'(repo, tree) {
    for (const round of [1, 2]) {
      commit(tree, { [APP]: read(tree, APP).replace(`line ${round}\n`, 'mine\n') });
      commit(repo, { [APP]: read(repo, APP).replace(`line ${20 + round}\n`, 'theirs\n') });
      git(tree, 'merge', '-q', '--no-edit', 'main');
    }
    return squash(repo, 'hermes/work');
  },
  'squashed into a file that trunk had renamed'(repo, tree) {
    commit(tree, { [APP]: lines({ 5: 'fix' }) });
    git(repo, 'mv', APP, 'src/renamed.txt');
    commit(repo, {});
    return squash(repo, 'hermes/work');
  },
  'squashed into a branch that was then merged'(repo, tree) {
    threeCommits(tree);
    git(repo, 'checkout', '-q', '-b', 'release');
    squash(repo, 'hermes/work');
    git(repo, 'checkout', '-q', 'main');
    git(repo, 'merge', '-q', '--no-ff', '--no-edit', 'release');
    return head(repo);
  },
};

test.each(Object.keys(landed))('removed with its branch: %s', async (situation) => {
  const repo = makeRepo();
  const tree = addTree(repo, 'work');
  const proof = landed[situation](repo, tree);
  const gone = () => expect(branches(repo)).not.toContain('hermes/work');
  expect((await expectRoundTrip(repo, tree, 'remove', gone)).reason).toContain(proof.slice(0, 7));
});

test('prune fetches the squash from the remote; list and --dry-run use what is there', async () => {
  const { repo, upstream } = makeClone();
  const tree = addTree(repo, 'work');
  threeCommits(tree);
  git(upstream, 'fetch', '-q', repo, 'hermes/work');
  const proof = squash(upstream, 'FETCH_HEAD');
  git(upstream, 'push', '-q', 'origin', 'main');
  expect((await listed(repo, tree)).code).toBe('archive-remove');
  expect((await pruneTrees({ repo, dryRun: true })).sweep[0].action).toBe('archive-remove');
  expect((await pruneTrees({ repo })).sweep[0]).toMatchObject({
    action: 'remove',
    reason: `clean, squashed into ${proof.slice(0, 7)}`,
  });
});

test("local trunk and the remote's both count when they have diverged", async () => {
  const { repo, upstream } = makeClone();
  for (const name of ['here', 'there']) commit(addTree(repo, name), { [`${name}.txt`]: name });
  squash(repo, 'hermes/here');
  git(upstream, 'fetch', '-q', repo, 'hermes/there');
  squash(upstream, 'FETCH_HEAD');
  git(upstream, 'push', '-q', 'origin', 'main');
  expect((await pruneTrees({ repo })).sweep.map(({ action }) => action)).toEqual(['remove', 'remove']);
});

test.each([
  ['trunk is called trunk', { init: ['-b', 'trunk'] }, 'origin', false],
  ['trunk has a name of its own', { init: ['-b', 'stable'] }, 'origin', true],
  ['origin/HEAD is unset', {}, 'origin', false],
  ['the only remote is upstream', { clone: ['-o', 'upstream'] }, 'upstream', false],
])('trunk is found when %s', async (_, options, remote, keepHead) => {
  const { repo, upstream } = makeClone(options);
  if (!keepHead) git(repo, 'remote', 'set-head', remote, '-d');
  git(repo, 'config', `remote.${remote}.followRemoteHEAD`, 'never');
  commit(addTree(repo, 'work'), { 'a.txt': 'a' });
  commit(upstream, { 'a.txt': 'a' });
  git(upstream, 'push', '-q', 'origin', 'HEAD');
  expect((await pruneTrees({ repo })).sweep[0].action).toBe('remove');
  expect(branches(repo)).toHaveLength(1);
});

test('pushed from a single-branch clone: the tree goes and the branch stays', async () => {
  const { repo } = makeClone({ clone: ['--single-branch'] });
  const tree = addTree(repo, 'work');
  commit(tree, { 'a.txt': 'a' });
  git(tree, 'push', '-q', 'origin', 'HEAD');
  await expectRoundTrip(repo, tree, 'remove-keep-branch', () => expect(branches(repo)).toContain('hermes/work'));
});

test('a merged tree that has develop checked out goes, and develop stays', async () => {
  const repo = makeRepo();
  const tree = addTree(repo, 'work');
  git(tree, 'checkout', '-q', '-b', 'develop');
  await expectRoundTrip(repo, tree, 'remove', async () => {
    await pruneTrees({ repo });
    expect(branches(repo)).toEqual(['develop', 'main']);
  });
});

test('a blobless clone proves what it can without fetching blobs, and archives the rest', async () => {
  write(process.env.HOME, { '.config/git/config': '[uploadpack]\nallowFilter = true\n' });
  const { repo, upstream } = makeClone({ clone: ['--filter=blob:none'] });
  commit(addTree(repo, 'landed'), { 'a.txt': 'a' });
  commit(addTree(repo, 'open'), { [APP]: lines({ 5: 'mine' }) });
  commit(upstream, { 'a.txt': 'a' });
  commit(upstream, { [APP]: lines({ 25: 'theirs' }) });
  git(upstream, 'push', '-q', 'origin', 'main');
  expect((await pruneTrees({ repo })).sweep.map(({ action }) => action)).toEqual(['remove', 'archive-remove']);
});

test('a cached miss gives way when the branch lands, and a damaged cache is no obstacle', async () => {
  const repo = makeRepo();
  const tree = addTree(repo, 'work');
  commit(tree, { 'a.txt': 'a' });
  const code = async () => (await listed(repo, tree)).code;
  expect(await code()).toBe('archive-remove');
  commit(repo, { 'other.txt': '' });
  expect(await code()).toBe('archive-remove');
  squash(repo, 'hermes/work');
  expect(await code()).toBe('remove');
  const dir = join(process.env.HERMES_HOME, 'cache', 'merge-proofs');
  writeFileSync(join(dir, readdirSync(dir)[0]), '{"version":1,"lan');
  expect(await code()).toBe('remove');
  rmSync(dir, { recursive: true });
  expect(await code()).toBe('remove');
});
