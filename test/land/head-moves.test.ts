// What an agent's own switch or reset does to the work that it lands.
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { landLanes } from '../../src/index.ts';
import { hermesJson } from '../fixtures/cli.ts';
import { gate } from '../fixtures/gateway.ts';
import { editLine, runShellLanes } from '../fixtures/lanes.ts';
import { commit, git, head, makeRepo } from '../fixtures/repos/git.ts';

const land = async (repo, options = {}) => (await landLanes({ repo, lanes: ['one'], ...options })).lanes[0];

/** Runs a lane in two parts, between which another lands `other`. */
async function withLandingBetween(first, other, second) {
  const [repo, wait] = [makeRepo(), gate()];
  await runShellLanes(repo, { other });
  const running = runShellLanes(repo, { one: `${first}; git add .; git commit -qm First; ${wait.command}; ${second}` });
  await wait.reached();
  await landLanes({ repo, lanes: ['other'] });
  wait.open();
  await running;
  return repo;
}

test.each([
  ['touch mine', 'touch theirs', 'git reset -q --soft main && git commit -qm Squashed', 'theirs'],
  [editLine(1, 'mine'), editLine(9, 'theirs'), 'git reset -q main', 'src/app.txt'],
])('a lane that takes back what has landed is blocked: %s, %s, %s', async (first, other, second, file) => {
  const repo = await withLandingBetween(first, other, second);
  const before = head(repo);
  expect(await land(repo)).toMatchObject({
    status: 'blocked',
    reason: expect.stringContaining(`takes back what main gained in ${file};`),
  });
  expect(head(repo)).toBe(before);
  expect((await hermesJson(repo, ['land', 'one', '--allow-revert'])).lanes[0].status).toBe('landed');
});

test('it lands once the files are put back', async () => {
  const repo = await withLandingBetween('touch mine', 'touch theirs', 'git reset -q --soft main');
  commit(join(repo, '.worktrees/one'), { theirs: '' });
  expect([(await land(repo)).status, git(repo, 'diff', '--name-only', 'main^', 'main')]).toEqual(['landed', 'mine']);
});

test.each([
  'git reset -q --soft "$(git merge-base main HEAD)"',
  `git reset -q --hard main; ${editLine(9, 'mine')}`,
  'git rebase -q main; git reset -q --soft main',
  'git rebase -q main; git checkout -q HEAD^ -- .; git checkout -q HEAD^; git checkout -q -; git rm -q theirs',
])('this takes nothing back by mistake: %s', async (second) => {
  const repo = await withLandingBetween('touch mine', `touch theirs; ${editLine(9, 'theirs')}`, second);
  expect((await land(repo)).status).toBe('landed');
});

test("a lane that has switched to the user's branch lands that only with --with-base", async () => {
  const repo = makeRepo();
  git(repo, 'switch', '-qc', 'wip');
  commit(repo, { private: 'x' });
  git(repo, 'switch', '-q', 'main');
  await runShellLanes(repo, { one: 'git switch -q wip; touch mine', two: 'git merge -q wip; git switch -qc side' });
  expect(await land(repo)).toMatchObject({ status: 'blocked', reason: expect.stringContaining('it switched to wip') });
  expect((await land(repo, { lanes: ['two'], dryRun: true })).status).toBe('landed');
  expect((await land(repo, { withBase: true })).status).toBe('landed');
});

test('a run tells of such a lane once, and sends a person to its diff', async () => {
  const [repo, told] = [makeRepo(), []];
  git(repo, 'switch', '-qc', 'wip');
  commit(repo, { private: 'x' });
  git(repo, 'switch', '-q', 'main');
  const onLanding = ({ status }) => told.push(status);
  const { needs_person } = await runShellLanes(
    repo,
    { one: 'git switch -q wip; touch mine' },
    { land: true, onLanding },
  );
  expect([told, needs_person]).toMatchObject([['blocked'], [{ next: 'hermes diff one' }]]);
});
