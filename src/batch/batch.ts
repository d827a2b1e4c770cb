/** Runs many lanes in one process, each after those that it needs. */

import pLimit, { type LimitFunction } from 'p-limit';
import { roundCost } from '../agent/messages.js';
import { messageOf } from '../base/errors.js';
import type { Drivers } from '../drivers/drivers.js';
import type { Spender } from '../lane/budget.js';
import { keepWithin, type Spending, spendingOf } from '../lane/budget.js';
import type { Ending, LaneEvent } from '../lane/record.js';
import { applyEvent, type LaneRecord } from '../lane/record.js';
import { LaneRecorder } from '../lane/recorder.js';
import { endedBy } from '../lane/work.js';
import type { Base } from '../worktree/base.js';
import { runAttempt } from './attempt.js';
import { type BatchRecord, type Claim, isFinished } from './claim.js';
import { mergeNeeds, skippedFor } from './needs.js';
import { byMerit, rankedEvent, spentBy } from './rank.js';
import type { EndedClaim } from './report.js';

export interface BatchOptions {
  jobs: number;
  owner: string;
  retryFailed?: boolean;
  budget: Partial<Spending>;
  signal: AbortSignal;
  onState?(record: LaneRecord): void;
  /** Asked as a lane first gets its place, for something newer to start from. */
  newestBase?(record: BatchRecord, start: Base): Promise<Base>;
  /** By lane, why it must not start. */
  refusals?: ReadonlyMap<string, string>;
  /** For each lane and attempt that ends, before its record says so. Never throws. */
  beforeEnd(record: LaneRecord): Promise<LaneEvent[]>;
}

export class Batch {
  readonly #drivers: Drivers;
  readonly #claims: Map<string, Claim>;
  readonly #options: BatchOptions;
  readonly #limit: LimitFunction;
  readonly #recorders = new Map<string, LaneRecorder>();
  readonly #results = new Map<string, Promise<LaneRecord>>();
  readonly #spentBefore: Spending;

  /** Writes the record of every lane that is still to run. */
  constructor(drivers: Drivers, claims: readonly Claim[], options: BatchOptions) {
    this.#drivers = drivers;
    this.#claims = new Map(claims.map((claim) => [claim.record.name, claim]));
    this.#options = options;
    this.#limit = pLimit(options.jobs);
    for (const { record, attempts } of claims) {
      if (isFinished(record, options.retryFailed)) continue;
      for (const one of [record, ...attempts]) {
        if (isFinished(one, options.retryFailed)) continue;
        // A copy, since the log's record has no secrets, and the lane's commands need theirs.
        const recorder = new LaneRecorder(drivers.workspace, { ...one }, drivers.redact).open();
        recorder.add({ type: 'queued', owner: options.owner, spec: one.spec, needs: one.needs, run: one.run });
        recorder.onState = options.onState;
        this.#recorders.set(one.name, recorder);
      }
    }
    this.#spentBefore = this.#spent();
  }

