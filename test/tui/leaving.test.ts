import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { hermes, hermesJson, until } from '../fixtures/cli.ts';
import { gate, tidyGateway, useShellModel } from '../fixtures/gateway.ts';
import { makeRepo, refsUnder } from '../fixtures/repos/git.ts';
import { storedRows } from '../fixtures/runs.ts';
import { read, write } from '../fixtures/scratch.ts';
import { hasTmux, openTmux } from '../fixtures/tmux.ts';

async function leaveWithWork() {
  const repo = makeRepo();
  await useShellModel();
  tidyGateway();
  const terminal = await openTmux(repo, 'hermes -w --name one');
  await terminal.enter('!echo work >notes.txt\r/title Mine', /\nMine/);
  terminal.keys('C-d');
  await terminal.see(/one has unfinished work.*notes.txt[\s\S]*\[K\/a\/d\]/);
  return { repo, terminal, notes: join(repo, '.worktrees/one/notes.txt') };
}

describe.skipIf(!hasTmux)('leaving', () => {
  test('of two terminals, one is killed mid-turn, and -c there shows the finished answer', async () => {
    const [repo, wait] = [makeRepo(), gate()];
    await useShellModel();
    tidyGateway();
    const [one, two] = await Promise.all([openTmux(repo, 'hermes -w'), openTmux(repo, 'hermes -w')]);
    await one.enter(`${wait.command}; echo fin$((1+1))shed | tee out`);
    await wait.reached();
    process.kill(one.pid(), 'SIGKILL');
    await one.atShell();
    wait.open();
    await until(() => storedRows("SELECT 1 FROM turns WHERE status = 'ended'").length === 1);
    await two.enter('echo new$((1+1))r', /\n─ \d/);
    expect(await one.enter('hermes -c', /Resuming[\s\S]*☤ Hermes\nfin2shed/)).not.toContain('new2r');
    await one.enter('!cat out', /cat out\nfin2shed/);

    // A closed window detaches as well, and its clean tree goes.
    two.close();
    await until(async () => (await hermesJson(repo, ['worktree', 'list'])).trees.length === 1);
  });

  test('Enter keeps unfinished work, and so does any other text', async () => {
    const { terminal, notes } = await leaveWithWork();
    await terminal.enter('and also', 'Not sent: and also');
    await terminal.enter('', /Kept .*one[\s\S]*Mine: .*0 messages.*\nResume with: hermes --resume \d/);
    expect(read(notes)).toBe('work\n');
  });

  test.each([
    ['a', 'Archived and removed one', 1],
    ['d\ry', 'Discarded one', 0],
  ])('%j removes the tree, and it can be restored', async (keys, said, archives) => {
    const { repo, terminal, notes } = await leaveWithWork();
    for (const [at, line] of keys.split('\r').entries())
      await terminal.enter(line, at === 0 && keys.length > 1 ? 'Discard it?' : said);
    expect(await terminal.atShell()).not.toContain('Kept');
    expect([existsSync(notes), refsUnder(repo, 'refs/hermes/archive').length]).toEqual([false, archives]);
    await hermesJson(repo, ['worktree', 'restore', /restore (\S+)/.exec(terminal.all())[1]]);
    expect(read(notes)).toBe('work\n');
  });

  test('it asks again if the work has changed since it asked', async () => {
    const { repo, terminal } = await leaveWithWork();
    write(repo, { '.worktrees/one/later.txt': 'x' });
    await terminal.enter('a', /changed since you were asked, in later.txt/);
    expect(read(repo, '.worktrees/one/later.txt')).toBe('x');
  });

  test('a tree that went while the question stood is not called kept', async () => {
    const { repo, terminal } = await leaveWithWork();
    await hermesJson(repo, ['worktree', 'remove', 'one']);
    await terminal.enter('k', 'removed meanwhile');
    expect(await terminal.atShell()).not.toContain('Kept');
  });

  test('a late answer does not remove another tree of the same name', async () => {
    const { repo, terminal } = await leaveWithWork();
    await hermes(repo, ['worktree', 'remove', 'one', '--discard']);
    const { path } = await hermesJson(repo, ['worktree', 'new', 'one']);
    write(path, { theirs: 'x' });
    await terminal.enter('a', 'nothing was changed');
    expect(read(path, 'theirs')).toBe('x');
  });
});
