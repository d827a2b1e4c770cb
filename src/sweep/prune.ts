/** Carries out a plan, for `prune` and for the unattended sweep. */

import path from 'node:path';
import { dropSaved, findExpired } from '../archive/expire.js';
import { dropPins, readTreelessPins, renewPins } from '../archive/pins.js';
import { messageOf } from '../base/errors.js';
import { HOUR_MS, size } from '../base/text.js';
import { expireCheckpoints } from '../checkpoint/list.js';
import { HEADS } from '../git/refs.js';
import { fetchTrunk } from '../git/remote.js';
import { findTrunk } from '../git/trunk.js';
import { fire } from '../hooks/fire.js';
import { forgetOldLanes } from '../worktree/lane-files.js';
import { megabytes, writeLog } from '../worktree/log.js';
import { dropStaleClaims } from '../worktree/ports.js';
import { type Workspace, withLock } from '../worktree/workspace.js';
import { reapBranches } from './branches.js';
import { type Verdict, whyMerged } from './judge.js';
import { type BranchListing, STRAY_REASON, strayAge } from './list.js';
import { type JudgedCase, type Plan, type PlanOptions, planSweep } from './plan.js';
import { clearDebris, repairMoved, settleInterrupted } from './recover.js';
import type { Outcome } from './remove.js';
import { removeTrees } from './remove-trees.js';
import { dropUnusedSnapshots, unusedSnapshots } from './snapshots.js';

export interface SweepEntry {
  name: string;
  path: string;
  branch: string | null;
  /** The verdict's code. */
  action: Verdict['code'];
  reason: string;
  age_hours: number;
  /** `null` if it was kept without being measured. */
  size_mb: number | null;
  /** The archive or undo record of a tree that was removed. */
  ref: string | null;
}

export interface PruneReport {
  repo: string;
  dry_run: boolean;
  /** One sentence for each thing that was done, or would be. */
  actions: string[];
  /** One sentence for each tree that stays. */
  preserved: string[];
  sweep: SweepEntry[];
  branches: BranchListing[];
  /** What went wrong. Whatever these name was kept. */
  errors: string[];
  freed_mb: number;
}

export interface SweepOptions extends Pick<PlanOptions, 'occasion' | 'trees' | 'branches' | 'olderThanMs'> {
  dryRun?: boolean;
  /** Fetch the remote's trunk first. */
  fetch: boolean;
  /** Leave the branches of removed trees too. */
  keepBranches?: boolean;
  /** Stops it between two trees. */
  signal?: AbortSignal;
}