  /** Never throws. Gives each lane's record, with those of its attempts. */
  run(): Promise<EndedClaim[]> {
    return Promise.all(
      [...this.#claims.values()].map(async ({ record, attempts }) => ({
        record: await this.#resultOf(record.name),
        attempts: attempts.map((one) => this.#recorders.get(one.name)?.record ?? one).sort(byMerit),
      })),
    );
  }

  #spent(): Spending {
    const all = [...this.#recorders.values()]
      .filter(({ record }) => record.kind !== 'batch' || (record.spec?.attempts ?? 1) === 1)
      .map(({ record }) => spendingOf(record));
    const sum = (key: keyof Spending): number => all.reduce((total, one) => total + one[key], 0);
    return { tokens: sum('tokens'), cost: sum('cost') };
  }

  #checkBudget(own: Spender): void {
    const [now, before] = [this.#spent(), this.#spentBefore];
    keepWithin(
      'the run',
      this.#options.budget,
      { tokens: now.tokens - before.tokens, cost: roundCost(now.cost - before.cost) },
      own,
    );
  }

  #resultOf(name: string): Promise<LaneRecord> {
    // Put off, so that a long chain of needs does not become a deep stack.
    const result =
      this.#results.get(name) ?? Promise.resolve().then(() => this.#runLane(this.#claims.get(name) as Claim));
    this.#results.set(name, result);
    return result;
  }

  async #end(recorder: LaneRecorder, ending: Ending): Promise<LaneRecord> {
    const events = await this.#options.beforeEnd(applyEvent(recorder.record, { ...ending, type: 'ended' }, Date.now()));
    recorder.add(...events);
    return recorder.end(ending);
  }

  async #runLane({ record, attempts }: Claim): Promise<LaneRecord> {
    const recorder = this.#recorders.get(record.name);
    if (!recorder) return record;
    const members = attempts.flatMap(({ name }) => this.#recorders.get(name) ?? []);
    recorder.signal.addEventListener('abort', () => {
      for (const member of members) member.stop();
    });
    const start = await Promise.race([this.#startOf(record), whenAborted(recorder.signal)]).catch(
      (error: unknown): Ending => ({ status: 'failed', reason: messageOf(error) }),
    );
    if (!('commit' in start)) {
      for (const member of members) await this.#end(member, start);
      return this.#end(recorder, start);
    }
    if (attempts.length === 0) return this.#attempt(recorder, record, start);

    const onStart = (): void => {
      if (recorder.record.state !== 'queued') return;
      recorder.add({ type: 'started', base: start }, { type: 'doing', text: `best of ${attempts.length}` });
    };
    const ended = await Promise.all(
      attempts.map((one) => {
        const member = this.#recorders.get(one.name);
        return member ? this.#attempt(member, one, start, onStart) : one;
      }),
    );
    const ranked = ended.toSorted(byMerit);
    // One that is only checked again keeps the attempt that its user has added to.
    const chosen = record.phase === 'check' ? ranked.find(({ name }) => name === record.tree) : undefined;
    const best = chosen ?? ranked[0] ?? record;
    const { status = 'failed', reason } = best;
    recorder.add({ ...rankedEvent(best, ranked), base: best.base ?? start, ...spentBy(ended) });
    // It is not known which is the best until all have had their chance.
    const isCut = this.#options.signal.aborted && ended.some((one) => one.status === 'cancelled');
    return this.#end(recorder, isCut ? endedBy(this.#options.signal.reason) : { status, reason });
  }

  async #attempt(recorder: LaneRecorder, record: BatchRecord, start: Base, onStart?: () => void): Promise<LaneRecord> {
    const [{ signal, newestBase }, { spec, base: before }] = [this.#options, record];
    let begun = false;
    const working = this.#limit(async () => {
      begun = true;
      if (!recorder.signal.aborted) onStart?.();
      return runAttempt({
        drivers: this.#drivers,
        spec,
        recorder,
        signal,
        base: before ?? (await newestBase?.(record, start).catch(() => undefined)) ?? start,
        checkBudget: (own) => this.#checkBudget(own),
      });
    });
    // One that is stopped in the queue need not wait for its turn to say so.
    return this.#end(
      recorder,
      await Promise.race([working, whenAborted(recorder.signal).then((ending) => (begun ? working : ending))]),
    );
  }

  /** The commit that a lane starts from, or how it ends if it cannot start. */
  async #startOf({ name, needs, run, base }: BatchRecord): Promise<Base | Ending> {
    const { repo } = this.#drivers.workspace;
    const { signal, refusals } = this.#options;
    if (refusals?.has(name)) return { status: 'failed', reason: refusals.get(name) };
    const results = await Promise.all(needs.map((need) => this.#resultOf(need)));
    const skipped = skippedFor(results);
    if (skipped) return signal.aborted ? endedBy(signal.reason) : skipped;
    return base ?? mergeNeeds(repo, name, run.base, results);
  }
}

function whenAborted(signal: AbortSignal): Promise<Ending> {
  return new Promise((resolve) => {
    if (signal.aborted) resolve(endedBy(signal.reason));
    else signal.addEventListener('abort', () => resolve(endedBy(signal.reason)));
  });
}
