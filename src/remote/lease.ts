/** While a worker runs an attempt: tells the queue how it goes, and hears when to stop. */

import type { Job } from 'bullmq';
import { pause } from '../base/pause.js';
import { MB } from '../base/text.js';
import type { Spender } from '../lane/budget.js';
import { keepWithin, OverBudget, type Spending, spendingOf } from '../lane/budget.js';
import { logReader } from '../lane/read-log.js';
import type { LaneRecord } from '../lane/record.js';
import { isBusy } from '../lane/record.js';
import { type LaneRecorder, Stopped } from '../lane/recorder.js';
import type { AttemptJob } from './jobs.js';
import type { WorkerContext } from './worker-context.js';

const BEAT_MS = 500;
/** The queue keeps it in memory. The worker's own log has the rest. */
const MOST_LOG_BYTES = 2 * MB;
const END_BYTES = MB / 16;

export class Lease {
  readonly #context: WorkerContext;
  readonly #job: Job;
  readonly #data: AttemptJob;
  readonly #stop = new AbortController();
  readonly #lost = new AbortController();
  readonly #ended = new AbortController();
  #watched: { record: LaneRecord; readLog(): string } | undefined;
  /** Read from the log, and not yet on the queue. Past its limit, only the last lines are kept. */
  #unsent = '';
  #told = { progress: '', bytes: 0, tokens: 0, cost: 0 };
  #spent: Spending = { tokens: 0, cost: 0 };
  #beating: Promise<void> = Promise.resolve();

  constructor(context: WorkerContext, job: Job, data: AttemptJob) {
    [this.#context, this.#job, this.#data] = [context, job, data];
    if (data.earlier) Object.assign(this.#told, spendingOf(data.earlier));
    void (async (): Promise<void> => {
      while (await pause(BEAT_MS, this.#ended.signal)) await this.beat().catch(() => {});
    })();
  }

  /** Aborts when the lane is no longer this worker's. */
  get lost(): AbortSignal {
    return AbortSignal.any([this.#lost.signal, this.#context.abandon]);
  }

  /** Aborts for that, and when the lane is stopped or out of time. */
  get signal(): AbortSignal {
    return AbortSignal.any([this.#stop.signal, this.lost]);
  }

  watch({ workspace, record }: LaneRecorder): void {
    this.#watched = { record, readLog: logReader(workspace.repo, record.name) };
  }

  checkBudget(own: Spender): void {
    const [untold, spent] = [this.#untold(own), this.#spent];
    keepWithin(
      'the run',
      this.#data.budget,
      { tokens: spent.tokens + untold.tokens, cost: spent.cost + untold.cost },
      own,
    );
  }

  /** What the queue has yet to hear of. */
  #untold(own: Spender): Spending {
    const { tokens, cost } = spendingOf(own);
    return { tokens: Math.max(0, tokens - this.#told.tokens), cost: Math.max(0, cost - this.#told.cost) };
  }

  /** One after another. While the queue is down it waits, and the work goes on. */
  beat(): Promise<void> {
    const next = this.#beating.then(() => this.#beat());
    this.#beating = next.catch(() => {});
    return next;
  }

  /** Throws unless the lane is still this worker's. */
  async confirm(): Promise<void> {
    await this.beat();
    this.lost.throwIfAborted();
  }

  /** Of a log that was cut, since its last lines say why the lane failed. */
  async tellEndOfLog(): Promise<void> {
    if (this.#told.bytes >= MOST_LOG_BYTES && this.#unsent) await this.#job.log(this.#unsent);
  }

  async #beat(): Promise<void> {
    const [{ connection, leaseMs }, { round, name, lane, budget }] = [this.#context, this.#data];
    if (this.#ended.signal.aborted || this.#lost.signal.aborted) return;
    // First, so that a worker which wakes late writes nothing over its successor's words.
    if (!(await this.#job.extendLock(this.#job.token ?? '', leaseMs)))
      return this.#lost.abort(new Stopped('its lease ran out'));
    if (this.#watched) await this.#tell(this.#watched.record, this.#watched.readLog);
    const { isStopped, isInterrupted, spent } = await connection.standing(round, [name, lane]);
    this.#spent = spent;
    if (isStopped) this.#stop.abort(new Stopped('it was stopped'));
    else if (isInterrupted) this.#stop.abort();
    else if (budget.until && Date.now() > budget.until)
      this.#stop.abort(new OverBudget('timed-out', `the run ran past its ${budget.time}`));
  }

  async #tell(record: LaneRecord, readLog: () => string): Promise<void> {
    const [{ state, activity, usage, check }, told] = [record, this.#told];
    const progress = { state, activity, usage, check, worker: this.#context.name };
    if (isBusy(state) && JSON.stringify(progress) !== told.progress) await this.#job.updateProgress(progress);
    told.progress = JSON.stringify(progress);
    const [{ budget, round }, untold] = [this.#data, this.#untold(record)];
    if ((budget.tokens || budget.cost) && untold.tokens > 0) await this.#context.connection.spend(round, untold);
    Object.assign(told, spendingOf(record));

    this.#unsent += readLog();
    const text = this.#unsent.slice(0, MOST_LOG_BYTES - told.bytes);
    if (text && !this.#ended.signal.aborted) {
      const isCut = told.bytes + text.length >= MOST_LOG_BYTES;
      await this.#job.log(
        isCut ? `${text}\n[The queue takes ${MOST_LOG_BYTES / MB} MB. Only the last lines will follow.]\n` : text,
      );
      told.bytes += text.length;
    }
    this.#unsent = this.#unsent.slice(text.length).slice(-END_BYTES);
  }

  end(): void {
    this.#ended.abort();
  }
}
