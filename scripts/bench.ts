/** Measures each row side by side with its baseline, and prints the tables of docs/performance.md. */

import fs from 'node:fs';
import os from 'node:os';
import path from 'node:path';
import { parseArgs } from 'node:util';
import { CACHE_ROW } from './bench/cache.js';
import { CHECKPOINT_ROWS } from './bench/checkpoint.js';
import { DASHBOARD_ROW } from './bench/dashboard.js';
import { fleetRow } from './bench/fleet/row.js';
import { GATEWAY_ROWS } from './bench/gateway.js';
import { Lab, median } from './bench/lab.js';
import { LANDING_ROWS } from './bench/landing.js';
import { LANE_ROWS } from './bench/lanes.js';
import { QUEUE_ROWS } from './bench/queue.js';
import { readyRow } from './bench/ready.js';
import { ROWS, type Round } from './bench/rows.js';
import { SCALE_ROWS } from './bench/scale.js';
import { SHELL_ROW } from './bench/shells.js';
import { TERMINAL_ROWS } from './bench/terminal.js';

const MAX_PEAK_MB = 300;
const MAX_RUN_MB = 400;
const MAX_GROWTH = 10;
const FIGURE_ROWS = [
  CACHE_ROW,
  SHELL_ROW,
  ...LANDING_ROWS,
  ...GATEWAY_ROWS,
  ...TERMINAL_ROWS,
  DASHBOARD_ROW,
  ...QUEUE_ROWS,
];
const ids = [...ROWS, ...CHECKPOINT_ROWS, ...LANE_ROWS, ...FIGURE_ROWS, ...SCALE_ROWS]
  .map(({ id }) => id)
  .concat('ready', 'fleet');
const USAGE = `Usage: npm run bench -- [ROW…] [--mirror DIR] [--peer PROGRAM] [--project DIR]… [--runs N] [--scale] [--keep]
  ROW       ${ids.join(', ')}
  --mirror  a mirror clone of max-sixty/worktrunk; the rows on real branches are skipped without it
            For the row fleet, which runs only if it is named: a clone of sindresorhus/execa
  --peer    the wt program of @nekocode/agent-worktree
  --project an installed npm or pnpm project, for the row ready (default: this one)
  --runs    rounds for each median (default: 3)
  --scale   also run the rows at ten times the usual size
  --keep    leave the scratch repositories, to profile in`;

function readArguments(): {
  named: string[];
  mirror?: string;
  peer?: string;
  project?: string[];
  runs: number;
  scale?: boolean;
  keep?: boolean;
} {
  try {
    const [text, flag] = [{ type: 'string' }, { type: 'boolean' }] as const;
    const options = {
      mirror: text,
      peer: text,
      project: { ...text, multiple: true } as const,
      runs: text,
      scale: flag,
      keep: flag,
    };
    const { values, positionals } = parseArgs({ allowPositionals: true, options });
    const unknown = positionals.find((id) => !ids.includes(id));
    if (unknown) throw new Error(`There is no row "${unknown}".`);
    if (!/^[1-9]\d*$/.test(values.runs ?? '3')) throw new Error('--runs takes a whole number, 1 or more.');
    const [mirror, peer] = [values.mirror, values.peer].map((file) => file && fs.realpathSync(file));
    return { ...values, named: positionals, mirror, peer, runs: Number(values.runs ?? 3) };
  } catch (error) {
    console.error(`${(error as Error).message}\n${USAGE}`);
    process.exit(2);
  }
}

const { named, mirror, peer, project, runs, scale, keep } = readArguments();
const projects = (project ?? [path.join(process.env.HERMES_BIN ?? '', '../..')]).map((dir) => path.resolve(dir));
const scratch = fs.realpathSync(fs.mkdtempSync(path.join(os.tmpdir(), 'hermes-bench-')));
process.on('SIGINT', () => process.exit(130));
process.on('exit', () =>
  keep ? console.error(`Kept ${scratch}`) : fs.rmSync(scratch, { recursive: true, force: true }),
);

