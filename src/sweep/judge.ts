/** The one judge: a pure function from the facts about a tree to what may be done with it. */
import { count, duration, firstFew, HOUR_MS } from '../base/text.js';
import { shortOid } from '../git/refs.js';
import type { Obstacle } from '../inspect/contents.js';
import type { FolderUser } from '../process/folder-users.js';
import type { MergeProof } from '../proof/merge-proof.js';
import { type Hold, isInForce, SPARE_HOLD } from '../worktree/holds.js';
import { belongsToKanban, tierMs } from '../worktree/names.js';
import type { TreeLock } from '../worktree/tree-lock.js';

export type KeepCode =
  | 'skip-kanban'
  | 'skip-live-lock'
  | 'skip-live-process'
  | 'skip-young'
  | 'skip-not-worktree'
  | 'keep-in-progress'
  | 'keep-unarchivable'
  | 'keep-submodule-work'
  | 'keep-worktree-refs'
  | 'keep-large-untracked'
  | 'keep-dirty'
  | 'keep-unpushed'
  | 'keep-unverified'
  | 'keep-changed'
  | 'keep-failed';

export type Verdict =
  | { verdict: 'keep'; code: KeepCode; reason: string; dueAt?: number }
  | { verdict: 'reap-archive'; code: 'archive-remove'; reason: string; merged: boolean }
  | { verdict: 'reap'; code: 'remove'; reason: string }
  | { verdict: 'reap-keep-branch'; code: 'remove-keep-branch'; reason: string };

export interface Work {
  obstacles: Obstacle[];
  changed: number;
  untracked: string[];
  precious: string[];
}

export type Merge = MergeProof | { state: 'no-trunk'; configured?: string } | { state: 'unknown'; cause: string };

export type Pushed =
  { state: 'pushed'; remote: string } | { state: 'absent' } | { state: 'unreachable'; cause: string };

/** The optional facts are costly. The judge asks for each one only when the verdict turns on it. */
export interface Facts {
  name: string;
  folder: 'linked' | 'missing' | 'foreign';
  lock: TreeLock;
  holds?: Hold[];
  /** Until the files are walked, the tree may have changed later than this, never earlier. */
  lastChange: number;
  /** Why some fact could not be had. */
  doubt?: string;
  /** All trees together are over `max_total_gb`, and this one is among the oldest. */
  overBudget?: boolean;
  user?: FolderUser | null;
  walked?: boolean;
  work?: Work;
  merge?: Merge;
  /** It is still at the commit that it was created from, which another ref or another clone holds. */
  noCommits?: boolean;
  /** It was made as a spare, and no file has changed since. All that it holds came from its setup. */
  unusedSpare?: boolean;
  pushed?: Pushed;
}

export interface Need {
  need: 'user' | 'walk' | 'work' | 'merge' | 'pushed';
}

export interface Rules {
  /** `sweep` is unattended. `remove` and `discard` are for one tree, by name. */
  occasion: 'sweep' | 'prune' | 'exit' | 'remove' | 'discard';
  now: number;
  idleHours: { auto: number; named: number };
  archiveDirty: boolean;
  olderThanMs?: number;
  /** Look into young trees too, to say when they will be due. It changes no code. */
  forecast?: boolean;
}

export function keep(code: KeepCode, reason: string): Verdict {
  return { verdict: 'keep', code, reason };
}

const isByName = ({ occasion }: Rules): boolean => occasion === 'remove' || occasion === 'discard';

export function judge(facts: Facts, rules: Rules): Verdict | Need {
  const { lock, user } = facts;
  if (belongsToKanban(facts.name)) return keep('skip-kanban', "another tool's tree");
  if (lock.state === 'foreign') return keep('skip-live-lock', `locked${lock.reason && `: ${lock.reason}`}`);
  if (lock.state === 'live') {
    return keep('skip-live-lock', `in use by hermes (pid ${lock.pid}${lock.host ? ` on ${lock.host}` : ''})`);
  }
  const hold = facts.holds?.find((one) => isInForce(one, rules.now) && !(one.id === SPARE_HOLD && isByName(rules)));
  if (hold) {
    const lapse = hold.until === undefined ? '' : `, for ${duration(hold.until - rules.now)} more`;
    return keep('skip-live-lock', `held: ${hold.reason}${lapse}`);
  }
  if (facts.folder === 'foreign') return keep('skip-not-worktree', 'its .git does not lead to this repository');
  if (user) return keep('skip-live-process', `in use by ${user.command} (pid ${user.pid})`);
  if (facts.doubt) return keep('keep-unverified', facts.doubt);
  if (user === undefined) return { need: 'user' };

  const idle = Math.max(0, rules.now - facts.lastChange);
  const wait = waitingTimes(facts, rules);
  const young = (waitMs: number, then = ''): Verdict => ({
    verdict: 'keep',
    code: 'skip-young',
    reason: `idle ${duration(idle)}, due in ${duration(waitMs - idle)}${then && `; ${then}`}`,
    dueAt: facts.lastChange + waitMs,
  });
  // A spare that is no longer wanted has no reason to wait, if it proves unused.
  const surplus = facts.holds?.some(({ id }) => id === SPARE_HOLD) && idle >= (rules.olderThanMs ?? 0);
  const tooYoung = idle < wait.clean;
  if (tooYoung && !rules.forecast && !surplus) return young(wait.other);
  if (!facts.walked) return { need: 'walk' };

  // A forecast is not worth a call to the remote.
  const outcome = judgeWork(tooYoung ? { pushed: { state: 'absent' }, ...facts } : facts, rules);
  if ('need' in outcome) return outcome;
  if (surplus && facts.unusedSpare && outcome.verdict === 'reap') return outcome;
  const waitMs = outcome.verdict === 'reap' || outcome.verdict === 'reap-keep-branch' ? wait.clean : wait.other;
  if (idle < waitMs) return young(waitMs, outcome.reason);
  return facts.overBudget ? { ...outcome, reason: `${outcome.reason}; due early, for max_total_gb` } : outcome;
}

