import { existsSync } from 'node:fs';
import { basename, join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { hermes, hermesJson } from '../fixtures/cli.ts';
import { tidyGateway, useShellModel } from '../fixtures/gateway.ts';
import { foreignTree } from '../fixtures/repos/foreign.ts';
import { addTree, git, makeRepo } from '../fixtures/repos/git.ts';
import { read } from '../fixtures/scratch.ts';
import { hasTmux, openTmux } from '../fixtures/tmux.ts';

async function prepare() {
  await useShellModel();
  tidyGateway();
  return makeRepo();
}

describe.skipIf(!hasTmux)('other trees, from a session', () => {
  test('/worktree switch moves the agent, and a tree that it only visited stays', async () => {
    const repo = await prepare();
    const [one, two] = ['one', 'two'].map((name) => addTree(repo, name));
    const terminal = await openTmux(repo, 'hermes -w --name own');
    await terminal.enter('/worktree switch onr', 'Did you mean one?');
    await terminal.enter('/worktree switch one', 'Removed own');
    await terminal.enter('echo $HERMES_TREE >here', /\n─ \d/);
    expect(read(one, 'here')).toBe('one\n');
    await terminal.idle();
    await terminal.enter('/worktree switch two');
    await terminal.enter('!echo "at $HERMES_TREE"', 'at two');
    await terminal.enter('/quit', /Kept \S*two/);
    await terminal.atShell();
    expect([one, two].map(existsSync)).toEqual([true, true]);
    const { stdout } = await hermes(repo, ['sessions', 'list']);
    expect(stdout).toMatch(new RegExp(`REPOSITORY +WHERE.*\\n.* ${basename(repo)} +two `));
  });

  test('/exec, /open and /worktree adopt', async () => {
    const repo = await prepare();
    addTree(repo, 'one');
    const terminal = await openTmux(repo, 'hermes', { env: { VISUAL: 'test -t 0 && touch opened && test -d' } });
    await terminal.enter(`/worktree adopt ${foreignTree(repo)}`, 'Adopted work, on theirs');
    await terminal.enter('/exec work -- cat notes.txt', /\nnotes\n/);
    await terminal.enter('/exec --all echo "in $HERMES_TREE"', /== one\nin one\n== work\nin work/);
    await terminal.enter('/open one', 'Opened ');
    expect(existsSync(join(repo, '.worktrees/one/opened'))).toBe(true);
  });

  test.for(['', '/new'])("/quit keeps a lane's tree that an exit would remove, after %j", async (first) => {
    const repo = await prepare();
    const task = 'echo x >x && git add x && git commit -qm x';
    const { session_id, path } = await hermesJson(repo, ['-w', '--name', 'lane', '-z', task]);
    git(repo, 'merge', '-q', 'hermes/lane');
    addTree(repo, 'other');
    const terminal = await openTmux(repo, `hermes --resume ${session_id}`);
    await terminal.enter('/worktree switch other', 'stays with it');
    if (first) await terminal.enter(first);
    await terminal.enter('!echo o$((1+1))k', 'o2k');
    await terminal.enter('/quit', /Kept \S*lane/);
    await terminal.atShell();
    expect(read(path, 'x')).toBe('x\n');
  });
});
