/** `hermes land`: chooses the lanes, gives them to the merge queue, pushes, and clears up after those that landed. */

import { HermesError, messageOf } from '../base/errors.js';
import type { RepoSettings } from '../config/settings.js';
import { type DriverOptions, Drivers } from '../drivers/drivers.js';
import { mergeBase } from '../git/merges.js';
import { branchHead, currentBranch, isBranchName } from '../git/refs.js';
import { findTrunk, type Trunk, tipsOf } from '../git/trunk.js';
import { repositoryCheck } from '../lane/check.js';
import type { Landing } from '../lane/landing.js';
import { hasLanded } from '../lane/landing.js';
import type { KnownLane } from '../lane/overview.js';
import type { CheckResult } from '../lane/record.js';
import { catchUp } from '../remote/catch-up.js';
import { checkShell } from '../sandbox/shell.js';
import { ownerName } from '../session/owners.js';
import { recover } from '../sweep/recover.js';
import { repoSettingsAt } from '../worktree/settings-at.js';
import { isLocked, openWorkspace, type Workspace, type WorkspaceOptions, withLock } from '../worktree/workspace.js';
import { Checker, withCheckTrees } from './checker.js';
import { chooseLanes, commitFirst } from './choose.js';
import type { Strategy } from './combine.js';
import { fixAndLand, type StartFix } from './fix-and-land.js';
import { LandingJournal } from './journal.js';
import { LandingProgress } from './progress.js';
import { Queue } from './queue.js';
import { reclaim } from './reclaim.js';
import { pushTrunk, readWithTrunk } from './trunk.js';

export interface LandOptions extends WorkspaceOptions, DriverOptions {
  /** Names, in the order wanted; or every lane that has passed, in the suggested order. */
  lanes: readonly string[] | 'all';
  /** Shell commands, in place of the lanes' own checks and the repository's. */
  check?: readonly string[];
  /** Shell commands that must pass as well. */
  alsoCheck?: readonly string[];
  /** Defaults to `squash`. */
  strategy?: Strategy;
  /** The most lanes to check together. By default all are, and 1 checks each by itself. */
  batch?: number;
  /** How many checks to run at once, each in its own tree. Defaults to 1. */
  jobs?: number;
  /** How often a failing check is run again before a lane is blamed. Defaults to 1. */
  checkRetries?: number;
  /** The branch to land on, in place of trunk. */
  onto?: string;
  /** First commit what is uncommitted in their trees. */
  commit?: boolean;
  /** Hand a lane that conflicts or fails back to its agent, once. */
  fix?: boolean;
  push?: boolean;
  /** Also land what a lane started from, where trunk lacks that. */
  withBase?: boolean;
  /** Land a lane even if, since a `git reset`, it takes back what trunk has gained. */
  allowRevert?: boolean;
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
  /** How many checks were run. */
  checks: number;
  /** How trunk fails by itself, if that kept lanes from landing. */
  red_trunk: CheckResult | null;
  lanes: Landing[];
  errors: string[];
}

const MOST_JOBS = 32;

/** The merge queue, as `hermes land` runs it. A lane that is set aside is a result. */
export function landLanes(options: LandOptions): Promise<LandReport> {
  return landFrom(undefined, options);
}

/**
 * `own` is the tree of the idle session that asks, which may land although that session holds it, and stays. A run that
 * lands as it goes names the lanes that it has `landedBefore`, and may have none to land. `beforeLanding` is called once
 * any other landing is over, and may throw to call this one off.
 */
