/** Runs one attempt on a worker, through the code of a local run, and parks its commit on the remote. */

import { DelayedError, type Job, UnrecoverableError, WaitingError } from 'bullmq';
import { noUsage } from '../agent/messages.js';
import { messageOf } from '../base/errors.js';
import { runAttempt } from '../batch/attempt.js';
import { claimLanes } from '../batch/claim.js';
import { mergeNeeds, skippedFor } from '../batch/needs.js';
import { Drivers } from '../drivers/drivers.js';
import { changeRefs, HEADS, shortOid } from '../git/refs.js';
import type { Spender } from '../lane/budget.js';
import { readRecords } from '../lane/read-log.js';
import type { Ending, LaneRecord, LaneSpec } from '../lane/record.js';
import { LaneRecorder } from '../lane/recorder.js';
import { endedBy } from '../lane/work.js';
import { ownerName } from '../session/owners.js';
import type { Base } from '../worktree/base.js';
import { repoSettingsAt } from '../worktree/settings-at.js';
import { withLock } from '../worktree/workspace.js';
import { forbiddenIn, specFor } from './admit.js';
import { obtainPatiently } from './code.js';
import { deliver } from './deliver.js';
import { ATTEMPT, type AttemptJob, gateId, jobId, OUTCOME, type Outcome, readJob } from './jobs.js';
import { Lease } from './lease.js';
import type { WorkerContext } from './worker-context.js';

const PASS_ON_MS = 300;

async function needsOf(
  { connection }: WorkerContext,
  job: Job,
  { round, name, needs }: AttemptJob,
): Promise<(Outcome & { name: string })[]> {
  const gates = needs.some(({ outcome }) => !outcome) ? await job.getChildrenValues<unknown>() : {};
  return needs.map((need) => {
    const outcome =
      need.outcome ??
      OUTCOME.safeParse(gates[`${connection.results.qualifiedName}:${gateId(round, name, need.name)}`]).data;
    return { status: 'failed', usage: noUsage(), duration_ms: 0, ...outcome, name: need.name };
  });
}

/** Its tree has the lane's name, or if that is taken here a number as well. An earlier round's work is its branch. */
async function enrol(
  context: WorkerContext,
  drivers: Drivers,
  { round, name, lane, earlier }: AttemptJob,
  spec: LaneSpec,
  base: Base,
): Promise<LaneRecorder> {
  const { repo } = drivers.workspace;
  return withLock(repo, 'lanes', async () => {
    // One with a record may be half made or half removed, by a worker that was killed or by this one.
    const elsewhere = new Set((await readRecords(repo)).map((one) => one.name));
    const [claim] = await claimLanes(drivers.workspace, {
      specs: [spec],
      elsewhere,
      redact: drivers.redact,
      base: async () => base,
    });
    // As an attempt, it is no lane of this clone's own runs, to be resumed or landed here.
    const record: LaneRecord = {
      ...(claim?.record as LaneRecord),
      kind: 'attempt',
      run: undefined,
      owner: await ownerName(),
    };
    record.served = { queue: context.connection.address.name, result: jobId(round, lane) };
    const { usage, duration_ms, head, check, diffstat, retried, phase = 'agent' } = earlier ?? {};
    if (earlier) Object.assign(record, { usage, duration_ms, retried });
    if (head && head !== base.commit) {
      await changeRefs(repo.git, [{ create: HEADS + record.branch, oid: head }]);
      Object.assign(record, { phase, head, check, diffstat });
    }
    const recorder = new LaneRecorder(drivers.workspace, record, drivers.redact).open();
    recorder.onState = ({ state, reason }) => context.say(`[${name}] ${state}${reason ? `: ${reason}` : ''}`);
    recorder.log(`[on ${context.name}]`);
    return recorder;
  });
}

const declinersOf = (job: Job): unknown[] => (Array.isArray(job.data.declined) ? job.data.declined : []);

/** Leaves the lane to a worker that has not yet declined it. Returns only if there is none. */
async function passOn({ connection, name }: WorkerContext, job: Job): Promise<void> {
  const declined = new Set([...declinersOf(job), name]);
  if ((await connection.workers()).every((one) => declined.has(one))) return;
  if (!declinersOf(job).includes(name)) await job.updateData({ ...job.data, declined: [...declined] });
  await job.moveToDelayed(Date.now() + PASS_ON_MS, job.token);
  throw new DelayedError();
}

