// Lanes from a phone.
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { hermes, hermesJson, until } from '../fixtures/cli.ts';
import { gate, isTitleRequest, useShellModel } from '../fixtures/gateway.ts';
import { connect } from '../fixtures/platforms/index.ts';
import { commit, git, makeRepo } from '../fixtures/repos/git.ts';
import { obeying, shellCall, storedRows, useModel } from '../fixtures/runs.ts';
import { read, scratch, write, writeConfig } from '../fixtures/scratch.ts';
import { atTerminal, hasTerminal } from '../fixtures/terminal.ts';

const ASKS = 'pkill -0 -x no-such-program';

async function knownRepo(options) {
  const repo = makeRepo(options);
  await hermesJson(repo, ['worktree', 'new', 'first']);
  await hermesJson(repo, ['worktree', 'remove', 'first']);
  return repo;
}

const withHome = ({ chat }) => ({ TELEGRAM_HOME_CHANNEL: chat });

test('from pairing, through a task and an approval, to a landing', async () => {
  const model = await useShellModel();
  const repo = await knownRepo();
  const bot = await connect('telegram', () => ({ TELEGRAM_ALLOWED_USERS: '' }));

  const [code] = (await bot.ask('echo words-of-a-stranger', 'pairing approve')).code[0].match(/[A-Z2-9]{8}$/);
  const again = bot.say('echo words-of-a-stranger');
  await until(again.isSettled);
  expect(bot.messages).toHaveLength(1);
  expect((await hermesJson(repo, ['pairing', 'list'])).pairings).toMatchObject([
    { user_id: bot.owner, code, approved_at: null },
  ]);
  expect((await hermes(repo, ['pairing', 'approve', 'AAAAAAAA'])).stderr).toContain('Nobody is waiting');
  await hermesJson(repo, ['pairing', 'approve', 'telegram', code.toLowerCase()]);
  await bot.hear('You are let in');

  await bot.ask('/repo', repo);
  await bot.ask('/repo /etc', 'not a known repository');
  await bot.ask(`/repo ${repo.split('/').at(-1)}`, 'now works on');
  await bot.ask(`${ASKS}; echo landed >phone.txt; echo wrote-it`, 'needs approval');
  await bot.ask('/lanes', 'waiting for approval');
  const answer = await bot.ask('/approve', /^wrote-it.*1 file \+1 -0$/s);
  expect(existsSync(join(repo, 'phone.txt'))).toBe(false);
  await bot.ask('/land --check touch owned', 'no --check');
  await bot.ask('!touch owned', 'no shell commands');
  await bot.ask('/exec --all touch owned', 'needs a terminal');
  bot.press(
    bot.owner,
    answer,
    answer.buttons.find(({ label }) => label === 'Land'),
  );
  await bot.hear('1 lane landed on main');
  for (const command of ['/undo', '/diff —stat']) await bot.ask(command, 'This conversation has no tree yet');
  expect([read(repo, 'phone.txt'), git(repo, 'status', '--porcelain')]).toEqual(['landed\n', '']);
  await bot.ask('cat phone.txt', /^landed/);
  expect(new Set(storedRows("SELECT tree FROM sessions WHERE source = 'telegram'").map(({ tree }) => tree)).size).toBe(
    2,
  );

  await hermesJson(repo, ['pairing', 'revoke', 'telegram', bot.owner]);
  await bot.ask('echo words-of-a-stranger', 'pairing approve');
  expect(JSON.stringify([model.requests, storedRows('SELECT * FROM inbox')])).not.toMatch(/words-of-a-stranger|owned/);
});

test('a question takes a button or the next message, and /deny refuses', async () => {
  await useModel((request) => {
    if (isTitleRequest(request)) return { text: 'Title' };
    const isAsking = request.messages.at(-1).content === 'ask';
    return isAsking
      ? { tools: [{ name: 'clarify', args: { question: 'Which?', choices: ['2', 'blue'] } }] }
      : obeying(request);
  });
  const bot = await connect('telegram');
  const question = await bot.ask('ask', 'Which?');
  bot.press(bot.owner, question, question.buttons[0]);
  await bot.hear('The user answered: 2');
  await bot.ask('ask', 'Which?');
  await bot.ask('green, please', 'The user answered: green, please');
  await bot.ask('/approve', 'No approval is waiting');
  const marker = join(scratch(), 'ran');
  await bot.ask(`${ASKS}; touch ${marker}`, 'needs approval');
  await bot.ask('/deny', /^Error: /);
  expect(existsSync(marker)).toBe(false);
});

