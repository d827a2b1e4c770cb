/** Earlier merge proofs, for listing and planning only: whatever is deleted is proved afresh first. */
import path from 'node:path';
import { readJsonIfSound, writeAtomically } from '../base/files.js';
import { type Home, privateFolder } from '../config/home.js';
import type { Repository } from '../git/repository.js';
import type { Landing } from './content-proof.js';

export interface Miss {
  /** How many commits of its own it had. Another count means that its merge base has moved. */
  own: number;
  paths: string[];
}

export interface ProofCache {
  version: 1;
  landed: Record<string, Landing>;
  /** The trunk tips up to which `misses` hold. */
  tips: string[];
  misses: Record<string, Miss>;
}

/** Two repositories with one name would only evict each other's proofs, so a quick hash (FNV-1a) will do. */
function cacheFile(home: Home, repo: Repository): string {
  const hash = Buffer.from(repo.commonDir).reduce((sum, byte) => Math.imul(sum ^ byte, 16_777_619), 2_166_136_261);
  return path.join(home.dir, 'cache', 'merge-proofs', `${(hash >>> 0).toString(16)}.json`);
}

export function loadProofCache(home: Home, repo: Repository): ProofCache {
  const cache = readJsonIfSound<ProofCache>(cacheFile(home, repo));
  const sound = cache?.version === 1 && cache.landed && cache.misses && Array.isArray(cache.tips);
  return sound ? cache : { version: 1, landed: {}, tips: [], misses: {} };
}

/** Keeps only `heads`, if all that exist are known. A cache that cannot be written is no loss. */
export function saveProofCache(home: Home, repo: Repository, cache: ProofCache, heads?: ReadonlySet<string>): void {
  const live = <T>(record: Record<string, T>): Record<string, T> =>
    Object.fromEntries(Object.entries(record).filter(([head]) => heads?.has(head) ?? true));
  if (cache.tips.length === 0) return;
  try {
    const file = cacheFile(home, repo);
    privateFolder(path.dirname(file));
    writeAtomically(file, JSON.stringify({ ...cache, landed: live(cache.landed), misses: live(cache.misses) }));
  } catch {
    // The next run proves them again.
  }
}