/** How long a tree must be idle: if nothing in it needs saving, and otherwise. */
function waitingTimes(facts: Facts, rules: Rules): { clean: number; other: number } {
  if (rules.occasion !== 'sweep' && rules.occasion !== 'prune') return { clean: 0, other: 0 };
  const tier = tierMs(facts.name, rules);
  const soon = Math.min(tier, HOUR_MS);
  const atLeast = rules.olderThanMs ?? 0;
  return {
    clean: Math.max(atLeast, facts.overBudget || rules.occasion === 'prune' ? soon : tier),
    other: Math.max(atLeast, facts.overBudget ? soon : tier),
  };
}

function judgeWork({ work, merge, noCommits, unusedSpare, pushed, folder }: Facts, rules: Rules): Verdict | Need {
  if (!work) return { need: 'work' };
  const obstacle = work.obstacles.find(({ discardable }) => !(discardable && rules.occasion === 'discard'));
  if (obstacle) return keep(obstacle.code, obstacle.reason);
  if (!merge) return { need: 'merge' };

  const byName = isByName(rules);
  const untouched = noCommits && (byName || rules.occasion === 'exit' || merge.state !== 'no-trunk');
  if (untouched && unusedSpare) return { verdict: 'reap', code: 'remove', reason: 'an unused spare' };
  const merged = untouched ? 'no commits of its own' : whyMerged(merge);
  const unsure = !merged && whyUnsure(merge);
  const unsaved = [
    work.changed > 0 && count(work.changed, 'changed file'),
    work.untracked.length > 0 && count(work.untracked.length, 'untracked file'),
    work.precious.length > 0 && `ignored ${firstFew(work.precious, 2)}`,
  ].filter(Boolean);
  const commits = merge.state === 'unmerged' && !merged && count(merge.commits, 'unmerged commit');
  const found = [folder === 'missing' && 'its folder is gone', ...unsaved, commits, unsure].filter(Boolean).join(', ');
  // Asked for by name, a tree goes even so: the archive and the branch hold everything.
  if (unsure && !byName) return keep('keep-unverified', found);

  const mayArchive = byName || (rules.archiveDirty && rules.occasion !== 'exit');
  const archive: Verdict = { verdict: 'reap-archive', code: 'archive-remove', reason: found, merged: Boolean(merged) };
  if (unsaved.length > 0) return mayArchive ? archive : keep('keep-dirty', found);
  if (merged) return { verdict: 'reap', code: 'remove', reason: `${found || 'clean'}, ${merged}` };

  if (!pushed) return { need: 'pushed' };
  if (pushed.state === 'pushed') {
    return { verdict: 'reap-keep-branch', code: 'remove-keep-branch', reason: `clean, pushed to ${pushed.remote}` };
  }
  if (pushed.state === 'unreachable' && !byName) {
    return keep('keep-unverified', `${found}; cannot ask the remote: ${pushed.cause}`);
  }
  return mayArchive ? archive : keep('keep-unpushed', found);
}

export function whyMerged(merge: Merge): string | undefined {
  if (merge.state === 'ancestor') return 'merged into trunk';
  if (merge.state !== 'landed') return undefined;
  return `${merge.whole ? 'squashed into' : 'rebased onto trunk, complete at'} ${shortOid(merge.commit)}`;
}

export function whyUnsure(merge: Merge): string | undefined {
  switch (merge.state) {
    case 'no-trunk':
      return merge.configured === undefined
        ? 'no trunk found to compare with (set trunk in .hermes/worktrees.yaml)'
        : `no trunk: .hermes/worktrees.yaml names ${merge.configured}, and there is no such branch`;
    case 'cut-off':
      return 'this shallow clone ends before the merge base (git fetch --unshallow would tell)';
    case 'unknown':
      return `cannot tell whether it is merged: ${merge.cause}`;
    case 'ancestor':
    case 'landed':
    case 'unmerged':
      return undefined;
  }
}
