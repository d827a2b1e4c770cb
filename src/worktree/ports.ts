import fs from 'node:fs';
import net from 'node:net';
import path from 'node:path';
import { HermesError, hasCode } from '../base/errors.js';
import { exists, namesIn, readIfAny } from '../base/files.js';
import { createHash } from '../base/hash.js';
import { privateFolder } from '../config/home.js';
import { adminDirsOf } from '../git/registrations.js';
import { withMutex } from '../process/mutex.js';
import { readTreeRecord, type TreeRecord, updateTreeRecord } from './tree-record.js';
import type { Workspace } from './workspace.js';

const BLOCK = 10;
const FIRST = 20_000;
/** Up to 32,759: the system hands out ports from 32,768. */
const BLOCKS = 1276;

/**
 * Gives a tree ten ports that no other tree has, in this repository or in any that shares this home, and on which
 * nothing listens. The same path tends to get the same block. `more` is recorded with it. The caller holds the registry lock.
 */
export async function assignPorts(
  { repo, home }: Workspace,
  adminDir: string,
  treePath: string,
  more: TreeRecord,
): Promise<void> {
  const claims = privateFolder(home.root, 'run', 'ports');
  const taken = new Set(adminDirsOf(repo).map((dir) => readTreeRecord(dir).port));
  const start = createHash('sha1').update(treePath).digest().readUInt32BE();
  await withMutex(path.join(home.root, 'run', 'locks', 'ports'), async () => {
    for (let tried = 0; tried < BLOCKS; tried++) {
      const port = FIRST + ((start + tried) % BLOCKS) * BLOCK;
      const claim = path.join(claims, String(port));
      const holder = readIfAny(claim);
      if (taken.has(port) || (holder && readTreeRecord(holder).port === port) || (await anyInUse(port))) continue;
      fs.writeFileSync(claim, adminDir);
      updateTreeRecord(adminDir, { ...more, port });
      return;
    }
    throw new HermesError('failed', `All ${BLOCKS} port blocks are taken.`, { hint: 'Run `hermes worktree prune`.' });
  });
}

/** Of trees that have gone. Such a claim binds nobody, and only takes up space. */
export async function dropStaleClaims({ home }: Workspace): Promise<void> {
  const claims = path.join(home.root, 'run', 'ports');
  const stale = (): string[] =>
    namesIn(claims)
      .map((port) => path.join(claims, port))
      .filter((claim) => !exists(readIfAny(claim) || claim));
  if (stale().length === 0) return;
  await withMutex(path.join(home.root, 'run', 'locks', 'ports'), async () => {
    for (const claim of stale()) fs.rmSync(claim);
  });
}

/** Those of a tree's ten ports on which something takes connections. */
export async function listeningPorts(first: number): Promise<number[]> {
  const answers = (port: number): Promise<number[]> =>
    new Promise((resolve) => {
      const socket = net.connect({ port, host: 'localhost', timeout: 500 });
      const end = (found: number[]): void => {
        socket.destroy();
        resolve(found);
      };
      socket.on('connect', () => end([port]));
      for (const event of ['error', 'timeout']) socket.on(event, () => end([]));
    });
  return (await Promise.all(Array.from({ length: BLOCK }, (_, offset) => answers(first + offset)))).flat();
}

async function anyInUse(first: number): Promise<boolean> {
  const inUse = (port: number): Promise<boolean> =>
    new Promise((resolve) => {
      const server = net.createServer().once('error', (error) => resolve(hasCode(error, 'EADDRINUSE')));
      server.listen(port, '127.0.0.1', () => server.close(() => resolve(false)));
    });
  return (await Promise.all(Array.from({ length: BLOCK }, (_, offset) => inUse(first + offset)))).includes(true);
}
