/** Runs one attempt on a worker, through the code of a local run, and parks its commit on the remote. */

import { DelayedError, type Job, UnrecoverableError, WaitingError } from 'bullmq';
import { noUsage, type Usage } from '../../agent/messages.js';
import { messageOf } from '../../base/errors.js';
import { changeRefs, HEADS, shortOid } from '../../git/refs.js';
import { ownerName } from '../../session/owners.js';
import type { Base } from '../../worktree/base.js';
import { repoSettingsAt } from '../../worktree/settings-at.js';
import { withLock } from '../../worktree/workspace.js';
import { runAttempt } from '../batch/attempt.js';
import { claimLanes } from '../batch/claim.js';
import { Crew } from '../batch/crew.js';
import { mergeNeeds, skippedFor } from '../batch/needs.js';
import { endedBy } from '../batch/work.js';
import { endedAs, type LaneRecord, type LaneSpec, readRecords } from '../board/record.js';
import { Tracker } from '../board/tracker.js';
import { forbiddenIn, specFor } from './admit.js';
import { obtainPatiently } from './code.js';
import { deliver } from './deliver.js';
import { ATTEMPT, type AttemptJob, gateId, jobId, OUTCOME, type Outcome, readJob } from './jobs.js';
import { Lease } from './lease.js';
import type { Post } from './post.js';

const PASS_ON_MS = 300;

async function needsOf(
  { line }: Post,
  job: Job,
  { round, name, needs }: AttemptJob,
): Promise<(Outcome & { name: string })[]> {
  const gates = needs.some(({ outcome }) => !outcome) ? await job.getChildrenValues<unknown>() : {};
  return needs.map((need) => {
    const outcome =
      need.outcome ?? OUTCOME.safeParse(gates[`${line.results.qualifiedName}:${gateId(round, name, need.name)}`]).data;
    return { status: 'failed', usage: noUsage(), duration_ms: 0, ...outcome, name: need.name };
  });
}

/** Its tree has the lane's name, or if that is taken here a number as well. An earlier round's work is its branch. */
async function enrol(
  post: Post,
  crew: Crew,
  { round, name, lane, earlier }: AttemptJob,
  spec: LaneSpec,
  base: Base,
): Promise<Tracker> {
  const { repo } = crew.workspace;
  return withLock(repo, 'lanes', async () => {
    // One with a record may be half made or half removed, by a worker that was killed or by this one.
    const elsewhere = new Set((await readRecords(repo)).map((one) => one.name));
    const [claim] = await claimLanes(crew.workspace, {
      specs: [spec],
      elsewhere,
      redact: crew.redact,
      base: async () => base,
    });
    // As an attempt, it is no lane of this clone's own runs, to be resumed or landed here.
    const record: LaneRecord = {
      ...(claim?.record as LaneRecord),
      kind: 'attempt',
      run: undefined,
      owner: await ownerName(),
    };
    record.served = { queue: post.line.address.name, result: jobId(round, lane) };
    const { usage, duration_ms, head, check, diffstat, retried, phase = 'agent' } = earlier ?? {};
    if (earlier) Object.assign(record, { usage, duration_ms, retried });
    if (head && head !== base.commit) {
      await changeRefs(repo.git, [{ create: HEADS + record.branch, oid: head }]);
      Object.assign(record, { phase, head, check, diffstat });
    }
    const tracker = new Tracker(repo, record, crew.redact, ({ state, reason }) =>
      post.say(`[${name}] ${state}${reason ? `: ${reason}` : ''}`),
    );
    tracker.log(`[on ${post.name}]`);
    return tracker;
  });
}

const declinersOf = (job: Job): unknown[] => (Array.isArray(job.data.declined) ? job.data.declined : []);

/** Leaves the lane to a worker that has not yet declined it. Returns only if there is none. */
async function passOn({ line, name }: Post, job: Job): Promise<void> {
  const declined = new Set([...declinersOf(job), name]);
  if ((await line.workers()).every((one) => declined.has(one))) return;
  if (!declinersOf(job).includes(name)) await job.updateData({ ...job.data, declined: [...declined] });
  await job.moveToDelayed(Date.now() + PASS_ON_MS, job.token);
  throw new DelayedError();
}

async function work(post: Post, job: Job, data: AttemptJob, lease: Lease): Promise<Partial<LaneRecord>> {
  const { workspace, line } = post;
  const [{ repo }, { remote, password }, { signal }] = [workspace, line.address, lease];
  await lease.beat();
  if (signal.aborted) return endedBy(signal.reason);
  if (declinersOf(job).includes(post.name)) await passOn(post, job);
  const needs = await needsOf(post, job, data);
  const skipped = skippedFor(needs);
  if (skipped) return skipped;
  const commits = [data.base.commit, data.earlier?.head, ...needs.map(({ head }) => head)].filter(
    (one) => one !== undefined,
  );
  await obtainPatiently(repo, remote, commits, lease.lost);

  // This clone's own checkout may be months old.
  const ofBase = await repoSettingsAt(repo, data.base.commit, shortOid(data.base.commit));
  const forbidden = forbiddenIn(post, data, ofBase);
  if (forbidden) await passOn(post, job);
  if (forbidden) return endedAs('failed', `it has ${forbidden}, and no worker was started with --allow-commands`);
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
  const crew = await Crew.gather({ ...workspace, repoSettings }, post.flags, password ? [password] : []);
  const spec = specFor(post, data);
  const unready = await crew.checkReady(spec).catch((error: unknown) => crew.redact(messageOf(error)));
  if (unready) {
    await crew.close();
    await passOn(post, job);
    return endedAs('failed', `on ${post.name}: ${unready}`);
  }
  let tracker: Tracker | undefined;
  let ending = endedAs('failed');
  try {
    tracker = await enrol(post, crew, data, spec, base);
    lease.watch(tracker);
    const checkBudget = (own: Usage): void => lease.checkBudget(own);
    const ended = await runAttempt({ crew, spec, tracker, base, borrowed: true, signal, checkBudget });
    lease.lost.throwIfAborted();
    ending = await deliver({ post, crew, data, lease, tracker, base }, ended);
    await lease.confirm();
    await lease.tellEndOfLog();
  } catch (error) {
    ending = lease.lost.aborted
      ? endedAs('cancelled', 'it is left to another worker')
      : endedAs('failed', messageOf(error));
    throw new Error(crew.redact(messageOf(error)));
  } finally {
    // How it ends is for the accepted result to say.
    lease.end();
    tracker?.close(ending);
    await crew.close();
  }
  return tracker.record;
}

/** A lane that fails is an outcome. What it throws is a fault of this worker's, and BullMQ then tries again. */
export async function runAttemptJob(post: Post, job: Job): Promise<Outcome> {
  let data: AttemptJob;
  try {
    data = readJob(ATTEMPT, job.data);
  } catch (error) {
    throw new UnrecoverableError(messageOf(error));
  }
  const lease = new Lease(post, job, data);
  try {
    const ended = await work(post, job, data, lease);
    lease.lost.throwIfAborted();
    // Without a tree of its own, it keeps what an earlier round did.
    const kept = ended.name ? {} : data.earlier;
    return readJob(OUTCOME, {
      usage: noUsage(),
      duration_ms: 0,
      ...kept,
      ...ended,
      pushed: undefined,
      worker: post.name,
    });
  } catch (error) {
    if (error instanceof DelayedError) throw error;
    if (!lease.lost.aborted) throw new Error(`on ${post.name}: ${messageOf(error)}`);
    if (post.abandon.aborted) await job.moveToWait(job.token).catch(() => {});
    throw new WaitingError();
  } finally {
    lease.end();
  }
}
