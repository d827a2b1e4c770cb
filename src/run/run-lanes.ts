/** `hermes run`: turns its options into lanes, and gives those to this machine or to a queue. */

import { setMaxListeners } from 'node:events';
import { HermesError } from '../base/errors.js';
import { parseDuration } from '../base/text.js';
import { prepareAfterLane } from '../batch/after-lane.js';
import { Batch } from '../batch/batch.js';
import { type Claim, claimLanes, isFinished, runToResume } from '../batch/claim.js';
import { followResults } from '../batch/moved.js';
import type { EndedClaim } from '../batch/report.js';
import { type RunReport, reportRun } from '../batch/report.js';
import { Drivers } from '../drivers/drivers.js';
import { OverBudget } from '../lane/budget.js';
import { repositoryCheck } from '../lane/check.js';
import { readRecords } from '../lane/read-log.js';
import { isAway, type LaneRecord } from '../lane/record.js';
import { addEvents } from '../lane/write-log.js';
import type { Address } from '../remote/address.js';
import { checkShell } from '../sandbox/shell.js';
import { ownerName } from '../session/owners.js';
import { recover } from '../sweep/recover.js';
import { dropUsedInstalls } from '../sweep/snapshots.js';
import { defaultBase, describeLeftBehind, givenBase } from '../worktree/base.js';
import { offersAt } from '../worktree/dependencies/offer.js';
import { hookOf, mayRun } from '../worktree/hooks.js';
import { openWorkspace, type Workspace, withLock } from '../worktree/workspace.js';
import type { Lander } from './land-as-they-pass.js';
import { withLandings } from './landing-report.js';
import type { RunLanesOptions } from './options.js';
import { specsOf } from './specs.js';

export interface RunHooks {
  /** A lane that is named after an idle tree works in that. */
  adopt?: boolean;
  /** They will become pull requests, so they start from nothing that the remote lacks. */
  mustBePushed?: boolean;
  /** Called once the lanes have their records, before any starts. */
  onPlanned?(workspace: Workspace, names: string[]): unknown;
  onState?(record: LaneRecord): void;
}

/** Runs lanes, as `hermes run` does. A lane's failure is a result. */
export function runLanes(options: RunLanesOptions): Promise<RunReport> {
  return launchLanes(options, {});
}

/** Where the run goes, if not to this machine. One that is resumed goes where it went before. */
async function queueOf(
  workspace: Workspace,
  options: RunLanesOptions,
  earlier: readonly LaneRecord[],
): Promise<Address | undefined> {
  const place = (earlier.find(isAway) ?? earlier.find(({ queue }) => queue))?.queue;
  if (!place && options.queue === undefined) {
    if (options.detach || options.queueName) throw new HermesError('usage', '--detach and --queue-name need --queue.');
    return undefined;
  }
  if (earlier.length > 0 && !place)
    throw new HermesError('usage', 'That run was on this machine, and its work is here. Resume it without --queue.');
  const { provider, baseUrl, api, apiKey, yolo, safeMode, ignoreUserConfig } = options;
  if ([provider, baseUrl, api, apiKey, yolo, safeMode, ignoreUserConfig].some((one) => one !== undefined))
    throw new HermesError(
      'usage',
      '--provider, --base-url, --api, --api-key, --yolo, --safe-mode and --ignore-user-config stay on the workers. Give them to `hermes worker`.',
    );
  const { addressOf, parseQueueUrl, withPassword } = await import('../remote/address.js');
  if (!place) return addressOf(workspace, options.queueName);
  const url = options.queue === undefined ? place.url : parseQueueUrl(options.queue).url;
  return withPassword(workspace, { ...place, url });
}

/** Throws if there is nothing to land on, so that no lane runs in vain. */
async function landerFor(drivers: Drivers, options: RunLanesOptions): Promise<Lander> {
  const { workspace } = drivers;
  const { repo, home, profile, acceptHooks, onNotice, apiKey, approve, ask, signal, fix, push, onLanding } = options;
  const [{ Lander }, { readWithTrunk }] = await Promise.all([
    import('./land-as-they-pass.js'),
    import('../land/trunk.js'),
  ]);
  const { trunk } = await readWithTrunk(workspace, false);
  if (push && !trunk.remote)
    throw new HermesError('not-found', `${trunk.branch} is on no remote, so it cannot be pushed. Nothing was started.`);
  await repositoryCheck(workspace);
  return new Lander(drivers, {
    repo,
    home,
    profile,
    acceptHooks,
    onNotice,
    apiKey,
    approve,
    ask,
    signal,
    fix,
    push,
    onLanding,
  });
}

/** What `--resume` needs beside it, to go on as this run did. */
export const landingFlags = ({
  land,
  fix,
  push,
}: Pick<RunLanesOptions, 'land' | 'fix' | 'push'>): string | undefined =>
  land ? ` --land${fix ? ' --fix' : ''}${push ? ' --push' : ''}` : undefined;

export async function launchLanes(options: RunLanesOptions, hooks: RunHooks): Promise<RunReport> {
  if (options.trajectories === undefined) return runWith(options, hooks);
  return (await import('./trajectories.js')).savingTrajectories(options.trajectories, options, (onState) =>
    runWith(options, { ...hooks, onState }),
  );
}

