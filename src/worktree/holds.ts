/** A hold keeps a tree for someone other than the owner of its lock. Each is a file in the tree's registration. */
import fs from 'node:fs';
import path from 'node:path';
import { hasCode } from '../base/errors.js';
import { exists, lstatIfAny, namesIn, randomHex, readJsonIfSound, writeAtomically } from '../base/files.js';
import { DAY_MS, MINUTE_MS } from '../base/text.js';
import { formatIdentity, liveness, ownIdentity, parseIdentity } from '../process/identity.js';
import { keepFresh } from '../process/mutex.js';

export interface Hold {
  id: string;
  reason: string;
  /** Unix milliseconds. Without it, the hold stays until it is dropped. */
  until?: number;
  /** The process with which it ends. */
  owner?: string;
}

export const SPARE_HOLD = 'spare';

const holdsDir = (adminDir: string): string => `${adminDir}/hermes-holds`;
const holdFile = (adminDir: string, id: string): string => path.join(holdsDir(adminDir), `${id}.json`);

/** Lapsed ones too. One that cannot be read holds all the same. */
export function readHolds(adminDir: string): Hold[] {
  const names = exists(holdsDir(adminDir)) ? namesIn(holdsDir(adminDir)) : [];
  return names
    .filter((name) => name.endsWith('.json'))
    .map((name) => {
      const { reason, until, owner } = readJsonIfSound<Hold>(path.join(holdsDir(adminDir), name)) ?? {};
      return {
        id: path.basename(name, '.json'),
        reason: typeof reason === 'string' ? reason : `${name} cannot be read`,
        until: typeof until === 'number' ? until : undefined,
        owner: typeof owner === 'string' ? owner : undefined,
      };
    });
}

/** Less those whose process has ended. One in another container or on another host counts until a day of silence. */
export async function readLivingHolds(adminDir: string): Promise<Hold[]> {
  const living: Hold[] = [];
  for (const hold of readHolds(adminDir)) {
    const owner = hold.owner ? parseIdentity(hold.owner) : undefined;
    const state = owner ? await liveness(owner) : 'alive';
    const silence = (): number => Date.now() - (lstatIfAny(holdFile(adminDir, hold.id))?.mtimeMs ?? 0);
    if (state === 'alive' || (state === 'elsewhere' && silence() < DAY_MS)) living.push(hold);
  }
  return living;
}

/** Returns the function that drops it. Unlike the lock, any number of processes can have one. */
export async function holdWhileAlive(adminDir: string, reason: string): Promise<() => void> {
  const id = `process-${randomHex(12)}`;
  putHold(adminDir, { id, reason, owner: formatIdentity(await ownIdentity()) });
  const stopHeartbeat = keepFresh(holdFile(adminDir, id), MINUTE_MS);
  return () => {
    stopHeartbeat();
    dropHold(adminDir, id);
  };
}

export function isInForce({ until }: Hold, now: number): boolean {
  return until === undefined || until > now;
}

/** The caller holds the tree's lock, another hold, or the removal lock. */
export function putHold(adminDir: string, { id, ...hold }: Hold): void {
  try {
    // Never the registration itself, which a removal may have taken away.
    fs.mkdirSync(holdsDir(adminDir));
  } catch (error) {
    if (!hasCode(error, 'EEXIST')) throw error;
  }
  writeAtomically(holdFile(adminDir, id), JSON.stringify({ version: 1, ...hold }));
}

export function dropHold(adminDir: string, id: string): void {
  fs.rmSync(holdFile(adminDir, id), { force: true });
}
