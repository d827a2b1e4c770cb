/** Judges what a fleet's run has left, with plain git and the check. Each function throws at what is not as promised. */
import assert from 'node:assert/strict';
import fs from 'node:fs';
import path from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import type { LaneReport, PruneReport, RunReport } from '../../../src/index.js';
import type { Fleet } from './run.js';
import { CHECK, type Task } from './tasks.js';

/** For the files of removed trees to be deleted. */
const GRACE_MS = 60_000;

function succeeds({ lab }: Fleet, cwd: string, script: string, input?: string): boolean {
  return lab.run(cwd, 'sh', ['-c', `if { ${script}; } >/dev/null 2>&1; then echo yes; fi`], input) === 'yes';
}

/** Of the repository and the home, without archives and snapshots of dependencies. */
export function sizeMb({ lab, repo }: Fleet): number {
  const sizeOf = (...dirs: string[]): number =>
    dirs
      .filter((dir) => fs.existsSync(dir))
      .reduce((sum, dir) => sum + Number.parseInt(lab.run('/', 'du', ['-sk', dir]), 10), 0);
  return (
    (sizeOf(repo, lab.home) - sizeOf(path.join(repo, '.git/hermes/snapshots'), path.join(lab.home, 'archive'))) / 1024
  );
}

async function expectNoProcess({ lab }: Fleet): Promise<void> {
  const isOurs = (pid: string): boolean => {
    try {
      return `${fs.readlinkSync(`/proc/${pid}/cwd`)}${fs.readFileSync(`/proc/${pid}/environ`)}`.includes(lab.dir);
    } catch {
      return false;
    }
  };
  const left = (): string[] => fs.readdirSync('/proc').filter((name) => /^\d+$/.test(name) && isOurs(name));
  for (const until = Date.now() + GRACE_MS; left().length > 0 && Date.now() < until; ) await sleep(100);
  assert.deepEqual(
    left().map((pid) => fs.readFileSync(`/proc/${pid}/cmdline`, 'utf8')),
    [],
    'Processes are left.',
  );
}

/** How it fares with the commit `onto`, found out afresh. */
function faultOf(fleet: Fleet, head: string, onto: string): 'conflict' | 'check-failed' | undefined {
  const { lab, repo } = fleet;
  const dir = path.join(lab.dir, 'trial');
  lab.git(repo, ['worktree', 'add', '--quiet', '--detach', dir, onto]);
  try {
    fs.symlinkSync(path.join(repo, 'node_modules'), path.join(dir, 'node_modules'));
    if (!succeeds(fleet, dir, `git merge --no-edit ${head}`)) return 'conflict';
    return succeeds(fleet, dir, CHECK) ? undefined : 'check-failed';
  } finally {
    lab.git(repo, ['worktree', 'remove', '--force', dir]);
  }
}

const REASONS = { conflict: 'conflicts are unresolved', 'check-failed': 'its check failed' };

const filesOf = ({ patch }: Task): string[] => patch.match(/^diff --git .*/gm) ?? [];

/** Returns the lanes that have not landed. */
function expectTrueResults(fleet: Fleet, { lanes, landings = [], errors }: RunReport): LaneReport[] {
  const { repo, tasks } = fleet;
  assert.deepEqual(errors, []);
  assert.ok(succeeds(fleet, repo, `${CHECK} && test -z "$(git status --porcelain)"`), 'Trunk is not green and clean.');
  return tasks.flatMap((task) => {
    const [lane, landing] = [
      lanes.find(({ name }) => name === task.name),
      landings.find(({ name }) => name === task.name),
    ];
    assert.ok(lane?.head, `${task.name} has no result.`);
    if (fs.existsSync(path.join(repo, 'fleet/done', task.name))) {
      assert.match(
        `${lane.status} ${landing?.status ?? 'landed'}`,
        /^passed (already-)?landed$/,
        `${task.name} is on trunk.`,
      );
      const isAlone = !tasks.some(
        (other) => other !== task && filesOf(other).some((file) => filesOf(task).includes(file)),
      );
      assert.ok(
        !isAlone || succeeds(fleet, repo, 'git apply --reverse --check', task.patch),
        `Trunk lacks some of ${task.name}.`,
      );
      return [];
    }
    // One that was set aside before a kill has no landing in this report.
    const said = landing?.status ?? Object.entries(REASONS).find(([, words]) => lane.reason?.startsWith(words))?.[0];
    const fault = faultOf(fleet, lane.head, landing || said === 'conflict' ? 'main' : lane.head);
    assert.ok(said && fault, `${task.name} has not landed, though it could: ${landing?.reason ?? lane.reason}`);
    assert.equal(said, fault, `${task.name} was set aside because: ${landing?.reason ?? lane.reason}`);
    return lane;
  });
}

/** Its head, its index, and the hash of each file. */
const STATE = `git rev-parse HEAD; git ls-files --stage
  find . \\( -name node_modules -o -name .git \\) -prune -o -type f -print | sort | git hash-object --stdin-paths`;

/** `beforeMb` is the size before the run. */
export async function audit(
  fleet: Fleet,
  report: RunReport,
  beforeMb: number,
): Promise<{ setAside: number; growth: number }> {
  const { lab, repo, bin } = fleet;
  const hermes = (...args: string[]): string => lab.run(repo, process.execPath, [bin, ...args]);
  const stateOf = ({ name }: LaneReport): string => lab.run(path.join(repo, '.worktrees', name), 'sh', ['-ec', STATE]);
  await expectNoProcess(fleet);
  const aside = expectTrueResults(fleet, report);
  const states = aside.map(stateOf);

  fs.writeFileSync(path.join(lab.home, 'config.yaml'), 'worktrees: {idle_hours: {named: 0, auto: 0}}');
  const { preserved, errors }: PruneReport = JSON.parse(hermes('worktree', 'prune', '--json'));
  assert.deepEqual([...preserved, ...errors], [], 'The prune has left trees.');
  await expectNoProcess(fleet);
  assert.equal(lab.git(repo, ['worktree', 'list']).split('\n').length, 1, 'Worktrees are left.');
  const growth = sizeMb(fleet) / beforeMb - 1;

  for (const { name } of aside) {
    hermes('worktree', 'restore', name);
    assert.ok(fs.existsSync(path.join(repo, '.worktrees', name, 'fleet/done', name)), `${name} has lost its work.`);
  }
  assert.deepEqual(aside.map(stateOf), states, 'A restored tree is not as it was.');
  return { setAside: aside.length, growth };
}