async function runWith(options: RunLanesOptions, hooks: RunHooks): Promise<RunReport> {
  const { jobs = 4, totalTime, totalTokens, totalCost, retryFailed } = options;
  if (totalCost !== undefined && !(Number.isFinite(totalCost) && totalCost > 0))
    throw new HermesError('usage', `totalCost must be dollars, more than 0, not ${totalCost}.`);
  for (const [name, value] of Object.entries({ jobs, totalTokens })) {
    if (value !== undefined && !(Number.isSafeInteger(value) && value > 0))
      throw new HermesError('usage', `${name} must be a whole number, 1 or more, not ${value}.`);
  }
  const totalMs = totalTime === undefined ? undefined : parseDuration(totalTime);
  if (totalTime !== undefined && !(totalMs && totalMs < 2 ** 31))
    throw new HermesError('usage', `The total time must be such as 90m or 2h, up to 3 weeks, not "${totalTime}".`);
  const { land, fix, push, pullRequests, detach } = options;
  if (land ? pullRequests || detach : fix)
    throw new HermesError('usage', land ? '--land cannot go with --pr or --detach.' : '--fix needs --land.');
  const workspace = { ...(await openWorkspace(options)), inRun: { installReadings: new Map() } };
  const { repo, tell } = workspace;
  const password = options.queue && (await import('../remote/address.js')).parseQueueUrl(options.queue).password;
  const drivers = await Drivers.load(workspace, options, password || undefined);
  const outOfTime = new AbortController();
  const timer =
    totalMs &&
    setTimeout(() => outOfTime.abort(new OverBudget('timed-out', `the run ran past its ${totalTime}`)), totalMs);
  try {
    const specs = await specsOf(drivers, options);
    if (specs?.length === 0 && options.issues !== undefined) return await reportRun(workspace, [], []);
    const resume = options.resume || retryFailed;
    const address = await queueOf(workspace, options, resume ? runToResume(await readRecords(repo), specs) : []);
    if (!address) await checkShell(workspace);
    const afterLane = await prepareAfterLane(drivers, { ...options, push: push && !land });
    const lander = land ? await landerFor(drivers, options) : undefined;
    // Asked here, once, since the lanes cannot ask.
    if (workspace.repoSettings && !address)
      await mayRun({ ...workspace, tell() {} }, await hookOf(workspace, 'setup', repo.root));
    await recover(workspace, { wait: false });
    const base = async (): ReturnType<typeof givenBase> => {
      const found = await (options.base === undefined
        ? defaultBase(
            workspace,
            options.signal,
            Boolean(address || hooks.mustBePushed || (!land && (push || pullRequests))),
          )
        : givenBase(repo, options.base));
      tell('info', `Starting from ${found.description}.`);
      if (options.approveHook && !address)
        for (const offer of await offersAt(workspace, found.commit).catch(() => [])) await mayRun(workspace, offer);
      const missing = await describeLeftBehind(repo, found).catch(() => undefined);
      if (missing) tell('info', missing.replace('this tree', 'these trees'));
      return found;
    };
    const signal = AbortSignal.any([outOfTime.signal, ...(options.signal ? [options.signal] : [])]);
    setMaxListeners(0, signal);
    const onState = (record: LaneRecord): void => {
      options.onLane?.({ name: record.name, state: record.state, reason: record.reason ?? null });
      hooks.onState?.(record);
      lander?.offer(record);
    };
    const claiming = { specs, resume, redact: drivers.redact, adopt: hooks.adopt, base, flags: landingFlags(options) };
    const onPlanned = (claims: readonly Claim[]): unknown =>
      hooks.onPlanned?.(
        workspace,
        claims.flatMap(({ record, attempts }) => [record, ...attempts].map(({ name }) => name)),
      );
    const reportOf = async (ended: readonly EndedClaim[]): Promise<RunReport> => {
      if (!lander) return reportRun(workspace, ended, afterLane.errors, options.detach);
      for (const { record } of ended) lander.offer(record);
      await lander.finish();
      return withLandings(workspace, ended, [...afterLane.errors, ...lander.errors], lander.landings);
    };
    if (address) {
      const budget = { tokens: totalTokens, cost: totalCost, time: totalTime, until: totalMs && Date.now() + totalMs };
      const { runQueued } = await import('../remote/queued-run.js');
      return await reportOf(
        await runQueued({ ...options, drivers, address, claiming, budget, afterLane, onPlanned, onState }),
      );
    }
    const { batch, claims } = await withLock(repo, 'lanes', async () => {
      const claims = await claimLanes(workspace, claiming);
      await followResults(workspace, claims);
      const { remote, errors } = afterLane;
      const refusals =
        remote === undefined
          ? undefined
          : await (await import('../batch/pushed-before.js')).settlePushedBefore(workspace, remote, claims, resume);
      for (const [name, why] of refusals ?? []) errors.push(`Could not publish ${name}: ${why}.`);
      for (const { record } of claims) if (!isFinished(record, retryFailed)) await drivers.driverFor(record.spec);
      const owner = await ownerName();
      signal.throwIfAborted();
      return {
        claims,
        batch: new Batch(drivers, claims, {
          jobs,
          owner,
          retryFailed,
          refusals,
          budget: { tokens: totalTokens, cost: totalCost },
          signal,
          onState,
          newestBase:
            lander && options.base === undefined
              ? (record, start) => lander.newestBase(record, start, record.run.base)
              : undefined,
          beforeEnd: afterLane.saveAndPublish,
        }),
      };
    });
    await onPlanned(claims);
    for (const { record } of claims) if (isFinished(record, retryFailed)) lander?.offer(record);
    // What finished in an earlier run may not have been published then.
    for (const claim of claims.filter(({ record }) => isFinished(record, retryFailed) && record.state !== 'landed')) {
      const events = await afterLane.saveAndPublish(claim.record);
      if (events.length > 0) addEvents(workspace, claim.record, ...events);
    }
    return await reportOf(await batch.run());
  } finally {
    clearTimeout(timer);
    await drivers.close();
    await dropUsedInstalls(repo);
  }
}
