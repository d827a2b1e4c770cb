import { expect, test } from 'vitest';
import { resolveHome } from '../../src/config/home.ts';
import { connect } from '../../src/forge/locate.ts';
import { hermes } from '../fixtures/cli.ts';
import { useForgeModel } from '../fixtures/forges/both.ts';
import { listen, withGitHub } from '../fixtures/forges/github.ts';
import { installProgram } from '../fixtures/programs.ts';
import { commit, git } from '../fixtures/repos/git.ts';
import { write } from '../fixtures/scratch.ts';

const start = withGitHub();

/** Each is as new as another process's. */
const clientOf = ({ url, token, repo }) =>
  connect({ home: resolveHome() }, { kind: 'github', api: `${url}/api/v3`, token, repo });

test('a list is read page by page, costs nothing when it is the same, and is seen to grow past a full page', async () => {
  const forge = await start();
  const read = async () => (await (await clientOf(forge)).comments(1)).length;
  forge.openIssue('Long');
  for (let at = 0; at < 200; at++) forge.comment(1, `${at}`);
  expect([await read(), forge.spent, await read(), forge.spent]).toEqual([200, 3, 200, 3]);
  forge.comment(1, 'One more');
  expect([await read(), forge.spent]).toEqual([201, 4]);
});

test('after a short secondary limit the request is sent again, and not before', async () => {
  const forge = await start();
  const times = [];
  forge.openIssue('Title');
  forge.interfere = () =>
    times.push(Date.now()) === 1 && {
      status: 403,
      message: 'You have exceeded a secondary rate limit',
      headers: { 'retry-after': '1' },
    };
  await (await clientOf(forge)).reply(1, 'Once');
  expect([forge.said(1), times[1] - times[0] >= 990]).toEqual([['Once'], true]);
});

test.each([
  [
    'primary',
    403,
    () => ({ 'x-ratelimit-remaining': '0', 'x-ratelimit-reset': `${Math.ceil(Date.now() / 1000) + 1800}` }),
  ],
  ['secondary', 429, () => ({ 'retry-after': '1800' })],
])('during a long %s limit no process asks again', async (_, status, headers) => {
  const forge = await start();
  forge.interfere = () => ({ status, headers: headers() });
  for (let tries = 0; tries < 2; tries++)
    await expect((await clientOf(forge)).issue(1)).rejects.toThrow(/rate limit .* for another (29|30) ?m/);
  expect(forge.requests).toHaveLength(1);
});

test('an issue that cannot be read stops a bare prompt before the model, and only warns beside more words', async () => {
  const forge = await start();
  const [repo, model] = [forge.clone(), await useForgeModel()];
  for (const args of [
    ['-w', '-z'],
    ['run', '-z'],
  ]) {
    const { exitCode, stdout, stderr } = await hermes(repo, [...args, 'Fix issue #7']);
    expect([exitCode > 0, stdout + stderr, model.requests]).toEqual([
      true,
      expect.stringMatching(/Cannot read #7: .*no such thing/),
      [],
    ]);
  }
  const { exitCode, stderr } = await hermes(repo, ['-w', '--yolo', '-z', 'Fix issue #7: the parser drops commas']);
  expect([exitCode, stderr, model.prompts]).toEqual([
    0,
    expect.stringContaining('goes on without it'),
    ['Fix issue #7: the parser drops commas'],
  ]);
});

test('another agent gets the issue of a link, and no token', async () => {
  const forge = await start();
  const repo = forge.clone();
  forge.openIssue('Commas', 'They are dropped.');
  installProgram('claude', '{ env; echo "$@"; cat; } >seen; echo \'{"type":"result","result":"Done"}\'');
  await hermes(repo, ['run', '--agent=claude', '--format=jsonl', '-'], {
    input: JSON.stringify({ name: 'a', prompt: `${forge.url}/${forge.repo}/issues/1#issuecomment-5` }),
  });
  const seen = git(repo, 'show', 'hermes/a:seen');
  expect([seen.includes('They are dropped.'), seen.includes(forge.token)]).toEqual([true, false]);
});

test("neither a remote, a repository's files nor a link draws a token to another host", async () => {
  const [forge, asked] = [await start(), []];
  const other = await listen(({ url, headers }, response) => {
    asked.push(`${url} ${headers.authorization}`);
    response.writeHead(404).end();
  });
  const repo = forge.clone();
  await useForgeModel();
  installProgram('gh', 'exit 1');
  const variables = `GITHUB_API_URL=${other}\nGITEA_URL=${other}\nGH_HOST=${other}\n`;
  write(repo, { '.env': variables });
  commit(repo, { '.hermes/.env': variables });
  const env = { GITEA_TOKEN: 'for-gitea-0123456789' };
  const linked = await hermes(repo, ['-z', `${other}/owner/project/issues/1`], { env });
  git(repo, 'remote', 'set-url', 'origin', `${other}/owner/project.git`);
  const named = await hermes(repo, ['-z', 'Fix #1'], { env: { ...env, GITEA_URL: forge.url } });
  expect([linked.stderr, named.stderr]).toEqual(
    Array(2).fill(expect.stringContaining('no token is set for 127.0.0.1')),
  );
  expect(asked).toEqual([]);
});

test('the token may come from `gh auth token`, and the repository from GITHUB_REPOSITORY', async () => {
  const forge = await start();
  const [repo, model] = [forge.clone(), await useForgeModel()];
  forge.openIssue('Found');
  git(repo, 'remote', 'set-url', 'origin', forge.bare());
  installProgram('gh', `test "$*" = 'auth token --hostname=${new URL(forge.url).host}' && echo ${forge.token}`);
  await hermes(repo, ['--yolo', '-z', 'Fix #1'], { env: { GH_TOKEN: '', GITHUB_REPOSITORY: forge.repo } });
  expect(model.prompts).toEqual([expect.stringContaining('Issue #1: Found')]);
});
