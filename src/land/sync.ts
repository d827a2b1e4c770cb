/**
 * `hermes sync`: brings trunk into lanes. The new commits, index and files are all worked out before the tree is
 * touched, so a conflict leaves it as it was.
 */

import { messageOf } from '../base/errors.js';
import { firstFew } from '../base/text.js';
import { capture } from '../checkpoint/capture.js';
import { changeCheckout } from '../checkpoint/change.js';
import type { Drivers } from '../drivers/drivers.js';
import { changeLane, commitNow, undoLane } from '../follow-up/actions.js';
import { checksOf } from '../follow-up/continue.js';
import { readSteps } from '../git/changes.js';
import type { StoredCommit } from '../git/commits.js';
import { commitTree, readCommits, scratchCommit } from '../git/commits.js';
import type { Merged } from '../git/merges.js';
import { isAncestor, mergeCommits } from '../git/merges.js';
import { readGraph } from '../git/objects.js';
import { treeGit } from '../git/registrations.js';
import type { Repository } from '../git/repository.js';
import { mergingGit } from '../git/repository.js';
import { GITLINK } from '../git/status.js';
import { newestTipOf } from '../git/trunk.js';
import { operationUnderWay } from '../inspect/git-state.js';
import type { KnownLane, Overview } from '../lane/overview.js';
import { findLane, findLanes, readOverview } from '../lane/overview.js';
import type { LaneRecord } from '../lane/record.js';
import { addEvents } from '../lane/write-log.js';
import { prepareTree } from '../lifecycle/prepare.js';
import { landedPartsOf, readLanded } from '../worktree/landed.js';
import { setupInputMatcher } from '../worktree/setup-inputs.js';
import { Blocked } from './advance.js';
import { trunkSide } from './combine.js';
import { fixLane } from './fix.js';
import { readWithTrunk } from './trunk.js';

export interface Syncing {
  /** By default a lane is rebased, unless others may have its commits: it is pushed, needed, or built on other work. */
  strategy?: 'rebase' | 'merge';
  /** Hand a conflict to the lane's agent. What is uncommitted is committed first. */
  fix?: boolean;
  signal?: AbortSignal;
}

export interface Synced {
  name: string;
  status: 'rebased' | 'merged' | 'up-to-date' | 'fixed' | 'conflict' | 'blocked';
  reason: string;
  head: string | null;
  /** Those that conflict. */
  files: string[];
}

class Conflict extends Error {
  readonly files: string[];

  constructor(files: string[], trunk: string, isUncommitted = false) {
    super(
      `${isUncommitted ? 'its uncommitted work' : 'it'} conflicts with ${trunk} in ${firstFew(files, 8) || 'a renamed folder'}`,
    );
    this.files = files;
  }
}

interface Target {
  trunk: string;
  tip: string;
  overview: Overview;
  /** It is the lane's own branch on the remote, so the lane's base stays. */
  isItsOwn?: boolean;
  /** The commit of the lane's that `tip` has replaced. Only those after it are brought along. */
  rewrote?: string;
}

/** The files of `onto`, with the change from `from` to `to`. */
async function replay(repo: Repository, from: string, to: string, onto: string): Promise<Merged> {
  const [ours, theirs] = await Promise.all([scratchCommit(repo, onto, [from]), scratchCommit(repo, to, [from])]);
  return (await mergeCommits(mergingGit(repo), [[ours, theirs]]))[0] as Merged;
}

async function rebase(repo: Repository, commits: readonly StoredCommit[], { trunk, tip }: Target): Promise<string> {
  let [head, files] = [tip, await repo.git.line(['rev-parse', `${tip}^{tree}`])];
  for (const {
    oid,
    parents: [parent = ''],
    message,
    author,
  } of commits) {
    const { tree, conflicts } = await replay(repo, parent, oid, head);
    if (conflicts) throw new Conflict(conflicts, trunk);
    if (tree !== files) [head, files] = [await commitTree(repo, { tree, parents: [head], message, author }), tree];
  }
  return head;
}

/** The commit to merge, and what of the lane is its own. */
async function compare(
  repo: Repository,
  { name }: KnownLane,
  head: string,
  { tip, rewrote }: Pick<Target, 'tip' | 'rewrote'>,
): Promise<{ side: string; commits: StoredCommit[]; own: Set<string> }> {
  const graph = await readGraph(repo.git, [head], [tip]);
  const landed = await landedPartsOf(repo, readLanded(repo), graph, head, tip);
  const commits = await readCommits(repo, head, [tip, ...landed.all, ...(rewrote ? [rewrote] : [])]);
  return {
    side: await trunkSide(repo, { name, head, onto: tip, landed }),
    commits,
    own: new Set(commits.map(({ oid }) => oid)),
  };
}

