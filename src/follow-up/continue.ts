/** Takes up a lane that is at rest, or any other tree, for one more pass through the life cycle. */

import { BUILT_IN } from '../agent/external/presets.js';
import { HermesError } from '../base/errors.js';
import type { DriverOptions } from '../drivers/drivers.js';
import { Drivers } from '../drivers/drivers.js';
import { mergeBase } from '../git/merges.js';
import type { Repository } from '../git/repository.js';
import { findTrunk, newestTipOf } from '../git/trunk.js';
import { repositoryCheck } from '../lane/check.js';
import type { Driver, Outcome } from '../lane/driver.js';
import { hasLiveHost } from '../lane/live-host.js';
import type { KnownLane, Overview } from '../lane/overview.js';
import { readOverview } from '../lane/overview.js';
import { readRecord } from '../lane/read-log.js';
import type { LaneRecord, LaneSpec } from '../lane/record.js';
import { isBusy, isGood, newRecord } from '../lane/record.js';
import { LaneRecorder } from '../lane/recorder.js';
import type { EndedLane, LaneOptions } from '../lane/with-lane.js';
import { withLane } from '../lane/with-lane.js';
import { addEvents } from '../lane/write-log.js';
import { REDACTED } from '../process/secrets.js';
import { checkShell } from '../sandbox/shell.js';
import { ownerName } from '../session/owners.js';
import { recover } from '../sweep/recover.js';
import type { Base } from '../worktree/base.js';
import { baseOf } from '../worktree/base.js';
import { forgetLane } from '../worktree/lane-files.js';
import { readTreeRecord } from '../worktree/tree-record.js';
import type { Workspace } from '../worktree/workspace.js';
import { withLock } from '../worktree/workspace.js';

export interface Continuing extends Partial<Omit<LaneOptions, 'tree' | 'workspace'>> {
  /** Without one, nobody takes a turn. */
  driver?: Driver;
  /** No work is done, so a lane that had failed or was cancelled stays so. */
  keepsStatus?: boolean;
  /** Called once the lane is ours. */
  onClaimed?(): void;
}

const NOBODY: Driver = { takesPrompts: false, run: async () => ({ status: 'done', steps: 0 }) };

/** As its run gave it, or else as `hermes -w` would. */
export function specOf({ name, record }: KnownLane): LaneSpec {
  const usual = {
    key: name,
    named: true,
    flags: {},
    needs: [],
    retries: 1,
    attempts: 1,
    check: [],
    repository_check: true,
  };
  return record?.spec ?? { ...usual, agent: record?.agent ?? BUILT_IN, prompt: record?.task };
}

/** The lane's own, or else the repository's as it is now. */
export async function checksOf(workspace: Workspace, lane: KnownLane): Promise<string[]> {
  const { check, repository_check } = specOf(lane);
  const commands = repository_check ? await repositoryCheck(workspace) : check;
  if (commands.some((command) => command.includes(REDACTED)))
    throw new HermesError('usage', `The check of ${lane.name} held a secret, which was not stored. Pass --check.`);
  return commands;
}

/** A best-of-N lane and its best attempt share a tree. */
export async function isAtWork(repo: Repository, { name, record }: KnownLane): Promise<boolean> {
  const names = new Set([name, record?.tree ?? name, name.replace(/\.\d+$/, '')]);
  const records = await Promise.all([...names].map((one) => readRecord(repo, one)));
  const sharing = records.filter((one) => one && (one.name === name || one.tree === (record?.tree ?? name)));
  for (const one of sharing) if (one && (isBusy(one.state) || (await hasLiveHost(one)))) return true;
  return false;
}

