/** Puts lanes on top of each other, each as the commit that trunk would get. Nothing is checked or moved here. */

import { messageOf } from '../base/errors.js';
import { firstFew, shellWord } from '../base/text.js';
import type { Drivers } from '../drivers/drivers.js';
import { commitTree } from '../git/commits.js';
import { isAncestor, isKnownAncestor, mergeBase, mergeCommits } from '../git/merges.js';
import { reachable, readGraph } from '../git/objects.js';
import { shortOid } from '../git/refs.js';
import type { Trunk } from '../git/trunk.js';
import { strandedSubmodule } from '../inspect/stranded.js';
import type { Verdict } from '../lane/landing.js';
import type { KnownLane, Overview } from '../lane/overview.js';
import { REDACTED } from '../process/secrets.js';
import type { Landed } from '../worktree/landed.js';
import { landedPartsOf, newestUnpushedLanding } from '../worktree/landed.js';
import { Blocked } from './advance.js';
import type { CheckTree } from './check-tree.js';
import type { Combining, Strategy } from './combine.js';
import { combine } from './combine.js';
import { filesTakenBack, readHeadMoves, switchesToOthersWork } from './head-moves.js';
import { readinessOf } from './readiness.js';

export interface ChainOptions {
  drivers: Drivers;
  overview: Overview;
  trunk: Trunk;
  /** For a rebase. */
  checkTree: CheckTree | undefined;
  strategy: Strategy;
  withBase: boolean;
  allowRevert: boolean;
  /** The tree of the session that asks. */
  own: string | undefined;
  /** Trunk is to be pushed, so it must take in all that the remote has. */
  mustCatchUp: boolean;
  checksOf(lane: KnownLane): string[];
}

/** A lane with a `commit` waits for its check. One with a `verdict` gets that once the links before it have landed. */
export type Link = { lane: KnownLane; entry?: Landed } & ({ commit: string; onto: string } | { verdict: Verdict });

export type Combinable = Extract<Link, { commit: string }>;

export const isCombined = (link: Link): link is Combinable => 'commit' in link;

/**
 * The commit that lanes go on top of. A local trunk that is only behind the remote's is brought up to that. If a landing
 * lost the race to push, the two are merged, and the next check covers that merge.
 */
export async function startOf(
  { drivers, trunk, mustCatchUp }: ChainOptions,
  local: string | undefined,
): Promise<string> {
  const { repo } = drivers.workspace;
  const { git } = repo;
  const { remoteTip = local ?? '' } = trunk;
  if (!local || (await isAncestor(git, local, remoteTip))) return remoteTip;
  if (!mustCatchUp || (await isAncestor(git, remoteTip, local))) return local;
  const isOurs = (await newestUnpushedLanding(repo, local, remoteTip)) === local;
  const [merged] = isOurs ? await mergeCommits(git, [[local, remoteTip]]) : [];
  if (!merged || merged.conflicts) throw diverged(trunk);
  const message = `Merge ${trunk.remote}/${trunk.branch} into ${trunk.branch}`;
  return commitTree(repo, { tree: merged.tree, parents: [local, remoteTip], message });
}

const diverged = ({ branch, remote }: Trunk): Blocked =>
  new Blocked(`${branch} and ${remote}/${branch} have diverged; pull first`);

export async function combiningOf(
  { drivers, trunk, withBase }: ChainOptions,
  { name, record }: KnownLane,
  { head, onto, ledger }: { head: string; onto: string; ledger: readonly Landed[] },
): Promise<Combining & { own: string[] }> {
  const { repo } = drivers.workspace;
  const { git } = repo;
  const own = await readGraph(git, [head], [onto]);
  const isRoot = (parents: readonly string[]): boolean => parents.length === 0;
  if ([...own.values()].some(isRoot) && !(await mergeBase(git, head, onto)))
    throw new Blocked(`it shares no history with ${trunk.branch} that this clone has`);
  // Commits of the remote's trunk would pass for the lane's.
  if (trunk.remoteTip && own.has((await mergeBase(git, head, trunk.remoteTip)) ?? '')) throw diverged(trunk);
  const landed = await landedPartsOf(repo, ledger, own, head, onto);
  const combining = { name, head, onto, landed, subject: record?.spec?.prompt, own: [...own.keys()] };
  // All of a branch that it was given is its own.
  const start = record?.base?.source === 'branch' ? undefined : record?.base?.commit;
  if (!start || !own.has(start) || reachable(own, landed.all).has(start) || withBase) return combining;
  // What it started from is not its work, and is no commit of trunk's. Trunk may still have all of its changes.
  if (!('already' in (await combine(repo, { ...combining, head: start }, 'merge', undefined)))) {
    throw new Blocked(
      `it started from ${shortOid(start)}, which has work that ${trunk.branch} lacks; land that first, or pass --with-base`,
    );
  }
  const hasMergedTrunk = landed.hidden.length === 0 && landed.all.length > 0;
  return hasMergedTrunk ? combining : { ...combining, landed: { all: [start], hidden: [start] } };
}

