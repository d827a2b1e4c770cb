/** A lock names its holder so that others can tell when it has died. This makes those names and checks them. */
import fs from 'node:fs';
import os from 'node:os';
import { hasCode } from '../base/errors.js';

/** Names one process for as long as it lives: a PID alone is reused, and means nothing in another container. */
export interface ProcessIdentity {
  pid: number;
  /** Clock ticks since boot on Linux, Unix seconds elsewhere. */
  start?: string;
  host?: string;
  pidns?: string;
}

let self: Promise<ProcessIdentity> | undefined;

export function ownIdentity(): Promise<ProcessIdentity> {
  self ??= describe(process.pid).then((found) => ({
    pid: process.pid,
    start: found?.start,
    host: os.hostname().replace(/[^\w.-]/g, '_') || 'unknown',
    pidns: quietly(() => fs.readlinkSync('/proc/self/ns/pid'))?.replace(/\D/g, ''),
  }));
  return self;
}

/** `pid=1 start=2 host=h pidns=3` */
export function formatIdentity({ pid, start, host, pidns }: ProcessIdentity): string {
  return Object.entries({ pid, start, host, pidns })
    .flatMap(([key, value]) => (value === undefined ? [] : `${key}=${value}`))
    .join(' ');
}

export function parseIdentity(text: string): ProcessIdentity | undefined {
  const match = /^pid=([1-9]\d{0,9})(?: start=(\d+))?(?: host=(\S+))?(?: pidns=(\d+))?$/.exec(text);
  return match ? { pid: Number(match[1]), start: match[2], host: match[3], pidns: match[4] } : undefined;
}

/** `elsewhere`: on another host or in another PID namespace, where only its heartbeat can tell. */
export async function liveness(owner: ProcessIdentity): Promise<'alive' | 'dead' | 'elsewhere'> {
  const here = await ownIdentity();
  if (owner.host !== undefined && (owner.host !== here.host || owner.pidns !== here.pidns)) return 'elsewhere';
  try {
    process.kill(owner.pid, 0);
  } catch (error) {
    if (!hasCode(error, 'EPERM')) return 'dead';
  }
  const found = await describe(owner.pid);
  if (found?.zombie) return 'dead';
  return owner.start !== undefined && found?.start !== undefined && found.start !== owner.start ? 'dead' : 'alive';
}

async function describe(pid: number): Promise<{ start?: string; zombie: boolean } | undefined> {
  if (process.platform === 'linux') {
    const stat = quietly(() => fs.readFileSync(`/proc/${pid}/stat`, 'latin1'));
    // The command name, in brackets, may itself hold spaces and brackets.
    const fields = stat?.slice(stat.lastIndexOf(')') + 2).split(' ');
    return fields && { start: fields[19], zombie: fields[0] === 'Z' };
  }
  const started = (await startTimes()).get(pid);
  return { start: started && String(Math.floor(started.getTime() / 1000)), zombie: false };
}

let listing: { at: number; times: Promise<Map<number, Date | undefined>> } | undefined;

/** One listing serves all the locks of a phase. A process that it lacks counts as alive. */
function startTimes(): Promise<Map<number, Date | undefined>> {
  if (!listing || Date.now() - listing.at > 1000) {
    const times = import('ps-list')
      .then(({ default: psList }) => psList())
      .then((all) => new Map(all.map(({ pid, startTime }) => [pid, startTime])))
      .catch(() => new Map<number, Date>());
    listing = { at: Date.now(), times };
  }
  return listing.times;
}

function quietly(read: () => string): string | undefined {
  try {
    return read();
  } catch {
    return undefined;
  }
}
