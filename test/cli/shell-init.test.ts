import { mkdirSync, renameSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { execa } from 'execa';
import { describe, expect, test } from 'vitest';
import { bin, hermes, hermesJson } from '../fixtures/cli.ts';
import { lacks } from '../fixtures/faults/abilities.ts';
import { addTree, makeRepo } from '../fixtures/repos/git.ts';
import { scratch } from '../fixtures/scratch.ts';
import { hasTmux, openTmux } from '../fixtures/tmux.ts';

const SHELLS = {
  bash: { start: 'bash --norc', init: (name) => `eval "$(${name} shell-init bash)"`, status: '$?' },
  zsh: { start: 'zsh -f', init: (name) => `eval "$(${name} shell-init zsh)"`, status: '$?' },
  fish: { start: 'fish --no-config', init: (name) => `${name} shell-init fish | source`, status: '$status' },
};

describe.for(Object.keys(SHELLS))('%s', (shell) => {
  const { start, init, status } = SHELLS[shell];
  const run = (cwd, script, name = 'hermes') => {
    const [path, [program, ...flags]] = [scratch(), start.split(' ')];
    symlinkSync(bin, join(path, name));
    const env = { PATH: `${path}:${process.env.PATH}`, LC_ALL: 'C.UTF-8' };
    return execa(program, [...flags, '-c', `${init(name)}\n${script}`], { cwd, env, stdin: 'ignore' });
  };

  test.skipIf(lacks(shell))('cd goes there, whatever is in the path', async () => {
    const parent = join(scratch(), `-a b'c"$(touch x)\`y\`*[é]\\n;\n%s`);
    mkdirSync(parent);
    const repo = join(parent, 'repo');
    renameSync(makeRepo(), repo);
    const [one, two] = ['one', 'two'].map((name) => addTree(repo, name));
    expect((await run(repo, 'hermes cd one; pwd; hermes cd hermes/two; pwd')).stdout).toBe(`${one}\n${two}`);
  });

  test.skipIf(lacks(shell))('all else passes through, and a failure stays where it is', async () => {
    const repo = makeRepo();
    addTree(repo, 'one');
    const { stdout, stderr } = await run(
      repo,
      `hermes-wt cd onr; echo ${status}; hermes-wt cd; echo ${status}
       hermes-wt exec one -- sh -c 'printf "<%s>" "$@"; exit 5' sh 'a b' ''; echo ${status}
       hermes-wt cd --help; hermes-wt cd one --json; pwd`,
      'hermes-wt',
    );
    expect(stdout).toMatch(/^1\n2\n<a b><>5\nUsage: hermes cd.*"name": "one"/s);
    expect(stdout.split('\n').at(-1)).toBe(repo);
    expect(stderr).toMatch(/Did you mean one\?.*no terminal to pick/s);
  });

  test.skipIf(lacks(shell) || !hasTmux)('with no lane, a picker asks', async () => {
    const repo = makeRepo();
    for (const name of ['alpha', 'beta']) addTree(repo, name);
    const terminal = await openTmux(repo, `printf '\\n❯\\n'; ${start}`);
    await terminal.enter(init('hermes'));
    const pick = async (mark, ...keys) => {
      await terminal.enter(`clear; hermes cd; echo ${mark} ${status} $PWD`);
      await terminal.see(/› alpha.*\n {2}beta.*\n {2}the main checkout/, terminal.screen);
      terminal.keys(...keys);
      return new RegExp(`${mark} (\\d+ .*)`).exec(await terminal.see(new RegExp(`${mark} \\d+ /`)))[1];
    };
    expect(await pick('first', 'Down', 'Enter')).toBe(`0 ${repo}/.worktrees/beta`);
    expect(await pick('second', 'Escape')).toBe(`130 ${repo}/.worktrees/beta`);
    expect(await pick('third', 'm', 'a', 'i', 'n', 'Enter')).toBe(`0 ${repo}`);
  });
});

test('without the function, cd says how to get it', async () => {
  const repo = makeRepo();
  const path = addTree(repo, 'one');
  expect(await hermes(repo, ['cd', 'one'], { env: { SHELL: '/bin/fish' } })).toMatchObject({
    exitCode: 2,
    stdout: '',
    stderr: expect.stringContaining('hermes shell-init fish | source'),
  });
  expect(await hermesJson(repo, ['cd'])).toEqual({
    lanes: [{ name: 'one', path, branch: 'hermes/one' }],
    checkout: repo,
  });
  expect((await hermes(repo, ['shell-init', 'csh'])).exitCode).toBe(2);
});
