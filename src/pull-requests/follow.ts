/** `hermes pr follow`: looks at the forge again and again, and has each lane react while it goes on looking. */

import pLimit, { type LimitFunction } from 'p-limit';
import { HermesError, messageOf } from '../base/errors.js';
import { pause } from '../base/pause.js';
import { MINUTE_MS } from '../base/text.js';
import { laneOfIssue } from '../batch/plan.js';
import type { PullRequestSettings } from '../config/settings.js';
import { isAtWork } from '../follow-up/continue.js';
import { ForgeError } from '../forge/forge.js';
import { followingReset } from '../lane/following.js';
import { readRecords } from '../lane/read-log.js';
import { isBusy, type LaneRecord } from '../lane/record.js';
import { askToStop } from '../lane/requests.js';
import { addEvents } from '../lane/write-log.js';
import type { RunLanesOptions } from '../run/options.js';
import { launchLanes } from '../run/run-lanes.js';
import { Bases } from './bases.js';
import { endLane, reopenLane } from './end.js';
import { chooseIssues, hasGotNowhere, labelledAmong, noteBegun, tellIssue, wasCutShort } from './labelled.js';
import { type News, readNews } from './news.js';
import { publishLane, withPullRequestLock } from './publish.js';
import { type BaseState, type FollowContext, hasWork, needsSync, Rounds } from './round.js';
import { Schedule } from './schedule.js';
import { reread } from './take-in.js';

export interface Following extends PullRequestSettings {
  /** Defaults to every lane that has a pull request, or was started for an issue. */
  names?: readonly string[];
  once?: boolean;
  signal: AbortSignal;
  /** For the lanes that a label starts. */
  launch: RunLanesOptions;
}

const LONGEST_PAUSE_MS = 30 * MINUTE_MS;
/** Of the requests that are left for this hour, one poll spends at most this share on what is not urgent. */
const SHARE_PER_POLL = 0.03;

export class Follower {
  /** Of the last poll, and of what it began. */
  readonly errors = new Set<string>();
  readonly #context: FollowContext;
  readonly #options: Following;
  readonly #schedule: Schedule;
  readonly #bases: Bases;
  readonly #limit: LimitFunction;
  readonly #tasks = new Map<string, { ended: Promise<void>; stop: AbortController; isEnd: boolean }>();
  readonly #failures = new Map<string, { count: number; until: number }>();
  readonly #starting = new Set<number>();

