import { existsSync } from 'node:fs';
import http from 'node:http';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { filesOfPatch } from '../../src/dashboard/diff-files.ts';
import { hermes, until } from '../fixtures/cli.ts';
import { connectTo, startUi } from '../fixtures/dashboard.ts';
import { runShellLanes } from '../fixtures/lanes.ts';
import { installProgram } from '../fixtures/programs.ts';
import { sh } from '../fixtures/repos/archives.ts';
import { git, head, makeRepo } from '../fixtures/repos/git.ts';
import { read, scratch, write } from '../fixtures/scratch.ts';

const UPGRADE = {
  connection: 'upgrade',
  upgrade: 'websocket',
  'sec-websocket-version': '13',
  'sec-websocket-key': 'AAAAAAAAAAAAAAAAAAAAAA==',
};

const ask = ({ port }, path, headers = {}, method = 'GET') =>
  new Promise((resolve, reject) => {
    const onResponse = async (response, socket) => {
      socket?.destroy();
      resolve({
        status: response.statusCode,
        headers: response.headers,
        body: socket ? '' : (await response.toArray()).join(''),
      });
    };
    http
      .request({ host: '127.0.0.1', port, path, headers, method, agent: false }, onResponse)
      .on('upgrade', onResponse)
      .on('error', reject)
      .end();
  });

test('the token becomes a strict cookie, and nothing is served to anyone else', async () => {
  const { url } = await startUi(scratch());
  const welcome = await ask(url, `/${url.search}`);
  const [cookie, ...attributes] = welcome.headers['set-cookie'][0].split('; ');
  const key = /name="key" content="(.+?)"/.exec(welcome.body)[1];
  expect([url.hostname, welcome.status, attributes]).toEqual([
    '127.0.0.1',
    200,
    ['HttpOnly', 'SameSite=Strict', 'Path=/'],
  ]);
  expect(welcome.headers['content-security-policy']).toMatch(
    /^default-src 'none'; script-src 'self'; style-src 'self';.*frame-ancestors 'none'/,
  );
  expect(welcome.headers['content-security-policy']).not.toContain('unsafe');

  const statuses = async (query, headers) => {
    const routes = [['/'], ['/app.js'], ['/nothing'], ['/../hermes.js'], ['/', {}, 'POST'], ['/live', UPGRADE]];
    const answers = await Promise.all(
      routes.map(([path, own, method]) => ask(url, path + query, { ...own, ...headers }, method)),
    );
    return answers.map(({ status }) => status).join(' ');
  };
  const [unknown, foreign] = ['401 401 401 401 401 401', '403 403 403 403 403 403'];
  expect(await statuses(`?key=${key}`, { cookie, origin: url.origin })).toBe('200 200 404 404 404 101');
  for (const query of ['', '?token=', `${url.search}x`, `?key=${key}`]) expect(await statuses(query, {})).toBe(unknown);
  expect(await statuses(`?key=${key}`, { cookie: `${cookie}x` })).toBe(unknown);
  // A lane's own server is sent the cookie, and must get no further with it than the empty page.
  expect(await statuses('', { cookie })).toBe('200 200 404 404 404 401');
  expect((await ask(url, '/', { cookie })).body).not.toContain(key);
  for (const headers of [
    { host: `example.test:${url.port}` },
    { host: '127.0.0.1:20000' },
    { origin: 'http://127.0.0.1:20000' },
    { origin: 'null' },
  ])
    expect(await statuses(`${url.search}&key=${key}`, { cookie, ...headers })).toBe(foreign);
  expect(await statuses(`?key=${key}`, { cookie, 'sec-fetch-site': 'same-site' })).toBe(foreign);
});

test('the browser is started with an address that works once, and a port that is taken is named', async () => {
  const opened = join(scratch(), 'opened');
  installProgram('own-browser', `echo "$1" >${opened}.tmp; mv ${opened}.tmp ${opened}`);
  process.env.BROWSER = 'own-browser';
  const { url } = await startUi(scratch(), ['--port=0']);
  const given = new URL(await until(() => existsSync(opened) && read(opened).trim()));
  expect([
    given.origin,
    (await ask(url, `/${given.search}`)).status,
    (await ask(url, `/${given.search}`)).status,
  ]).toEqual([url.origin, 200, 401]);
  expect(await hermes(scratch(), ['ui', '--port', url.port])).toMatchObject({
    exitCode: 1,
    stderr: expect.stringContaining('the port is in use'),
  });
});

test('an action on a lane that has changed since it was shown is refused, with the new state', async () => {
  const repo = makeRepo();
  await runShellLanes(repo, { a: 'echo one >a.txt' });
  const [tab, trunk] = [await connectTo(await startUi(scratch())), head(repo)];
  const { version } = await tab.laneWhen('a', ({ group }) => group === 'ready');
  write(join(repo, '.worktrees/a'), { 'unseen.txt': 'two\n' });
  const stale = { repo, name: 'a', version, text: 'More', shown: [['a', version]] };
  for (const action of ['land', 'send', 'stop', 'undo', 'sync', 'check', 'publish', 'dismiss', 'pick'])
    await expect(tab.call(action, stale), action).rejects.toThrow('a has changed since it was shown');
  expect([head(repo), tab.lanes.get('a').diffstat.files]).toEqual([trunk, 2]);
  await expect(tab.call('disk', { repo: makeRepo() })).rejects.toThrow("not one of this profile's repositories");
  await expect(tab.call('start', { repo, prompts: [' '] })).rejects.toThrow('prompts');
  await expect(tab.call('constructor', {})).rejects.toThrow('no such request');

  await tab.call('land', { repo, shown: [['a', tab.lanes.get('a').version]] });
  expect(await tab.endedJob()).toMatchObject({ state: 'done' });
  expect(read(repo, 'unseen.txt')).toBe('two\n');
});

test("a patch's files keep their names and kinds", () => {
  const repo = makeRepo({
    files: { 'old name.txt': 'a\nb\nc\n', 'gone.txt': 'x\n', 'run.sh': 'true\n', 'was-file': 'y\n' },
  });
  write(repo, {
    'ü "quoted"\t.txt': 'diff --git a/x b/x\r\n-- dashes\rdiff --git a/y b/y\nno end',
    empty: '',
    'with space.bin': '\0\x01',
  });
  sh(
    repo,
    "mv 'old name.txt' 'new name.txt'; rm gone.txt was-file; chmod +x run.sh; ln -s run.sh was-file; git add -A",
  );
  for (const flags of [[], ['--binary']]) {
    const files = filesOfPatch(`${git(repo, 'diff', '--cached', '-M', ...flags)}\n`);
    expect(files.map(({ path, from, notes, added, deleted }) => [path, from, notes.join(), added, deleted])).toEqual([
      ['empty', undefined, 'new', 0, 0],
      ['gone.txt', undefined, 'deleted', 0, 1],
      ['new name.txt', 'old name.txt', '', 0, 0],
      ['run.sh', undefined, 'mode 644 → 755', 0, 0],
      ['was-file', undefined, 'deleted', 0, 1],
      ['was-file', undefined, 'new,link', 1, 0],
      ['with space.bin', undefined, 'new,binary', 0, 0],
      ['ü "quoted"\t.txt', undefined, 'new', 3, 0],
    ]);
  }
});
