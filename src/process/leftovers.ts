/** A command can leave background processes behind. A marker in their environment lets us find and end them. */
import fs from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { namesIn, randomHex } from '../base/files.js';
import type { Environment } from './environment.js';
import { signalProcess } from './group.js';
import { listProcesses } from './ps.js';
import { forgetGroups, noteGroup, processesOfRuns } from './run-groups.js';

/** Holds one token for each run that a process descends from, so that it is found even after `setsid`. */
export const RUN_MARKER = 'HERMES_RUN';

export interface RunMarker {
  token: string;
  /** To add to the environment of everything that the run starts. */
  env: Record<string, string>;
  /** Stops every process that inherited `env`, or that of `also`, and no other. Returns how many there were. */
  stopLeftovers(...also: RunMarker[]): Promise<number>;
}

/** Each stops the marked processes in a container or on another host, and returns how many there were. */
export const leftoversElsewhere = new Set<(tokens: readonly string[]) => Promise<number>>();

const GRACE_MS = 2000;
const KILL_WAIT_MS = 1000;

/** With a `token`, the marker of a run that another process began. */
export function markRun(token = randomHex(24)): RunMarker {
  if (!/^[0-9a-f]{24}$/.test(token)) throw new Error(`"${token}" marks no run`);
  return {
    token,
    env: { [RUN_MARKER]: [process.env[RUN_MARKER], token].filter(Boolean).join(',') },
    async stopLeftovers(...also) {
      const tokens = [token, ...also.map((one) => one.token)];
      const elsewhere = await Promise.all([...leftoversElsewhere].map((stop) => stop(tokens)));
      const asked = new Set<number>();
      const started = Date.now();
      for (let pids = await marked(tokens); pids.length > 0; pids = await marked(tokens)) {
        const waited = Date.now() - started;
        if (waited > GRACE_MS + KILL_WAIT_MS) break;
        for (const pid of pids) {
          if (waited > GRACE_MS) signalProcess(pid, 'SIGKILL');
          else if (!asked.has(pid)) signalProcess(pid, 'SIGTERM');
          asked.add(pid);
        }
        await sleep(25);
      }
      if (process.platform !== 'linux') forgetGroups(tokens);
      return elsewhere.reduce((sum, one) => sum + one, asked.size);
    },
  };
}

/** For a command that leads its own process group: when it starts, and when it ends. */
export function noteGroupOfRun(env: Environment, group: number): void {
  if (process.platform === 'linux') return;
  noteGroup(env[RUN_MARKER]?.split(',').filter((token) => /^[0-9a-f]{24}$/.test(token)) ?? [], group);
}

async function marked(tokens: readonly string[]): Promise<number[]> {
  const pattern = new RegExp(`(^|[\\0 ])${RUN_MARKER}=[0-9a-f,]*(${tokens.join('|')})`);
  if (process.platform !== 'linux') {
    const all = await listProcesses({ withEnvironment: true });
    return processesOfRuns(
      tokens,
      all,
      all.filter(({ text }) => pattern.test(text)),
    );
  }
  return namesIn('/proc')
    .filter((name) => /^\d+$/.test(name) && pattern.test(environmentOf(name)))
    .map(Number);
}

function environmentOf(pid: string): string {
  try {
    // Node reads UTF-8 in one native call, and the token is ASCII.
    return fs.readFileSync(`/proc/${pid}/environ`, 'utf8');
  } catch {
    return '';
  }
}
