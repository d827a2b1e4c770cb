/** The merge queue: batches against one check for each lane, and how `status` and `land` grow with the lanes. */
import fs from 'node:fs';
import path from 'node:path';
import type { LandReport } from '../../src/index.js';
import type { FigureRow } from './gateway.js';
import { expectCount, type Lab } from './lab.js';
import { numbered, synthetic } from './repos.js';

export async function withLanes(
  lab: Lab,
  name: string,
  commands: readonly string[],
  files: Record<string, string> = {},
): Promise<string> {
  const { repo } = synthetic(lab, name, { files: 100 });
  for (const [file, text] of Object.entries(files)) fs.writeFileSync(path.join(repo, file), text);
  lab.git(repo, ['add', '.']);
  lab.git(repo, ['commit', '--quiet', '--allow-empty', '--message=Start']);
  const lanes = path.join(lab.dir, `${name}.json`);
  fs.writeFileSync(lanes, JSON.stringify(commands.map((command, at) => ({ name: `lane-${at}`, command }))));
  await lab.hermes(repo, ['run', lanes]);
  await lab.settle();
  return repo;
}

/** It exits with 1 if a lane is set aside. */
async function land(lab: Lab, repo: string, flags: readonly string[]): Promise<LandReport & { seconds: number }> {
  const args = [
    '-c',
    '"$@" || [ $? = 1 ]',
    'sh',
    process.execPath,
    process.env.HERMES_BIN ?? '',
    'land',
    '--all',
    '--json',
    ...flags,
  ];
  const { seconds, stdout } = await lab.time(repo, 'sh', args);
  return { ...(JSON.parse(stdout) as LandReport), seconds };
}

const landedIn = ({ lanes }: LandReport): number => lanes.filter(({ status }) => status === 'landed').length;
const BAD = [17, 52, 83];

export const LANDING_ROWS: FigureRow[] = [
  {
    id: 'batches',
    async measure(lab) {
      const commands = numbered('file', 100).map((file, at) => `touch ${file}${BAD.includes(at) ? '.bad' : ''}`);
      const check = ['--check', 'sleep 5; ! ls *.bad'];
      const [one, other] = [await withLanes(lab, 'batched', commands), await withLanes(lab, 'single', commands)];
      const [batched, single] = [await land(lab, one, check), await land(lab, other, [...check, '--batch', '1'])];
      for (const report of [batched, single]) expectCount('landed lanes', landedIn(report), 97);
      expectCount(
        'different trunks',
        new Set([one, other].map((repo) => lab.git(repo, ['rev-parse', 'main^{tree}']))).size,
        1,
      );
      const ratio = batched.seconds / single.seconds;
      const measured = `${batched.seconds.toFixed(0)} s and ${batched.checks} checks, against ${single.seconds.toFixed(0)} s and ${single.checks} with \`--batch 1\`: ${ratio.toFixed(2)}×`;
      return [
        {
          work: '`land --all`, 100 lanes of which 3 are bad, with a check of 5 s',
          measured,
          target: '≤ 0.4×',
          met: ratio <= 0.4,
        },
      ];
    },
  },
  {
    id: 'growth',
    async measure(lab) {
      const at = async (amount: number): Promise<[number, number, number]> => {
        const commands = numbered('line', amount).map(
          (line) => `sed -i.old 's/^${line}$/${line} edited/' shared; rm shared.old`,
        );
        const repo = await withLanes(lab, `of-${amount}`, commands, { shared: numbered('line', 200).join('\n\n\n\n') });
        const [first, again] = [await lab.hermes(repo, ['status']), await lab.hermes(repo, ['status'])];
        lab.resetHome();
        const report = await land(lab, repo, []);
        expectCount('landed lanes', landedIn(report), amount);
        return [first.seconds, again.seconds, report.seconds];
      };
      const [few, many] = [await at(20), await at(200)];
      return [
        'The first `status`, when 20 and when 200 lanes edit one file',
        '`status` again',
        '`land --all` of those, with no check and no cache',
      ].map((work, row) => {
        const ratio = (many[row] ?? 0) / (few[row] ?? 1);
        const measured = `${few[row]?.toFixed(2)} s and ${many[row]?.toFixed(2)} s: ${ratio.toFixed(1)}×`;
        return { work, measured, target: row > 0 ? '≤ 12×' : 'none', met: row === 0 || ratio <= 12 };
      });
    },
  },
];
