import { existsSync, mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { loadEnvFile } from '../../src/config/env-file.ts';
import { resolveHome } from '../../src/config/home.ts';
import { loadRepoSettings, loadSettings } from '../../src/config/settings.ts';
import { loadModel, pruneTrees, runCommand, sweepTrees } from '../../src/index.ts';
import { hermes } from '../fixtures/cli.ts';
import { addTree, age, makeRepo } from '../fixtures/repos/git.ts';
import { scratch, write, writeConfig } from '../fixtures/scratch.ts';

async function load(content) {
  writeConfig(content);
  const warnings = [];
  const { origins: _, ...settings } = await loadSettings(resolveHome(), (warning) => warnings.push(warning));
  return { ...settings, warnings };
}

const CLEAN = `model:
  default: café
worktree: true
worktrees:
  idle_hours:
    auto: 1.5
    named: 200
  archive_dirty: false
`;
const utf16 = (text) => Buffer.from(`\ufeff${text}`, 'utf16le');
const SAVED_AS = [
  ['with a BOM', (text) => `\ufeff${text}`],
  ['with CRLF', (text) => text.replaceAll('\n', '\r\n')],
  ['with CR', (text) => text.replaceAll('\n', '\r')],
  ['as UTF-16LE', utf16],
  ['as UTF-16BE', (text) => utf16(text).swap16()],
];

test.for([
  ...SAVED_AS,
  ['with quoted values', (text) => text.replace(/: (.+)/g, ': "$1"')],
  ['with yes and no', (text) => text.replace('true', 'Yes').replace('false', 'NO')],
  ['with on and off', (text) => text.replace('true', 'on').replace('false', 'off')],
  ['with capitals and dashes', (text) => text.replace(/\w+:/g, (key) => key.toUpperCase().replace('_', '-'))],
  ['with a plain model', (text) => text.replace('\n  default:', '')],
  [
    'with an alias',
    (text) => `${text.replace('worktrees:', 'mine: &mine').replace('archive_d', 'Archive-D')}worktrees: *mine`,
  ],
  [
    'with a merge',
    (text) => `${text.replace('worktrees:', 'mine: &mine').replace('named', 'Named')}worktrees: {<<: *mine}`,
  ],
])('a config %s reads like a clean one', async ([, change]) => {
  expect(await load(change(CLEAN))).toMatchObject({
    model: { name: 'café' },
    worktree: true,
    worktrees: { idleHours: { auto: 1.5, named: 200 }, archiveDirty: false },
    warnings: [],
  });
});

test.for(SAVED_AS)(".env and a repository's settings %s read like clean ones", async ([, change]) => {
  write(process.env.HERMES_HOME, { '.env': change('A=café\nexport B="two words" # note\n') });
  expect(await loadEnvFile(resolveHome())).toEqual({ A: 'café', B: 'two words' });
  const repo = write(scratch(), { '.hermes/worktrees.yaml': change('setup: |\n  a\n  b\ntrunk: dev\n') });
  expect(await loadRepoSettings(repo, expect.unreachable)).toEqual({
    setupInputs: [],
    check: [],
    setup: ['a\nb'],
    teardown: [],
    trunk: 'dev',
  });
});

test.for(['1.10', '007', '1e3', '0x10', 'True', '12345678901234567890'])('the text %s stays as typed', async (text) => {
  const repo = write(scratch(), { '.hermes/worktrees.yaml': `trunk: ${text}\nsetup: [${text}]\n` });
  expect(await loadRepoSettings(repo, expect.unreachable)).toMatchObject({ trunk: text, setup: [text] });
  expect((await load(`model: ${text}`)).model.name).toBe(text);
});

test.for(['', '# nothing\n', '---\n', 'worktrees:\n', 'worktrees: {idle_hours: {auto: , named: ""}}'])(
  '%j means the defaults, never zero',
  async (text) => {
    expect((await load(text)).worktrees).toMatchObject({ idleHours: { auto: 24, named: 72 }, archiveDirty: true });
  },
);

test.for([
  '-1',
  '"-0.5"',
  '.nan',
  'NaN',
  '.inf',
  'Infinity',
  '1e999',
  '9'.repeat(20),
  'soon',
  '24h',
  '1,5',
  '" "',
  'no',
  'false',
  '[]',
  '[1]',
  '{}',
])('the number %s is refused, with its file, line and key', async (value) => {
  for (const key of ['archive_max_file_mb', 'archive_retention_days', 'max_total_gb']) {
    await expect(load(`#\nworktrees:\n  ${key}: ${value}`)).rejects.toThrow(`config.yaml:3: worktrees.${key} must be`);
  }
  await expect(load(CLEAN.replace('200', value))).rejects.toThrow('config.yaml:7: worktrees.idle_hours.named must be');
});

test.for([
  ['worktrees:\n  archive_dirty: maybe', ':2: worktrees.archive_dirty must be true or false, not "maybe"'],
  ['worktrees:\n  idle_hours: 48', ':2: worktrees.idle_hours must be a mapping with the keys auto, named'],
  ['worktrees:\n  disposable:\n    - a: b', ':2: worktrees.disposable must be text, not a mapping'],
  ['\nworktree:\n  archive_dirty: no', ':2: worktree must be true or false'],
  ['a: &a\n  max_total_gb: -1\nworktrees: *a', ':2: worktrees.max_total_gb must be'],
  ['agent:\n  max_turns: 1.5', ':2: agent.max_turns must be a whole number'],
  [
    'model:\n  base_url: ftp://me:secret@host',
    ':2: model.base_url must be an http:// or https:// URL, not "ftp://***@host"',
  ],
  ['worktree: yes\nWorktree: no', ':2: worktree is set twice; it is also on line 1'],
  ['worktrees:\n\tarchive_dirty: no', ':2: not valid YAML'],
  ['worktree: no\n---\nworktree: yes', ':2: not valid YAML'],
  ['```yaml\nworktree: no\n```', ':1: not valid YAML: remove the Markdown fence'],
  ['model: a\nworktree:\u00a0no\nskin: b', ':2: not valid YAML: replace the no-break space'],
  ['- a list', ':1: the file must be a mapping of settings'],
])('%j is refused', async ([text, message]) => {
  await expect(load(text)).rejects.toMatchObject({ code: 'config', message: expect.stringContaining(message) });
});

test.for([
  ['size', `# ${'x'.repeat(1 << 20)}`, 'limit of 1 MB'],
  ['brackets', `a: ${'['.repeat(100_000)}`, 'limit of 64 levels'],
  ['brackets after items', `a: ${'[[],'.repeat(50_000)}`, 'limit of 64 levels'],
  ['dashes', '- '.repeat(100_000), 'limit of 64 levels'],
  ['keys', '? '.repeat(100_000), 'limit of 64 levels'],
  ['indentation', Array.from({ length: 900 }, (_, n) => `${' '.repeat(n)}a:`).join('\n'), 'limit of 64 levels'],
  [
    'aliases',
    `a0: &a0 x\n${Array.from({ length: 30 }, (_, n) => `a${n + 1}: &a${n + 1} [*a${n}, *a${n}]`).join('\n')}`,
    'alias',
  ],
  ['bytes that are no text', Buffer.from(CLEAN, 'utf16le'), 'save it as UTF-8'],
])('a file beyond the limit on %s is refused', async ([, text, message]) => {
  await expect(load(text)).rejects.toMatchObject({ code: 'config', message: expect.stringContaining(message) });
});

test('a line of dashes or brackets in a comment or a text is no nesting', async () => {
  expect((await load(`# ${'- '.repeat(70)}\nart: "${'['.repeat(70)}"\nworktree: yes`)).worktree).toBe(true);
});

test('a folder in place of the file is an error, not the defaults', async () => {
  mkdirSync(join(process.env.HERMES_HOME, 'config.yaml'), { recursive: true });
  await expect(loadSettings(resolveHome(), () => {})).rejects.toThrow('not a regular file');
});

test.for([
  [
    'worktrees:\n  archive_drity: no',
    ':2: ignored the unknown key worktrees.archive_drity. Did you mean worktrees.archive_dirty?',
  ],
  ['worktrees:\n  idleHours: {auto: 99}', 'Did you mean worktrees.idle_hours?'],
  ['worktrees:\narchive_dirty: no', 'Did you mean worktrees.archive_dirty?'],
  ['worktrees:\n  idle_hours:\n  named: 99', 'Did you mean worktrees.idle_hours.named?'],
  ['worktrees:\n  idle_hours:\n    archive_dirty: no', 'Did you mean worktrees.archive_dirty?'],
  ['worktrees.archive_dirty: no', 'Did you mean archive_dirty, indented under worktrees?'],
])('%j gets a warning', async ([text, message]) => {
  expect((await load(text)).warnings).toEqual([expect.stringContaining(message)]);
});

test("Hermes Agent's own keys are ignored in silence", async () => {
  const theirs = `_config_version: 12
model: {default: big, provider: auto, base_url: '', context_length: 200000, api_mode: chat}
providers: {}
toolsets: [hermes-cli]
agent: {max_turns: 60, verbose: false, reasoning_effort: '', personalities: {a: b, a: c}}
terminal: {backend: local, cwd: ., timeout: 30, lifetime_seconds: 300, env_passthrough: []}
memory: {memory_enabled: true}
delegation: {model: '', max_iterations: -1}
`;
  expect(await load(theirs)).toMatchObject({ agent: { maxTurns: 60 }, terminal: { timeoutSeconds: 30 }, warnings: [] });
});

test('a provider or reasoning level that we lack names its line, and stops only the agent', async () => {
  await load('model:\n  default: big\n  provider: theirs\n');
  await expect(loadModel()).rejects.toThrow('config.yaml:3: model.provider must be one of');
  await load('model: big\nagent:\n  reasoning_effort: lots\n');
  await expect(loadModel()).rejects.toThrow('config.yaml:3: agent.reasoning_effort must be one of');
});

test('nothing sweeps or launches on a bad value', async () => {
  const repo = makeRepo();
  const tree = age(addTree(repo, 'old'), 1000);
  const file = join(writeConfig('worktrees:\n  idle_hours:\n    named: -1\n'), 'config.yaml');
  expect(await hermes(repo, ['worktree', 'prune'])).toMatchObject({
    exitCode: 1,
    stdout: '',
    stderr: expect.stringContaining(`error: ${file}:3: worktrees.idle_hours.named must be a number`),
  });
  await expect(sweepTrees({ repo })).rejects.toMatchObject({ code: 'config' });
  await expect(runCommand({ repo, command: ['true'] })).rejects.toMatchObject({ code: 'config' });
  writeConfig('');
  write(repo, { '.hermes/worktrees.yaml': 'trunk: [a, b]\n' });
  await expect(pruneTrees({ repo })).rejects.toThrow('worktrees.yaml:1: trunk must be text');
  expect(existsSync(tree)).toBe(true);

  write(repo, { '.hermes/worktrees.yaml': 'trunk: main\n' });
  await sweepTrees({ repo });
  expect(existsSync(tree)).toBe(false);
});
