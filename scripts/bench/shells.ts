/** What one command costs in each shell. It is timed inside this process, as it runs inside a lane's. */
import fs from 'node:fs';
import path from 'node:path';
import { openTree } from '../../src/lifecycle/open-tree.js';
import { treeShell } from '../../src/lifecycle/tree-shell.js';
import { bareShell, type Shell } from '../../src/process/shell.js';
import { openWorkspace } from '../../src/worktree/workspace.js';
import { BACKENDS, isMissing, startBackend } from '../backend-servers.js';
import { type Figure, type FigureRow, inLab } from './gateway.js';
import { expectCount, type Lab } from './lab.js';
import { addTrees, numbered, synthetic } from './repos.js';

const ROUNDS = 31;
const MOST_SANDBOX_MS = 25;

async function time(shell: Shell, cwd: string, command: string): Promise<number> {
  const began = performance.now();
  const result = await shell.run(command, { cwd, env: process.env, onOutput() {} });
  expectCount('failed commands', result.end === 'exited' && result.exitCode === 0 ? 0 : 1, 0);
  return performance.now() - began;
}

const median = (values: number[]): number => values.toSorted((one, other) => one - other)[values.length >> 1] ?? 0;

async function measure(lab: Lab, repo: string, name: (typeof BACKENDS)[number]): Promise<Figure[]> {
  const backend = await startBackend(name);
  try {
    Object.assign(process.env, backend.env, backend.path && { PATH: `${backend.path}:${process.env.PATH}` });
    fs.mkdirSync(lab.home, { recursive: true });
    fs.writeFileSync(path.join(lab.home, 'config.yaml'), JSON.stringify({ terminal: backend.terminal }));
    const [workspace, began] = [await openWorkspace({ repo, home: lab.home }), performance.now()];
    const open = await openTree(workspace, { name });
    const shell = await treeShell(workspace, open.tree, 'agent');
    await time(shell, open.tree.path, 'true');
    const start = performance.now() - began;
    const over = async (command: string, before?: () => void): Promise<number> => {
      const extra: number[] = [];
      for (let round = 0; round < ROUNDS; round++) {
        const bare = await time(bareShell, path.join(lab.dir, 'twin'), command);
        before?.();
        extra.push((await time(shell, open.tree.path, command)) - bare);
      }
      return median(extra);
    };
    const commit = 'commit --quiet --allow-empty --message=More';
    const costs = [
      await over('true'),
      await over('true', () => lab.git(repo, commit.split(' '))),
      await over(`git ${commit}`),
    ];
    await open.end();
    const [plain = 0, busy = 0, committing = 0] = costs.map(Math.round);
    const measured = `+${plain} ms; +${busy} ms after trunk has moved; +${committing} ms for a commit; ${Math.round(start)} ms to the end of a new lane's first`;
    const isSandbox = name === 'bubblewrap';
    return [
      {
        work: `A command in ${name}`,
        measured,
        target: isSandbox ? `≤ +${MOST_SANDBOX_MS} ms` : 'none',
        met: !isSandbox || plain <= MOST_SANDBOX_MS,
      },
    ];
  } finally {
    backend.end();
  }
}

export const SHELL_ROW: FigureRow = {
  id: 'shells',
  async measure(lab) {
    const fixture = synthetic(lab, 'repo', { files: 1000 });
    synthetic(lab, 'twin', { files: 1000 });
    await addTrees(lab, fixture, numbered('hermes', 20));
    const figures: Figure[] = [];
    for (const name of BACKENDS.filter((one) => !isMissing(one)))
      figures.push(...(await inLab(lab, () => measure(lab, fixture.repo, name))));
    return figures;
  },
};
