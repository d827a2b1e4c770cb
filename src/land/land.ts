/** `hermes land`: chooses the lanes, gives them to the merge queue, pushes, and clears up after those that landed. */

import { dropPins, pinOf } from '../archive/pins.js';
import { HermesError, messageOf } from '../base/errors.js';
import type { RepoSettings } from '../config/settings.js';
import { type DriverOptions, Drivers } from '../drivers/drivers.js';
import { commitNow } from '../follow-up/actions.js';
import { isAncestor } from '../git/merges.js';
import { branchHead, currentBranch } from '../git/refs.js';
import { readRegistration } from '../git/registrations.js';
import { pushCommit } from '../git/remote.js';
import { gitDirOf } from '../git/repository.js';
import { treePath } from '../git/trees-dirs.js';
import { type Trunk, tipsOf } from '../git/trunk.js';
import { repositoryCheck } from '../lane/check.js';
import { findLane, type KnownLane, lanePinOf, needsOf, type Overview, readOverview } from '../lane/overview.js';
import type { LaneRecord } from '../lane/record.js';
import { isGood } from '../lane/record.js';
import { examineLanes } from '../lane/status.js';
import { readUnsavedWork } from '../lane/uncommitted.js';
import { subjectOf } from '../lifecycle/commit-work.js';
import { catchUp } from '../remote/catch-up.js';
import { checkSandbox } from '../sandbox/sandbox.js';
import { reapBranches } from '../sweep/branches.js';
import { rulesFor } from '../sweep/plan.js';
import { recover } from '../sweep/recover.js';
import { removeTree } from '../sweep/remove.js';
import { withScratchTree } from '../worktree/build.js';
import { repoSettingsAt } from '../worktree/settings-at.js';
import { isLocked, openWorkspace, type Workspace, type WorkspaceOptions, withLock } from '../worktree/workspace.js';
import { CheckTree } from './check-tree.js';
import type { Strategy } from './combine.js';
import { hasLanded, type Landing, Queue } from './queue.js';
import { readWithTrunk } from './trunk.js';

export interface LandOptions extends WorkspaceOptions, DriverOptions {
  /** Names, in the order wanted; or every lane that has passed, in the suggested order. */
  lanes: readonly string[] | 'all';
  /** Shell commands, in place of the lanes' own checks and the repository's. */
  check?: readonly string[];
  /** Shell commands that must pass as well. */
  alsoCheck?: readonly string[];
  /** Defaults to `squash`. */
  strategy?: Strategy;
  /** First commit what is uncommitted in their trees. */
  commit?: boolean;
  /** Hand a lane that conflicts or fails back to its agent, once. */
  fix?: boolean;
  push?: boolean;
  /** Also land what a lane started from, where trunk lacks that. */
  withBase?: boolean;
  /** Combine and check, but move and remove nothing. */
  dryRun?: boolean;
  signal?: AbortSignal;
  onLanding?: (landing: Landing) => void;
}

export interface LandReport {
  repo: string;
  trunk: string;
  dry_run: boolean;
  /** Every lane has landed, and there are no `errors`. */
  ok: boolean;
  /** The local trunk's commit. */
  before: string | null;
  after: string | null;
  pushed: boolean;
  lanes: Landing[];
  errors: string[];
}

/** The merge queue, as `hermes land` runs it. A lane that is set aside is a result. */
export function landLanes(options: LandOptions): Promise<LandReport> {
  return landFrom(undefined, options);
}

/** `own` is the tree of the idle session that asks, which may land although that session holds it, and stays. */
export async function landFrom(own: string | undefined, options: LandOptions): Promise<LandReport> {
  const { lanes, strategy = 'squash', check } = options;
  if (lanes !== 'all' && lanes.length === 0) throw new HermesError('usage', 'Name the lanes to land, or pass --all.');
  if (!['squash', 'rebase', 'merge'].includes(strategy))
    throw new HermesError('usage', `The strategy must be squash, rebase or merge, not ${strategy}.`);
  if (check?.some((command) => !command.trim())) throw new HermesError('usage', 'The check is empty.');
  if (options.commit && options.dryRun)
    throw new HermesError('usage', 'A dry run commits nothing, so it cannot go with --commit.');
  const workspace = await openWorkspace(options);
  await checkSandbox(workspace.settings);
  await catchUp(workspace);
  const drivers = await Drivers.load(workspace, options);
  if (await isLocked(workspace.repo, 'land')) workspace.tell('info', 'Waiting for another landing to finish.');
  try {
    return await whenFree(workspace, options.signal, () => landInOrder(drivers, options, own));
  } finally {
    workspace.tell('progress', '');
    await drivers.close();
  }
}

