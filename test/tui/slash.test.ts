import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { styleOfFill } from '../../src/print/figures.ts';
import { runsAtTerminal, runsOnPlatform, usageOf } from '../../src/tui/slash/command.ts';
import { COMMANDS } from '../../src/tui/slash/table.ts';
import { hermes, hermesJson, until } from '../fixtures/cli.ts';
import { isTitleRequest, tidyGateway, useShellModel } from '../fixtures/gateway.ts';
import { addTree, git, makeRepo } from '../fixtures/repos/git.ts';
import { storedRows, useModel } from '../fixtures/runs.ts';
import { read, write, writeConfig } from '../fixtures/scratch.ts';
import { hasTmux, openTmux } from '../fixtures/tmux.ts';

test('the manual has the table of commands as it is (-u rewrites it)', async () => {
  const file = join(import.meta.dirname, '../../docs/terminal.md');
  const cell = (text) => text.replaceAll('|', '\\|');
  const rows = COMMANDS.map(
    (one) =>
      `| \`${cell(usageOf(one))}\` | ${one.does} | ${one.midTurn ? 'yes' : ''} | ${one.headless ? 'yes' : ''} | ${runsOnPlatform(one) ? (runsAtTerminal(one) ? 'yes' : 'only') : ''} |\n`,
  );
  await expect(
    read(file).replace(
      /(\| Mid-turn \| Headless \| In a chat \|\n.*\n)(\|.*\n)*/,
      (_, heading) => heading + rows.join(''),
    ),
  ).toMatchFileSnapshot(file);
  expect(read(file)).toContain(rows[0]);
});

test('the gauge changes colour at 50, 80 and 95%', () => {
  expect([49, 50, 79, 80, 94, 95].map(styleOfFill)).toEqual(['green', 'yellow', 'yellow', 'orange', 'orange', 'red']);
});

test('a headless command needs no model, makes no session, and spares the resumed tree', async () => {
  const repo = makeRepo();
  const model = await useShellModel();
  writeConfig('worktrees: {idle_hours: {auto: 0, named: 0}}');
  await hermesJson(repo, ['--name', 'mine', '-z', 'echo work >notes.txt']);
  await hermes(repo, ['worktree', 'sweep']);
  await hermes(repo, ['-z', '/worktree restore mine']);
  addTree(repo, 'other');
  const asked = model.requests.length;
  expect((await hermes(repo, ['-c', '-z', '/Worktree PRUNE'])).stdout).toMatch(/Kept mine.*this session[\s\S]*other/);
  expect(['mine', 'other'].map((name) => existsSync(join(repo, '.worktrees', name)))).toEqual([true, false]);
  expect(await hermesJson(repo, ['-c', '-z', '/diff'])).toMatchObject({
    command: 'diff',
    lines: expect.arrayContaining(['+work']),
    errors: [],
  });
  expect((await hermes(repo, ['-c', '-z', '/usage'])).stdout).toMatch(/total +30 tokens/);
  for (const [line, error] of [
    ['/usage', 'Add -c'],
    ['/yolo', 'needs an interactive session'],
    ['/worktree frob', 'Usage: /worktree, /worktree new'],
  ])
    expect(await hermes(repo, ['-z', line])).toMatchObject({ exitCode: 2, stderr: expect.stringContaining(error) });
  expect([model.requests.length, storedRows('SELECT 1 FROM sessions').length]).toEqual([asked, 1]);
  expect((await hermesJson(repo, ['-z', '/tmp is full'])).steps).toBe(2);
});

describe.skipIf(!hasTmux)('slash commands', () => {
  test('change the model, branch the conversation, and go back', async () => {
    const model = await useModel((request) => ({ text: isTitleRequest(request) ? 'Aside' : 'Heard.' }));
    const last = () => model.requests.findLast((one) => !isTitleRequest(one));
    const prompts = () => last().messages.flatMap(({ role, content }) => (role === 'user' ? content : []));
    const repo = makeRepo();
    tidyGateway();
    const terminal = await openTmux(repo, 'hermes -w --name one');
    const ask = async (prompt) => {
      await terminal.enter(prompt, new RegExp(`❯ ${prompt}\\n.*\\nHeard.\\n─ `));
      await terminal.idle();
    };
    await terminal.enter('/hlep', 'The nearest is /help');
    await terminal.enter('/TITLE First\r/model other\r/reasoning HIGH\r/yolo', 'YOLO is on');
    await ask('one');
    expect(last()).toMatchObject({ model: 'other', reasoning_effort: 'high' });
    await terminal.enter('/btw why?', 'Hermes (by the way)\nAside');
    expect(model.requests.at(-1).messages.at(-1).content).toMatch(/\[user\] one[\s\S]*why\?/);
    await terminal.enter(
      '/status\r/context\r/tools\r/compress',
      /approvals +off[\s\S]*replies +~2 in 1 message[\s\S]*clarify[\s\S]*too little/,
    );

    await terminal.enter('/branch Second', 'a copy');
    await ask('two');
    expect(prompts()).toEqual(['one', 'two']);
    await terminal.enter('/new', 'a new conversation');
    await ask('three');
    expect([prompts(), last().model]).toEqual([['three'], 'other']);
    expect(git(repo, 'worktree', 'list')).toMatch(/one.*locked/);
    await terminal.enter('/sessions', 'type to filter');
    await terminal.enter('firs', 'Resuming "First"');
    await ask('four');
    expect(prompts()).toEqual(['one', 'four']);
  });

  test('/worktree new moves the session, /diff and /land act on its tree, and prune spares it', async () => {
    const repo = makeRepo();
    write(repo, { 'README.md': 'edited\n' });
    await useShellModel();
    writeConfig('worktrees: {idle_hours: {named: 0}}');
    tidyGateway();
    const terminal = await openTmux(repo, 'hermes');
    await terminal.enter('/diff', '+edited');
    await terminal.enter('true', /\n─ \d/);
    await terminal.idle();
    await terminal.enter('/worktree new moved', 'moved (hermes/moved)');
    await terminal.enter('/worktree prune', 'Nothing was pruned');
    await terminal.enter('echo new >added.txt; git add .; git commit -qm Add', /commit -qm Add[\s\S]*\n─ \d/);
    await terminal.idle();
    await terminal.enter('/diff', '+new');
    await terminal.enter('/land --check false', 'Set aside moved');
    await terminal.enter('/land --squash', '1 lane landed on main');
    await terminal.enter('/diff', 'Nothing has changed');
    expect([read(repo, 'added.txt'), read(repo, 'README.md')]).toEqual(['new\n', 'edited\n']);
    expect(storedRows('SELECT tree FROM sessions')).toEqual([{ tree: 'moved' }]);
    await terminal.enter('/quit', 'Removed moved');
  });

  test('a goal stops at its budget, and /compress summarises', async () => {
    await useModel((request) => ({ text: isTitleRequest(request) ? 'Short' : 'Not yet. '.repeat(30) }));
    tidyGateway();
    const terminal = await openTmux(makeRepo(), 'hermes');
    await terminal.enter('/goal --turns 20 win', 'it has had all its turns');
    await until(() => storedRows("SELECT 1 FROM turns WHERE status = 'ended'").length === 20);
    await terminal.idle();
    await terminal.enter('/compress', 'It goes on as "Short #2"');
    await terminal.enter(
      '/loop soon x\r/heartbeat 1h look',
      /An interval reads like[\s\S]*◎ heartbeat, every 1h: look/,
    );
  });
});