test('a message during a turn follows the busy mode', async () => {
  await useShellModel();
  const bot = await connect('telegram');
  for (const [mode, status] of [
    ['queue', 'ended'],
    ['steer', 'steered'],
  ]) {
    const waiting = gate();
    await bot.ask(`/busy ${mode}`, `will ${mode}`);
    bot.say(waiting.command);
    await waiting.reached();
    bot.say(`echo after-${mode}`);
    await bot.ask('/queue', `1. echo after-${mode}`);
    await bot.ask('/new', 'has to wait for the turn');
    waiting.open();
    await bot.hear(new RegExp(`^after-${mode}`));
    expect(storedRows(`SELECT status FROM turns WHERE prompt = 'echo after-${mode}'`)).toEqual([{ status }]);
  }
});

test('/bg and /send work in other trees, and ask in the chat', async () => {
  await useShellModel();
  const repo = await knownRepo();
  const bot = await connect('telegram', withHome);
  await bot.ask(`/repo ${repo}`, 'now works on');
  const tree = /tree (\S+)\./.exec(
    (await bot.ask('/bg echo one >bg.txt; echo bg-done', 'Started in the tree')).text,
  )[1];
  expect((await bot.hear(`${tree}\nbg-done`)).buttons[1].data).toBe(`/land ${tree}`);
  await bot.ask(`/send ${tree} ${ASKS}; echo two >>bg.txt; echo sent-done`, 'needs approval');
  await bot.ask('yes', `That may be meant for ${tree}`);
  await bot.ask('/approve', /^sent-done/);
  await bot.ask('/land —all', '1 lane landed');
  expect(bot.messages.filter(({ text }) => /^sent-done/m.test(text))).toHaveLength(1);
  expect(read(repo, 'bg.txt')).toBe('one\ntwo\n');
  expect(bot.messages.filter(({ text }) => text.includes('needs approval'))).toHaveLength(1);
});

test('the home channel is asked what a lane asks, and gets one digest for a run', async () => {
  await useShellModel();
  const repo = await knownRepo();
  await hermes(repo, ['run', '-'], { input: 'echo before there was a home channel' });
  const bot = await connect('telegram');
  await bot.ask('/sethome', 'now the home channel');
  await until(() => storedRows("SELECT 1 FROM facts WHERE key = 'home-channel-since'").length > 0);

  const lanes = [
    { name: 'asking', prompt: `${ASKS}; echo a >a.txt` },
    { name: 'broken', prompt: 'echo b >b.txt', check: 'false' },
    ...Array.from({ length: 8 }, (_, at) => ({ name: `good${at}`, prompt: `echo ${at} >${at}.txt` })),
  ];
  const dir = scratch();
  write(dir, { 'lanes.json': JSON.stringify({ lanes }) });
  const run = hermes(repo, ['run', join(dir, 'lanes.json'), '--ask', '--land']);
  const question = await bot.hear(/^asking .* needs approval/);
  bot.press(bot.owner, question, question.buttons[0]);
  await run;
  const digest = await bot.hear('has ended');
  expect(digest.text).toMatch(/9 landed, 1 failed.*❗ broken: failed.*\/send broken …/s);

  await hermes(repo, ['-w', '--name', 'alone', '--', 'sh', '-c', 'touch x; exit 3']);
  await bot.hear(/1 lane needs you.*alone/s);
  expect(bot.messages).toHaveLength(4);
});