/** Where its own work begins. All of a branch that it was given, or adopted with, is its own. */
async function baseFor(
  { repo, repoSettings }: Workspace,
  { tree, head }: KnownLane,
  record: LaneRecord,
): Promise<Base> {
  const isAfresh = !head && record.state === 'landed';
  if (record.base && !isAfresh) return record.base;
  const trunk = await findTrunk(repo, repoSettings?.trunk);
  const [tip, { base, keeps_branch } = {}] = [
    trunk && (await newestTipOf(repo, trunk)),
    tree && readTreeRecord(tree.adminDir),
  ];
  const fork = tip && head && (keeps_branch || !base) ? await mergeBase(repo.git, head, tip) : undefined;
  const start = isAfresh ? tip : (fork ?? base ?? head ?? record.run?.base.commit);
  if (!start) throw new HermesError('not-found', `${record.name} has nothing to start from.`);
  return baseOf(isAfresh ? (trunk?.branch ?? 'trunk') : 'its start', start, 'given');
}

/** Throws if it is at work. A removed tree is brought back, and a lane that has landed starts again from trunk. */
export async function continueLane(
  drivers: Drivers,
  known: KnownLane,
  { driver = NOBODY, keepsStatus, onClaimed, ...options }: Continuing,
): Promise<EndedLane<Outcome> & { record: LaneRecord }> {
  const { workspace } = drivers;
  const { repo } = workspace;
  const { name, tree, branch } = known;
  if (name.includes('/')) throw new HermesError('usage', `${name} is in a folder of its own, so it cannot be a lane.`);
  const { recorder, earlier, base } = await withLock(repo, 'lanes', async () => {
    if (await isAtWork(repo, known))
      throw new HermesError('busy', `${name} is still working.`, {
        hint: `Wait for it, or run \`hermes stop ${name}\`.`,
      });
    const stored = known.record && (await readRecord(repo, name));
    if (!stored) forgetLane(repo, name);
    // To sync or commit in somebody's own tree does not offer it to `land --all`.
    const earlier = stored ?? {
      ...newRecord(name, driver === NOBODY ? 'session' : 'task', repo.branchPrefix),
      tree_id: tree && readTreeRecord(tree.adminDir).id,
    };
    const base = await baseFor(workspace, known, earlier);
    const recorder = new LaneRecorder(workspace, { ...earlier }, drivers.redact).open();
    // An agent may have left the tree on a branch of its own, from which the lane's then takes its commits.
    const isTrunk = branch === (await findTrunk(repo, workspace.repoSettings?.trunk))?.branch;
    const isItsOwn = !isTrunk && (!earlier.spec || (branch !== null && driver === NOBODY));
    recorder.add({ type: 'taken-back', branch: (isItsOwn && branch) || earlier.branch, owner: await ownerName() });
    return { recorder, earlier, base };
  });
  onClaimed?.();
  const place = { recorder, base, sparse: earlier.spec?.sparse, judge: false };
  const { secrets } = drivers.optionsFor(specOf(known));
  const ended = await withLane({ workspace, secrets, checkOnly: driver === NOBODY, ...options, tree: place }, driver);
  // If it did not get as far as its work, or had none, it stands as it did.
  const isUnchanged =
    ended.error !== undefined && !ended.outcome && !recorder.signal.aborted && !options.signal?.aborted;
  const { status, reason } = earlier;
  const stands = status && (isUnchanged || (keepsStatus && !isGood(status) && earlier.check === recorder.record.check));
  const record = recorder.end({ ...ended.ending, ...(stands && { status, reason }), is_quiet: keepsStatus });
  if (earlier.state === 'landed' && record.head === earlier.head && isGood(record.status))
    addEvents(workspace, record, { type: 'landed', head: record.head });
  return { ...ended, record };
}

/** Lends the drivers, and the lanes as they stand once all that was interrupted has been settled. */
export async function withDrivers<T>(
  workspace: Workspace,
  options: DriverOptions,
  work: (drivers: Drivers, overview: Overview) => Promise<T>,
): Promise<T> {
  const drivers = await Drivers.load(workspace, options);
  try {
    await checkShell(workspace);
    await recover(workspace, { wait: true });
    return await work(drivers, await readOverview(workspace));
  } finally {
    await drivers.close();
  }
}
