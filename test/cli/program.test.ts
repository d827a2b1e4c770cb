import { existsSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { execa } from 'execa';
import { expect, test } from 'vitest';
import manifest from '../../package.json';
import { bin, hermes, hermesJson } from '../fixtures/cli.ts';
import { scriptedModel } from '../fixtures/model.ts';
import { addTree, git, makeRepo } from '../fixtures/repos/git.ts';
import { expectNoTrees, obeying, storedRows } from '../fixtures/runs.ts';
import { scratch, write } from '../fixtures/scratch.ts';

test('--version and --help go to stdout', async () => {
  expect(await hermes(scratch(), ['--version'])).toMatchObject({ exitCode: 0, stdout: manifest.version });
  expect(await hermes(scratch(), ['--help'])).toMatchObject({ exitCode: 0, stdout: expect.stringContaining('prune') });
});

test.for([
  [['-w'], 'There is no prompt'],
  [['-w', '-z', ' '], 'The prompt is empty'],
  [['-w', 'fix it'], '"fix it" is not a hermes command'],
  [['-w', '--'], 'There is no command'],
  [['-z', 'a', '--', 'true'], 'not both'],
  [['--yolo', '-m', 'big', '--', 'true'], '--model'],
  [['-z', 'a', '--query-file', 'b'], 'cannot be used with'],
  [['-z', 'a', 'chat', '-q', 'b'], 'one prompt'],
  [['-z', 'a', 'worktree', 'prune'], '--prompt'],
  [['-z', 'a', '--max-turns', '0'], 'whole number'],
  [['--name', '../x', '--', 'true'], 'cannot name a tree'],
  [['-p', '../x', 'worktree'], 'not a valid profile'],
  [['worktree', 'purne'], '"purne" is not a worktree command'],
  [['worktree', 'prune', '--older-than', '-1'], 'number of days'],
  [['worktree', '--api-key=sk-0123456789'], "'--api-key=***'"],
])('wrong usage exits with 2 and creates nothing: %j', async ([args, message]) => {
  const repo = makeRepo();
  const run = await hermes(repo, args);
  expect(run).toMatchObject({ exitCode: 2, stdout: '', stderr: expect.stringContaining(message) });
  expectNoTrees(repo);
});

test('an unreadable prompt file, and -w outside a repository, are errors that name the cause', async () => {
  const dir = write(scratch(), { latin1: Buffer.from('caf\xe9', 'latin1') });
  const failure = async (...args) => {
    const { exitCode, stderr } = await hermes(dir, args);
    return `${exitCode} ${stderr}`;
  };
  expect(await failure('--query-file', 'absent')).toMatch(/^1 error: .*absent: there is no such file\.$/);
  expect(await failure('--query-file', 'latin1')).toMatch(/^1 error: .*latin1: .*save it as UTF-8\.$/);
  expect(await failure('-w', '--', 'true')).toMatch(/^1 error: .*git repository/);
});

test('setup, doctor and a run use the profile, and leave the default one alone', async () => {
  const repo = makeRepo();
  let accepted = 'sk-work-0123456789';
  const model = await scriptedModel((request, n) => {
    if (model.headers[n].authorization !== `Bearer ${accepted}`) return { status: 401 };
    return n < 2 ? obeying(request) : { text: 'OK' };
  });
  const flags = ['--base-url', model.url, '--model', 'big', '--api-key', '-'];
  await hermesJson(repo, ['-p', 'work', 'setup', ...flags], { input: `${accepted}\n` });
  const { ok, checks } = await hermesJson(repo, ['doctor', '-p', 'work']);
  expect(ok).toBe(true);
  expect(checks).toContainEqual({
    name: 'model',
    status: 'ok',
    detail: expect.stringContaining(`big at ${model.url} answers and calls tools`),
  });
  expect(await hermes(repo, ['-p', 'work', '-z', 'Hi'])).toMatchObject({ exitCode: 0, stdout: 'OK' });
  expect(storedRows('SELECT model FROM sessions', join(process.env.HERMES_HOME, 'profiles/work'))).toEqual([
    { model: 'big' },
  ]);
  for (const name of ['config.yaml', '.env', 'state.db']) {
    expect(existsSync(join(process.env.HERMES_HOME, name))).toBe(false);
  }

  accepted = 'another';
  const refused = await hermes(repo, ['-p', 'work', 'doctor']);
  expect(refused).toMatchObject({ exitCode: 1, stdout: expect.stringMatching(/^model +failed .*key/m) });
  expect(refused.stdout).not.toContain('0123456789');
});

test("a mistyped profile is an error, since the defaults may sweep more than the user's settings", async () => {
  write(process.env.HERMES_HOME, { 'profiles/careful/config.yaml': 'worktrees: {archive_dirty: false}\n' });
  const run = await hermes(makeRepo(), ['-p', 'carefull', 'worktree', 'prune']);
  expect(run).toMatchObject({ exitCode: 1, stderr: expect.stringMatching(/no profile "carefull".*careful\b/s) });
});

test('bash completes commands, flags, trees and branches', async () => {
  const [repo, path] = [makeRepo(), scratch()];
  addTree(repo, 'fix-login');
  git(repo, 'branch', 'hermes/$(reset)');
  symlinkSync(bin, join(path, 'hermes'));
  const script = `eval "$(hermes completion bash)"
    try() { COMP_WORDS=(hermes "$@"); COMP_CWORD=$#; _hermes; echo "\${COMPREPLY[*]}"; }
    complete -p hermes; try workt; try worktree prune --dr; try worktree rm f; try -w --base hermes/; try -w -- wor`;
  const { stdout } = await execa('bash', ['-c', script], { cwd: repo, env: { PATH: `${path}:${process.env.PATH}` } });
  expect(stdout.split('\n')).toEqual([
    'complete -o default -F _hermes hermes',
    'worktree',
    '--dry-run',
    'fix-login',
    'hermes/fix-login',
    '',
  ]);
});
