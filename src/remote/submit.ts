/** Puts lanes on the queue, all of them or none. */

import fs from 'node:fs';
import { type FlowJob, FlowProducer } from 'bullmq';
import { randomHex } from '../base/files.js';
import { type BatchRecord, type Claim, isFinished, membersOf } from '../batch/claim.js';
import { branchPrefixOf, isAway, type LaneRecord } from '../lane/record.js';
import { addEvents } from '../lane/write-log.js';
import { requestsFolder } from '../worktree/lane-files.js';
import type { Workspace } from '../worktree/workspace.js';
import { queuedMark } from './catch-up.js';
import type { QueueConnection } from './connection.js';
import {
  ATTEMPT,
  type AttemptJob,
  GATE_MS,
  gateId,
  jobId,
  KEPT_SECONDS,
  OUTCOME,
  type Outcome,
  type ResultJob,
  readJob,
} from './jobs.js';

export interface Submission {
  /** All of the run, of which `chosen` are sent. */
  claims: readonly Claim[];
  chosen: readonly Claim[];
  budget: AttemptJob['budget'];
  owner: string;
  retryFailed?: boolean;
}

const KEEP = { removeOnComplete: { age: KEPT_SECONDS }, removeOnFail: { age: KEPT_SECONDS } };
/** For a worker that cannot fetch what it starts from. A check that fails is an outcome, and not retried here. */
const ATTEMPT_TRIES = { attempts: 4, backoff: { type: 'exponential', delay: 500 }, ignoreDependencyOnFailure: true };
const SMALL_TRIES = { attempts: 20, backoff: { type: 'fixed', delay: 3000 } };

/** What a lane had got to, if it had begun. */
function earlierOf(record: LaneRecord): Outcome | undefined {
  const outcome = record.base && OUTCOME.safeParse({ ...record, status: record.status ?? 'cancelled' }).data;
  return outcome && (record.state === 'failed' ? { ...outcome, retried: 0 } : outcome);
}

/** The records are written first: a lane that then fails to arrive is found to be missing, and can be sent again. */
export async function submit(
  workspace: Workspace,
  connection: QueueConnection,
  { claims, chosen, budget, owner, retryFailed }: Submission,
): Promise<void> {
  const { repo } = workspace;
  const round = randomHex(12);
  const records = new Map(claims.map(({ record }) => [record.name, record]));
  const isDue = (one: LaneRecord): boolean => !isFinished(one, retryFailed);
  const roundOf = (need: LaneRecord): string | undefined =>
    chosen.some(({ record }) => record === need) ? round : isAway(need) ? need.queue?.round : undefined;
  const gates = new Map(claims.map(({ record }) => [record.name, [] as string[]]));

  const attemptFlow = (one: BatchRecord, lane: string): FlowJob => {
    const needs = one.needs.flatMap((name) => records.get(name) ?? []);
    const children = needs.filter(roundOf).map((need): FlowJob => {
      const id = gateId(round, one.name, need.name);
      gates.get(need.name)?.push(id);
      const opts = { ...SMALL_TRIES, ...KEEP, jobId: id, delay: GATE_MS, ignoreDependencyOnFailure: true };
      return {
        name: 'gate',
        queueName: connection.results.name,
        data: { version: 1, need: jobId(roundOf(need) ?? '', need.name) },
        opts,
      };
    });
    const data = readJob(ATTEMPT, {
      ...{
        version: 1,
        round,
        name: one.name,
        lane,
        base: one.run.base,
        spec: one.spec,
        earlier: earlierOf(one),
        budget,
      },
      needs: needs.map((need) => ({
        name: need.name,
        outcome: roundOf(need) ? undefined : { ...need, answer: undefined, check: undefined },
      })),
    });
    const opts = { ...ATTEMPT_TRIES, ...KEEP, jobId: jobId(round, one.name) };
    return { name: 'attempt', queueName: connection.lanes.name, data, opts, ...(children.length > 0 && { children }) };
  };
  const flows = chosen
    .map((claim) => ({
      claim,
      children: membersOf(claim)
        .filter(isDue)
        .map((one) => attemptFlow(one, claim.record.name)),
    }))
    .map(({ claim, children }): FlowJob => {
      const { name, run } = claim.record;
      const members = membersOf(claim).map((one) => ({
        name: one.name,
        earlier: earlierOf(one),
        isFinished: !isDue(one),
      }));
      const data: ResultJob = {
        version: 1,
        round,
        name,
        base: run.base,
        branch_prefix: branchPrefixOf(claim.record),
        members,
        gates: gates.get(name) ?? [],
      };
      return {
        name: 'result',
        queueName: connection.results.name,
        data,
        opts: { ...SMALL_TRIES, ...KEEP, jobId: jobId(round, name) },
        ...(children.length > 0 && { children }),
      };
    });

  const { url, name, remote } = connection.address;
  for (const { record, attempts } of chosen) {
    for (const one of [record, ...attempts.filter(isDue)]) {
      const queue = { url, name, remote, round, logged: 0, time: budget.time, until: budget.until };
      addEvents(
        workspace,
        { ...one },
        { type: 'queued', owner, queue, spec: one.spec, needs: one.needs, run: one.run },
      );
      fs.rmSync(`${requestsFolder(repo)}/${one.name}`, { force: true });
    }
  }
  fs.writeFileSync(queuedMark(repo), '');
  await new FlowProducer({ connection: connection.redis }).on('error', () => {}).addBulk(flows);
}