test('a job and an agent reach configured targets, and no others', async () => {
  const model = await useModel(({ messages }) => {
    const { role, content } = messages.at(-1);
    const [target, message] = content.split('|');
    return role === 'user' && message
      ? { tools: [{ name: 'send_message', args: { target, message } }] }
      : { text: `Result: ${content}` };
  });
  const repo = makeRepo();
  await hermes(repo, ['-z', 'with no platform']);
  expect(JSON.stringify(model.requests[0].tools)).not.toContain('send_message');
  const bot = await connect('telegram', (service) => ({ ...withHome(service), TELEGRAM_TARGETS: service.group }));

  expect((await hermes(repo, ['-z', 'telegram:999|leak'])).stdout).toContain('not a configured target');
  await hermes(repo, ['-z', `telegram:${bot.group}|to the group`]);
  await bot.hear('to the group', bot.group);
  expect((await hermes(repo, ['cron', 'add', 'in 1h', 'x', '--deliver', 'telegram:999'])).stderr).toContain(
    'not a configured target',
  );
  const job = await hermesJson(repo, ['cron', 'add', 'in 1h', 'the news', '--name', 'daily', '--deliver', 'telegram']);
  await hermesJson(repo, ['cron', 'run', 'daily']);
  await bot.hear('Job daily\nResult: the news');
  expect([job.deliver, bot.messages.length, storedRows('SELECT * FROM chat_sessions')]).toEqual(['telegram', 2, []]);
});

test.skipIf(!hasTerminal)(
  '/handoff moves a session to a chat in the middle of a turn, and `hermes -r` takes it back',
  async () => {
    await useShellModel();
    const repo = makeRepo();
    const bot = await connect('telegram', withHome);
    await bot.ask('touch of-the-chat; echo first', /^first/);
    const terminal = atTerminal(repo, ['-w'], { env: { TERM: 'dumb' } });
    await terminal.on('> ', `${ASKS}; echo kept >work.txt; echo approved-there\n`);
    await terminal.on('Run it?', '/handoff\n');
    const [, id] = /`hermes -r (\S+)` takes it back/.exec((await terminal.ended).screen);
    await bot.hear('has come here from a terminal');
    await bot.hear('needs approval');
    await bot.ask('yes', /^approved-there/);
    await bot.ask('cat work.txt', /^kept/);

    const back = atTerminal(repo, ['-r', id], { env: { TERM: 'dumb' } });
    await bot.hear('gone back to a terminal');
    await back.on('> ', 'echo only-$((1))-here\n');
    await back.on('only-1-here', '');
    await bot.ask('ls', /^of-the-chat/);
    expect(JSON.stringify(bot.messages)).not.toContain('only-1-here');
  },
);

test('a tree that a sweep has archived comes back for /diff, and a landing that fails says what to do', async () => {
  await useModel((request) => {
    if (isTitleRequest(request)) return { text: 'Title' };
    return /^Your work/.test(request.messages.at(-1).content) ? shellCall('echo both >README.md') : obeying(request);
  });
  const repo = await knownRepo();
  const bot = await connect('telegram');
  await bot.ask(`/repo ${repo}`, 'now works on');
  const [, tree] = /(\S+): 1 file/.exec((await bot.ask('echo mine >README.md', '1 file')).text);
  await bot.ask('/new', 'new conversation');
  await hermesJson(repo, ['worktree', 'remove', tree]);
  expect((await hermes(repo, ['diff', tree])).stderr).toContain(`The tree of ${tree} was archived`);
  await bot.ask('/sessions', tree);
  await bot.ask(`/sessions ${tree}`, 'Back in');
  expect((await bot.ask('/diff', /\.diff$/)).file.text).toContain('+mine');

  commit(repo, { 'README.md': 'trunk\n' });
  await bot.ask('/land', `/land ${tree} --fix`);
  await bot.ask('/land —fix', '1 lane landed');
  expect(read(repo, 'README.md')).toBe('both\n');
});

test('/stop works while the config is not valid, and a tap on a Telegram message sends no command', async () => {
  await useShellModel();
  const bot = await connect('telegram');
  const waiting = gate();
  bot.say(waiting.command);
  await waiting.reached();
  writeConfig('worktrees: [');
  await bot.ask('/stop', 'Stopped.');
  expect((await bot.ask('/help', '/land')).commands).toEqual([]);
});
