/** The promise itself: a hundred agents on a real project, with nobody watching. It needs Linux. */
import path from 'node:path';
import type { Figure, FigureRow } from '../gateway.js';
import { expectCount } from '../lab.js';
import { audit, sizeMb } from './audit.js';
import { execaProject } from './execa.js';
import { type Done, type Fleet, runByHand, runWithHermes } from './run.js';
import { stageTasks } from './tasks.js';

const [TASKS, JOBS, REPLY_MS] = [100, 16, 3000];
const MOST = { time: 0.6, disk: 0.2, memoryMb: 500, growth: 0.05 };

const describe = ({ seconds, diskMb, counts }: Done): string =>
  `${seconds.toFixed(0)} s, ${diskMb.toFixed(0)} MB of disk at the peak, ${counts.checks} checks (${counts.flaky} flaky)`;

export const fleetRow = (mirror: string | undefined, runs: number): FigureRow => ({
  id: 'fleet',
  async measure(lab) {
    if (!mirror) throw new Error('The row fleet needs --mirror, with a clone of sindresorhus/execa.');
    // The other rows turn it off, which a user would not.
    lab.git(lab.dir, ['config', '--global', '--unset', 'gc.auto']);
    const project = await execaProject(lab, mirror, TASKS);
    const tasks = stageTasks(lab, project);
    const inCopy = async <T>(work: (fleet: Fleet) => Promise<T>): Promise<T> => {
      const repo = path.join(lab.dir, 'repo');
      lab.run('/', 'rm', ['-rf', repo, path.join(lab.dir, 'trees')]);
      lab.run('/', 'cp', ['-a', project.repo, repo]);
      lab.resetHome();
      await lab.settle();
      return work({ lab, repo, tasks, jobs: JOBS, replyMs: REPLY_MS, bin: process.env.HERMES_BIN ?? '' });
    };
    const script = await inCopy(runByHand);
    const figures: Figure[] = [
      { work: 'The script', measured: `${describe(script)}; ${script.landed} landed`, target: 'none', met: true },
    ];
    for (let run = 1; run <= runs; run++) {
      const ours = await inCopy(async (fleet) => {
        const [before, done] = [sizeMb(fleet), await runWithHermes(fleet)];
        expectCount('kills', done.kills, 2);
        return { ...done, ...(await audit(fleet, done.report, before)) };
      });
      const [time, disk] = [ours.seconds / script.seconds, ours.diskMb / script.diskMb];
      figures.push({
        work: `\`run --land --fix\`, round ${run}`,
        measured: `${describe(ours)}, ${ours.counts.limited} rate limits; ${TASKS - ours.setAside} landed; ${time.toFixed(2)}× the time, ${disk.toFixed(3)}× the disk, ${ours.memoryMb.toFixed(0)} MB of memory, ${(100 * ours.growth).toFixed(1)}% more disk after a prune`,
        target: `≤ ${MOST.time}×, ≤ ${MOST.disk}×, < ${MOST.memoryMb} MB, ≤ ${100 * MOST.growth}%`,
        met: time <= MOST.time && disk <= MOST.disk && ours.memoryMb < MOST.memoryMb && ours.growth <= MOST.growth,
      });
    }
    return figures;
  },
});