  constructor(context: FollowContext, options: Following) {
    const { repo } = context.drivers.workspace;
    [this.#context, this.#options, this.#limit] = [context, options, pLimit(options.jobs)];
    [this.#schedule, this.#bases] = [new Schedule(repo, context.forge), new Bases(repo)];
  }

  /** Returns once all that it began has ended. */
  async run(): Promise<void> {
    const { once, intervalSeconds, signal } = this.#options;
    do {
      this.errors.clear();
      await this.#poll().catch((error: unknown) => this.#complain('', error));
    } while (!once && (await pause(1000 * intervalSeconds, signal)));
    while (this.#tasks.size > 0) await Promise.all([...this.#tasks.values()].map(({ ended }) => ended));
  }

  #complain(name: string, error: unknown): void {
    if (this.#options.signal.aborted) return;
    const { redact, workspace } = this.#context.drivers;
    const message = redact(`${name && `${name}: `}${messageOf(error)}`);
    this.errors.add(message);
    workspace.tell('warning', message);
  }

  /** One that fails is tried again, later and later. */
  #begin(name: string, work: (signal: AbortSignal) => Promise<unknown>, isEnd = false): void {
    const [earlier, failure, stop] = [this.#tasks.get(name), this.#failures.get(name), new AbortController()];
    if ((earlier && (earlier.isEnd || !isEnd)) || Date.now() < (failure?.until ?? 0)) {
      this.#schedule.markDue(name);
      return;
    }
    earlier?.stop.abort();
    const signal = AbortSignal.any([stop.signal, this.#options.signal]);
    const ended = (async (): Promise<void> => {
      try {
        await earlier?.ended;
        await (isEnd ? work(signal) : this.#limit(() => signal.aborted || work(signal)));
        this.#failures.delete(name);
      } catch (error) {
        if (signal.aborted || (error instanceof HermesError && error.code === 'busy')) return;
        const count = (failure?.count ?? 0) + 1;
        const waitMs = Math.min(LONGEST_PAUSE_MS, 1000 * this.#options.intervalSeconds * (2 ** (count - 1) - 1));
        this.#failures.set(name, { count, until: Date.now() + waitMs });
        this.#complain(name, error);
      } finally {
        if (this.#tasks.get(name)?.stop === stop) this.#tasks.delete(name);
        this.#schedule.markDue(name);
      }
    })();
    this.#tasks.set(name, { ended, stop, isEnd });
  }

  /** A lane that is stacked on another is told of that one's merge by it. */
  #followed(records: readonly LaneRecord[]): LaneRecord[] {
    const names = this.#options.names && new Set(this.#options.names);
    for (const name of names ?? []) names?.add(records.find((one) => one.name === name)?.pull?.stacked_on ?? name);
    return records.filter(
      ({ name, pull, spec, kind, following, state }) =>
        !following?.ended &&
        (names?.has(name) ?? true) &&
        (pull || (spec?.issue && kind === 'batch' && state !== 'landed')),
    );
  }

  async #poll(): Promise<void> {
    const [{ drivers, forge }, { signal, label, names, once }] = [this.#context, this.#options];
    const { repo } = drivers.workspace;
    const records = await readRecords(repo);
    const followed = this.#followed(records);
    const bases = await this.#bases.read(followed, signal).catch((error: unknown) => this.#complain('', error));
    for (const record of followed) if (needsSync(record, bases?.get(record.name))) this.#schedule.markDue(record.name);
    if (forge.spareRequests() <= 0)
      throw new Error('A fifth of the hourly requests are spent, so the next look waits.');
    const closed = records.filter(
      ({ name, pull, following }) => pull && following?.ended?.endsWith('closed') && (names?.includes(name) ?? true),
    );
    const { urgent, others, reopened } = await this.#schedule.choose(followed, closed);
    for (const { name } of reopened) urgent.push(...(await reopenLane(this.#context, name)));
    const floor = forge.spareRequests() * (1 - SHARE_PER_POLL);
    const seen: [LaneRecord, News][] = [];
    try {
      for (const record of [...urgent, ...others]) {
        if (signal.aborted || forge.spareRequests() <= 0 || (others.includes(record) && forge.spareRequests() < floor))
          break;
        const news = await readNews(repo, forge, record).catch((error: unknown) => {
          if (error instanceof ForgeError && error.isPassing) throw error;
          this.#complain(record.name, error);
        });
        this.#schedule.markSeen(record);
        if (news?.ended) this.#end(record, news);
        else if (news) seen.push([record, news]);
        if (news && !news.ended && !record.pull?.stacked_on) this.#react(record, news, bases?.get(record.name));
      }
    } finally {
      for (const [record, news] of seen)
        if (record.pull?.stacked_on && !this.#tasks.get(record.pull.stacked_on)?.isEnd)
          this.#react(record, news, bases?.get(record.name));
    }
    if (names) return;
    for (const record of labelledAmong(repo, records)) this.#carryOn(record);
    // A lane that has ended makes room for another.
    if (once) await Promise.all([...this.#tasks.values()].flatMap(({ isEnd, ended }) => (isEnd ? ended : [])));
    if (!label) return;
    const chosen = await chooseIssues(drivers.workspace, forge, { ...this.#options, label }, this.#starting);
    for (const { issue, resume } of chosen) this.#start(issue, resume);
  }

  #react(record: LaneRecord, news: News, base: BaseState | undefined): void {
    const [{ workspace }, { name }] = [this.#context.drivers, record];
    // To push to somebody else's pull request is not to hand it to an agent.
    if (record.pull?.is_adopted && !this.#options.names) return;
    if (!record.pull || !hasWork(record, news, base)) return;
    if (isBusy(record.state)) {
      this.#schedule.markDue(name);
      return;
    }
    const act = async (signal: AbortSignal): Promise<void> => {
      const lane = await reread(workspace, name);
      const isAsSeen = lane.record.pushed === record.pushed && lane.record.pull?.base === base?.branch;
      if (!(await isAtWork(workspace.repo, lane)))
        await new Rounds(this.#context, name, signal).act(isAsSeen ? base : undefined);
    };
    this.#begin(name, (signal) => withPullRequestLock(workspace.repo, name, () => act(signal), 0));
  }

  #end({ name }: LaneRecord, news: News): void {
    const { workspace } = this.#context.drivers;
    const end = async (): Promise<void> => {
      await askToStop(workspace, name);
      await withPullRequestLock(workspace.repo, name, () => endLane(this.#context, name, news));
    };
    this.#begin(name, end, true);
  }

  /** With a lane that a label started, up to its pull request. */
  #carryOn(record: LaneRecord): void {
    const { name, spec, status, state, pull, following } = record;
    if (wasCutShort(record)) this.#start(spec?.issue ?? 0, true);
    else if (status === 'passed' && state !== 'landed' && !pull && !following?.ended)
      this.#begin(name, (signal) => this.#open(name, signal));
    else if (hasGotNowhere(record) && !following?.stuck) this.#begin(name, () => tellIssue(this.#context, record));
  }

  async #open(name: string, signal: AbortSignal): Promise<void> {
    const { drivers, destination, report } = this.#context;
    const open = async (): Promise<void> => {
      if ((await reread(drivers.workspace, name)).record.pull) return;
      const { url } = await publishLane(drivers, destination, name, { signal });
      if (url) report({ name, event: 'opened', detail: `opened ${url}` });
    };
    return withPullRequestLock(drivers.workspace.repo, name, open, 0);
  }

  #start(issue: number, resume: boolean): void {
    const [{ drivers, report }, { launch, maxCost }, name] = [this.#context, this.#options, laneOfIssue(issue)];
    const start = async (signal: AbortSignal): Promise<void> => {
      const onPlanned = async (): Promise<void> => {
        await noteBegun(drivers.workspace.repo, issue);
        report({ name, event: 'started', detail: `${resume ? 'goes on with' : 'started for'} issue #${issue}` });
      };
      const earlier = resume ? (await reread(drivers.workspace, name)).record : undefined;
      if (earlier?.following) addEvents(drivers.workspace, earlier, followingReset());
      const options = { ...launch, signal, resume, retryFailed: resume, lanes: [{ issue, max_cost: maxCost }] };
      await launchLanes(options, { onPlanned, mustBePushed: true }).finally(() => this.#starting.delete(issue));
      signal.throwIfAborted();
      const { record } = await reread(drivers.workspace, name);
      if (wasCutShort(record)) throw new Error(record.reason);
      if (record.status === 'passed') return this.#open(name, signal);
      if (hasGotNowhere(record)) await tellIssue(this.#context, record);
    };
    this.#begin(name, start);
    if (this.#tasks.has(name) && !resume) this.#starting.add(issue);
  }
}
