import { execFileSync } from 'node:child_process';
import { describe, expect, test } from 'vitest';
import { readTreeLog } from '../../src/index.ts';
import { hermes, until } from '../fixtures/cli.ts';
import { tidyGateway, useShellModel } from '../fixtures/gateway.ts';
import { branches, makeRepo } from '../fixtures/repos/git.ts';
import { read } from '../fixtures/scratch.ts';
import { atTerminal, hasTerminal } from '../fixtures/terminal.ts';

/** It is the size of the index that counts, so long names stand in for many files. */
const largeRepo = () =>
  makeRepo({
    files: Object.fromEntries(Array.from({ length: 900 }, (_, n) => [`${'d'.repeat(200)}/${'f'.repeat(200)}${n}`, ''])),
  });
const isRunning = (words) => execFileSync('ps', ['-Aww', '-o', 'args=']).includes(words);
const LATER = 'checked and removed in the background';

describe.skipIf(!hasTerminal)('a large tree that looks untouched', () => {
  test('goes in the background at a terminal, and before the end in a script', async () => {
    const repo = largeRepo();
    expect((await hermes(repo, ['-w', '--', 'true'])).stderr).toContain('Removed hermes-');
    expect((await atTerminal(repo, ['-w', '--', 'true']).ended).screen).toContain(LATER);
    await until(() => branches(repo).length === 1);
    await useShellModel();
    tidyGateway();
    const terminal = atTerminal(repo, ['-w']);
    await terminal.on('❯', '/quit\r');
    expect((await terminal.ended).screen).toContain(LATER);
    await until(() => branches(repo).length === 1);
  });

  test.each([
    ['an edit', 'echo more >>README.md'],
    ['a new file', 'mkdir new; touch new/file'],
    ['a staged file', 'touch file; git add file'],
    ['a commit', 'git commit -q --allow-empty -m Work'],
  ])('is not one with %s, whose user is told at once where that is', async (_, command) => {
    const { screen } = await atTerminal(largeRepo(), ['-w', '--', 'sh', '-c', command]).ended;
    expect(screen).toContain('Kept ');
    expect(screen).not.toContain(LATER);
  });

  test('stays if it has an edit of the same size, from the second in which it was made', async () => {
    const repo = largeRepo();
    await atTerminal(repo, ['--name', 'hermes-mine', '--', 'sh', '-c', 'printf X 1<>README.md; sleep 1.1']).ended;
    await until(async () => !isRunning(`__leave hermes-mine --repo ${repo}`));
    expect(read(repo, '.worktrees/hermes-mine/README.md')).toMatch(/^X/);
  });

  test('stays if it has an edit that `git status` does not show', async () => {
    const repo = largeRepo();
    const hide = 'git update-index --assume-unchanged README.md; echo hidden >README.md';
    expect((await atTerminal(repo, ['--name', 'hermes-mine', '--', 'sh', '-c', hide]).ended).screen).toContain(LATER);
    await until(async () => (await readTreeLog({ repo })).some(({ action }) => action === 'keep-dirty'));
    expect(read(repo, '.worktrees/hermes-mine/README.md')).toBe('hidden\n');
  });
});
