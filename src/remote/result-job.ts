/** The jobs that take no lane's place: a lane's result, and the gates that wait for it. Each is safe to run twice. */

import { DelayedError, type Job } from 'bullmq';
import { noUsage } from '../agent/messages.js';
import { byMerit, spentBy } from '../batch/rank.js';
import { newRecord } from '../lane/record.js';
import { announceEnd } from '../lane/write-log.js';
import { parkedRef, publish } from './code.js';
import { GATE, GATE_MS, jobId, OUTCOME, type Outcome, RESULT, RESULT_JOB, type Result, readJob } from './jobs.js';
import type { WorkerContext } from './worker-context.js';

async function passGate({ connection }: WorkerContext, job: Job): Promise<unknown> {
  const need = await connection.results.getJob(readJob(GATE, job.data).need);
  if (!need || need.finishedOn)
    return OUTCOME.safeParse({ ...need?.returnvalue, answer: undefined, check: undefined }).data ?? null;
  await job.moveToDelayed(Date.now() + GATE_MS, job.token);
  throw new DelayedError();
}

async function settleLane({ workspace: { repo }, connection, abandon }: WorkerContext, job: Job): Promise<Result> {
  const { round, name: lane, base, members, branch_prefix } = readJob(RESULT_JOB, job.data);
  const [accepted, faults, { isInterrupted }] = await Promise.all([
    job.getChildrenValues<unknown>(),
    job.getIgnoredChildrenFailures(),
    connection.standing(round, []),
  ]);
  const published = async <T extends Outcome>(outcome: T, name: string, parkedBy?: string): Promise<T> => {
    const { head: commit, status } = outcome;
    // One that changed nothing gets no branch. If it merged its needs, that commit stays parked for those that need it.
    if (!commit || commit === base.commit || commit === outcome.base?.commit) return outcome;
    const branch = branch_prefix + name;
    const problem = await publish(repo, connection.address.remote, { branch, commit, job: parkedBy }, abandon);
    if (!problem) return { ...outcome, pushed: commit };
    const where = parkedBy ? `; its work is on the remote as ${parkedRef(parkedBy, commit)}` : '';
    return {
      ...outcome,
      pushed: undefined,
      ...(status === 'passed' && { status: 'failed', phase: 'check' }),
      reason: `${branch} could not be pushed: ${problem}${where}`,
    };
  };

  const outcomes: (Outcome & { name: string })[] = [];
  for (const { name, earlier, isFinished } of members) {
    const key = `${connection.lanes.qualifiedName}:${jobId(round, name)}`;
    const before = { usage: noUsage(), duration_ms: 0, ...earlier, name };
    const fault = faults[key]?.replace(/^job stalled.*/, 'its workers kept dying');
    if (accepted[key])
      outcomes.push(await published({ ...readJob(OUTCOME, accepted[key]), name }, name, jobId(round, name)));
    else if (isFinished && earlier) outcomes.push({ ...earlier, name });
    else if (fault) outcomes.push({ ...before, status: 'failed', reason: fault });
    else
      outcomes.push({
        ...before,
        status: 'cancelled',
        reason: isInterrupted ? 'the run was interrupted' : 'it was stopped',
      });
  }
  const attempts = outcomes.toSorted(byMerit);
  const best = attempts[0] as Outcome;
  if (members.length === 1) return { ...best, attempts: [] };
  // It is not known which is the best until all have had their chance.
  const isCut = isInterrupted && attempts.some(({ status }) => status === 'cancelled');
  const whole: Result = {
    ...best,
    ...spentBy(attempts),
    ...(isCut && { status: 'cancelled', reason: 'the run was interrupted' }),
    pushed: undefined,
    attempts,
  };
  return whole.status === 'passed' ? published(whole, lane) : whole;
}

export function runSmallJob(context: WorkerContext, job: Job): Promise<unknown> {
  return job.name === 'gate' ? passGate(context, job) : settleLane(context, job);
}

/** Once the queue has accepted a result. */
export async function afterResult(context: WorkerContext, job: Job, value: unknown): Promise<void> {
  if (job.name !== 'result') return;
  const [{ name, gates, branch_prefix }, { attempts: _, ...result }] = [
    readJob(RESULT_JOB, job.data),
    readJob(RESULT, value),
  ];
  announceEnd(context.workspace, { ...newRecord(name, 'batch', branch_prefix), ...result });
  // One that is not waiting just now will look by itself.
  await Promise.all(gates.map(async (id) => (await context.connection.results.getJob(id))?.promote().catch(() => {})));
}
