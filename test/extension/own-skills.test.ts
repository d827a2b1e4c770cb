import { existsSync, readdirSync, utimesSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { runTask } from '../../src/index.ts';
import { hermes, hermesJson } from '../fixtures/cli.ts';
import { calls, lastSystem, resultsOf, skillText, useCallingModel } from '../fixtures/extensions.ts';
import { makeRepo } from '../fixtures/repos/git.ts';
import { read, scratch, write, writeConfig } from '../fixtures/scratch.ts';

const inHome = (...path) => join(process.env.HERMES_HOME, ...path);
const manage = (action, name, more) => ['skill_manage', { action, name, ...more }];
const create = (name) => manage('create', name, { description: `When: ${name}.`, content: 'Run make.' });
const run = async (...list) => resultsOf(await runTask({ dir: scratch(), prompt: calls(...list) }));

test('an agent writes and improves a skill, which the next session has and the user can take back', async () => {
  const model = await useCallingModel();
  const [, , , listed] = await run(
    create('release'),
    manage('write', 'release', { file_path: 'notes/a.md', content: 'More.' }),
    manage('patch', 'release', { old_text: 'make', content: 'make $& all' }),
    ['skills_list'],
  );
  expect(listed).toBe('release (your own): When: release.');
  expect((await run(['skill_view', { name: 'release' }]))[0]).toContain('Run make $& all.');
  expect(lastSystem(model)).toContain('When: release.');
  await hermesJson(scratch(), ['skills', 'restore', 'release']);
  expect(read(inHome('agent-skills/release/SKILL.md'))).toContain('Run make.');
  expect(read(inHome('agent-skills/release/notes/a.md'))).toBe('More.');
});

test("it cannot touch the user's skills, leave its folder, or save what would not load", async () => {
  await useCallingModel();
  write(inHome(), { 'skills/mine/SKILL.md': skillText('mine') });
  const [, ...refusals] = await run(
    create('own'),
    ...[create('Mine'), manage('archive', 'mine'), manage('write', 'mine', { content: 'x' })],
    manage('write', 'own', { file_path: '../../skills/mine/SKILL.md', content: 'x' }),
    manage('write', 'own', { content: skillText('mine') }),
  );
  const reasons = [...Array(3).fill("is the user's"), 'is outside the skill', 'Nothing was saved'];
  expect(refusals).toEqual(reasons.map((reason) => expect.stringContaining(reason)));
  expect(read(inHome('skills/mine/SKILL.md'))).toBe(skillText('mine'));
});

test("a tick archives the agent's stale skills, and none that is used, loaded or the user's", async () => {
  await useCallingModel();
  write(inHome(), { 'skills/mine/SKILL.md': skillText('mine') });
  await run(create('stale'), create('used'), create('loaded'));
  for (const dir of ['skills/mine', 'agent-skills/stale', 'agent-skills/used', 'agent-skills/loaded'])
    for (const file of ['SKILL.md', '']) utimesSync(inHome(dir, file), 1, 1);
  await run(['skill_view', { name: 'used' }]);
  writeConfig('skills:\n  auto_load: [loaded]\n');
  expect(await hermesJson(scratch(), ['skills', 'curate', '--dry-run'])).toMatchObject({
    archived: [{ name: 'stale', uses: 0 }],
    kept: [{ name: 'loaded' }, { name: 'used', uses: 1 }],
  });
  const names = async () => (await hermesJson(scratch(), ['skills', 'list'])).skills.map(({ name }) => name).sort();
  await hermes(scratch(), ['cron', 'tick']);
  expect(await names()).toEqual(['loaded', 'mine', 'used']);
  await hermesJson(scratch(), ['skills', 'restore', 'stale']);
  expect((await hermesJson(scratch(), ['skills', 'curate'])).archived).toEqual([]);
  expect(await names()).toContain('stale');
});

test('a skill from git is shown whole, and installed only on a yes and never over another', async () => {
  const files = {
    'skills/a/SKILL.md': skillText('a', 'Do \x1b[31mthis.'),
    'skills/a/run.sh': '',
    'skills/b/SKILL.md': skillText('b'),
  };
  const [source, dir] = [`file://${makeRepo({ files })}`, scratch()];
  expect((await hermesJson(dir, ['skills', 'browse', source])).skills.map(({ name }) => name)).toEqual(['a', 'b']);
  const shown = await hermes(dir, ['skills', 'install', source, 'a']);
  expect(shown.stderr).toMatch(/The skill a: About a\.\n {2}Do .*this\.\nIts other files: run\.sh\./);
  expect([shown.exitCode, shown.stderr.includes('\x1b'), existsSync(inHome('skills/a'))]).toEqual([1, false, false]);
  expect(await hermesJson(dir, ['skills', 'install', source, 'a', '--yes'])).toEqual({ installed: ['a'] });
  expect(readdirSync(inHome('skills/a'))).toEqual(['SKILL.md', 'run.sh']);
  expect((await hermes(dir, ['skills', 'install', source, 'a', '--yes'])).stderr).toContain('is there already');
});
