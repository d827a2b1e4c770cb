/** The folders that hold a repository's trees. Each is remembered, so that changing `worktrees.root` strands no tree. */
import path from 'node:path';
import { exists, isInside, readJsonIfSound, writeAtomically } from '../base/files.js';

export const STAGING_PREFIX = '.hermes-staging-';

interface TreesDirs {
  treesDir: string;
  treesDirs: readonly string[];
}

const listFile = (stateDir: string): string => path.join(stateDir, 'roots.json');

export function recordedTreesDirs(stateDir: string): string[] {
  const list = exists(listFile(stateDir)) ? readJsonIfSound<{ roots: unknown }>(listFile(stateDir))?.roots : undefined;
  return Array.isArray(list) ? list.filter((dir) => typeof dir === 'string' && path.isAbsolute(dir)) : [];
}

/** The caller holds the registry lock. */
export function recordTreesDir(stateDir: string, dir: string): void {
  const known = recordedTreesDirs(stateDir);
  if (known.includes(dir)) return;
  writeAtomically(listFile(stateDir), JSON.stringify({ version: 1, roots: [...known, dir] }), { durable: true });
}

/** The folder of trees that is `file`, or that holds it. */
export function treesDirOf({ treesDirs }: Pick<TreesDirs, 'treesDirs'>, file: string): string | undefined {
  return treesDirs.filter((dir) => isInside(dir, file)).sort((a, b) => b.length - a.length)[0];
}

/** Where the tree of that name is, or where a new one would be. */
export function treePath({ treesDir, treesDirs }: TreesDirs, name: string): string {
  const others = treesDirs.filter((dir) => dir !== treesDir);
  const holder = others.length > 0 && [treesDir, ...others].find((dir) => exists(path.join(dir, name, '.git')));
  return path.join(holder || treesDir, name);
}

/** Whether a worktree is still being made, or is a scratch tree. */
export function isStaged(worktree: string): boolean {
  return path.basename(path.dirname(worktree)).startsWith(STAGING_PREFIX);
}
