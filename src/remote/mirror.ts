/**
 * Copies how remote lanes stand into their records, logs and branches here, so that every other command can treat them
 * as it does local ones. Any number of processes may do this: each pass reads the records afresh, under a lock.
 */

import fs from 'node:fs';
import path from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { messageOf } from '../base/errors.js';
import { namesIn } from '../base/files.js';
import { changeRefs } from '../git/refs.js';
import { remoteTips } from '../git/remote.js';
import { lanePinOf } from '../lane/overview.js';
import { readRecords } from '../lane/read-log.js';
import type { LaneEvent } from '../lane/record.js';
import { applyEvent, branchPrefixOf, isAway, isBusy, type LaneRecord } from '../lane/record.js';
import { addEvents } from '../lane/write-log.js';
import { requestsFolder } from '../worktree/lane-files.js';
import { type Workspace, withLock } from '../worktree/workspace.js';
import { advanceBranches } from './branches.js';
import { branchesOn, isGone, obtain } from './code.js';
import type { QueueConnection } from './connection.js';
import { jobId, type Outcome, PROGRESS, RESULT, type Result, readJob } from './jobs.js';

type Remote = LaneRecord & Required<Pick<LaneRecord, 'queue'>>;

interface Ended {
  record: Remote;
  attempts: Remote[];
  result: Result;
}

const idOf = ({ queue, name }: Remote): string => jobId(queue.round, name);

function asItWas(
  { usage, duration_ms, base, head, pushed }: Remote,
  status: Outcome['status'],
  reason: string,
): Result {
  return { status, reason, usage, duration_ms, base, head, pushed, attempts: [] };
}

/** A queued attempt is taken off the queue, so that it need not wait for a worker's place only to end. */
export async function stopRemote(
  connection: QueueConnection,
  lane: string,
  members: readonly LaneRecord[],
): Promise<void> {
  for (const round of new Set(members.flatMap(({ queue }) => queue?.round ?? []))) await connection.stop(round, lane);
  // One that a worker has is locked, and so is not removed. One that has ended must keep its outcome.
  for (const { queue, name, state } of members) {
    const job = queue && state === 'queued' ? await connection.lanes.getJob(jobId(queue.round, name)) : undefined;
    if (job && !job.processedOn && (await job.isWaitingChildren().then((is) => is || job.isWaiting())))
      await job.remove().catch(() => {});
  }
}

export class Mirror {
  readonly #workspace: Workspace;
  readonly #connection: QueueConnection;
  readonly #forwarded = new Set<string>();
  /** The remote's, asked for at most once in a pass. */
  #branches: Promise<Map<string, string>> | undefined;

  constructor(workspace: Workspace, connection: QueueConnection) {
    this.#workspace = workspace;
    this.#connection = connection;
  }

