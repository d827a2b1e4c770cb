/**
 * Copies how remote lanes stand into their records, logs and branches here, so that every other command can treat them
 * as it does local ones. Any number of processes may do this: each pass reads the records afresh, under a lock.
 */
import fs from 'node:fs';
import path from 'node:path';
import { messageOf } from '../../base/errors.js';
import { namesIn } from '../../base/files.js';
import { printable } from '../../base/text.js';
import { changeRefs, HEADS, readRefs } from '../../git/refs.js';
import { branchesInUse } from '../../git/registrations.js';
import { remoteTips } from '../../git/remote.js';
import { BRANCH_PREFIX } from '../../worktree/names.js';
import { type Workspace, withLock } from '../../worktree/workspace.js';
import { announceEnd } from '../board/announce.js';
import {
  endedAs,
  isBusy,
  type LaneRecord,
  logFileOf,
  readRecords,
  requestsFolder,
  writeRecord,
} from '../board/record.js';
import { obtain } from './code.js';
import { jobId, type Outcome, PROGRESS, RESULT, type Result, readJob } from './jobs.js';
import type { Line } from './line.js';

type Remote = LaneRecord & Required<Pick<LaneRecord, 'queue'>>;

interface Ended {
  record: Remote;
  attempts: Remote[];
  result: Result;
}

const idOf = ({ queue, name }: Remote): string => jobId(queue.round, name);

/** A queued attempt is taken off the queue, so that it need not wait for a worker's place only to end. */
export async function stopRemote(line: Line, lane: string, members: readonly LaneRecord[]): Promise<void> {
  for (const round of new Set(members.flatMap(({ queue }) => queue?.round ?? []))) await line.stop(round, lane);
  // One that a worker has is locked, and so is not removed. One that has ended must keep its outcome.
  for (const { queue, name, state } of members) {
    const job = queue && state === 'queued' ? await line.lanes.getJob(jobId(queue.round, name)) : undefined;
    if (job && !job.processedOn && (await job.isWaitingChildren().then((is) => is || job.isWaiting())))
      await job.remove().catch(() => {});
  }
}

export class Mirror {
  readonly #workspace: Workspace;
  readonly #line: Line;
  readonly #forwarded = new Set<string>();

  constructor(workspace: Workspace, line: Line) {
    this.#workspace = workspace;
    this.#line = line;
  }

