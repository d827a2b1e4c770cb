import { spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { expect, onTestFinished, test } from 'vitest';
import { bin, hermes, hermesJson, until } from '../fixtures/cli.ts';
import { startGateway, useShellModel } from '../fixtures/gateway.ts';
import { makeRepo } from '../fixtures/repos/git.ts';
import { read, write, writeConfig } from '../fixtures/scratch.ts';

const configure = (hooks) => writeConfig(JSON.stringify({ hooks }));
const inHome = (name) => join(process.env.HERMES_HOME, name);
const heard = () =>
  read(inHome('events'))
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line));

test('every event reaches a command as JSON, in order and with no secret', async () => {
  const repo = makeRepo();
  await useShellModel();
  process.env.MY_TOKEN = 'made-up-token-1';
  configure({ '*': 'cat >>events' });
  await hermesJson(repo, ['--name', 'one', '-z', 'echo made-up-token-1 >x']);
  await hermesJson(repo, ['worktree', 'remove', 'one']);
  await hermesJson(repo, ['worktree', 'restore', 'one']);
  await startGateway();
  await until(() => ['gateway:startup', 'sweep:end'].every((event) => read(inHome('events')).includes(event)));
  const events = heard().filter(({ event }) => event !== 'sweep:end');
  expect(events.map(({ event }) => event).join(' ')).toBe(
    'worktree:create session:start agent:start agent:step agent:step agent:end lane:end session:end worktree:archive worktree:remove worktree:create gateway:startup',
  );
  expect(events).toMatchObject([
    { name: 'one', repo, restored: false },
    { tree: 'one', resumed: false },
    { message: 'echo [REDACTED] >x' },
    { tool_names: ['terminal'] },
    { iteration: 2 },
    { status: 'done' },
    { name: 'one' },
    {},
    { ref: 'refs/hermes/archive/one' },
    { by: 'remove' },
    { restored: true },
    {},
  ]);
});

test('a hook that fails, hangs or runs hermes fails nothing, and safe mode runs none', async () => {
  const repo = makeRepo();
  await useShellModel();
  configure({
    'agent:start': ['echo broken >&2; exit 3', { command: 'sleep 600', timeout: 0.3 }],
    'worktree:create': `cat >>events; '${process.execPath}' '${bin}' worktree new --repo '${repo}'`,
    'lane:ended': 'true',
    'agent:end': { url: 'ftp://made-up' },
    pre_tool_call: [{ command: 'true', matcher: 'x' }],
  });
  await hermesJson(repo, ['--safe-mode', '-w', '-z', 'true']);
  expect(existsSync(inHome('events'))).toBe(false);
  const { exitCode, stderr } = await hermes(repo, ['-w', '-z', 'true']);
  expect([exitCode, heard().length]).toEqual([0, 1]);
  for (const said of ['exited with 3: broken', '#2 failed: it timed out', 'The nearest is lane:end', 'its url must be'])
    for (const place of [stderr, read(inHome('logs/hooks.log'))]) expect(place).toContain(said);
  expect(stderr).not.toMatch(/pre_tool_call|made-up/);
});

test('a lane that ends is told to Slack and Discord as plain text', async () => {
  const bodies = {};
  const server = createServer(async (request, response) => {
    bodies[request.url] = JSON.parse(await text(request));
    response.writeHead(request.url === '/json' ? 500 : 204).end();
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void server.close());
  write(process.env.HERMES_HOME, { '.env': `CHAT_WEBHOOK=http://127.0.0.1:${server.address().port}` });
  configure({
    'lane:end': ['slack', 'discord', 'json'].map((format) => ({ format, url: `\${CHAT_WEBHOOK}/${format}` })),
  });
  const input = JSON.stringify([{ name: 'one', command: 'true', attempts: 2, check: 'false # <!channel> *x*' }]);
  const { stderr } = await hermes(makeRepo(), ['run', '-'], { input });
  expect(bodies).toEqual({
    '/slack': { text: expect.stringMatching(/^Lane one in .*: failed .*&lt;!channel&gt; \*x\*/), mrkdwn: false },
    '/discord': { content: expect.stringContaining('\\<!channel\\> \\*x\\*'), allowed_mentions: { parse: [] } },
    '/json': expect.objectContaining({ event: 'lane:end', name: 'one', status: 'failed' }),
  });
  expect(stderr).toContain('lane:end #3 failed: the server answered 500');
});

test.skipIf(spawnSync('python3', ['-V']).status !== 0)("Hermes Agent's hook folders run as they are", async () => {
  write(process.env.HERMES_HOME, {
    'hooks/mine/HOOK.yaml': 'name: mine\nevents:\n  - worktree:*\n  - command:*\n',
    'hooks/mine/handler.py':
      'async def handle(event_type, context):\n    open("seen", "w").write(event_type + " " + context["name"])\n',
  });
  await hermesJson(makeRepo(), ['worktree', 'new', 'one']);
  expect(read(inHome('seen'))).toBe('worktree:create one');
});
