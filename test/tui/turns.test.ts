import { describe, expect, test } from 'vitest';
import { hermes, until } from '../fixtures/cli.ts';
import { crash, gate, isTitleRequest, startGateway, tidyGateway, useShellModel } from '../fixtures/gateway.ts';
import { chunk } from '../fixtures/model.ts';
import { git, makeRepo } from '../fixtures/repos/git.ts';
import { isRunning, pidIn, storedRows, useModel } from '../fixtures/runs.ts';
import { read, write } from '../fixtures/scratch.ts';
import { hasTmux, openTmux } from '../fixtures/tmux.ts';

const statuses = () => storedRows('SELECT status FROM turns ORDER BY id').map(({ status }) => status);

describe.skipIf(!hasTmux)('while the agent works', () => {
  test('Enter redirects: the reply is cut short, and a command goes on in the background', async () => {
    const wait = gate();
    const replies = [
      { chunks: [chunk({ content: 'Let me explain at length' })], end: 'hang' },
      { tools: [{ name: 'terminal', args: { command: wait.command } }] },
    ];
    const model = await useModel((_, n) => replies[n] ?? { text: 'Very well.' });
    tidyGateway();
    const terminal = await openTmux(makeRepo(), 'hermes --yolo');
    await terminal.enter('explain', 'at length');
    await terminal.enter('no, run it');
    const pid = await pidIn(wait.pidFile);
    await terminal.enter('meanwhile, hello', /Very well[\s\S]*▶ \$ echo/);
    expect(model.requests[2].messages.slice(1).map(({ content }) => (content ?? '').slice(0, 16))).toEqual([
      'explain',
      'Let me explain a',
      'no, run it',
      '',
      'It is still runn',
      'meanwhile, hello',
    ]);
    expect([isRunning(pid), statuses()]).toEqual([true, ['ended', 'steered', 'steered']]);
    terminal.keys('C-t');
    await terminal.see('› $ echo');
    terminal.type('xy\x14');
    await terminal.see('Ended in the background (interrupted');
    expect(isRunning(pid)).toBe(false);
  });

  test('steer waits for the command, Tab queues, and the queue can be changed', async () => {
    const [repo, wait] = [makeRepo(), gate()];
    await useShellModel();
    tidyGateway();
    const terminal = await openTmux(repo, 'hermes --yolo');
    await terminal.enter(`${wait.command}; echo first >>log`);
    await wait.reached();
    await terminal.enter('/new', '/new has to wait');
    terminal.type('echo wrong >>log\t');
    await terminal.enter('/queue echo dropped >>log');
    await terminal.enter('/busy steer\recho steered >>log', '⋯ queued 3: echo steered');
    await terminal.enter('/queue rm 2\r/queue edit 1 echo queued >>log', 'Changed 1 prompt');
    await terminal.enter('/queue echo early >>log', '⋯ queued 3: echo early');
    await terminal.enter('/queue move 3 1\r/queue move 1 4', /Moved it[\s\S]*The queue has 3 prompts/);
    terminal.keys('C-r');
    await terminal.see('⋯ 3 queued');
    wait.open();
    await until(() => statuses().join() === 'ended,ended,cancelled,ended,steered');
    expect(read(repo, 'log')).toBe('first\nsteered\nearly\nqueued\n');
  });

  test('an approval takes only a yes, and a question a number', async () => {
    const repo = makeRepo();
    const call = (name, args) => ({ tools: [{ name, args }] });
    const replies = [
      call('terminal', { command: 'git branch -D old' }),
      call('terminal', { command: 'git branch -D older' }),
      call('clarify', { question: 'Which?', choices: ['red', 'blue'] }),
    ];
    await useModel(
      (request, n) => replies[n] ?? { text: isTitleRequest(request) ? 'Title' : request.messages.at(-1).content },
    );
    for (const name of ['old', 'older']) git(repo, 'branch', name);
    tidyGateway();
    const terminal = await openTmux(repo, 'hermes');
    await terminal.enter('tidy up', /│ {3}git branch -D old\n[\s\S]*Run it\? \[y\/n\]/);
    await terminal.enter('\ryou should not', '│   git branch -D older');
    await terminal.enter('y', '2. blue');
    await terminal.enter('2', 'The user answered: blue');
    expect(git(repo, 'branch', '--list', 'old*').trim()).toBe('old');
  });

  test('a yes that was begun before a question came does not answer it', async () => {
    const repo = makeRepo();
    const replies = [`until [ -e ${repo}/.git/go ]; do sleep 0.05; done`, 'git branch -D old'].map((command) => ({
      tools: [{ name: 'terminal', args: { command } }],
    }));
    await useModel((_, n) => replies[n] ?? { text: 'Done.' });
    git(repo, 'branch', 'old');
    tidyGateway();
    const terminal = await openTmux(repo, 'hermes', { env: { OPENAI_API_KEY: 'sk-made-up-for-a-test' } });
    await terminal.enter('go\r/title sk-made-up-for-a-test', '\n[REDACTED]');
    terminal.type('y');
    await terminal.see('❯ y\n');
    write(repo, { '.git/go': '' });
    await terminal.see('Run it?');
    await terminal.enter('', 'Not sent, as you began it before');
    await terminal.enter('n', 'Done.');
    expect(git(repo, 'branch', '--list', 'old').trim()).toBe('old');
  });

  test('a lost gateway is reconnected to, and a stopped one is waited for', async () => {
    const [repo, wait] = [makeRepo(), gate()];
    await useShellModel();
    const pid = await startGateway();
    const terminal = await openTmux(repo, 'hermes -w --yolo');
    await terminal.enter(wait.command);
    await wait.reached();
    terminal.type('echo af$((1+1))ter');
    await crash(pid);
    await terminal.see('type /discard');
    await terminal.enter('', 'queued behind');
    await terminal.enter('/discard', /af2ter[\s\S]*\n─ \d/);
    await hermes(repo, ['gateway', 'stop']);
    await terminal.see('The gateway is stopped');
    await terminal.enter('/queue echo ag$((1+1))in', 'ag2in');
  });

  test('/bg works in a tree of its own, and the monitor reads, steers, stops and attaches', async () => {
    const [repo, one, two] = [makeRepo(), gate(), gate()];
    await useShellModel();
    tidyGateway();
    const terminal = await openTmux(repo, 'hermes --yolo', { columns: 120 });
    const [, tree] = /in the tree (\S+)\./.exec(
      await terminal.enter(`/bg echo mine >new.txt; ${one.command}`, 'Started background #1'),
    );
    await one.reached();
    await terminal.see('· ▶ 1 · YOLO');
    terminal.type('a draft\x14');
    await terminal.see(new RegExp(`LANE +STATE.*\\n› ${tree} +working +1 \\+1 -0`));
    for (const [key, wanted] of [
      ['Enter', '> echo mine'],
      ['d', '+mine'],
    ]) {
      terminal.keys(key);
      await terminal.see(wanted);
      terminal.keys('q');
    }
    await terminal.enter('secho ste$((1+1))red', 'has the message');
    one.open();
    terminal.keys('q');
    await terminal.see(/Hermes \(background #1\)\nste2red[\s\S]*Kept [\s\S]*❯ a draft/);
    expect([read(repo, '.worktrees', tree, 'new.txt'), git(repo, 'status', '-s')]).toEqual(['mine\n', '']);

    terminal.keys('C-c', 'C-t');
    await terminal.see(`› ${tree}`);
    terminal.keys('a');
    await terminal.see(new RegExp(`Resuming[\\s\\S]*❯ *\\n─+\\n.*${tree}`));
    await terminal.enter(two.command);
    await two.reached();
    terminal.keys('C-t');
    await terminal.see(/› \S+ +working/);
    terminal.type('xy');
    await terminal.see('is stopped, and its work stays');
    expect(isRunning(await pidIn(two.pidFile))).toBe(false);
  });
});
