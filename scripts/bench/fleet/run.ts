/** Does the fleet's tasks: with one `hermes run --land --fix` that is killed twice, or with the script that a user would write. */
import fs from 'node:fs';
import path from 'node:path';
import { execa } from 'execa';
import type { RunReport } from '../../../src/index.js';
import type { Lab } from '../lab.js';
import { type Agents, promptOf, REPLIES_PER_TASK, startAgents } from './agents.js';
import { CHECK, type Task } from './tasks.js';

export interface Fleet {
  lab: Lab;
  repo: string;
  tasks: readonly Task[];
  jobs: number;
  replyMs: number;
  /** The CLI. */
  bin: string;
}

export interface Done extends Pick<Agents, 'counts'> {
  seconds: number;
  /** The most that the file system had in use, over what it had at the start. */
  diskMb: number;
  /** The most that all processes of the CLI had at once. */
  memoryMb: number;
}

/** As shares of the tasks that have begun. */
const KILLED_AT = [0.4, 0.8];
const SAMPLE_MS = 1000;

async function measure<T>(
  { lab, tasks, replyMs, bin }: Fleet,
  work: (agents: Agents) => Promise<T>,
): Promise<T & Done> {
  const usedMb = (): number => {
    const { blocks, bfree, bsize } = fs.statfsSync(lab.dir);
    return ((blocks - bfree) * bsize) / 2 ** 20;
  };
  const [agents, before, began] = [await startAgents(tasks, replyMs), usedMb(), performance.now()];
  const peaks = { diskMb: 0, memoryMb: 0 };
  const timer = setInterval(() => {
    const ours = lab
      .run('/', 'ps', ['-Aww', '-o', 'rss=,args='])
      .split('\n')
      .filter((line) => line.includes(bin));
    peaks.memoryMb = Math.max(peaks.memoryMb, ours.reduce((sum, line) => sum + Number.parseInt(line, 10), 0) / 1024);
    peaks.diskMb = Math.max(peaks.diskMb, usedMb() - before);
  }, SAMPLE_MS);
  try {
    lab.resetHome(agents.config);
    return { ...(await work(agents)), ...peaks, counts: agents.counts, seconds: (performance.now() - began) / 1000 };
  } finally {
    clearInterval(timer);
    agents.close();
  }
}

export function runWithHermes(fleet: Fleet): Promise<Done & { report: RunReport; kills: number }> {
  const { lab, repo, tasks, jobs, bin } = fleet;
  const [file, log] = [path.join(lab.dir, 'lanes.json'), path.join(lab.dir, 'run.log')];
  fs.writeFileSync(
    file,
    JSON.stringify({ check: CHECK, lanes: tasks.map((task) => ({ name: task.name, prompt: promptOf(task) })) }),
  );
  return measure(fleet, async ({ url, begun }) => {
    for (let kills = 0; ; kills++) {
      const args = [bin, 'run', file, '--land', '--fix', '--json', '-j', `${jobs}`, ...(kills > 0 ? ['--resume'] : [])];
      const run = execa(process.execPath, args, {
        ...{ cwd: repo, env: { ...lab.env, FLEET_URL: url }, extendEnv: false, reject: false },
        ...{ stdin: 'ignore', stderr: { file: log, append: true } },
      });
      const timer = setInterval(() => begun.size >= (KILLED_AT[kills] ?? 2) * tasks.length && run.kill('SIGKILL'), 50);
      const { signal, stdout } = await run.finally(() => clearInterval(timer));
      if (signal === 'SIGKILL') continue;
      if (!stdout) throw new Error(`The run gave no report:\n${fs.readFileSync(log, 'utf8').slice(-2000)}`);
      return { report: JSON.parse(stdout) as RunReport, kills };
    }
  });
}

/** It has no agent to run, meets no rate limit, is never killed, mends nothing and clears nothing up. */
const BY_HAND = String.raw`tasks=$1 jobs=$2; export tasks wait=$3; shift 3
work() {
  add() { git worktree add -q -B "$1" "../trees/$1" main; }
  { add "$1" || add "$1"; } && cp -a node_modules "../trees/$1" && cd "../trees/$1" && sleep "$wait" || return 255
  bash "$tasks/$1"; git add -A; git commit -qm "$1"
  { ${CHECK} || ${CHECK}; } && touch "$tasks/$1.passed"
  return 0
}
export -f work
printf '%s\n' "$@" | xargs -n 1 -P "$jobs" bash -c 'work "$0"' >&2 || exit
for task; do
  [ -e "$tasks/$task.passed" ] || continue
  git merge -q --no-ff --no-edit "$task" >&2 || { git merge --abort; continue; }
  if { ${CHECK} || ${CHECK}; } >&2; then echo "$task"; else git reset -q --hard HEAD^; fi
done`;

export function runByHand(fleet: Fleet): Promise<Done & { landed: number }> {
  const { lab, repo, tasks, jobs, replyMs } = fleet;
  const dir = fs.mkdtempSync(path.join(lab.dir, 'tasks-'));
  for (const { name, command } of tasks) fs.writeFileSync(path.join(dir, name), command);
  const args = [
    '-c',
    BY_HAND,
    'bash',
    dir,
    `${jobs}`,
    `${(REPLIES_PER_TASK * replyMs) / 1000}`,
    ...tasks.map(({ name }) => name),
  ];
  return measure(fleet, async ({ url }) => ({
    landed: (await lab.time(repo, 'bash', args, { FLEET_URL: url })).stdout.split('\n').length - 1,
  }));
}
