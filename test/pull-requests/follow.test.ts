import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { followPullRequests, restoreTree, runLanes } from '../../src/index.ts';
import { hermes, hermesJson, until } from '../fixtures/cli.ts';
import { useForgeModel } from '../fixtures/forges/both.ts';
import { withGitHub } from '../fixtures/forges/github.ts';
import { gate } from '../fixtures/gateway.ts';
import { editLine, runShellLanes } from '../fixtures/lanes.ts';
import { commit, git, head, lines, writeHook } from '../fixtures/repos/git.ts';
import { isRunning, pidIn, shellCall } from '../fixtures/runs.ts';
import { read, write } from '../fixtures/scratch.ts';

const start = withGitHub();

/** `look` follows once, as a new process would, and gives the kinds of the events. */
async function setUp(lane = { prompt: `RUN(${editLine(1, 'ours')})`, check: 'test ! -e broken' }) {
  const forge = await start();
  const [repo, model] = [forge.clone(), await useForgeModel()];
  if (lane) expect((await runLanes({ repo, lanes: [{ name: 'a', ...lane }], pullRequests: true })).errors).toEqual([]);
  model.prompts.length = 0;
  const look = async (options) => {
    const { events, errors } = await followPullRequests({ repo, once: true, ...options });
    return [...events.map(({ event }) => event), ...errors];
  };
  return { forge, repo, model, look, tree: join(repo, '.worktrees/a'), tip: () => forge.tip('hermes/a') };
}

/** Follows until the test has ended, or `stop` is awaited. */
function keepFollowing(repo, options) {
  const [stopping, events] = [new AbortController(), []];
  const onFollowed = ({ event }) => events.push(event);
  const ended = followPullRequests({ repo, intervalSeconds: 0.1, signal: stopping.signal, onFollowed, ...options });
  const stop = () => stopping.abort() ?? ended;
  onTestFinished(stop);
  return { events, stop };
}