export async function sweepRepository(workspace: Workspace, options: SweepOptions): Promise<PruneReport> {
  const { repo, tell } = workspace;
  const { dryRun = false, signal } = options;
  const report: PruneReport = {
    repo: repo.root,
    dry_run: dryRun,
    actions: [],
    preserved: [],
    sweep: [],
    branches: [],
    errors: [],
    freed_mb: 0,
  };
  if (!dryRun) {
    await settleInterrupted(workspace, { wait: true });
    await clearDebris(workspace);
    if (options.fetch) await refreshTrunk(workspace, signal);
  }
  const makePlan = (): Promise<Plan> => planSweep(workspace, { ...options, saveCache: !dryRun });
  let plan = await makePlan();
  if (plan.anyMoved && !dryRun) {
    await repairMoved(workspace);
    await clearDebris(workspace);
    plan = await makePlan();
  }

  const cases = [...plan.trees, ...plan.orphans];
  const due = dryRun ? [] : cases.filter(({ verdict }) => verdict.verdict !== 'keep');
  const jobs = due.map(({ tree, facts }) => ({
    tree,
    options: { rules: plan.rules, overBudget: facts.overBudget, keepBranch: options.keepBranches },
  }));
  const done = await removeTrees(workspace, jobs, (tree, at) => {
    tell('progress', `Removing ${tree.name} (${at + 1} of ${due.length})`);
    return !signal?.aborted;
  });
  const outcomes = new Map(due.map((one, at) => [one, done[at]]));
  for (const one of cases)
    if (outcomes.get(one) || !outcomes.has(one)) recordTree(report, plan, one, outcomes.get(one));
  for (const dir of plan.strays) {
    const entry = { name: path.basename(dir), path: dir, branch: null, reason: STRAY_REASON, size_mb: null, ref: null };
    report.sweep.push({ ...entry, action: 'skip-not-worktree', age_hours: hours(strayAge(dir)) });
    report.preserved.push(`${entry.name}: ${STRAY_REASON}`);
  }

  const attempt = async (what: string, step: () => Promise<void>): Promise<void> => {
    if (!signal?.aborted) await step().catch((error: unknown) => report.errors.push(`${what}: ${messageOf(error)}`));
  };
  await attempt('Could not delete merged branches', () => pruneBranches(workspace, plan, report));
  if (options.trees)
    await attempt('Could not drop unused snapshots', () => pruneSnapshots(workspace, plan, options, report));
  if (options.trees) await attempt('Could not look at the pins of lanes', () => prunePins(workspace, plan, report));
  await attempt('Could not expire old records', () => expire(workspace, options, report));
  if (!report.dry_run && options.occasion === 'prune')
    await attempt('Could not expire checkpoints', () => expireCheckpoints(workspace.repo));
  if (!report.dry_run) await attempt('Could not forget old lanes', async () => forgetOldLanes(workspace.repo));
  if (!report.dry_run) await dropStaleClaims(workspace).catch(() => {});
  if (!report.dry_run && !report.sweep.some(({ action }) => action.startsWith('skip-live')))
    // Nothing depends on it, and it fails if git is doing the same just now.
    await (await import('./pack.js')).packLooseObjects(workspace.repo, signal).catch(() => {});
  const unproved = plan.view.failure();
  if (unproved) report.errors.push(`Could not tell what is merged, so that was kept: ${unproved}`);
  tell('progress', '');
  report.freed_mb = Math.round(report.freed_mb * 100) / 100;
  const { freed_mb, errors, sweep, preserved } = report;
  const removed = sweep.filter(({ ref }) => ref).map(({ name }) => name);
  if (!dryRun)
    fire(workspace, 'sweep:end', {
      repo: repo.root,
      by: options.occasion,
      removed,
      kept: preserved.length,
      freed_mb,
      errors,
    });
  return report;
}

const hours = (ms: number): number => Math.round((Math.max(0, ms) / HOUR_MS) * 100) / 100;

async function refreshTrunk({ repo, repoSettings, tell }: Workspace, signal?: AbortSignal): Promise<void> {
  const trunk = await findTrunk(repo, repoSettings?.trunk);
  if (!trunk?.remote) return;
  const name = `${trunk.remote}/${trunk.branch}`;
  tell('progress', `Fetching ${name}`);
  const fetch = await fetchTrunk(repo, { ...trunk, remote: trunk.remote }, { reuseFresh: false, signal });
  if (fetch.state === 'failed') tell('warning', `Could not fetch ${name} (${fetch.cause}), so the cached ref is used.`);
}

/** With no outcome, the plan's verdict stands. */
function recordTree(report: PruneReport, plan: Plan, { tree, facts, ...planned }: JudgedCase, outcome?: Outcome): void {
  if (outcome?.status === 'gone') return;
  const { verdict, code, reason } = outcome?.verdict ?? planned.verdict;
  const removed = outcome?.status === 'removed' ? outcome : undefined;
  const bytes = removed?.bytes ?? planned.bytes;
  const label = tree.place === 'tree' ? tree.name : tree.path;
  report.sweep.push({
    name: tree.name,
    path: tree.path,
    branch: tree.branch,
    action: code,
    reason,
    age_hours: hours(plan.rules.now - facts.lastChange),
    size_mb: bytes === undefined ? null : megabytes(bytes),
    ref: removed ? (removed.archive ?? removed.undo) : null,
  });
  if (outcome?.status === 'failed') report.errors.push(`Kept ${label}: ${reason}`);
  if (verdict === 'keep') {
    report.preserved.push(`${label}: ${reason}`);
    return;
  }
  const did =
    verdict === 'reap-archive' ? ['Would archive and remove', 'Archived and removed'] : ['Would remove', 'Removed'];
  const branch =
    removed && tree.branch ? `, ${removed.branchDeleted ? 'with' : 'keeping'} the branch ${tree.branch}` : '';
  report.actions.push(`${did[removed ? 1 : 0]} ${label}${branch} (${reason})`);
  report.freed_mb += megabytes(bytes ?? 0);
}