export async function landFrom(
  own: string | undefined,
  options: LandOptions & { beforeLanding?(): Promise<void>; startFix?: StartFix } & Pick<Workspace, 'inRun'>,
  landedBefore?: ReadonlySet<string>,
): Promise<LandReport> {
  const { lanes, strategy = 'squash', check } = options;
  if (lanes !== 'all' && lanes.length === 0 && !landedBefore)
    throw new HermesError('usage', 'Name the lanes to land, or pass --all.');
  if (!['squash', 'rebase', 'merge'].includes(strategy))
    throw new HermesError('usage', `The strategy must be squash, rebase or merge, not ${strategy}.`);
  if (check?.some((command) => !command.trim())) throw new HermesError('usage', 'The check is empty.');
  if (options.commit && options.dryRun)
    throw new HermesError('usage', 'A dry run commits nothing, so it cannot go with --commit.');
  const { batch = 1, jobs = 1, checkRetries = 0, onto } = options;
  for (const [name, value, least, most] of [
    ['batch', batch, 1, 1e6],
    ['jobs', jobs, 1, MOST_JOBS],
    ['checkRetries', checkRetries, 0, 10],
  ] as const)
    if (!Number.isInteger(value) || value < least || value > most)
      throw new HermesError('usage', `${name} must be a whole number from ${least} to ${most}, not ${value}.`);
  const workspace = { ...(await openWorkspace(options)), inRun: options.inRun };
  if (onto !== undefined) {
    if (!isBranchName(onto) || !(await findTrunk(workspace.repo, onto)))
      throw new HermesError('not-found', `There is no branch "${onto}" to land on.`);
    workspace.repoSettings = {
      setup: [],
      setupInputs: [],
      teardown: [],
      check: [],
      ...workspace.repoSettings,
      trunk: onto,
    };
  }
  await checkShell(workspace);
  await catchUp(workspace);
  const drivers = await Drivers.load(workspace, options);
  if (await isLocked(workspace.repo, 'land')) workspace.tell('info', 'Waiting for another landing to finish.');
  try {
    return await whenFree(workspace, options.signal, async () => {
      await options.beforeLanding?.();
      return landInOrder(drivers, options, own, landedBefore);
    });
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

/** The main checkout may be on a branch whose check and setup are not trunk's. */
async function settingsOfTrunk({ repo, repoSettings }: Workspace, trunk: Trunk): Promise<RepoSettings | undefined> {
  if (!repo.bare && (await currentBranch(repo.git)) === trunk.branch) return repoSettings;
  const found = await repoSettingsAt(repo, trunk.localTip ?? trunk.remoteTip ?? '', trunk.branch);
  return found ? { ...found, trunk: repoSettings?.trunk } : repoSettings;
}

async function landInOrder(
  drivers: Drivers,
  options: LandOptions & { startFix?: StartFix },
  own: string | undefined,
  landedBefore?: ReadonlySet<string>,
): Promise<LandReport> {
  const { workspace } = drivers;
  const { repo } = workspace;
  const { strategy = 'squash', dryRun = false, push = false, signal = new AbortController().signal } = options;
  // A sweep begins no removal while we land. This waits for one that it had begun.
  await withLock(repo, 'removal', async () => {});
  await recover(workspace, { wait: true });
  const journal = await LandingJournal.open(workspace, dryRun);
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

  if (
    trunk.localTip &&
    trunk.remoteTip &&
    !push &&
    ![trunk.localTip, trunk.remoteTip].includes((await mergeBase(repo.git, trunk.localTip, trunk.remoteTip)) ?? '')
  )
    workspace.tell(
      'warning',
      `${trunk.branch} and ${trunk.remote}/${trunk.branch} have diverged. Pull before you push.`,
    );

  const progress = new LandingProgress(repo, { trunk: trunk.branch, lanes, owner: await ownerName(), dryRun });
  const results = new Map<KnownLane, Landing>();
  const onLanding = (lane: KnownLane, given: Landing): void => {
    const [first, landing] = [results.get(lane), { ...given, fixed: fixed.has(lane) }];
    results.set(lane, landing);
    progress.noteResult(landing);
    if (landing.reason !== first?.reason || landing.fixed) options.onLanding?.(landing);
  };
  const fixed = new Set<KnownLane>();
  const earlier = lanes.length > 0 ? overview.lanes.filter(({ name }) => landedBefore?.has(name)) : [];
  const needsTree = [...lanes, ...earlier].some((lane) => strategy === 'rebase' || checksOf(lane).length > 0);
  const { jobs = 1, batch, checkRetries: retries = 1, withBase = false, allowRevert = false } = options;
  const trees = { jobs: needsTree ? jobs : 0, commit: tipsOf(trunk)[0] ?? '', signal };
  let isFinished = false;
  try {
    const { checks, red_trunk } = await withCheckTrees(drivers, trees, async (checkTrees) => {
      const checker = new Checker(repo, checkTrees);
      const queue = new Queue({
        ...{
          drivers,
          overview,
          trunk,
          strategy,
          withBase,
          allowRevert,
          own,
          checksOf,
          mustCatchUp: push,
          checkTree: checkTrees[0],
        },
        ...{
          checker,
          journal,
          progress,
          dryRun,
          batch,
          jobs,
          retries,
          signal,
          onLanding,
          landedBefore: earlier,
          shared: [...shared, ...(options.alsoCheck ?? [])],
        },
      });
      await queue.land(lanes);
      if (options.fix && !dryRun)
        await fixAndLand(lanes, {
          drivers,
          queue,
          results,
          fixed,
          onLanding,
          trunk: trunk.branch,
          startFix: options.startFix,
          isUnattended: landedBefore !== undefined,
          signal,
        });
      return { checks: checker.count, red_trunk: queue.redTrunk ?? null };
    });

    // With `--all`, a lane whose record is lost would otherwise be left behind without a word.
    const lost = overview.damage.filter(({ isLost }) => isLost && options.lanes === 'all');
    const errors = [...lost.map(({ message }) => message), ...uncommitted];
    const after = (await branchHead(repo.git, trunk.branch)) ?? null;
    const isActing = !dryRun && !signal.aborted;
    const isNew = [...results.values()].some(hasLanded);
    const pushing = push && isActing && after ? await pushTrunk(workspace, trunk, after, isNew) : undefined;
    if (pushing instanceof Error)
      errors.push(
        drivers.redact(
          `${trunk.branch} has moved here, but could not be pushed: ${messageOf(pushing)}. Pull, check, and push it yourself.`,
        ),
      );
    const isLeftOver = ({ name, record, head }: KnownLane): boolean =>
      journal.lanes.has(name) && record?.state === 'landed' && record.head === head;
    const landed = overview.lanes.filter((lane) =>
      results.has(lane) ? hasLanded(results.get(lane) as Landing) : isLeftOver(lane),
    );
    const { removed, hasFailed = true, hasKeptBranch } = isActing ? await reclaim(workspace, landed, own) : {};
    isFinished = !hasFailed && !hasKeptBranch;
    const landings = lanes.map((lane) => ({ ...(results.get(lane) as Landing), removed: removed?.has(lane) ?? false }));
    return {
      ...{
        repo: repo.root,
        trunk: trunk.branch,
        dry_run: dryRun,
        ok: errors.length === 0 && landings.every(hasLanded),
      },
      ...{
        before: trunk.localTip ?? null,
        after,
        pushed: pushing === 'pushed',
        checks,
        red_trunk,
        lanes: landings,
        errors,
      },
    };
  } finally {
    progress.end();
    await journal.close(isFinished);
  }
}
