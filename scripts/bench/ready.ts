/** A tree with its dependencies, on real projects, beside a copy of them and the package manager's own install. */
import fs from 'node:fs';
import os from 'node:os';
import path from 'node:path';
import type { Figure, FigureRow } from './gateway.js';
import { expectCount, type Lab, median } from './lab.js';

const FIND_INSTALLS = 'git ls-files -z -o -i --exclude-standard --directory | grep -zE "(^|/)node_modules/$"';

/** Each project is a clone whose packages are in the user's npm or pnpm cache. It is only read. */
export function readyRow(projects: readonly string[], runs: number): FigureRow {
  return {
    id: 'ready',
    async measure(lab) {
      const figures: Figure[] = [];
      for (const project of projects) figures.push(...(await measureProject(lab, project, runs)));
      return figures;
    },
  };
}

async function measureProject(lab: Lab, project: string, runs: number): Promise<Figure[]> {
  const name = JSON.parse(fs.readFileSync(path.join(project, 'package.json'), 'utf8')).name;
  const repo = fs.mkdtempSync(path.join(lab.dir, 'repo-'));
  lab.git(repo, ['clone', '--quiet', project, '.']);
  lab.git(repo, ['remote', 'remove', 'origin']);
  const manager = fs.existsSync(path.join(repo, 'pnpm-lock.yaml')) ? 'pnpm install --frozen-lockfile' : 'npm ci';
  const install = `${manager} --offline --ignore-scripts`;
  const usersOwn = { ...(process.env as Record<string, string>), HOME: os.homedir() };
  const timed = async (script: string, dir: string): Promise<number> => {
    await lab.settle();
    return (await lab.time(repo, 'sh', ['-ec', script, 'sh', dir], usersOwn)).seconds;
  };
  const kb = (...dirs: string[]): number[] =>
    lab
      .run(repo, 'du', ['-sk', ...dirs])
      .split('\n')
      .map((line) => Number.parseInt(line, 10));
  await timed(install, '');
  const installs = lab.run(repo, 'sh', ['-c', FIND_INSTALLS]).split('\0').filter(Boolean);
  const total = kb(...installs).reduce((sum, one) => sum + one, 0);

  const times: Record<'copy' | 'install' | 'ours' | 'first', number[]> = { copy: [], install: [], ours: [], first: [] };
  const add = 'git worktree add --quiet --detach "$1"';
  const launch = async (): Promise<[number, string]> => {
    await lab.settle();
    const { seconds, stdout } = await lab.hermes(repo, ['worktree', 'new']);
    expectCount('installs in the tree', Number(fs.existsSync(path.join(stdout.trim(), 'node_modules/.bin'))), 1);
    return [seconds, stdout.trim()];
  };
  let tree = '';
  for (let round = 0; round < runs; round++) {
    times.copy.push(
      await timed(`${add}; ${FIND_INSTALLS} | xargs -0 cp -a --parents -t "$1"`, `${repo}-copy-${round}`),
    );
    times.install.push(await timed(`${add}; cd "$1"; ${install}`, `${repo}-install-${round}`));
    const snapshots = path.join(repo, '.git/hermes/snapshots');
    if (round > 0) fs.renameSync(snapshots, `${repo}-snapshots-${round}`);
    times.first.push((await launch())[0]);
    const [seconds, made] = await launch();
    times.ours.push(seconds);
    tree = made;
  }
  await timed(add, `${repo}-plain`);
  // `du` counts a file once, under the first folder that has it.
  const [, ready = 0, plain = 0] = kb('.git/hermes/snapshots', tree, `${repo}-plain`);
  const [copy, own, ours, first] = [median(times.copy), median(times.install), median(times.ours), median(times.first)];
  const [s, mb] = [
    (seconds: number): string => `${seconds.toFixed(2)} s`,
    (amount: number): string => `${Math.round(amount / 1024)} MB`,
  ];
  return [
    {
      work: `${name}: a ready tree`,
      measured: `${s(ours)}; the first, with its snapshot, ${s(first)}. \`git worktree add\` with \`cp -a\`: ${s(copy)}; with \`${install}\`: ${s(own)}`,
      target: '≤ the copy',
      met: ours <= copy,
    },
    {
      work: `${name}: what its dependencies add`,
      measured: `${mb(ready - plain)} of ${mb(total)}: ${((100 * (ready - plain)) / total).toFixed(1)}%`,
      target: '≤ 10%',
      met: ready - plain <= total / 10,
    },
  ];
}
