/** The notice that `.worktrees/` has grown, and the measuring behind it, which a sweep does. */

import path from 'node:path';
import { namesIn, readJsonIfSound, writeAtomically } from '../base/files.js';
import { count, GB, MINUTE_MS, size } from '../base/text.js';
import { MAX_SPARES } from '../config/limits.js';
import { gitDirOf, type Repository } from '../git/repository.js';
import { treePath } from '../git/trees-dirs.js';
import { ownBytes } from '../worktree/dependencies/snapshot-list.js';
import { findSpares } from '../worktree/spares.js';

const MANY_TREES = 10;
const MANY_BYTES = 5 * GB;
const MEASURE_EVERY_MS = 10 * MINUTE_MS;

interface Usage {
  at: number;
  kb: Record<string, number>;
}

const usageFile = (repo: Repository): string => path.join(repo.stateDir, 'usage.json');
const treeNames = (repo: Repository): string[] =>
  repo.treesDirs.flatMap(namesIn).filter((name) => !name.startsWith('.'));

/** Exact only where that decides whether there are many. */
const countBesideSpares = (repo: Repository, { length }: readonly string[]): number =>
  length > MANY_TREES && length <= MANY_TREES + MAX_SPARES ? length - findSpares(repo).length : length;

/** Kilobytes by tree, so that the total is right after some have gone. */
export async function measureUsage(repo: Repository): Promise<void> {
  const names = treeNames(repo);
  // The notice then comes whatever their size.
  if (countBesideSpares(repo, names) > MANY_TREES) return;
  const last = readJsonIfSound<Usage>(usageFile(repo));
  const fresh: Usage =
    last?.kb && Math.abs(Date.now() - last.at) < MEASURE_EVERY_MS ? last : { at: Date.now(), kb: {} };
  const unmeasured = names.filter((name) => !Object.hasOwn(fresh.kb, name));
  if (unmeasured.length === 0) return;
  const { scanTree } = await import('../inspect/scan.js');
  for (const name of unmeasured) {
    const scan = await scanTree(treePath(repo, name)).catch(() => undefined);
    fresh.kb[name] = Math.round(ownBytes(gitDirOf(treePath(repo, name)) ?? '', scan?.bytes ?? 0) / 1024);
  }
  writeAtomically(usageFile(repo), JSON.stringify(fresh));
}

/** Measures nothing itself, so that it never delays a launch. */
export function growthNotice(repo: Repository): string | undefined {
  const names = treeNames(repo);
  const trees = countBesideSpares(repo, names);
  const kb = readJsonIfSound<Usage>(usageFile(repo))?.kb ?? {};
  const bytes = names.reduce((sum, name) => sum + (Number(kb[name]) || 0) * 1024, 0);
  if (trees <= MANY_TREES && bytes <= MANY_BYTES) return undefined;
  const held = `${count(trees, 'tree')}${bytes > MANY_BYTES ? ` (${size(bytes)})` : ''}`;
  const where = repo.treesDirs.length > 1 ? 'This repository' : '.worktrees/';
  return `${where} holds ${held}. See them with \`hermes worktree list\`; reclaim with \`hermes worktree prune\`.`;
}
