/** How throughput grows with workers, when lanes mostly wait for the model. It needs redis-server. */
import { type ChildProcess, spawn } from 'node:child_process';
import { once } from 'node:events';
import fs from 'node:fs';
import net from 'node:net';
import path from 'node:path';
import type { RunReport } from '../../src/batch/report.js';
import { type Figure, type FigureRow, inLab } from './gateway.js';
import { expectCount, type Lab } from './lab.js';
import { numbered, synthetic } from './repos.js';

const [LANES, JOBS, REPLY_MS, TARGET] = [32, 2, 2000, 3.2];

async function started(child: ChildProcess, sign: string): Promise<ChildProcess> {
  await new Promise((resolve, reject) => {
    child.stdout?.on('data', (text: Buffer) => text.includes(sign) && resolve(text));
    child.once('error', reject).once('exit', () => reject(new Error(`${child.spawnargs.join(' ')} did not start.`)));
  });
  return child;
}

const stop = (child: ChildProcess): Promise<unknown> | false => child.kill() && once(child, 'exit');

/** From the submitter's start to its exit. The workers are up already, each with a home and a clone of its own. */
async function secondsWith(lab: Lab, url: string, workers: number): Promise<number> {
  const at = (name: string): string => path.join(lab.dir, `${workers}-${name}`);
  lab.git(lab.dir, [
    'clone',
    '--quiet',
    '--bare',
    synthetic(lab, `${workers}-source`, { files: 100 }).repo,
    at('remote'),
  ]);
  const clone = (name: string): string => lab.git(lab.dir, ['clone', '--quiet', at('remote'), at(name)]) + at(name);
  const fleet = numbered('worker', workers).map((name) => {
    fs.cpSync(path.join(lab.home, 'config.yaml'), path.join(at(`${name}-home`), 'config.yaml'));
    const args = [process.env.HERMES_BIN ?? '', 'worker', '--queue', url, '-j', `${JOBS}`];
    return spawn(process.execPath, args, {
      cwd: clone(name),
      env: { ...lab.env, HERMES_HOME: at(`${name}-home`) },
      stdio: ['ignore', 'pipe', 'ignore'],
    });
  });
  try {
    await Promise.all(fleet.map((child) => started(child, 'serves')));
    const prompts = numbered('lane', LANES).flatMap((name) => ['-z', `echo done >${name}`]);
    const { seconds, stdout } = await lab.hermes(clone('submitter'), ['run', '--queue', url, '--json', ...prompts]);
    expectCount(
      'passed lanes',
      (JSON.parse(stdout) as RunReport).lanes.filter(({ status, pushed }) => status === 'passed' && pushed).length,
      LANES,
    );
    return seconds;
  } finally {
    await Promise.all(fleet.map(stop));
    await lab.settle();
  }
}

async function throughput(lab: Lab): Promise<Figure[]> {
  const probe = net.createServer().listen(0, '127.0.0.1');
  await once(probe, 'listening');
  const { port } = probe.address() as net.AddressInfo;
  await once(probe.close(), 'close');
  const redis = await started(
    spawn('redis-server', ['--bind', '127.0.0.1', '--port', `${port}`, '--appendonly', 'yes'], { cwd: lab.dir }),
    'Ready to accept',
  );
  try {
    const url = `redis://127.0.0.1:${port}`;
    const [one, four] = [await secondsWith(lab, url, 1), await secondsWith(lab, url, 4)];
    const work = `${LANES} lanes that each wait ${(2 * REPLY_MS) / 1000} s for the model, on 4 workers and on 1, at \`-j ${JOBS}\``;
    return [
      {
        work,
        measured: `${four.toFixed(1)} s and ${one.toFixed(1)} s: ${(one / four).toFixed(2)}×`,
        target: `≥ ${TARGET}×`,
        met: one / four >= TARGET,
      },
    ];
  } finally {
    await stop(redis);
  }
}

export const QUEUE_ROWS: FigureRow[] = [{ id: 'queue', measure: (lab) => inLab(lab, () => throughput(lab), REPLY_MS) }];
