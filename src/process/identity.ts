/** A lock names its holder so that others can tell when it has died. This makes those names and checks them. */
import fs from 'node:fs';
import os from 'node:os';
import { hasCode } from '../base/errors.js';
import { hashOnce } from '../base/hash.js';
import { type Listed, listProcesses } from './ps.js';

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
  self ??= Promise.all([describe(process.pid), machineName()]).then(([found, host]) => ({
    pid: process.pid,
    start: found?.start,
    host,
    pidns: quietly(() => fs.readlinkSync('/proc/self/ns/pid'))?.replace(/\D/g, ''),
  }));
  return self;
}

const hostName = (): string => os.hostname().replace(/[^\w.-]/g, '_') || 'unknown';

/** A Mac takes its host name from the network that it is on, so there it is made from the hardware's id. */
async function machineName(): Promise<string> {
  if (process.platform !== 'darwin') return hostName();
  const { execa } = await import('execa');
  const env = { PATH: `${process.env.PATH}:/usr/sbin` };
  const { stdout = '' } = await execa('ioreg', ['-rd1', '-c', 'IOPlatformExpertDevice'], { env, reject: false });
  const id = /"IOPlatformUUID" = "([\w-]+)"/.exec(stdout)?.[1];
  return id ? `mac-${hashOnce('sha1', Buffer.from(id)).slice(0, 12)}` : hostName();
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
  // An earlier release on a Mac wrote the host name, and a start time that may be in another zone.
  const isOlder = owner.host !== here.host && owner.host === hostName();
  if (owner.host !== undefined && !isOlder && (owner.host !== here.host || owner.pidns !== here.pidns))
    return 'elsewhere';
  try {
    process.kill(owner.pid, 0);
  } catch (error) {
    if (!hasCode(error, 'EPERM')) return 'dead';
  }
  const found = await describe(owner.pid);
  if (found?.zombie) return 'dead';
  return !isOlder && owner.start !== undefined && found?.start !== undefined && found.start !== owner.start
    ? 'dead'
    : 'alive';
}

async function describe(pid: number): Promise<{ start?: string; zombie: boolean } | undefined> {
  if (process.platform === 'linux') {
    const stat = quietly(() => fs.readFileSync(`/proc/${pid}/stat`, 'latin1'));
    // The command name, in brackets, may itself hold spaces and brackets.
    const fields = stat?.slice(stat.lastIndexOf(')') + 2).split(' ');
    return fields && { start: fields[19], zombie: fields[0] === 'Z' };
  }
  const found = (await recentProcesses()).find((one) => one.pid === pid);
  return found && { start: String(found.start), zombie: found.isZombie };
}

let listing: { at: number; processes: Promise<Listed[]> } | undefined;

/** One listing serves all the locks of a phase. A process that it lacks counts as alive. */
function recentProcesses(): Promise<Listed[]> {
  if (!listing || Date.now() - listing.at > 1000)
    listing = { at: Date.now(), processes: listProcesses().catch(() => []) };
  return listing.processes;
}

function quietly(read: () => string): string | undefined {
  try {
    return read();
  } catch {
    return undefined;
  }
}