async function refuseIfLedAstray(
  { drivers, trunk, withBase, allowRevert }: ChainOptions,
  { name, tree, record }: KnownLane,
  combining: Combining,
): Promise<void> {
  const [{ repo }, { head, onto, landed }] = [drivers.workspace, combining];
  const moves = tree ? await readHeadMoves(repo, tree.adminDir) : [];
  if (moves.length === 0) return;
  const files = allowRevert ? [] : await filesTakenBack(repo, moves, combining);
  if (files.length > 0) {
    throw new Blocked(
      `since a git reset, it takes back what ${trunk.branch} gained in ${firstFew(files)}; ` +
        `have that put back with \`hermes send ${shellWord(name)}\`, or pass --allow-revert`,
    );
  }
  // In a tree of their own, people switch branches on purpose.
  if (withBase || !record?.run) return;
  const given = [...landed.all, ...(record.base ? [record.base.commit] : [])];
  for (const { commit, subject } of switchesToOthersWork(moves, await readGraph(repo.git, [head], [onto]), given)) {
    if ('already' in (await combine(repo, { ...combining, head: commit }, 'merge', undefined))) continue;
    const branch = subject.split(' ').at(-1);
    throw new Blocked(
      `it switched to ${branch}, which has work that ${trunk.branch} lacks; land that first, or pass --with-base`,
    );
  }
}

/** A lane that landed with `--onto` has lost its tree and branch, although this trunk may lack its work. */
async function refuseIfLandedElsewhere(
  { drivers, trunk }: ChainOptions,
  { name, record }: KnownLane,
  onto: string,
  ledger: readonly Landed[],
): Promise<void> {
  const { git } = drivers.workspace.repo;
  const as = ledger.findLast(({ commits }) => commits[0] === record?.head)?.as;
  if (!as || (await isKnownAncestor(git, as, onto))) return;
  const args = ['for-each-ref', '--format=%(refname:short)', '--contains', as, 'refs/heads'];
  const branch = (await git.lines(args, { allow: [129] })).find((each) => !each.startsWith('hermes/'));
  if (!branch) return;
  throw new Blocked(
    `it landed on ${branch}, not on ${trunk.branch}; \`hermes worktree restore ${record?.tree ?? name}\` brings it back`,
  );
}

/** Never throws. `before` are the links that it goes on top of. */
export async function linkOf(
  options: ChainOptions,
  lane: KnownLane,
  onto: string,
  before: readonly Link[],
  earlier: readonly Landed[],
): Promise<Link> {
  const { drivers, overview, trunk, strategy, checkTree, own, checksOf } = options;
  const [{ workspace }, { head, record }] = [drivers, lane];
  const { repo } = workspace;
  const already = { status: 'already-landed', reason: `${trunk.branch} has all of it` } as const;
  try {
    const coming = before
      .filter((link) => isCombined(link) || link.verdict.status === 'already-landed')
      .map((link) => link.lane);
    if ((await readinessOf(workspace, overview, lane, lane.name === own, coming)) === 'mid-fix') {
      const reason = 'an earlier fix is unfinished; continue it with --fix, or give it up with `hermes undo`';
      return { lane, verdict: { status: 'conflict', reason } };
    }
    if (checksOf(lane).some((command) => command.includes(REDACTED)))
      throw new Blocked('its check held a secret, which was not stored; pass --check');
    if (!head) await refuseIfLandedElsewhere(options, lane, onto, earlier);
    if (!head || (record?.run && record.status === 'unchanged' && head === record.head))
      return { lane, verdict: already };
    const ledger = [...earlier, ...before.flatMap(({ entry }) => entry ?? [])];
    const combining = await combiningOf(options, lane, { head, onto, ledger });
    await refuseIfLedAstray(options, lane, combining);
    const combined = await combine(repo, combining, strategy, checkTree);
    if ('conflicts' in combined) {
      const reason = `it conflicts with ${trunk.branch} in ${firstFew(combined.conflicts) || 'a renamed folder'}`;
      return { lane, verdict: { status: 'conflict', files: combined.conflicts, reason } };
    }
    if ('already' in combined) {
      if (head === record?.base?.commit && combining.own.length === 0) return { lane, verdict: already };
      if (combining.own.length > 0 && !combining.landed.all.includes(head))
        return { lane, verdict: already, entry: { as: onto, commits: combining.own } };
      return {
        lane,
        verdict: { ...already, reason: `it has landed before; if ${trunk.branch} reverted it, revert that` },
      };
    }
    const stranded = await strandedSubmodule(repo, onto, combined.commit);
    if (stranded) throw new Blocked(stranded);
    return { lane, onto, commit: combined.commit, entry: { as: combined.commit, commits: combining.own } };
  } catch (error) {
    return { lane, verdict: { status: 'blocked', reason: drivers.redact(messageOf(error)) } };
  }
}