async function work(context: WorkerContext, job: Job, data: AttemptJob, lease: Lease): Promise<Ending | LaneRecord> {
  const { workspace, connection } = context;
  const [{ repo }, { remote, password }, { signal }] = [workspace, connection.address, lease];
  await lease.beat();
  if (signal.aborted) return endedBy(signal.reason);
  if (declinersOf(job).includes(context.name)) await passOn(context, job);
  const needs = await needsOf(context, job, data);
  const skipped = skippedFor(needs);
  if (skipped) return skipped;
  const commits = [data.base.commit, data.earlier?.head, ...needs.map(({ head }) => head)].filter(
    (one) => one !== undefined,
  );
  await obtainPatiently(repo, remote, commits, lease.lost);

  // This clone's own checkout may be months old.
  const ofBase = await repoSettingsAt(repo, data.base.commit, shortOid(data.base.commit));
  const forbidden = forbiddenIn(context, data, ofBase);
  if (forbidden) await passOn(context, job);
  if (forbidden)
    return { status: 'failed', reason: `it has ${forbidden}, and no worker was started with --allow-commands` };
  const base = (data.earlier?.head && data.earlier.base) || (await mergeNeeds(repo, data.name, data.base, needs));
  if (!('commit' in base)) return base;

  const repoSettings = {
    check: [],
    teardown: [],
    ...workspace.repoSettings,
    setup: ofBase?.setup ?? [],
    setupInputs: ofBase?.setupInputs ?? [],
    dependencies: ofBase?.dependencies,
  };
  const drivers = await Drivers.load({ ...workspace, repoSettings }, context.flags, password);
  const spec = specFor(context, data);
  const unready = await drivers.driverFor(spec).then(
    () => undefined,
    (error: unknown) => drivers.redact(messageOf(error)),
  );
  if (unready) {
    await drivers.close();
    await passOn(context, job);
    return { status: 'failed', reason: `on ${context.name}: ${unready}` };
  }
  let recorder: LaneRecorder | undefined;
  let ending: Ending = { status: 'failed' };
  try {
    recorder = await enrol(context, drivers, data, spec, base);
    lease.watch(recorder);
    const checkBudget = (own: Spender): void => lease.checkBudget(own);
    const ended = await runAttempt({ drivers, spec, recorder, base, borrowed: true, signal, checkBudget });
    lease.lost.throwIfAborted();
    ending = await deliver({ context, drivers, data, lease, recorder, base }, ended);
    await lease.confirm();
    await lease.tellEndOfLog();
  } catch (error) {
    ending = lease.lost.aborted
      ? { status: 'cancelled', reason: 'it is left to another worker' }
      : { status: 'failed', reason: messageOf(error) };
    throw new Error(drivers.redact(messageOf(error)));
  } finally {
    // How it ends is for the accepted result to say.
    lease.end();
    recorder?.end(ending);
    await drivers.close();
  }
  return recorder.record;
}

/** A lane that fails is an outcome. What it throws is a fault of this worker's, and BullMQ then tries again. */
export async function runAttemptJob(context: WorkerContext, job: Job): Promise<Outcome> {
  let data: AttemptJob;
  try {
    data = readJob(ATTEMPT, job.data);
  } catch (error) {
    throw new UnrecoverableError(messageOf(error));
  }
  const lease = new Lease(context, job, data);
  try {
    const ended = await work(context, job, data, lease);
    lease.lost.throwIfAborted();
    // Without a tree of its own, it keeps what an earlier round did.
    const kept = 'name' in ended ? {} : data.earlier;
    return readJob(OUTCOME, {
      usage: noUsage(),
      duration_ms: 0,
      ...kept,
      ...ended,
      pushed: undefined,
      worker: context.name,
    });
  } catch (error) {
    if (error instanceof DelayedError) throw error;
    if (!lease.lost.aborted) throw new Error(`on ${context.name}: ${messageOf(error)}`);
    if (context.abandon.aborted) await job.moveToWait(job.token).catch(() => {});
    throw new WaitingError();
  } finally {
    lease.end();
  }
}
