// Setting platforms up, and keeping them connected.
import { existsSync, mkdirSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { resolveHome } from '../../src/config/home.ts';
import { stopGateway } from '../../src/gateway/control.ts';
import { hermesJson, until } from '../fixtures/cli.ts';
import { crash, gate, startGateway, tidyGateway, useShellModel } from '../fixtures/gateway.ts';
import { allConnected, connect, openService, statuses, writeEnv } from '../fixtures/platforms/index.ts';
import { signed } from '../fixtures/platforms/webhook.ts';
import { isRunning, storedRows } from '../fixtures/runs.ts';
import { read, scratch, writeConfig } from '../fixtures/scratch.ts';
import { atTerminal, hasTerminal } from '../fixtures/terminal.ts';

test.skipIf(!hasTerminal)(
  '`gateway setup` saves a token only once it is accepted, and a running gateway takes it up',
  async () => {
    const bot = await openService('telegram');
    const { TELEGRAM_BOT_TOKEN: token, TELEGRAM_API_URL } = bot.variables;
    writeEnv({ TELEGRAM_API_URL });
    await startGateway();
    const wrong = atTerminal(scratch(), ['gateway', 'setup', 'Telegram']);
    await wrong.on('TELEGRAM_BOT_TOKEN: ', '1:Wrong-value\r');
    expect((await wrong.ended).screen).toContain('Telegram refuses');
    expect(read(process.env.HERMES_HOME, '.env')).not.toContain('Wrong');

    const terminal = atTerminal(scratch(), ['gateway', 'setup']);
    await terminal.on('Which platform', 'telegram\n');
    await terminal.on('TELEGRAM_BOT_TOKEN: ', `${token}\r`);
    await terminal.on('to pair instead', `${bot.owner}\n`);
    const { exitCode, screen } = await terminal.ended;
    expect([exitCode, screen.includes(token), statSync(join(process.env.HERMES_HOME, '.env')).mode & 0o777]).toEqual([
      0,
      false,
      0o600,
    ]);
    const help = await bot.ask('/start', '/land');
    expect(help.text).not.toContain('/exec');
  },
);

test.skipIf(!hasTerminal)('a gateway that a terminal starts does not take a bot token from that shell', async () => {
  await useShellModel();
  const bot = await openService('telegram');
  Object.assign(process.env, bot.variables);
  tidyGateway();
  await atTerminal(scratch(), [], { env: { TERM: 'dumb' } }).on('> ', '');
  expect(await statuses()).toMatchObject([{ state: 'stopped', problem: expect.stringContaining('gateway restart') }]);
  await hermesJson(scratch(), ['gateway', 'restart']);
  await allConnected();
});

test('two profiles cannot run one bot, and `gateway stop --all` stops both', async () => {
  const bot = await connect('telegram');
  const other = resolveHome({ profile: 'other' });
  mkdirSync(other.dir, { recursive: true });
  writeEnv(bot.variables, other.dir);
  onTestFinished(async () => void (await stopGateway(other)));
  const { pid } = await hermesJson(scratch(), ['-p', 'other', 'gateway', 'start']);
  await until(async () => (await statuses(other))[0].problem?.includes("Another profile's gateway runs this bot"));
  await bot.ask('/busy', 'During a turn');
  expect(storedRows('SELECT * FROM inbox', other.dir)).toEqual([]);

  const { gateways } = await hermesJson(scratch(), ['gateway', 'stop', '--all']);
  expect(gateways).toEqual([
    { profile: 'default', pid: bot.pid },
    { profile: 'other', pid },
  ]);
  expect([bot.pid, pid].filter(isRunning)).toEqual([]);
});

test.each([
  ['TELEGRAM_ALLOW_ALL_USERS', 'True', 'During a turn'],
  ['GATEWAY_ALLOW_ALL_USERS', '1', 'During a turn'],
  ['GATEWAY_ALLOW_ALL_USERS', 'false', 'does not know you'],
  ['SLACK_ALLOW_ALL_USERS', 'true', 'does not know you'],
])('with %s=%s, a stranger is told: %s', async (variable, value, reply) => {
  const bot = await connect('telegram', () => ({ [variable]: value }));
  bot.write(bot.stranger, bot.direct(bot.stranger), '/busy');
  expect((await bot.hear(/./, bot.direct(bot.stranger))).text).toContain(reply);
});

test('hooks hear of commands and of a reset', async () => {
  await useShellModel();
  const file = join(scratch(), 'events');
  const hook = `'(cat; echo) >>${file}-$0'`.replace('$0', 'NAME');
  writeConfig(
    `hooks:\n${['command:*', 'command:new', 'session:reset'].map((event, at) => `  "${event}": ${hook.replace('NAME', at)}\n`).join('')}`,
  );
  const bot = await connect('telegram');
  await bot.ask('echo hello', /^hello/);
  await bot.ask('/busy queue', 'will queue');
  await bot.ask('/new', 'new conversation');
  const heard = (at) =>
    (existsSync(`${file}-${at}`) ? (read(`${file}-${at}`).match(/^{.*}$/gm) ?? []) : []).map((line) =>
      JSON.parse(line),
    );
  await until(() => [0, 1, 2].flatMap(heard).length === 4);
  const [{ id }] = storedRows('SELECT id FROM sessions');
  expect([0, 1, 2].map(heard)).toMatchObject([
    [{ event: 'command:busy', args: 'queue', platform: 'telegram', user_id: bot.owner }, { event: 'command:new' }],
    [{ event: 'command:new', session_id: id }],
    [{ event: 'session:reset', session_id: id, platform: 'telegram' }],
  ]);
});

test.each([
  ['died', (bot) => crash(bot.pid)],
  ['was stopped', () => hermesJson(scratch(), ['gateway', 'stop'])],
])('a turn during which the gateway %s is reported and not repeated, and the next one runs', async (word, end) => {
  await useShellModel();
  const bot = await connect('telegram');
  const [waiting, count] = [gate(), join(scratch(), 'count')];
  await bot.ask('/busy queue', 'will queue');
  bot.say(`echo once >>${count}; ${waiting.command}`);
  await waiting.reached();
  await bot.ask('echo next', 'Queued');
  await end(bot);
  await startGateway();
  expect((await bot.hear(`The gateway ${word} during`)).buttons).toMatchObject([{ label: 'Go on' }]);
  await bot.hear(/^next/);
  expect(read(count)).toBe('once\n');
});

test('Discord: what came after its session had lapsed is read from the chat', async () => {
  await useShellModel();
  const bot = await connect('discord');
  await bot.ask('/busy queue', 'will queue');
  await hermesJson(scratch(), ['gateway', 'stop']);
  bot.forgetSession();
  bot.say('echo one');
  bot.say('echo two');
  await startGateway();
  await bot.hear(/^two/);
  expect(storedRows('SELECT prompt FROM turns')).toEqual([{ prompt: 'echo one' }, { prompt: 'echo two' }]);
});

test('Slack: a connection that is recycled comes back', async () => {
  const bot = await connect('slack');
  bot.disconnect();
  await until(async () => (await statuses())[0].state === 'connecting');
  expect((await bot.ask('/busy', 'During a turn')).chat).toBe(bot.chat);
});

test('the webhook takes only what is signed, fresh, well formed and small', async () => {
  const { endpoint, owner } = await connect('webhook');
  const body = JSON.stringify({ chat_id: 5, user_id: owner, text: '/busy' });
  const attempts = [
    [{ method: 'POST', body }, 401],
    [{ ...signed('a', body), body: body.replace('busy', 'yolo') }, 401],
    [signed('b', body, Math.floor(Date.now() / 1000) - 600), 401],
    [signed('c', '{'), 400],
    [signed('d', '{"text": "x"}'), 400],
    [signed('e', ' '.repeat(9 << 20)), 413],
    [signed('f', body), 202],
  ];
  for (const [request, status] of attempts) expect((await fetch(endpoint, request)).status).toBe(status);
  expect(storedRows('SELECT event_id, chat_id FROM inbox')).toEqual([{ event_id: 'f', chat_id: '5' }]);
});
