/** Trial merges of two lanes, remembered by the two commits. Any of it may be deleted at any time. */

import fs from 'node:fs';
import path from 'node:path';
import { readJsonIfSound, writeAtomically } from '../base/files.js';
import { hashOnce } from '../base/hash.js';
import { mergeCommits } from '../git/merges.js';
import { mergingGit } from '../git/repository.js';
import type { GitOptions } from '../git/run.js';
import type { Workspace } from '../worktree/workspace.js';

/** The files that conflict, or `null` for a clean merge. */
export type MergeResult = string[] | null;

/** Past this many, only those of the present call are kept. */
const MOST_ENTRIES = 50_000;

/** A result is `undefined` if it is not known, and `most` merges have been made already. */
export async function trialMerges(
  { repo, home }: Workspace,
  pairs: readonly (readonly [string, string])[],
  inLab: GitOptions,
  most: number,
): Promise<(MergeResult | undefined)[]> {
  if (pairs.length === 0) return [];
  const file = path.join(home.dir, 'cache', 'trial-merges', `${hashOnce('sha1', Buffer.from(repo.commonDir))}.json`);
  const stored = readJsonIfSound<{ version: number; merges: [string, MergeResult][] }>(file);
  const known = new Map(stored?.version === 1 && Array.isArray(stored.merges) ? stored.merges : []);
  const keyOf = (pair: readonly string[]): string => pair.map((oid) => oid.slice(0, 16)).join('');
  const fresh = pairs.filter((pair) => !known.has(keyOf(pair))).slice(0, most);
  const merges = await mergeCommits(mergingGit(repo), fresh, inLab);
  for (const [at, pair] of fresh.entries()) known.set(keyOf(pair), merges[at]?.conflicts ?? null);
  if (fresh.length > 0) {
    const used = new Set(known.size > MOST_ENTRIES ? pairs.map(keyOf) : known.keys());
    try {
      fs.mkdirSync(path.dirname(file), { recursive: true, mode: 0o700 });
      writeAtomically(file, JSON.stringify({ version: 1, merges: [...known].filter(([key]) => used.has(key)) }));
    } catch {
      // A home that cannot be written costs only time.
    }
  }
  return pairs.map((pair) => known.get(keyOf(pair)));
}
