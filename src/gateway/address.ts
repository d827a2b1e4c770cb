/** Where a profile's gateway is found, and how it is known to be alive. */
import fs from 'node:fs';
import path from 'node:path';
import { HermesError } from '../base/errors.js';
import { readJsonIfSound } from '../base/files.js';
import { type Home, privateFolder } from '../config/home.js';
import { liveness, parseIdentity } from '../process/identity.js';

const folderOf = (home: Home): string => path.join(home.dir, 'run', 'gateway');
export const socketFile = (home: Home): string => path.join(folderOf(home), 'socket');
export const pidFile = (home: Home): string => path.join(folderOf(home), 'pid.json');
/** Whoever holds this is the gateway. The PID file only describes it. */
export const gatewayLock = (home: Home): string => path.join(folderOf(home), 'lock');

export interface GatewayRecord {
  pid: number;
  identity: string;
  version: string;
  /** ISO 8601. */
  started_at: string;
}

/** Anyone who can open the socket can run commands as the user, so its folder is closed to all others. */
export function secureFolder(home: Home): void {
  fs.chmodSync(privateFolder(folderOf(home)), 0o700);
}

/** `undefined` unless the very process that wrote the file is alive. */
export async function runningGateway(home: Home): Promise<GatewayRecord | undefined> {
  const record = readJsonIfSound<GatewayRecord>(pidFile(home));
  const owner = typeof record?.identity === 'string' ? parseIdentity(record.identity) : undefined;
  return record && owner?.start && (await liveness(owner)) === 'alive' ? { ...record, pid: owner.pid } : undefined;
}

/** Linux allows 107 bytes in a socket's path, and macOS 103. */
const MAX_SOCKET_PATH = 100;

/** Lends a path to the socket that is short enough to bind or connect to: if need be, through a link. */
export async function withSocketPath<T>(home: Home, use: (socket: string) => Promise<T>): Promise<T> {
  const socket = socketFile(home);
  if (Buffer.byteLength(socket) <= MAX_SOCKET_PATH) return use(socket);
  let dir: string;
  try {
    dir = fs.mkdtempSync('/tmp/hermes-');
  } catch (cause) {
    throw new HermesError('failed', `${socket} is too long a path for a socket, and /tmp cannot hold a link to it.`, {
      cause,
    });
  }
  try {
    fs.symlinkSync(path.dirname(socket), path.join(dir, 'to'));
    return await use(path.join(dir, 'to', path.basename(socket)));
  } finally {
    fs.rmSync(dir, { recursive: true, force: true });
  }
}
