/** A hold keeps a tree although no process is using it. Each is a file in the tree's registration. */
import fs from 'node:fs';
import path from 'node:path';
import { exists, namesIn, readJsonIfSound, writeAtomically } from '../base/files.js';

export interface Hold {
  id: string;
  reason: string;
  /** Unix milliseconds. Without it, the hold stays until it is dropped. */
  until?: number;
}

export const SPARE_HOLD = 'spare';

const holdsDir = (adminDir: string): string => `${adminDir}/hermes-holds`;

/** Lapsed ones too. One that cannot be read holds all the same. */
export function readHolds(adminDir: string): Hold[] {
  const names = exists(holdsDir(adminDir)) ? namesIn(holdsDir(adminDir)) : [];
  return names
    .filter((name) => name.endsWith('.json'))
    .map((name) => {
      const { reason, until } = readJsonIfSound<Hold>(path.join(holdsDir(adminDir), name)) ?? {};
      return {
        id: path.basename(name, '.json'),
        reason: typeof reason === 'string' ? reason : `${name} cannot be read`,
        until: typeof until === 'number' ? until : undefined,
      };
    });
}

export function isInForce({ until }: Hold, now: number): boolean {
  return until === undefined || until > now;
}

/** The caller holds the tree's lock or the registry lock. */
export function putHold(adminDir: string, { id, ...hold }: Hold): void {
  if (!exists(holdsDir(adminDir))) fs.mkdirSync(holdsDir(adminDir));
  writeAtomically(path.join(holdsDir(adminDir), `${id}.json`), JSON.stringify({ version: 1, ...hold }));
}

export function dropHold(adminDir: string, id: string): void {
  fs.rmSync(path.join(holdsDir(adminDir), `${id}.json`), { force: true });
}