  /** Throws if the queue or the remote cannot be reached, and what is left undone is then done by a later pass. */
  async pass(): Promise<void> {
    const [{ repo }, line] = [this.#workspace, this.#line];
    if (!line.isUp) throw new Error(`the queue at ${line.address.url} does not answer`);
    await withLock(repo, 'queue', async () => {
      const all = (await readRecords(repo)).filter(
        (record): record is Remote => record.queue?.name === line.address.name,
      );
      const busy = all.filter(({ state }) => isBusy(state));
      const attemptsOf = ({ name, run }: Remote): Remote[] =>
        all.filter(
          (one) => one.kind === 'attempt' && one.run?.id === run?.id && one.name.replace(/\.\d+$/, '') === name,
        );
      const asked = new Set(namesIn(requestsFolder(repo)));
      for (const record of busy.filter((one) => asked.has(one.name) && !this.#forwarded.has(idOf(one)))) {
        await stopRemote(line, record.name, [record, ...attemptsOf(record)]);
        this.#forwarded.add(idOf(record));
      }
      const [active, waiting] = await Promise.all([
        line.lanes.getRanges(['active'], 0, -1),
        line.results.getRanges(['waiting-children'], 0, -1),
      ]);
      const [isActive, isWaiting] = [new Set(active), new Set(waiting)];
      const ended: Ended[] = [];
      await Promise.all(
        busy
          .filter(({ kind }) => kind === 'batch')
          .map(async (record) => {
            const attempts = (record.spec?.attempts ?? 1) > 1 ? attemptsOf(record) : [];
            const result = isWaiting.has(idOf(record)) ? undefined : await this.#resultOf(record);
            if (result) return void ended.push({ record, attempts, result });
            const members = attempts.length > 0 ? attempts.filter(({ state }) => isBusy(state)) : [record];
            await Promise.all(
              members
                .filter((one) => isActive.has(idOf(one)) || one.state !== 'queued')
                .map((one) => this.#follow(one, isActive.has(idOf(one)))),
            );
            if (record.state === 'queued' && attempts.some(({ state }) => state !== 'queued'))
              this.#save(record, { state: 'working', activity: `best of ${attempts.length}` });
          }),
      );
      await this.#settle(ended);
    });
  }

  #save(record: Remote, change: Partial<LaneRecord>): void {
    const before = JSON.stringify(record);
    if (JSON.stringify(Object.assign(record, change)) !== before) writeRecord(this.#workspace.repo, record);
  }

  #log(record: Remote, text: string): void {
    fs.appendFileSync(logFileOf(this.#workspace.repo, record.name), printable(text), { mode: 0o600 });
  }

  async #copyLog(record: Remote): Promise<void> {
    const { logs } = await this.#line.lanes.getJobLogs(idOf(record), record.queue.logged, -1);
    if (logs.length === 0) return;
    this.#log(record, logs.join(''));
    this.#save(record, { queue: { ...record.queue, logged: record.queue.logged + logs.length } });
  }

  async #follow(record: Remote, isActive: boolean): Promise<void> {
    const [job] = await Promise.all([this.#line.lanes.getJob(idOf(record)), this.#copyLog(record)]);
    const progress = PROGRESS.safeParse(job?.progress).data;
    if (job?.finishedOn) this.#save(record, { activity: 'waiting for its result' });
    else if (!isActive) this.#save(record, { state: 'queued', activity: 'waiting for another worker' });
    else if (progress) this.#save(record, { ...progress, phase: 'agent' });
  }

  /** `undefined` until it has one. */
  async #resultOf(record: Remote): Promise<Result | undefined> {
    const job = await this.#line.results.getJob(idOf(record));
    const { usage, duration_ms, base, head, pushed } = record;
    const without = (status: Outcome['status'], reason: string): Result => ({
      status,
      reason,
      usage,
      duration_ms,
      base,
      head,
      pushed,
      attempts: [],
    });
    if (!job) return without('cancelled', 'the queue does not have it');
    if (!job.finishedOn) return undefined;
    try {
      return job.returnvalue ? readJob(RESULT, job.returnvalue) : without('failed', job.failedReason);
    } catch (error) {
      return without('failed', messageOf(error));
    }
  }

  /** Those that the remote, which does answer, no longer has. */
  async #fetch(commits: readonly string[]): Promise<Set<string>> {
    const [{ repo }, { remote }] = [this.#workspace, this.#line.address];
    const lost = new Set<string>();
    await obtain(repo, remote, commits).catch(async () => {
      await remoteTips(repo.git, remote);
      for (const commit of commits)
        await obtain(repo, remote, [commit]).catch((error: unknown) => {
          if (!/not our ref|unadvertised object|couldn't find remote ref/.test(messageOf(error))) throw error;
          lost.add(commit);
        });
    });
    return lost;
  }

  async #settle(ended: readonly Ended[]): Promise<void> {
    if (ended.length === 0) return;
    const { repo, tell } = this.#workspace;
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
    await withLock(repo, 'registry', async () => {
      const [refs, used] = await Promise.all([readRefs(repo.git, HEADS + BRANCH_PREFIX), branchesInUse(repo)]);
      const changes = pairs.flatMap(([{ name, head: before }, { head, base }]) => {
        const [ref, from] = [HEADS + BRANCH_PREFIX + name, refs.get(HEADS + BRANCH_PREFIX + name)?.oid];
        if (!head || head === base?.commit || head === from || lost.has(head)) return [];
        if (!from) return { create: ref, oid: head };
        if (from === before && !used.has(BRANCH_PREFIX + name)) return { move: ref, from, oid: head };
        tell(
          'warning',
          `The branch ${BRANCH_PREFIX + name} has been changed or checked out here, so it stays. The lane's result is ${head}.`,
        );
        return [];
      });
      await changeRefs(repo.git, changes);
    });
    await Promise.all(pairs.map(([record]) => this.#copyLog(record)));

    for (const one of ended) {
      const {
        record,
        attempts,
        result: { attempts: ranked, ...result },
      } = one;
      for (const [member, outcome] of attempts.length > 0 ? pairsOf(one) : []) this.#end(member, outcome, lost);
      const best = ranked[0]?.name;
      const won = best && { tree: best, branch: BRANCH_PREFIX + best, attempts: ranked.map(({ name }) => name) };
      this.#end(record, { ...result, ...won }, lost);
      announceEnd(this.#workspace, record);
    }
  }

  #end(record: Remote, outcome: Outcome, lost: ReadonlySet<string>): void {
    const gone =
      outcome.head &&
      lost.has(outcome.head) &&
      ({
        status: 'failed',
        reason: `the remote no longer has its commit, ${outcome.head}`,
        head: undefined,
        pushed: undefined,
      } as const);
    const { status, reason } = gone || outcome;
    this.#log(record, `[${status}${reason ? `: ${reason}` : ''}]\n`);
    const facts = {
      check: undefined,
      ...outcome,
      ...gone,
      name: record.name,
      phase: outcome.base ? ('agent' as const) : undefined,
    };
    this.#save(record, { ...facts, ...endedAs(status, reason), ended_at: Date.now(), owner: undefined });
    fs.rmSync(path.join(requestsFolder(this.#workspace.repo), record.name), { force: true });
  }
}
