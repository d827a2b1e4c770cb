import { symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { readSkillFile } from '../../src/extension/skill-file.ts';
import { runTask } from '../../src/index.ts';
import { hermes, hermesJson } from '../fixtures/cli.ts';
import { calls, lastSystem, resultsOf, skillText, useCallingModel } from '../fixtures/extensions.ts';
import { tidyGateway } from '../fixtures/gateway.ts';
import { makeRepo } from '../fixtures/repos/git.ts';
import { scratch, write, writeConfig } from '../fixtures/scratch.ts';
import { hasTmux, openTmux } from '../fixtures/tmux.ts';

const fileWith = (text) => join(write(scratch(), { 'tidy-up/SKILL.md': text }), 'tidy-up/SKILL.md');

test.each([
  '---\nname: tidy-up\ndescription: "Use when: messy"\n---\nDo it.',
  '\ufeff\r\n--- \r\nName: Tidy Up\r\nDescription: Use when: messy\r\n---\r\n\r\nDo it.\r\n',
  '---\ndescription: Use when:\n  messy\nargument-hint: [a] [b]\nglobs: *.ts\nplatforms: macos, linux\n---\nDo it.',
  '---\ndescription: >\n  Use when:\n  messy\nmetadata: {a: b}\n---\nDo it.',
  Buffer.from('\ufeff---\ndescription: "Use when: messy"\n---\nDo it.', 'utf16le'),
])('reads a SKILL.md as people save it: %#', (text) => {
  expect(readSkillFile(fileWith(text))).toMatchObject({
    name: 'tidy-up',
    description: 'Use when: messy',
    body: 'Do it.',
    isForeign: false,
  });
});

test('the list tells where each came from, and names those that are broken, hidden or link outside', async () => {
  const repo = makeRepo({ files: { '.claude/skills/both/SKILL.md': skillText('both') } });
  const outside = write(scratch(), { 'SKILL.md': skillText('linked') });
  const home = write(process.env.HERMES_HOME, {
    'skills/both/SKILL.md': skillText('both'),
    'skills/category/deep/SKILL.md': skillText('deep'),
    'skills/off/SKILL.md': skillText('off'),
    'skills/plain/SKILL.md': 'No front matter',
    'skills/mute/SKILL.md': '---\nname: mute\n---\n',
    'skills/huge/SKILL.md': skillText('huge', 'x'.repeat(100_001)),
    'config.yaml': 'skills: {disabled: [Off]}',
  });
  symlinkSync(outside, join(home, 'skills/linked'));
  symlinkSync(outside, join(repo, '.claude/skills/escape'));
  const { stdout, stderr } = await hermes(repo, ['skills', 'list', '--json']);
  expect(JSON.parse(stdout).skills.map(({ name, source }) => `${name} ${source}`)).toEqual([
    'both repository',
    'deep user',
    'linked user',
  ]);
  expect(stderr).toMatch(
    /escape: it links out[\s\S]*huge: .*limit[\s\S]*mute: it has no description[\s\S]*plain: [\s\S]*both\/SKILL.md is hidden/,
  );
});

test("only a skill's description is in the prompt, until it is viewed or called up", async () => {
  const repo = makeRepo();
  write(repo, {
    '.hermes/skills/deploy/SKILL.md': skillText('deploy'),
    '.hermes/skills/deploy/references/a.md': 'More.',
  });
  symlinkSync(join(write(scratch(), { x: 'private' }), 'x'), join(repo, '.hermes/skills/deploy/out'));
  writeConfig('quick_commands: {ship: {type: alias, target: /deploy now}}');
  const model = await useCallingModel();
  const view = (file_path) => ['skill_view', { name: 'deploy', file_path }];
  const result = await runTask({
    repo,
    worktree: true,
    prompt: calls(view(), view('references/a.md'), view('../../../README.md'), view('out')),
  });
  const refused = expect.stringContaining('outside the skill');
  expect(resultsOf(result)).toEqual([
    expect.stringMatching(/references\/a.md[\s\S]*Body of deploy/),
    'More.\n'.trim(),
    refused,
    refused,
  ]);
  expect(lastSystem(model).match(/\w+ (of )?deploy\./g)).toEqual(['About deploy.']);
  await hermesJson(repo, ['-w', '-z', '/Ship to staging']);
  expect(
    model.requests
      .at(-1)
      .messages.slice(1)
      .map(({ content }) => content),
  ).toEqual([expect.stringContaining('Body of deploy.'), '/deploy now to staging']);
  await hermesJson(repo, ['run', '-z', '/ship it']);
  expect(
    model.requests
      .findLast(({ tools }) => tools)
      .messages.slice(1)
      .map(({ content }) => content),
  ).toEqual([expect.stringContaining('Body of deploy.'), '/ship it']);
});

test('a quick command gets its text as data, and needs no model', async () => {
  const repo = makeRepo();
  writeConfig(`quick_commands:
  Status: {type: exec, command: 'echo "got $1"; exit 3'}
  a: {target: b}
  b: {target: /a}
  quit: {command: ls}`);
  const { stdout, stderr, exitCode } = await hermes(repo, ['-z', '/status $(touch x); ls']);
  expect([stdout, exitCode, stderr]).toEqual([
    'got $(touch x); ls',
    1,
    expect.stringMatching(/quit cannot be replaced[\s\S]*\/status exited 3/),
  ]);
  expect((await hermes(repo, ['-z', '/a'])).stderr).toContain('/a is not a command');
});

test.skipIf(!hasTmux)('the terminal completes a skill, and changes the personality and the notes', async () => {
  const repo = makeRepo({ files: { '.agents/skills/deploy/SKILL.md': skillText('deploy') } });
  const model = await useCallingModel();
  tidyGateway();
  const terminal = await openTmux(repo, 'hermes');
  await terminal.enter('/skills', /deploy +repository +About deploy/);
  await terminal.enter('/memory add --repo Use tabs.\r/personality PIRATE', 'is now pirate');
  terminal.type('/depl');
  await terminal.see('/deploy [TASK]');
  await terminal.enter('\tit', /\n─ \d/);
  const [{ content: system }, ...rest] = model.requests[0].messages;
  expect([system, ...rest.map(({ content }) => content)]).toEqual([
    expect.stringMatching(/like a pirate[\s\S]*Use tabs/),
    expect.stringContaining('Body of deploy'),
    '/deploy it',
  ]);
  await terminal.enter('/personality none\ragain', /again[\s\S]*\n─ \d/);
  expect(model.requests.findLast(({ tools }) => tools).messages[0].content).not.toContain('pirate');
});
