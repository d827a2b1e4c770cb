/** `hermes worktree list`: each tree and branch, with the verdict that a prune would act on. */
import path from 'node:path';
import { type ArchiveInfo, describeArchives, readSaved } from '../archive/catalog.js';
import { lstatIfAny } from '../base/files.js';
import { DAY_MS } from '../base/text.js';
import { sharedBytes } from '../worktree/dependencies/snapshot-list.js';
import { megabytes } from '../worktree/log.js';
import { lockReasonOf } from '../worktree/tree-lock.js';
import type { Workspace } from '../worktree/workspace.js';
import type { Verdict } from './judge.js';
import { planSweep } from './plan.js';

export interface TreeListing {
  name: string;
  path: string;
  branch: string | null;
  head: string | null;
  /** Idle time. */
  age_days: number;
  /** `null` if it was not measured. */
  size_mb: number | null;
  /** What `prune` would do now. */
  verdict: Verdict['verdict'];
  code: Verdict['code'];
  reason: string;
  untracked: string[];
  /** When a young tree will be due (ISO 8601), if nothing in it changes. Otherwise `null`. */
  due_at: string | null;
}

export interface BranchListing {
  name: string;
  verdict: 'keep' | 'delete';
  reason: string;
}

export interface Listing {
  repo: string;
  trees: TreeListing[];
  external_trees: { path: string; branch: string | null; locked: boolean; missing: boolean }[];
  branches: BranchListing[];
  archives: ArchiveInfo[];
  /** The dependencies that trees share, which no tree's size counts. */
  shared_mb: number;
}

export const STRAY_REASON = 'not a worktree of this repository; never touched';
const LAST_DATE_MS = 8.64e15;

export function strayAge(dir: string): number {
  return Math.max(0, Date.now() - (lstatIfAny(dir)?.mtimeMs ?? Date.now()));
}

export async function listRepository(workspace: Workspace): Promise<Listing> {
  const { repo } = workspace;
  const [plan, archives] = await Promise.all([
    planSweep(workspace, { occasion: 'prune', trees: true, branches: true, thorough: true, saveCache: true }),
    readSaved(repo).then((saved) => describeArchives(repo, saved)),
  ]);
  const days = (ms: number): number => Math.round((Math.max(0, ms) / DAY_MS) * 1e4) / 1e4;
  const trees = plan.trees.map(({ tree, facts, verdict, bytes }): TreeListing => {
    const dueAt = verdict.verdict === 'keep' ? verdict.dueAt : undefined;
    return {
      name: tree.name,
      path: tree.path,
      branch: tree.branch,
      head: tree.head,
      age_days: days(plan.rules.now - facts.lastChange),
      size_mb: bytes === undefined ? null : megabytes(bytes),
      verdict: verdict.verdict,
      code: verdict.code,
      reason: verdict.reason,
      untracked: facts.work?.untracked ?? [],
      due_at: dueAt === undefined ? null : new Date(Math.min(dueAt, LAST_DATE_MS)).toISOString(),
    };
  });
  const strays = plan.strays.map(
    (dir): TreeListing => ({
      name: path.basename(dir),
      path: dir,
      branch: null,
      head: null,
      age_days: days(strayAge(dir)),
      size_mb: null,
      verdict: 'keep',
      code: 'skip-not-worktree',
      reason: STRAY_REASON,
      untracked: [],
      due_at: null,
    }),
  );
  return {
    repo: repo.root,
    trees: [...trees, ...strays],
    external_trees: plan.external.map((tree) => ({
      path: tree.path,
      branch: tree.branch,
      locked: lockReasonOf(tree.adminDir) !== undefined,
      missing: tree.folder === 'missing',
    })),
    branches: plan.branches.map(({ name, verdict, reason }) => ({ name, verdict, reason })),
    archives,
    shared_mb: megabytes(sharedBytes(repo)),
  };
}