async function measure<T>(id: string, rounds: number, prepare: (lab: Lab) => Promise<() => Promise<T>>): Promise<T[]> {
  fs.mkdirSync(path.join(scratch, id));
  const lab = new Lab(path.join(scratch, id));
  const round = await prepare(lab);
  await lab.settle();
  const results: T[] = [];
  while (results.length < rounds) results.push(await round());
  if (!keep) lab.run('/', 'rm', ['-rf', lab.dir]);
  return results;
}

const shown = (seconds: number): string =>
  seconds < 1 ? `${Math.round(seconds * 1000)} ms` : `${seconds.toFixed(2)} s`;
const line = (cells: readonly string[]): void => console.log(`| ${cells.join(' | ')} |`);
function heading(cells: readonly string[]): void {
  console.log();
  line(cells);
  console.log(`|${'---|'.repeat(cells.length)}`);
}
function verdict(text: string, met: boolean): string {
  if (!met) process.exitCode = 1;
  return met ? text : `${text}, **missed**`;
}

const git = new Lab(scratch).git(scratch, ['version']);
const machine = `${os.availableParallelism()} cores of ${os.cpus()[0]?.model}, ${os.type()} ${os.arch()}`;
console.log(`${machine}, Node ${process.version}, ${git}. Medians of ${runs}.`);

const rows = [...ROWS, ...CHECKPOINT_ROWS, ...LANE_ROWS].filter(({ id }) => named.length === 0 || named.includes(id));
if (rows.length > 0) heading(['Work', 'Baseline', 'Its time', 'Ours', 'Ratio', 'Target', ...(peer ? ['Peer'] : [])]);
for (const row of rows) {
  if (row.needsMirror && !mirror) {
    line([row.work, row.baseline, 'skipped: needs --mirror']);
    continue;
  }
  const rounds = runs * (row.repeat ?? 1) + 1;
  // The first round only warms the file cache.
  const [, ...results] = await measure(row.id, rounds, (lab) =>
    row.prepare({ lab, mirror: mirror ?? '', peer, rounds }),
  );
  const of = (who: keyof Round): number => median(results.flatMap((round) => round[who] ?? []));
  const peak = Math.max(...results.map(({ peakMb = 0 }) => peakMb));
  const ratio = of('ours') / of('baseline');
  line([
    ...[
      row.work,
      row.baseline,
      shown(of('baseline')),
      shown(of('ours')) + (peak ? verdict(`, ${Math.round(peak)} MB`, peak < MAX_RUN_MB) : ''),
      `${ratio.toPrecision(2)}×`,
    ],
    verdict(`≤ ${row.target}×`, ratio <= row.target),
    ...(peer ? [of('peer') ? shown(of('peer')) : ''] : []),
  ]);
}

const gatewayRows = [readyRow(projects, runs), ...FIGURE_ROWS, fleetRow(mirror, runs)].filter(
  ({ id }) => (named.length === 0 && id !== 'fleet') || named.includes(id),
);
if (gatewayRows.length > 0) heading(['Work', 'Measured', 'Target']);
for (const row of gatewayRows) {
  const figures = await measure(row.id, 1, async (lab) => () => row.measure(lab));
  for (const { work, measured, target, met } of figures.flat()) line([work, measured, verdict(target, met)]);
}

const scaleRows = SCALE_ROWS.filter(({ id }) => named.includes(id) || scale);
if (scaleRows.length > 0) heading(['Work', 'Time', 'At a tenth of the size', 'Growth', 'Peak memory']);
for (const row of scaleRows) {
  const at = (times: number) => measure(`${row.id}-${times}`, runs, (lab) => row.prepare(lab, times));
  const [usual, large] = [await at(1), await at(10)];
  const [before = 0, after = 0] = [usual, large].map((costs) => median(costs.map(({ seconds }) => seconds)));
  const peak = Math.max(...large.map(({ peakMb }) => peakMb));
  line([
    ...[row.work, shown(after), shown(before)],
    verdict(`${(after / before).toFixed(1)}×`, after / before <= MAX_GROWTH),
    verdict(`${Math.round(peak)} MB`, peak < MAX_PEAK_MB),
  ]);
}