test("the agent gets the failing step of a job's log, once, and the log's host gets no token", async () => {
  const { forge, model, look, tip } = await setUp();
  forge.ci(tip(), 'failure', '\u001b[31mRUN(touch mended)\u001b[0m');
  expect([await look(), await look()]).toEqual([['ci-failed', 'pushed'], []]);
  expect(model.prompts).toEqual([expect.stringMatching(/Run npm test\nRUN\(touch mended\)\n##\[error].*\n<\/data/)]);
  expect(model.prompts[0]).not.toContain('added 3 packages');
  expect(forge.logRequests.map(({ authorization }) => authorization)).toEqual([undefined]);
  expect(git(forge.bare(), 'log', '-1', '--name-only', '--format=%s', 'hermes/a')).toMatch(
    /Fix the failed CI\n\nmended$/,
  );
});

test('after three rounds it asks a person, once, and goes on when one answers', async () => {
  const { forge, repo, model, look, tip } = await setUp();
  const seen = [];
  for (let round = 1; round <= 5; round++) {
    forge.ci(tip(), 'failure', `RUN(touch try-${round})`);
    seen.push((await look()).join());
  }
  expect(seen).toEqual([...Array(3).fill('ci-failed,pushed'), 'needs-person', '']);
  expect([model.prompts.length, forge.said(1)]).toEqual([
    3,
    [expect.stringContaining('CI still fails after 3 rounds')],
  ]);
  expect((await hermesJson(repo, ['status'])).lanes).toMatchObject([
    { needs_person: true, pull_request: { ci: 'failed' } },
  ]);
  forge.comment(1, 'RUN(touch hint)');
  expect([await look(), await look()]).toEqual([['review', 'pushed'], []]);
});

test("CI's own comments on its failures give no further rounds", async () => {
  const { forge, model, look, tip } = await setUp();
  for (let round = 1; round <= 4; round++) {
    forge.ci(tip(), 'failure', `RUN(touch try-${round})`);
    forge.comment(1, `Build ${round} failed.`);
    await look();
  }
  expect([await look(), model.prompts.length]).toEqual([[], 3]);
  expect(forge.said(1).at(-1)).toContain('CI still fails after 3 rounds, and the newest comments were not acted on');
});

test('an account that answers every reply gets twenty rounds, and its next comment waits for a person', async () => {
  const { forge, repo, model, look } = await setUp();
  const seen = [];
  for (let round = 1; round <= 22; round++) {
    forge.comment(1, `Remark ${round}.`);
    seen.push((await look()).join());
  }
  expect([seen.slice(19), model.prompts.length]).toEqual([['review', 'needs-person', ''], 20]);
  expect((await hermesJson(repo, ['status'])).lanes).toMatchObject([{ next: 'hermes pr a' }]);
  await hermesJson(repo, ['pr', 'a']);
  expect([await look(), model.prompts.at(-1)]).toEqual([['review'], expect.stringMatching(/Remark 21.*Remark 22/s)]);
});

test("a push that is refused three times asks a person, with the server's reason, and costs one turn", async () => {
  const { forge, repo, model, look } = await setUp();
  writeHook(forge.bare(), 'hooks/pre-receive', 'echo; echo error:; echo The branch is protected; exit 1');
  forge.comment(1, 'RUN(touch asked)');
  const refused = expect.stringMatching(/remote rejected.*The branch is protected/);
  const seen = [await look(), await look(), await look(), await look()];
  expect(seen).toEqual([['review', refused], [refused], ['needs-person'], []]);
  expect([model.prompts.length, forge.said(1)[1]]).toEqual([1, refused]);
  expect((await hermesJson(repo, ['status'])).lanes).toMatchObject([{ activity: refused, next: 'hermes pr a' }]);
});

test.each([
  ['changes nothing', 'It is vague.', 'its agent has changed nothing'],
  ['fails its check', 'RUN(touch broken)', 'test ! -e broken'],
])('a labelled issue whose lane %s is told so once, and a new labelling tries again', async (_, body, reason) => {
  const { forge, repo, look } = await setUp(null);
  commit(repo, { '.hermes/worktrees.yaml': 'check: test ! -e broken' });
  git(repo, 'push', '-q');
  const options = { label: 'agent', maxLanes: 1, acceptHooks: true };
  forge.label(forge.openIssue('Do it', body), 'agent');
  expect([await look(options), await look(options)]).toEqual([['started', 'needs-person'], []]);
  expect(forge.said(1)).toEqual([expect.stringContaining(reason)]);
  await runShellLanes(repo, { newer: 'true' }, { acceptHooks: true });
  expect((await hermesJson(repo, ['status'])).lanes).toContainEqual(
    expect.objectContaining({ name: 'issue-1', needs_person: true, next: 'hermes send issue-1 "…"' }),
  );
  forge.comment(1, 'RUN(rm -f broken; touch done)');
  forge.label(1, 'agent');
  expect([await look(options), await look(options)]).toEqual([['started', 'opened'], []]);
  expect(git(forge.bare(), 'diff', '--name-only', 'main', 'hermes/issue-1')).toBe('done');
});

test('a fix that fails the check is never pushed', async () => {
  const { forge, repo, look, tip } = await setUp();
  const before = tip();
  forge.comment(1, 'RUN(date +%N >broken)');
  const seen = [await look(), await look(), await look(), await look()].map(String);
  expect([seen, tip()]).toEqual([['review,round-failed', 'review,round-failed', 'review,needs-person', ''], before]);
  expect((await hermesJson(repo, ['status'])).lanes).toMatchObject([{ next: 'hermes send a "…"' }]);
});

test("a stranger's words, an approval and our own replies reach no agent, though the token is the reviewer's", async () => {
  const { forge, model, look } = await setUp();
  forge.review(1, { body: 'RUN(touch stranger)', lines: [{ path: 'a', line: 1, body: 'stranger' }] }, 'stranger');
  forge.review(1, { verdict: 'APPROVED', body: 'Good.' });
  expect(await look()).toEqual([]);
  forge.comment(1, 'Why?', 'agent');
  expect([await look(), await look(), forge.said(1)[1]]).toEqual([
    ['review'],
    [],
    expect.stringMatching(/^Nothing was changed/),
  ]);
  expect(model.prompts).toEqual([expect.not.stringMatching(/stranger|Good/)]);
});

test('a push by somebody is taken in before the agent works', async () => {
  const { forge, look, tip } = await setUp();
  const theirs = forge.clone(forge.repo, '--branch=hermes/a');
  const pushed = commit(theirs, { theirs: 'text\n' });
  git(theirs, 'push', '-q');
  forge.comment(1, 'RUN(cp theirs copy)');
  expect(await look()).toEqual(['taken-in', 'review', 'pushed']);
  expect([head(forge.bare(), `${tip()}~`), git(forge.bare(), 'show', 'hermes/a:copy')]).toEqual([pushed, 'text']);
});

test('a conflict with trunk goes to the agent, and the branch is not rewritten', async () => {
  const { forge, model, look, tip } = await setUp();
  const [theirs, before] = [forge.clone(), tip()];
  commit(theirs, { unrelated: '' });
  git(theirs, 'push', '-q');
  expect(await look()).toEqual([]);
  const trunk = commit(theirs, { 'src/app.txt': lines({ 1: 'theirs' }) });
  git(theirs, 'push', '-q');
  const resolve = shellCall('git checkout --ours src/app.txt && git add src');
  model.instead = ({ messages }) => (messages.at(-1).role === 'user' ? resolve : { text: 'Resolved.' });
  expect([await look(), await look()]).toEqual([['conflict', 'pushed'], []]);
  expect(git(forge.bare(), 'log', '-1', '--format=%P', 'hermes/a')).toBe(`${before} ${trunk}`);
});

test("a person's unfinished work in the tree is neither pushed nor lost", async () => {
  const { forge, repo, model, look, tree, tip } = await setUp();
  const before = tip();
  write(tree, { draft: 'mine' });
  forge.comment(1, 'RUN(touch asked)');
  expect([await look(), model.prompts, tip()]).toEqual([['needs-person'], [], before]);
  expect((await hermesJson(repo, ['status'])).lanes).toMatchObject([{ next: 'hermes pr a' }]);
  forge.merge(1);
  expect(await look()).toEqual(['merged']);
  if (!existsSync(tree)) await restoreTree('a', { repo });
  expect(read(tree, 'draft')).toBe('mine');
});

test('a review of a lane whose tree was pruned brings the tree back', async () => {
  const { forge, repo, look, tree } = await setUp();
  await hermesJson(repo, ['worktree', 'remove', 'a']);
  expect(existsSync(tree)).toBe(false);
  forge.comment(1, 'RUN(touch asked)');
  expect(await look()).toEqual(['review', 'pushed']);
  expect(git(forge.bare(), 'diff', '--name-only', 'main', 'hermes/a')).toBe('asked\nsrc/app.txt');
});

test.each(['its pull request', 'its issue'])(
  'when %s is closed the agent stops, and what it had written is kept',
  async (what) => {
    const { forge, repo } = await setUp(null);
    const [wait, tree] = [gate(), join(repo, '.worktrees/issue-1')];
    const slow = `RUN(echo half >draft; ${wait.command})`;
    forge.label(forge.openIssue('Do it', what === 'its issue' ? slow : 'RUN(touch first)'), 'agent');
    const { events, stop } = keepFollowing(repo, { label: 'agent' });
    if (what !== 'its issue') await until(() => events.includes('opened') && forge.comment(2, slow));
    const pid = await pidIn(wait.pidFile);
    forge.close(what === 'its issue' ? 1 : 2);
    await until(() => events.some((event) => event.endsWith('closed')));
    await stop();
    if (!existsSync(tree)) await restoreTree('issue-1', { repo });
    expect([isRunning(pid), read(tree, 'draft'), events.filter((one) => one === 'started').length]).toEqual([
      false,
      'half\n',
      1,
    ]);
  },
);

test('a label starts a lane only if a writer gave it, and only within the limit', async () => {
  const { forge, look } = await setUp(null);
  for (const by of ['stranger', 'owner', 'owner']) forge.label(forge.openIssue(by, `RUN(date +%N >$$)`), 'agent', by);
  const options = { label: 'agent', maxLanes: 1 };
  expect([await look(options), await look(options)]).toEqual([['started', 'opened'], []]);
  forge.close(4);
  expect(await look(options)).toEqual(['closed', 'started', 'opened']);
  forge.close(5);
  expect([await look(options), await look(options)]).toEqual([['closed'], []]);
  expect(forge.pulls().map(({ head }) => head.ref)).toEqual(['hermes/issue-2', 'hermes/issue-3']);
});

test("labelled issues wait once the day's money is spent or promised", async () => {
  const { forge, repo } = await setUp(null);
  write(process.env.HERMES_HOME, {
    'config.yaml': 'model: {default: scripted, input_price: 1000, output_price: 1000}',
  });
  for (const name of ['one', 'two']) forge.label(forge.openIssue(name, `RUN(touch ${name})`), 'agent');
  const follow = (dollars) =>
    hermes(repo, ['pr', 'follow', '--once', '--label=agent', '--max-cost=100', `--daily-cost=${dollars}`]);
  expect([(await follow(100)).stderr, (await follow(0.01)).stderr]).toEqual(
    Array(2).fill(expect.stringContaining('daily_cost')),
  );
  expect(forge.pulls()).toHaveLength(1);
  await follow(1000);
  expect(forge.pulls()).toHaveLength(2);
});

test('an outage in the middle of a round delays the reply, and doubles neither it nor the turn', async () => {
  const { forge, model, look } = await setUp();
  forge.comment(1, 'RUN(touch asked)');
  forge.interfere = () => ({ status: 503, message: 'Down' });
  expect(await look()).toEqual([expect.stringContaining('answers 503: Down')]);
  forge.interfere = ({ method }) => method === 'POST' && { status: 502 };
  expect(await look()).toEqual(['review', expect.stringContaining('502')]);
  forge.interfere = ({ method }) => method === 'PATCH' && { status: 502 };
  expect(await look()).toEqual([expect.stringContaining('502')]);
  forge.interfere = () => undefined;
  expect([await look(), await look(), model.prompts.length, forge.said(1).length]).toEqual([['pushed'], [], 1, 2]);
});

test('an outage of the model costs no round', async () => {
  const { forge, model, look } = await setUp();
  forge.comment(1, 'RUN(touch asked)');
  model.instead = () => ({ status: 401 });
  for (let tries = 0; tries < 4; tries++) expect(await look()).toEqual(['review', expect.stringContaining('401')]);
  model.instead = undefined;
  expect(await look()).toEqual(['review', 'pushed']);
});

test("an hour's polls of 100 open lanes spend less than a fifth of GitHub's allowance, and miss no CI", async () => {
  const forge = await start();
  const [repo, names] = [forge.clone(), Array.from({ length: 100 }, (_, at) => `lane-${at}`)];
  await runShellLanes(repo, Object.fromEntries(names.map((name) => [name, `touch ${name}`])), { push: true });
  // Opening them would take a second each, as GitHub asks.
  for (const name of names) forge.openPull({ head: `hermes/${name}` });
  await runLanes({ repo, resume: true, pullRequests: true });
  for (const { head } of forge.pulls()) forge.ci(head.sha, 'pending');
  let polls = 0;
  forge.interfere = ({ url }) => {
    if (url.includes('state=all') && !/page=[2-9]/.test(url) && ++polls === 10)
      for (const { head } of forge.pulls()) forge.ci(head.sha, 'success');
  };
  const { stop } = keepFollowing(repo, { intervalSeconds: 0.001 });
  await expect.poll(() => polls, { timeout: 280_000 }).toBeGreaterThan(60);
  const { lanes } = await hermesJson(repo, ['status']);
  await stop();
  expect(lanes.filter(({ pull_request }) => pull_request.ci === 'passed')).toHaveLength(100);
  expect(forge.spent).toBeLessThan(1000);
}, 400_000);