async function whenFree<T>(workspace: Workspace, signal: AbortSignal | undefined, work: () => Promise<T>): Promise<T> {
  for (let started = false; ; ) {
    signal?.throwIfAborted();
    const begin = (): Promise<T> => {
      started = true;
      return work();
    };
    try {
      return await withLock(workspace.repo, 'land', begin, 500);
    } catch (error) {
      if (started || !(error instanceof HermesError && error.code === 'busy')) throw error;
    }
  }
}

const isTask = ({ record }: KnownLane): boolean => /^(batch|task|background)$/.test(record?.kind ?? '');

/** Returns what went wrong. A lane whose work stays uncommitted is then set aside. */
async function commitFirst(drivers: Drivers, { lanes: wanted, signal }: LandOptions): Promise<string[]> {
  const [{ workspace }, errors] = [drivers, [] as string[]];
  const overview = await readOverview(workspace);
  const lanes =
    wanted === 'all'
      ? overview.lanes.filter((lane) => isTask(lane) && isGood(lane.record?.status))
      : wanted.map((name) => findLane(overview, name));
  for (const lane of lanes) {
    if (!lane.tree || (await readUnsavedWork(workspace.repo, lane.record, lane.tree)).length === 0) continue;
    await commitNow(drivers, lane, { signal }).then(
      ({ message }) => message && workspace.tell('info', `Committed in ${lane.name}: ${subjectOf(message)}`),
      (error: unknown) => errors.push(drivers.redact(messageOf(error))),
    );
  }
  return errors;
}

/** Each after the lanes that it needs, which are added if they have passed. */
async function chooseLanes(
  workspace: Workspace,
  overview: Overview,
  wanted: LandOptions['lanes'],
): Promise<KnownLane[]> {
  // One whose tree we have removed has been given up, or long forgotten.
  const hasPassed = ({ record, tree, head, pin }: KnownLane): boolean =>
    (tree !== undefined || pin !== undefined || (record?.queue !== undefined && head !== null)) &&
    record?.state !== 'landed' &&
    (record?.status === 'passed' || record?.merged_at !== undefined);
  let lanes =
    wanted === 'all'
      ? overview.lanes.filter((lane) => hasPassed(lane) && isTask(lane))
      : wanted.map((name) => findLane(overview, name));
  if (wanted === 'all') {
    const { order } = await examineLanes(workspace, overview, lanes);
    lanes = lanes.toSorted((a, b) => order.indexOf(a.name) - order.indexOf(b.name));
  }
  const [seen, ordered] = [new Set<KnownLane>(), [] as KnownLane[]];
  const add = (lane: KnownLane): void => {
    if (seen.has(lane)) return;
    seen.add(lane);
    for (const need of needsOf(overview, lane)) if (hasPassed(need) || lanes.includes(need)) add(need);
    ordered.push(lane);
  };
  lanes.forEach(add);
  return ordered;
}

/** The main checkout may be on a branch whose check and setup are not trunk's. */
async function settingsOfTrunk({ repo, repoSettings }: Workspace, trunk: Trunk): Promise<RepoSettings | undefined> {
  if (!repo.bare && (await currentBranch(repo.git)) === trunk.branch) return repoSettings;
  const found = await repoSettingsAt(repo, trunk.localTip ?? trunk.remoteTip ?? '', trunk.branch);
  return found ? { ...found, trunk: repoSettings?.trunk } : repoSettings;
}