async function newHeadOf(
  repo: Repository,
  lane: KnownLane,
  head: string,
  base: string | undefined,
  target: Target,
  asked: Syncing['strategy'],
): Promise<{ head: string; status: 'rebased' | 'merged'; isOnTrunk: boolean }> {
  const { trunk, tip, overview } = target;
  const { side, commits, own } = await compare(repo, lane, head, target);
  const isOnTrunk = !own.has(base ?? '');
  const canRebase = isOnTrunk && commits.every(({ parents }) => parents.length === 1);
  if (asked === 'rebase' && !canRebase)
    throw new Blocked(`it has ${isOnTrunk ? 'a merge' : 'work that is not its own'}, so it can only be merged`);
  const isShared = async (): Promise<boolean> => {
    const unpushed = new Set(await repo.git.lines(['rev-list', head, `^${tip}`, '--not', '--remotes', '--']));
    const built = [
      lane.record?.pushed,
      ...overview.lanes.map(({ record }) => (record?.state === 'landed' ? undefined : record?.base?.commit)),
    ];
    return [...own].some((oid) => !unpushed.has(oid) || built.includes(oid));
  };
  if (asked === 'rebase' || own.size === 0 || (!asked && canRebase && !(await isShared()))) {
    const rebased = await rebase(repo, commits, target).catch((error: unknown) => {
      // A later commit may have mended what an earlier one clashes in.
      if (asked || !(error instanceof Conflict)) throw error;
    });
    if (rebased) return { head: rebased, status: 'rebased', isOnTrunk };
  }
  const [{ tree = '', conflicts } = {}] = await mergeCommits(mergingGit(repo), [[head, side]]);
  if (conflicts) throw new Conflict(conflicts, trunk);
  return {
    head: await commitTree(repo, { tree, parents: [head, side], message: `Merge ${trunk} into ${lane.name}` }),
    status: 'merged',
    isOnTrunk,
  };
}

function syncTree(
  drivers: Drivers,
  lane: KnownLane,
  target: Target,
  { strategy, signal }: Syncing,
): Promise<Pick<Synced, 'status' | 'head'>> {
  const [{ workspace }, { trunk, tip }] = [drivers, target];
  const { repo } = workspace;
  return changeLane(drivers, lane, async ({ tree, env }, moveBase, recorder) => {
    const [at, operation] = [Date.now(), await operationUnderWay(treeGit(repo, tree), tree.adminDir)];
    if (operation)
      throw new Blocked(
        `${operation} is under way in its tree; \`hermes undo ${lane.name}\` gives up what a turn began`,
      );
    const now = await capture(workspace, tree);
    const { head, status, isOnTrunk } = await newHeadOf(
      repo,
      lane,
      now.head,
      recorder.record.base?.commit,
      target,
      strategy,
    );
    const carried = async (uncommitted: string): Promise<string> => {
      if (uncommitted === now.head) return head;
      const { tree: files, conflicts } = await replay(repo, now.head, uncommitted, head);
      if (conflicts) throw new Conflict(conflicts, trunk, true);
      return files;
    };
    const next = { head, branch: now.branch, files: await carried(now.files), index: await carried(now.index) };
    const steps = await readSteps(repo.git, now.head, head);
    if (steps.some(({ before, after }) => before?.mode === GITLINK || after?.mode === GITLINK))
      throw new Blocked(`${trunk} has changed a submodule, which only --fix or git can bring in`);
    const isInput = await setupInputMatcher(workspace, tree.path, workspace.repoSettings?.setup ?? []);
    signal?.throwIfAborted();
    await changeCheckout(workspace, tree, now, next, {
      before: 'sync',
      at,
      notice: `The user brought ${trunk} into your branch.`,
    });
    if (isOnTrunk && !target.isItsOwn) moveBase(tip);
    recorder.log(`[${status === 'rebased' ? 'rebased onto' : 'merged'} ${trunk}]`);
    if (steps.some(({ file }) => isInput(file)))
      await prepareTree(workspace, { ...tree, head }, { env, signal, restored: true }).catch((error: unknown) =>
        workspace.tell('warning', messageOf(error)),
      );
    return { status, head };
  });
}

