/** Where the files of lanes are. They are in the git directory, so that lanes need no database or daemon. */
import fs from 'node:fs';
import path from 'node:path';
import { exists, lstatIfAny, namesIn, readJsonIfSound } from '../base/files.js';
import { DAY_MS } from '../base/text.js';
import type { Repository } from '../git/repository.js';
import { treePath } from '../git/trees-dirs.js';

const KEPT_MS = 30 * DAY_MS;

export const lanesFolder = (repo: Repository): string => path.join(repo.stateDir, 'lanes');

/**
 * A file `NAME` asks that lane to stop, `NAME,ANY` holds a message for its agent, and `.answer-ID` the answer to a
 * question. Whoever heeds one deletes it.
 */
export const requestsFolder = (repo: Repository): string => path.join(lanesFolder(repo), '.requests');

export const answerFile = (repo: Repository, id: string): string => path.join(requestsFolder(repo), `.answer-${id}`);

/** How the last few landings went, for whoever watches. It may be deleted at any time. */
export const landingsFile = (repo: Repository): string => path.join(lanesFolder(repo), '.landings');

/** The other two derive from `events`: `summary` is the record that they add up to, and `text` is what a person reads. */
export function laneFiles(repo: Repository, name: string): Record<'text' | 'events' | 'summary', string> {
  const stem = path.join(lanesFolder(repo), name);
  return { text: `${stem}.log`, events: `${stem}.jsonl`, summary: `${stem}.json` };
}

export const laneNames = (repo: Repository): string[] => [
  ...new Set(namesIn(lanesFolder(repo)).flatMap((file) => /^(.+)\.jsonl?$/.exec(file)?.[1] ?? [])),
];

export function forgetLane(repo: Repository, name: string): void {
  for (const file of Object.values(laneFiles(repo, name))) fs.rmSync(file, { force: true });
}

/** When one of its files was last written or touched. */
export function lastWriteTo(repo: Repository, name: string): number {
  return Math.max(...Object.values(laneFiles(repo, name)).map((file) => lstatIfAny(file)?.mtimeMs ?? 0));
}

/** Forgets each lane that has no tree and has long been at rest. */
export function forgetOldLanes(repo: Repository): void {
  for (const name of laneNames(repo).filter((one) => Date.now() - lastWriteTo(repo, one) > KEPT_MS)) {
    const { tree = name } = readJsonIfSound<{ tree: string }>(laneFiles(repo, name).summary) ?? {};
    if (!exists(treePath(repo, String(tree)))) forgetLane(repo, name);
  }
}
