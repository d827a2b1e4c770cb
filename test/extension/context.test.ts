import { symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { Rules } from '../../src/agent/rules.ts';
import { runLanes, runTask } from '../../src/index.ts';
import { hermes, hermesJson } from '../fixtures/cli.ts';
import { calls, lastSystem, resultsOf, skillText, toolNames, useCallingModel } from '../fixtures/extensions.ts';
import { commit, makeRepo } from '../fixtures/repos/git.ts';
import { expectNoTrees } from '../fixtures/runs.ts';
import { read, scratch, write, writeConfig } from '../fixtures/scratch.ts';

const inHome = (files) => write(process.env.HERMES_HOME, files);

test('each folder gives the first kind of file that it has, and the nearest get the room', () => {
  const kinds = ['.hermes.md', 'HERMES.md', 'AGENTS.override.md', 'AGENTS.md', 'CLAUDE.md', '.cursorrules'];
  for (const [at, kind] of kinds.entries()) {
    const dir = write(scratch(), Object.fromEntries(kinds.map((name, n) => [name, n < at ? ' \n' : `from ${name}`])));
    expect(new Rules(dir, 100).atStart(dir)).toBe(`# The project's instructions (${kind})\nfrom ${kind}`);
  }
  const mdc = (always) => `---\r\nalwaysApply: ${always}\r\n---\r\n${always} rule`;
  const dir = write(scratch(), {
    '.cursor/rules/a.mdc': mdc(true),
    '.cursor/rules/b.mdc': mdc(false),
    '.env': 'A=hidden',
    'x/y': '',
  });
  symlinkSync('../.env', join(dir, 'x/AGENTS.md'));
  const warnings = [];
  expect(new Rules(dir, 100, (one) => warnings.push(one)).atStart(join(dir, 'x'))).toMatch(/rules\)\ntrue rule$/);
  expect(warnings).toEqual([expect.stringContaining('x/AGENTS.md is not read')]);
  const deep = write(scratch(), {
    'AGENTS.md': '1111',
    'a/AGENTS.md': '2222',
    'a/b/CLAUDE.md': '3333',
    'a/b/c/AGENTS.md': '44445',
  });
  expect(new Rules(deep, 4).atStart(join(deep, 'a/b/c')).match(/\d+|cut here/g)).toEqual([
    'cut here',
    '2222',
    '3333',
    '4444',
    'cut here',
  ]);
});

test('a nested file comes once, with the call that reaches it, and the prompt stays the same bytes on resuming', async () => {
  const repo = makeRepo({
    files: { 'AGENTS.md': 'Top rule.', 'src/AGENTS.md': 'Source rule.', 'docs/CLAUDE.md': 'Docs rule.' },
  });
  inHome({ 'SOUL.md': '\ufeffBe calm.\r\n' });
  writeConfig('display: {personality: Poet}\npersonalities: {poet: Rhyme.}');
  const model = await useCallingModel();
  const look = ['read_file', { path: 'src/app.txt' }];
  const first = await runTask({
    repo,
    prompt: calls(
      look,
      look,
      ['terminal', { command: 'cd docs && ls' }],
      ['memory', { action: 'add', content: 'New note.' }],
    ),
  });
  expect(resultsOf(first).map((text) => text.match(/\w+ rule/g))).toEqual([['Source rule'], null, ['Docs rule'], null]);
  const system = lastSystem(model);
  expect(system).toMatch(/Be calm\.\n[\s\S]*Rhyme\.[\s\S]*Top rule\.\n\n# Where you are/);
  commit(repo, { 'AGENTS.md': 'Changed.', '.hermes/skills/new/SKILL.md': skillText('new') });
  const again = await hermesJson(repo, ['--resume', first.session_id, '-z', calls(look)]);
  expect([
    resultsOf(again)[0].includes('rule'),
    new Set(model.requests.map(({ messages }) => messages[0].content)),
  ]).toEqual([false, new Set([system])]);
  await runTask({ repo, prompt: 'hello' });
  expect(lastSystem(model)).toMatch(/- new: About new[\s\S]*Changed\.[\s\S]*New note/);
});

test('--ignore-rules, --ignore-user-config and --safe-mode each drop their share, in lanes and jobs too', async () => {
  const repo = makeRepo({ files: { 'AGENTS.md': 'RULES' } });
  inHome({
    'SOUL.md': 'SPIRIT',
    'memories/MEMORY.md': 'NOTES',
    'skills/auto/SKILL.md': skillText('auto', 'AUTO'),
    'skills/asked/SKILL.md': skillText('asked', 'ASKED'),
  });
  writeConfig('skills: {auto_load: [auto, missing]}');
  const model = await useCallingModel();
  const loaded = () =>
    lastSystem(model)
      .match(/RULES|SPIRIT|NOTES|AUTO|ASKED/g)
      ?.join(' ');
  const all = await hermes(repo, ['-s', 'Asked,auto', '-z', 'hi']);
  expect([loaded(), all.stderr]).toEqual([
    'SPIRIT AUTO ASKED RULES NOTES',
    expect.stringContaining('no skill "missing"'),
  ]);
  await hermesJson(repo, ['run', '-s', 'asked', '-z', 'hi'], { env: { HERMES_IGNORE_RULES: '1' } });
  expect([loaded(), toolNames(model.requests.at(-1)).includes('memory')]).toEqual(['ASKED', false]);
  await hermesJson(repo, ['cron', 'add', 'every 1h', 'hi', '--name', 'job', '--ignore-user-config', '-s', 'asked']);
  await hermesJson(repo, ['cron', 'run', 'job']);
  expect(loaded()).toBe('SPIRIT ASKED RULES NOTES');
  await expect(runTask({ repo, worktree: true, skills: ['nope'], prompt: 'hi' })).rejects.toThrow('no skill "nope"');
  await expect(runLanes({ repo, lanes: [{ prompt: 'hi', skills: 'nope' }] })).rejects.toThrow('no skill "nope"');
  expectNoTrees(repo);

  writeConfig('worktrees: {disposable: [');
  const prompt = calls(['terminal', { command: 'mkdir node_modules; echo mine >node_modules/patch' }]);
  const safe = await runTask({ repo, worktree: true, safeMode: true, prompt });
  expect([loaded(), toolNames(model.requests.at(-1)).includes('skill_view')]).toEqual([undefined, false]);
  // The config that was not read may be what protects it.
  expect(read(safe.path, 'node_modules/patch')).toBe('mine\n');
});