async function fixConflict(
  drivers: Drivers,
  { name }: KnownLane,
  { trunk, tip, isItsOwn }: Target,
  signal: AbortSignal,
): Promise<string | null> {
  const { workspace } = drivers;
  const reread = async (): Promise<KnownLane> => findLane(await readOverview(workspace), name);
  if ((await reread()).record?.merged_at === undefined) await commitNow(drivers, await reread(), { signal });
  const lane = await reread();
  workspace.tell('info', `Handing ${name} back to its agent. Follow it with \`hermes logs -f ${name}\`.`);
  const { side, own } = await compare(workspace.repo, lane, lane.head ?? '', { tip });
  const fixing = { trunk, side, checks: await checksOf(workspace, lane), signal };
  const { status, reason, base, head = null } = await fixLane(drivers, lane, fixing);
  if (status !== 'passed') {
    await undoLane(drivers, await reread());
    const { status: before, reason: why } = lane.record ?? {};
    if (before)
      addEvents(workspace, (await reread()).record as LaneRecord, {
        type: 'ended',
        status: before,
        reason: why,
        is_quiet: true,
      });
    throw new Error(
      `${reason ?? 'it changed nothing'}. Its tree is put back, and \`hermes undo ${name}\` returns the attempt`,
    );
  }
  if (!own.has(base?.commit ?? '') && !isItsOwn)
    await changeLane(drivers, await reread(), async (_, moveBase) => moveBase(tip) ?? true);
  return head;
}

/** Never throws. */
export async function syncLane(drivers: Drivers, lane: KnownLane, target: Target, options: Syncing): Promise<Synced> {
  const [{ repo }, { name, head, record }, { trunk, tip }] = [drivers.workspace, lane, target];
  const { fix, signal = new AbortController().signal } = options;
  const blank = { name, head, files: [] };
  let failure: unknown;
  try {
    signal.throwIfAborted();
    if (!head) throw new Blocked('it has no tree and no branch');
    if (!target.rewrote && (await isAncestor(repo.git, tip, head)))
      return { ...blank, status: 'up-to-date', reason: `it has all of ${trunk}` };
    const done = await syncTree(drivers, lane, target, options);
    return { ...blank, ...done, reason: `${done.status === 'rebased' ? 'onto' : 'with'} ${trunk}` };
  } catch (error) {
    failure = error;
  }
  const [reason, files] = [
    drivers.redact(messageOf(failure)).replace(/\.$/, ''),
    failure instanceof Conflict ? failure.files : undefined,
  ];
  const stopped: Synced = { ...blank, status: files ? 'conflict' : 'blocked', reason, files: files ?? [] };
  if (!fix || signal.aborted || !(files || record?.merged_at !== undefined || reason.includes('--fix'))) return stopped;
  return fixConflict(drivers, lane, target, signal).then(
    (fixed): Synced => ({ ...stopped, status: 'fixed', head: fixed, reason: `its agent has merged ${trunk}` }),
    (error: unknown): Synced => ({
      ...stopped,
      reason: `${reason}; the fix failed: ${drivers.redact(messageOf(error))}`,
    }),
  );
}

export interface SyncReport {
  repo: string;
  trunk: string;
  /** Every lane now has all of trunk. */
  ok: boolean;
  lanes: Synced[];
}

export const hasSynced = ({ status }: Synced): boolean => status !== 'conflict' && status !== 'blocked';

/** `all` are the lanes that have a tree and have not landed, but for attempts and subagents. */
export async function syncAll(
  drivers: Drivers,
  wanted: readonly string[] | 'all',
  options: Syncing & { onSynced?(lane: Synced): void },
): Promise<SyncReport> {
  const { workspace } = drivers;
  const { repo, settings } = workspace;
  const overview = await readWithTrunk(workspace, settings.worktreeSync, options.signal);
  const target = { overview, trunk: overview.trunk.branch, tip: (await newestTipOf(repo, overview.trunk)) ?? '' };
  const isDue = ({ tree, record }: KnownLane): boolean =>
    tree !== undefined && record?.state !== 'landed' && !/^(attempt|subagent)$/.test(record?.kind ?? '');
  const lanes: Synced[] = [];
  for (const lane of wanted === 'all' ? overview.lanes.filter(isDue) : findLanes(overview, wanted)) {
    lanes.push(await syncLane(drivers, lane, target, options));
    options.onSynced?.(lanes.at(-1) as Synced);
  }
  return { repo: repo.root, trunk: target.trunk, ok: lanes.every(hasSynced), lanes };
}