async function landInOrder(drivers: Drivers, options: LandOptions, own: string | undefined): Promise<LandReport> {
  const { workspace } = drivers;
  const { repo } = workspace;
  const { strategy = 'squash', dryRun = false, push = false, signal = new AbortController().signal } = options;
  await recover(workspace, { wait: true });
  const uncommitted = options.commit ? await commitFirst(drivers, options) : [];
  const overview = await readWithTrunk(workspace, push && !dryRun, signal);
  const { trunk } = overview;
  if (push && !trunk.remote)
    throw new HermesError('not-found', `${trunk.branch} is on no remote, so it cannot be pushed. Nothing was changed.`);
  workspace.repoSettings = await settingsOfTrunk(workspace, trunk);
  const lanes = await chooseLanes(workspace, overview, options.lanes);
  const shared = options.check ?? (lanes.length > 0 ? await repositoryCheck(workspace) : []);
  const checksOf = ({ record }: KnownLane): string[] => [
    ...shared,
    ...(options.check || (record?.spec?.repository_check && shared.length > 0) ? [] : (record?.spec?.check ?? [])),
    ...(options.alsoCheck ?? []),
  ];

  const results = new Map<KnownLane, Landing>();
  const work = async (checkTree?: CheckTree): Promise<void> => {
    const queue = new Queue({
      drivers,
      overview,
      trunk,
      checkTree,
      strategy,
      dryRun,
      withBase: options.withBase ?? false,
      own,
      catchUp: push,
      checksOf,
      signal,
    });
    const note = (lane: KnownLane, landing: Landing): void => {
      results.set(lane, landing);
      options.onLanding?.(landing);
    };
    for (const lane of lanes) note(lane, await queue.land(lane));
    if (!options.fix || dryRun) return;
    const isMendable = ({ status }: Landing): boolean => status === 'conflict' || status === 'check-failed';
    for (const [lane, first] of results) {
      if (hasLanded(first) || signal.aborted) continue;
      // One that waited for a lane which has since been mended may land as it is.
      const second = isMendable(first) ? first : await queue.land(lane);
      const last = isMendable(second) ? await queue.fix(lane, second) : second;
      if (last.reason !== first.reason || last.fixed) note(lane, last);
    }
  };
  if (lanes.some((lane) => strategy === 'rebase' || checksOf(lane).length > 0)) {
    await withScratchTree(workspace, tipsOf(trunk)[0] ?? '', (staged) => {
      const checkTree = new CheckTree(workspace, staged, drivers.redact, signal);
      return work(checkTree).finally(() => checkTree.close());
    });
  } else await work();

  // With `--all`, a lane whose record is lost would otherwise be left behind without a word.
  const errors = overview.damage
    .filter(({ isLost }) => isLost && options.lanes === 'all')
    .map(({ message }) => message);
  errors.push(...uncommitted);
  const after = (await branchHead(repo.git, trunk.branch)) ?? null;
  let pushed = false;
  if (
    push &&
    [...results.values()].some(hasLanded) &&
    !dryRun &&
    !signal.aborted &&
    trunk.remote &&
    after &&
    !(trunk.remoteTip && (await isAncestor(repo.git, after, trunk.remoteTip)))
  ) {
    workspace.tell('progress', `Pushing ${trunk.branch}`);
    pushed = await pushCommit(repo, trunk.remote, after, trunk.branch).then(
      () => true,
      (error: unknown) =>
        !errors.push(
          drivers.redact(
            `${trunk.branch} has moved here, but could not be pushed: ${messageOf(error)}. Pull, check, and push it yourself.`,
          ),
        ),
    );
  }
  for (const [lane, landing] of results)
    if (hasLanded(landing) && lane.name !== own && !dryRun && !signal.aborted)
      landing.removed = await reclaim(workspace, lane);
  const landed = [...results].flatMap(([{ record }, landing]) => (hasLanded(landing) && !dryRun && record) || []);
  await dropPins(repo, landed.flatMap(pinsOfLanded)).catch((error: unknown) =>
    workspace.tell('warning', messageOf(error)),
  );
  const landings = [...results.values()];
  const ok = errors.length === 0 && landings.every(hasLanded);
  return {
    repo: repo.root,
    trunk: trunk.branch,
    dry_run: dryRun,
    ok,
    before: trunk.localTip ?? null,
    after,
    pushed,
    lanes: landings,
    errors,
  };
}

/** The remover drops the pins of the trees that it takes. But a tree may stay, and a lane from another machine has none. */
function pinsOfLanded(record: LaneRecord): string[] {
  const [own, id] = [lanePinOf(record), record.queue && record.run?.id];
  return [...(own ? [own] : []), ...(id ? [record.tree, ...(record.attempts ?? [])].map((one) => pinOf(one, id)) : [])];
}

/** Through the one remover, which archives whatever the tree holds besides. The attempts that lost go too. */
async function reclaim(workspace: Workspace, { name, record, tree: own, branch, head }: KnownLane): Promise<boolean> {
  const { repo, tell } = workspace;
  const main = own?.name ?? record?.tree ?? name;
  let removed = false;
  for (const one of new Set([main, ...(record?.attempts ?? [])])) {
    const adminDir = gitDirOf(treePath(repo, one));
    const tree = adminDir && (await readRegistration(repo, adminDir));
    if (!tree) continue;
    tell('progress', `Removing ${one}`);
    const occasion = workspace.settings.worktrees.archiveDirty ? 'remove' : 'exit';
    const outcome = await removeTree(workspace, tree, { rules: rulesFor(workspace, occasion), deleteLater: true });
    if (outcome.status === 'kept' || outcome.status === 'failed')
      tell('info', `Kept ${tree.path}: ${outcome.verdict.reason}.`);
    else if (outcome.status === 'removed' && outcome.archive)
      tell('info', `Archived ${one} (${outcome.verdict.reason}). \`hermes worktree restore ${one}\` brings it back.`);
    if (one === main) removed = outcome.status === 'removed' || outcome.status === 'gone';
  }
  // One from another machine has only a branch here. That goes only if it is proved merged, as in a prune.
  if (record?.queue && !own && branch && head) {
    const verdicts = await reapBranches(workspace, [{ name: branch, head, verdict: 'delete', reason: '' }]).catch(
      () => [],
    );
    return verdicts[0]?.verdict === 'delete';
  }
  return removed;
}
