import fs from 'node:fs';
import path from 'node:path';
import { exists, lstatIfAny, namesIn, readJsonIfSound } from '../base/files.js';
import { DAY_MS } from '../base/text.js';
import type { Repository } from '../git/repository.js';
import { treePath } from '../git/trees-dirs.js';

const KEPT_MS = 30 * DAY_MS;

export const lanesFolder = (repo: Repository): string => path.join(repo.stateDir, 'lanes');

/** Deletes the record and log of each lane that has no tree and has long been at rest. */
export function forgetOldLanes(repo: Repository): void {
  for (const name of namesIn(lanesFolder(repo)).filter((one) => one.endsWith('.json'))) {
    const file = path.join(lanesFolder(repo), name);
    if (Date.now() - (lstatIfAny(file)?.mtimeMs ?? Date.now()) < KEPT_MS) continue;
    const { tree } = readJsonIfSound<{ tree: string }>(file) ?? {};
    if (typeof tree !== 'string' || exists(treePath(repo, tree))) continue;
    for (const one of [file.replace(/json$/, 'log'), file]) fs.rmSync(one, { force: true });
  }
}
