/**
 * Remembers which commits have landed under other names, by a squash or a rebase. A lane that was built on them can
 * then bring its own work alone, even if trunk has changed or reverted theirs since.
 */

import fs from 'node:fs';
import path from 'node:path';
import { readJsonIfSound, writeAtomically } from '../base/files.js';
import { isAncestor, isKnownAncestor } from '../git/merges.js';
import type { Repository } from '../git/repository.js';
import { linesOf } from '../git/run.js';

export interface Landed {
  /** Trunk's commit. The entry counts only while trunk has it, so it may be written before trunk moves. */
  as: string;
  /** The lane's own, newest first. */
  commits: string[];
}

const MOST_ENTRIES = 1000;
const MOST_COMMITS = 200;

const ledgerFile = (repo: Repository): string => path.join(repo.stateDir, 'landed.json');

export function readLanded(repo: Repository): Landed[] {
  const { version, landed } = readJsonIfSound<{ version: number; landed: Landed[] }>(ledgerFile(repo)) ?? {};
  return version === 1 && Array.isArray(landed) ? landed : [];
}

/** The caller holds the `land` lock. */
export function writeLanded(repo: Repository, ledger: readonly Landed[]): void {
  const landed = ledger
    .slice(-MOST_ENTRIES)
    .map(({ as, commits }) => ({ as, commits: commits.slice(0, MOST_COMMITS) }));
  fs.mkdirSync(repo.stateDir, { recursive: true });
  writeAtomically(ledgerFile(repo), JSON.stringify({ version: 1, landed }));
}

/** The newest commit of the local trunk that a landing made, if the remote's trunk lacks it. */
export async function newestUnpushedLanding(
  repo: Repository,
  local: string,
  remote: string | undefined,
): Promise<string | undefined> {
  const landed = new Set(readLanded(repo).map(({ as }) => as));
  if (landed.size === 0 || local === remote) return undefined;
  const range = [local, ...(remote ? [`^${remote}`] : [])];
  const list = ['rev-list', '--no-commit-header', '--format=%H %at %ae %s'];
  const unpushed = await repo.git.lines([...list, '--first-parent', `--max-count=${MOST_ENTRIES}`, ...range, '--']);
  if (unpushed.length === 0) return undefined;
  // `git pull --rebase` gives a commit a new id, and keeps its author, time and subject.
  const identity = (line: string): string => line.slice(line.indexOf(' '));
  const input = linesOf([...landed]);
  const known = await repo.git.lines([...list, '--no-walk', '--ignore-missing', '--stdin'], { input });
  const identities = new Set(known.map(identity));
  return unpushed.find((line) => identities.has(identity(line)))?.split(' ')[0];
}

export interface LandedParts {
  /** The newest of the lane's commits that have landed. */
  all: string[];
  /** Those of them that git must be told of: the lane has not merged the trunk that holds them. */
  hidden: string[];
}

/** `own` are the lane's commits that trunk lacks, with their parents. */
export async function landedPartsOf(
  repo: Repository,
  ledger: readonly Landed[],
  own: ReadonlyMap<string, readonly string[]>,
  head: string,
  trunk: string,
): Promise<LandedParts> {
  const [all, hidden] = [new Set<string>(), new Set<string>()];
  for (const { as, commits } of ledger) {
    const shared = commits.filter((commit) => own.has(commit));
    // `git gc` may have deleted a commit that trunk never got.
    if (shared.length === 0 || !(await isKnownAncestor(repo.git, as, trunk))) continue;
    const isMerged = await isAncestor(repo.git, as, head);
    for (const commit of shared) for (const set of isMerged ? [all] : [all, hidden]) set.add(commit);
  }
  const newest = (commits: ReadonlySet<string>): string[] => {
    const parents = new Set([...commits].flatMap((commit) => own.get(commit) ?? []));
    return [...commits].filter((commit) => !parents.has(commit));
  };
  return { all: newest(all), hidden: newest(hidden) };
}