async function pruneBranches(workspace: Workspace, plan: Plan, report: PruneReport): Promise<void> {
  const doomed = plan.branches.filter(({ verdict }) => verdict === 'delete');
  if (doomed.length === 0) return;
  workspace.tell('progress', 'Deleting merged branches');
  for (const { name, verdict, reason } of report.dry_run ? doomed : await reapBranches(workspace, doomed)) {
    report.branches.push({ name, verdict, reason });
    if (verdict === 'delete')
      report.actions.push(`${report.dry_run ? 'Would delete' : 'Deleted'} the branch ${name} (${reason})`);
  }
}

/** A pin whose tree is gone stays until its commits are merged. */
async function prunePins({ repo }: Workspace, { view, trees }: Plan, report: PruneReport): Promise<void> {
  if (!report.dry_run)
    await renewPins(
      repo,
      trees.map(({ tree }) => tree),
    );
  const pins = await readTreelessPins(repo);
  const mergeOf = await view.merges(pins.map(({ head }) => head));
  const merged = pins.filter(({ head }) => whyMerged(mergeOf(head)));
  if (!report.dry_run)
    await dropPins(
      repo,
      merged.map(({ ref }) => ref),
    );
  for (const { name, ref } of pins.filter((pin) => !merged.includes(pin) && !view.refs.has(HEADS + pin.branch)))
    report.preserved.push(
      `${name}: its tree and branch are gone. \`hermes worktree restore ${ref}\` brings its commits back, and \`git update-ref -d ${ref}\` gives them up`,
    );
}

async function pruneSnapshots(
  workspace: Workspace,
  plan: Plan,
  options: SweepOptions,
  report: PruneReport,
): Promise<void> {
  const isUnattended = options.occasion === 'sweep';
  const leaving = plan.trees.filter(({ verdict }) => verdict.verdict !== 'keep').map(({ tree }) => tree.adminDir);
  const unused = report.dry_run
    ? unusedSnapshots(workspace, isUnattended, leaving)
    : await dropUnusedSnapshots(workspace, isUnattended);
  for (const { bytes } of unused) {
    report.actions.push(
      `${report.dry_run ? 'Would drop' : 'Dropped'} a snapshot of dependencies that no tree uses (${size(bytes)})`,
    );
    report.freed_mb += megabytes(bytes);
  }
}

async function expire(workspace: Workspace, options: SweepOptions, report: PruneReport): Promise<void> {
  if (!options.trees) return;
  const find = (): ReturnType<typeof findExpired> => findExpired(workspace, options.olderThanMs ?? 0);
  let expired = await find();
  if (expired.length > 0 && !report.dry_run) {
    await withLock(workspace.repo, 'removal', async () => {
      expired = await find();
      await dropSaved(workspace, expired);
    });
  }
  for (const { kind, ref, name, oid } of expired) {
    const reason = kind === 'archive' ? 'older than archive_retention_days' : 'its time for undoing is over';
    report.actions.push(`${report.dry_run ? 'Would expire' : 'Expired'} ${ref} (${reason})`);
    if (!report.dry_run) writeLog(workspace, { by: options.occasion, action: 'expire', name, head: oid, reason });
  }
}