  /** Throws if the queue or the remote cannot be reached, and what is left undone is then done by a later pass. */
  async pass(): Promise<void> {
    const [{ repo }, connection] = [this.#workspace, this.#connection];
    if (!connection.isUp) throw new Error(`the queue at ${connection.address.url} does not answer`);
    await withLock(repo, 'queue', async () => {
      this.#branches = undefined;
      const all = (await readRecords(repo)).filter(
        (record): record is Remote => record.queue?.name === connection.address.name,
      );
      const busy = all.filter((one) => isAway(one) && one.queue.url === connection.address.url);
      const attemptsOf = ({ name, run }: Remote): Remote[] =>
        all.filter(
          (one) => one.kind === 'attempt' && one.run?.id === run?.id && one.name.replace(/\.\d+$/, '') === name,
        );
      const asked = new Set(namesIn(requestsFolder(repo)));
      for (const record of busy.filter((one) => asked.has(one.name) && !this.#forwarded.has(idOf(one)))) {
        await stopRemote(connection, record.name, [record, ...attemptsOf(record)]);
        this.#forwarded.add(idOf(record));
      }
      const [workers, active, waiting] = await Promise.all([
        connection.workers(),
        connection.lanes.getRanges(['active'], 0, -1),
        connection.results.getRanges(['waiting-children'], 0, -1),
      ]);
      const [isActive, isWaiting] = [new Set(active), new Set(waiting)];
      const ended: Ended[] = [];
      await Promise.all(
        busy
          .filter(({ kind }) => kind === 'batch')
          .map(async (record) => {
            const attempts = (record.spec?.attempts ?? 1) > 1 ? attemptsOf(record) : [];
            const result =
              (workers.length === 0 && (await this.#withdraw(record))) ||
              (!isWaiting.has(idOf(record)) && (await this.#resultOf(record)));
            if (result) return void ended.push({ record, attempts, result });
            const members = attempts.length > 0 ? attempts.filter(({ state }) => isBusy(state)) : [record];
            await Promise.all(
              members
                .filter((one) => isActive.has(idOf(one)) || one.state !== 'queued' || one !== record)
                .map((one) => this.#follow(one, isActive.has(idOf(one)))),
            );
            if (record.state === 'queued' && attempts.some(({ state }) => state !== 'queued'))
              this.#report(record, { state: 'working', activity: `best of ${attempts.length}` });
          }),
      );
      await this.#settle(ended);
    });
  }

  #report(record: Remote, news: Partial<Extract<LaneEvent, { type: 'worker-reported' }>>): void {
    const event = { type: 'worker-reported', state: record.state, usage: record.usage, ...news } as const;
    if (!isDeepStrictEqual(applyEvent(record, event, 0), record)) addEvents(this.#workspace, record, event);
  }

  async #copyLog(record: Remote): Promise<void> {
    const { owner, queue } = record;
    const { logs } = await this.#connection.lanes.getJobLogs(idOf(record), queue.logged, -1);
    if (logs.length === 0) return;
    const copied = { type: 'queue-changed', owner, queue: { ...queue, logged: queue.logged + logs.length } } as const;
    addEvents(this.#workspace, record, { type: 'printed', text: logs.join('') }, copied);
  }

  async #follow(record: Remote, isActive: boolean): Promise<void> {
    const [job] = await Promise.all([this.#connection.lanes.getJob(idOf(record)), this.#copyLog(record)]);
    const progress = PROGRESS.safeParse(job?.progress).data;
    if (!job?.processedOn) return;
    if (job.finishedOn) this.#report(record, { state: 'working', activity: 'waiting for its result' });
    else if (!isActive) this.#report(record, { state: 'queued', activity: 'waiting for another worker' });
    else if (progress) this.#report(record, { ...progress, phase: 'agent' });
  }

  /** With no worker, nobody else would end a lane that is stopped or out of time. `undefined` if it stays. */
  async #withdraw(record: Remote): Promise<Result | undefined> {
    const { round, time, until = Number.POSITIVE_INFINITY } = record.queue;
    const { isStopped, isInterrupted } = await this.#connection.standing(round, [record.name]);
    if (!isStopped && !isInterrupted && Date.now() <= until) return undefined;
    const job = await this.#connection.results.getJob(idOf(record));
    // An outcome that has been accepted must get its branch. One that is still leased cannot be removed.
    if (!job || job.finishedOn || Object.keys(await job.getChildrenValues()).length > 0) return undefined;
    if (
      !(await job.remove().then(
        () => true,
        () => false,
      ))
    )
      return undefined;
    if (!isStopped && !isInterrupted) return asItWas(record, 'timed-out', `the run ran past its ${time}`);
    return asItWas(record, 'cancelled', isStopped ? 'it was stopped' : 'the run was interrupted');
  }

  /** The queue has forgotten it, but it may have got as far as its branch. */
  async #forgotten(record: Remote): Promise<Result> {
    const result = asItWas(record, 'cancelled', 'the queue does not have it');
    this.#branches ??= branchesOn(this.#workspace.repo, this.#connection.address.remote, '');
    const head = (await this.#branches).get(branchPrefixOf(record) + record.name);
    if (!head || head === record.pushed || (record.spec?.attempts ?? 1) > 1) return result;
    const reason = `${result.reason}, but the remote has its work`;
    return { ...result, reason, head, pushed: head, base: record.base ?? record.run?.base };
  }

  /** `undefined` until it has one. */
  async #resultOf(record: Remote): Promise<Result | undefined> {
    const job = await this.#connection.results.getJob(idOf(record));
    if (!job) return this.#forgotten(record);
    if (!job.finishedOn) return undefined;
    try {
      return job.returnvalue ? readJob(RESULT, job.returnvalue) : asItWas(record, 'failed', job.failedReason);
    } catch (error) {
      return asItWas(record, 'failed', messageOf(error));
    }
  }

  /** Those that the remote, which does answer, no longer has. */
  async #fetch(commits: readonly string[]): Promise<Set<string>> {
    const [{ repo }, { remote }] = [this.#workspace, this.#connection.address];
    const lost = new Set<string>();
    await obtain(repo, remote, commits).catch(async () => {
      await remoteTips(repo.git, remote);
      for (const commit of commits)
        await obtain(repo, remote, [commit]).catch((error: unknown) => {
          if (!isGone(error)) throw error;
          lost.add(commit);
        });
    });
    return lost;
  }

  async #settle(ended: readonly Ended[]): Promise<void> {
    if (ended.length === 0) return;
    const pairsOf = ({ record, attempts, result: { attempts: outcomes, ...own } }: Ended): [Remote, Outcome][] =>
      attempts.length === 0
        ? [[record, own]]
        : attempts
            .filter(({ state }) => isBusy(state))
            .map((one) => [
              one,
              outcomes.find(({ name }) => name === one.name) ?? { ...own, head: one.head, base: one.base },
            ]);
    const pairs = ended.flatMap(pairsOf);
    const lost = await this.#fetch([...new Set(pairs.flatMap(([, { head }]) => head ?? []))]);
    const arrivals = pairs.flatMap(([record, { head, base }]) =>
      head && head !== base?.commit && !lost.has(head) ? { branch: branchPrefixOf(record) + record.name, head } : [],
    );
    const behind = await advanceBranches(this.#workspace, arrivals);
    const pins = pairs.flatMap(([record, { head }]) => {
      const set = lanePinOf(record);
      return set && head && arrivals.some((one) => one.head === head) ? { set, oid: head } : [];
    });
    await changeRefs(this.#workspace.repo.git, pins);
    await Promise.all(pairs.map(([record]) => this.#copyLog(record)));

    for (const one of ended) {
      const {
        record,
        attempts,
        result: { attempts: ranked, ...result },
      } = one;
      for (const [member, outcome] of attempts.length > 0 ? pairsOf(one) : []) this.#end(member, outcome, lost, behind);
      const best = ranked[0]?.name;
      const won = best && {
        tree: best,
        branch: branchPrefixOf(record) + best,
        attempts: ranked.map(({ name }) => name),
      };
      this.#end(record, { ...result, ...won }, lost, behind);
    }
  }

  #end(
    record: Remote,
    outcome: Outcome & { branch?: string },
    lost: ReadonlySet<string>,
    behind: ReadonlySet<string>,
  ): void {
    const gone =
      outcome.head &&
      lost.has(outcome.head) &&
      ({
        status: 'failed',
        reason: `the remote no longer has its commit, ${outcome.head}`,
        head: undefined,
        pushed: undefined,
      } as const);
    const { status, reason, name: _, ...facts } = { name: record.name, ...outcome, ...gone };
    const phase = outcome.base && (outcome.phase ?? ('agent' as const));
    const queue = {
      ...record.queue,
      is_back: true,
      is_behind: behind.has(outcome.branch ?? record.branch) || undefined,
    };
    const returned = { tree: record.tree, branch: record.branch, ...facts, phase, queue };
    addEvents(this.#workspace, record, { type: 'worker-returned', ...returned }, { type: 'ended', status, reason });
    fs.rmSync(path.join(requestsFolder(this.#workspace.repo), record.name), { force: true });
  }
}
