/** Carries what a lane may change from its copy of the refs to the repository, and says what the copy should hold next. */
import { firstFew } from '../base/text.js';
import { isAncestor } from '../git/merges.js';
import { branchOf, changeRefs, HEADS, type Ref, type RefChange } from '../git/refs.js';
import { trunkAmong } from '../git/trunk.js';
import type { Workspace } from '../worktree/workspace.js';
import { keepCommit, saveLaneStash } from './kept-refs.js';
import { type Change, judgeRefs, type RefValues, withChanges } from './ref-rules.js';

/** What is remembered of a copy between two exchanges. It is stored as JSON. */
export interface Ledger {
  base: Record<string, string>;
  own: string[];
  stash: string[];
  /** The tags that the lane has been told are its alone. */
  tags: string[];
}

export interface Copy {
  refs: RefValues;
  /** Newest first. */
  stash: string[];
  /** The full name of the branch that HEAD is on. */
  head?: string;
}

export interface Published {
  /** What to remember until the copy holds `wanted`, and from then on. */
  interim: Ledger;
  ledger: Ledger;
  wanted: RefValues;
  /** For the lane and the user, a sentence each. */
  notes: string[];
}

const PER_WORKTREE = /^refs\/(stash$|worktree\/|bisect\/|rewritten\/)/;

/** The refs that a copy shares with the repository. */
export function sharedAmong(refs: ReadonlyMap<string, Ref>): Map<string, string> {
  return new Map([...refs].flatMap(([ref, { oid, target }]) => (target || PER_WORKTREE.test(ref) ? [] : [[ref, oid]])));
}

/** Each succeeds only if the ref is still as `from` says. */
export function asRefChange({ ref, from, to }: Change): RefChange {
  if (to === undefined) return { delete: ref, oid: from };
  return from === undefined ? { create: ref, oid: to } : { move: ref, from, oid: to };
}

export function trunkRefAmong({ repo, repoSettings }: Workspace, refs: ReadonlyMap<string, Ref>): string | undefined {
  const trunk = trunkAmong(repo, refs, repoSettings?.trunk);
  return trunk && HEADS + trunk.branch;
}

/** `refs` are the repository's, read after `copy`. */
export async function publishRefs(
  workspace: Workspace,
  adminDir: string,
  { ledger, copy, refs }: { ledger: Ledger; copy: Copy; refs: ReadonlyMap<string, Ref> },
): Promise<Published> {
  const { repo } = workspace;
  const [real, own] = [sharedAmong(refs), new Set(ledger.own)];
  const base = new Map(Object.entries(ledger.base));
  // A branch that was moved on both sides is no clash if the lane's commit builds on the other, as after a crash.
  for (const ref of own) {
    const [mine, theirs] = [copy.refs.get(ref), real.get(ref)];
    if (!mine || !theirs || mine === base.get(ref) || theirs === base.get(ref)) continue;
    if (await isAncestor(repo.git, theirs, mine)) base.set(ref, theirs);
  }
  const { published, refused, unshared } = judgeRefs({
    ...{ base, copy: copy.refs, real, own },
    ...{ head: copy.head, trunk: trunkRefAmong(workspace, refs) },
  });
  const done: Change[] = [];
  // One at a time and deletions first, so that a rename from `a` to `a/b` works and one clash holds up no other.
  for (const change of published.toSorted((one, other) => Number(!!one.to) - Number(!!other.to))) {
    try {
      await changeRefs(repo.git, [asRefChange(change)]);
      done.push(change);
    } catch (error) {
      // A lock or a full disk passes, and until then the copy must keep the lane's commit.
      if (own.has(change.ref)) throw error;
      if (change.ref.startsWith(HEADS)) refused.push(change);
    }
  }
  for (const { ref, to } of done) if (ref.startsWith(HEADS)) own[to ? 'add' : 'delete'](ref);
  if (String(copy.stash) !== String(ledger.stash)) await saveLaneStash(repo, adminDir, copy.stash);

  const now = withChanges(real, done);
  const notes: string[] = [];
  for (const { ref, to } of refused) {
    const why =
      own.has(ref) && to ? 'it was also moved from outside' : 'a lane may change only its own branch and new ones';
    const held =
      to && (await repo.git.line(['for-each-ref', '--count=1', '--format=%(refname)', '--contains', to, HEADS]));
    const undone = `${to ? 'change to' : 'deletion of'} ${branchOf(ref)} was undone`;
    const kept = to && !held && (await keepCommit(workspace, adminDir, { label: ref, oid: to, why: `the ${undone}` }));
    notes.push(`The ${undone}: ${why}.${kept ? ` Its commit is kept as ${kept.ref}.` : ''}`);
  }
  const tags = unshared.flatMap(({ ref, to }) => (to && ref.startsWith('refs/tags/') ? ref.slice(10) : []));
  const untold = tags.filter((tag) => !ledger.tags.includes(tag));
  if (untold.length > 0) notes.push(`A lane's tags do not reach the repository: ${firstFew(untold)}.`);
  const rest = { own: [...own], stash: copy.stash, tags };
  return {
    interim: { base: Object.fromEntries(withChanges(base, done)), ...rest },
    ledger: { base: Object.fromEntries(now), ...rest },
    wanted: withChanges(now, unshared),
    notes,
  };
}
