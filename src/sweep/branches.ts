/** Merged branches that have no tree. Only an explicit prune deletes them. */
import path from 'node:path';
import { composeUndoRecords, findPins } from '../archive/undo.js';
import { count, duration } from '../base/text.js';
import { storeCommits } from '../git/objects.js';
import { changeRefs, HEADS } from '../git/refs.js';
import { adminDirsOf, branchesInUse, type Heads } from '../git/registrations.js';
import { recordedPath } from '../git/repository.js';
import type { Trunk } from '../git/trunk.js';
import { lastReflogChange } from '../inspect/activity.js';
import { type BranchAt, deleteBranches } from '../worktree/branches.js';
import { readHolds } from '../worktree/holds.js';
import { writeLog } from '../worktree/log.js';
import { lockReasonOf } from '../worktree/tree-lock.js';
import { scratchParent, type Workspace, withLock, withScratch } from '../worktree/workspace.js';
import { whyMerged, whyUnsure } from './judge.js';
import { type TrunkView, viewTrunk } from './trunk-view.js';

export interface BranchVerdict extends BranchAt {
  verdict: 'keep' | 'delete';
  reason: string;
}

export interface BranchCase extends BranchAt {
  /** Why it stays, merged or not. */
  exempt?: string;
}

export function whyProtected(name: string, trunk: Trunk | undefined): string | undefined {
  if (name === trunk?.branch) return 'trunk';
  return ['main', 'master', 'develop'].includes(name) ? 'a protected name' : undefined;
}

export async function openBranchCases(
  { repo }: Workspace,
  view: TrunkView,
  olderThanMs = 0,
  heads?: Heads,
): Promise<BranchCase[]> {
  const format = '--format=%(refname) %(committerdate:unix)';
  const refs = new Map([...view.refs].filter(([ref]) => ref.startsWith(HEADS)));
  const [used, dates] = await Promise.all([
    branchesInUse(repo, heads),
    olderThanMs > 0 ? repo.git.lines(['for-each-ref', format, HEADS]) : [],
  ]);
  // An agent that has made a branch of its own may yet come back to the one that it was given.
  for (const adminDir of adminDirsOf(repo).filter(
    (one) => lockReasonOf(one) !== undefined || readHolds(one).length > 0,
  )) {
    const name = path.basename(recordedPath(adminDir) ?? adminDir);
    if (!used.has(repo.branchPrefix + name)) used.set(repo.branchPrefix + name, `its tree, ${name}, is in use`);
  }
  const committed = new Map(dates.map((line) => line.split(' ') as [string, string]));
  const targets = new Set([...refs.values()].map(({ target }) => target));
  return [...refs].map(([ref, { oid, target }]) => {
    const name = ref.slice(HEADS.length);
    const tooRecent = (): string | undefined => {
      const moved = lastReflogChange(path.join(repo.commonDir, 'logs', ref));
      const idle = Date.now() - Math.max(moved, Number(committed.get(ref) ?? Date.now()) * 1000);
      return idle < olderThanMs ? `idle ${duration(idle)}, less than asked for` : undefined;
    };
    const exempt =
      whyProtected(name, view.trunk) ??
      used.get(name) ??
      (target || targets.has(ref) ? 'a symbolic ref involves it' : undefined) ??
      (olderThanMs > 0 ? tooRecent() : undefined);
    return { name, head: oid, exempt };
  });
}

export async function judgeBranches(view: TrunkView, cases: readonly BranchCase[]): Promise<BranchVerdict[]> {
  const mergeOf = await view.merges(cases.flatMap(({ head, exempt }) => (exempt ? [] : head)));
  return cases.map(({ name, head, exempt }) => {
    if (exempt) return { name, head, verdict: 'keep', reason: exempt };
    const merge = mergeOf(head);
    const merged = whyMerged(merge);
    if (merged) return { name, head, verdict: 'delete', reason: merged };
    const reason = merge.state === 'unmerged' ? count(merge.commits, 'unmerged commit') : whyUnsure(merge);
    return { name, head, verdict: 'keep', reason: reason ?? '' };
  });
}

/** Proves the planned deletions afresh, records them, then makes them. Returns what became of each. */
export function reapBranches(workspace: Workspace, planned: readonly BranchVerdict[]): Promise<BranchVerdict[]> {
  const { repo } = workspace;
  return withLock(repo, 'removal', async () => {
    const view = await viewTrunk(workspace);
    const heads = new Map(planned.map(({ name, head }) => [name, head]));
    const current = (await openBranchCases(workspace, view))
      .filter(({ name }) => heads.has(name))
      .map((one) => (one.head === heads.get(one.name) ? one : { ...one, exempt: 'it has moved' }));
    const verdicts = await judgeBranches(view, current);
    const doomed = verdicts.filter(({ verdict }) => verdict === 'delete');
    if (doomed.length === 0) return verdicts;

    const holders = doomed.map(({ name, head }) => ({ head, refs: [HEADS + name] }));
    const pins = await findPins(repo.git, holders, view.tips);
    const facts = doomed.map(({ name, head, reason }, at) => {
      const description = repo.config.get(`branch.${name}.description`);
      return {
        kind: 'branch' as const,
        name,
        path: null,
        branch: name,
        head,
        reason,
        pinned: pins[at] ?? [],
        description,
      };
    });
    const records = await composeUndoRecords(repo, facts, Date.now());
    await withScratch(scratchParent(repo), (scratch) => storeCommits(repo.git, scratch, records));
    await changeRefs(
      repo.git,
      records.map(({ ref, oid }) => ({ create: ref, oid })),
    );
    const kept = await deleteBranches(repo, doomed);
    writeLog(
      workspace,
      ...doomed.flatMap(({ name, head, reason }, at) =>
        kept.has(name)
          ? []
          : { by: 'prune', action: 'delete-branch', name, branch: name, head, reason, ref: records[at]?.ref },
      ),
    );
    return verdicts.map((one) => {
      const reason = kept.get(one.name);
      return reason ? { ...one, verdict: 'keep', reason } : one;
    });
  });
}
