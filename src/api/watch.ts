/**
 * Keeps a repository's lanes up to date for a live view. A record is read again as soon as its log grows. Git is asked
 * less often, and about all lanes for no more than a fifth of the time.
 */

import fs from 'node:fs';
import { messageOf } from '../base/errors.js';
import { exists } from '../base/files.js';
import { pause } from '../base/pause.js';
import { MINUTE_MS } from '../base/text.js';
import type { Conflicts } from '../lane/conflicts.js';
import { currentLanes, type KnownLane, type Overview, readOverview } from '../lane/overview.js';
import { readRecord } from '../lane/read-log.js';
import { isBusy, type LaneRecord } from '../lane/record.js';
import { describeLane, examineLanes, type Findings, type LaneInfo, refreshPullRequests } from '../lane/status.js';
import { whileCurrent } from '../remote/catch-up.js';
import { laneNames, lanesFolder } from '../worktree/lane-files.js';
import type { Workspace } from '../worktree/workspace.js';

export interface WatchedLane {
  lane: KnownLane;
  info: LaneInfo;
  /** `hermes status` shows it. */
  isCurrent: boolean;
  /** The commit with all of its work, once git has been asked. */
  files?: string;
  /** Git has been asked about it since its state last changed. */
  isSurveyed: boolean;
}

export interface WatchOptions {
  asksForge: boolean;
  /** Git is asked about a lane as soon as its state changes. */
  isEager?: boolean;
  /** Some lane, or another file among theirs, may have changed. */
  onChange?(): void;
}

const SURVEY_MS = 2000;
/** The rest come with later surveys, so that no view waits for thousands. */
const MERGES_PER_SURVEY = 200;
const GATHER_MS = 15;
/** A process that dies writes nothing, and some file systems tell of no change. */
const TICK_MS = 250;
const TICKS_PER_READ = 4;

/** What git said of a lane, and the number of the look at which it did. */
interface Seen {
  look: number;
  lane: KnownLane;
  isCurrent: boolean;
  findings?: Findings;
}

const hasMoved = (before: LaneRecord | undefined, now: LaneRecord | undefined): boolean =>
  (['state', 'head', 'tree', 'ended_at', 'is_dismissed'] as const).some((key) => before?.[key] !== now?.[key]);

/** Lends a watcher that has read every record. */
export function withWatcher<T>(
  workspace: Workspace,
  options: WatchOptions,
  work: (watcher: LaneWatcher) => Promise<T>,
): Promise<T> {
  return whileCurrent(workspace, async () => {
    const done = new AbortController();
    const watcher = new LaneWatcher(workspace, options, await readOverview(workspace));
    const running = watcher.run(done.signal);
    try {
      return await work(watcher);
    } finally {
      done.abort();
      await running;
    }
  });
}

export class LaneWatcher {
  readonly workspace: Workspace;
  trunk: string | undefined;
  /** Among all lanes, once git has been asked. */
  conflicts: (Conflicts & Pick<Findings, 'errors'>) | undefined;
  /** Why the last look failed. */
  problem: string | undefined;
  readonly #options: WatchOptions;
  readonly #records = new Map<string, LaneRecord>();
  readonly #seen = new Map<string, Seen>();
  readonly #described = new Map<string, WatchedLane>();
  readonly #unread = new Set<string>();
  /** Their state has changed since git was asked. */
  readonly #moved = new Set<string>();
  #looks = 0;
  #reading: Promise<void> | undefined;

  constructor(workspace: Workspace, options: WatchOptions, overview: Overview) {
    [this.workspace, this.#options] = [workspace, options];
    for (const { name, record } of overview.lanes) if (record) this.#records.set(name, record);
    this.#take(0, overview);
  }

  /** Oldest first. A lane that has not changed is the same object as last time. */
  lanes(): WatchedLane[] {
    return [...this.#seen].map(([name, seen]) => this.#described.get(name) ?? this.#describe(name, seen));
  }

  #describe(name: string, { findings, isCurrent, ...seen }: Seen): WatchedLane {
    const lane = { ...seen.lane, record: seen.lane.record && (this.#records.get(name) ?? seen.lane.record) };
    const info = describeLane(lane, findings && { ...findings, conflicts: this.conflicts?.conflicts ?? [] });
    const watched = {
      lane,
      info,
      isCurrent: isCurrent || isBusy(info.state),
      files: findings?.surveyed.get(name)?.commit,
      isSurveyed: findings !== undefined && !hasMoved(seen.lane.record, lane.record),
    };
    this.#described.set(name, watched);
    return watched;
  }

  /** Asks git about these lanes now. */
  async look(names: readonly string[]): Promise<void> {
    const [look, overview] = [++this.#looks, await readOverview(this.workspace)];
    const chosen = overview.lanes.filter(({ name }) => names.includes(name));
    this.#take(look, overview, await examineLanes(this.workspace, overview, chosen, 0), chosen);
    await this.#reading;
  }

  async run(signal: AbortSignal): Promise<void> {
    await Promise.all([
      this.#followLogs(signal),
      this.#surveyAll(signal),
      this.#options.isEager && this.#surveyMoved(signal),
    ]);
    await this.#reading;
  }

  /** `findings` are of `examined`. Two looks can overtake one another, and what the later one saw stands. */
  #take(look: number, overview: Overview, findings?: Findings, examined = overview.lanes): void {
    const current = new Set(currentLanes(overview));
    for (const lane of examined) {
      if ((this.#seen.get(lane.name)?.look ?? 0) > look) continue;
      this.#seen.set(lane.name, { look, lane, findings, isCurrent: current.has(lane) });
      this.#described.delete(lane.name);
      if (JSON.stringify(lane.record) !== JSON.stringify(this.#records.get(lane.name))) this.#readSoon(lane.name);
    }
    const names = new Set(overview.lanes.map(({ name }) => name));
    for (const [name, seen] of this.#seen)
      if (!names.has(name) && seen.look < look)
        for (const map of [this.#seen, this.#described, this.#records]) map.delete(name);
    this.trunk = overview.trunk?.branch;
    this.#options.onChange?.();
  }

  async #noting(work: () => Promise<void>): Promise<void> {
    await work().catch((error: unknown) => {
      this.problem = messageOf(error);
      this.#options.onChange?.();
    });
  }

  async #surveyAll(signal: AbortSignal): Promise<void> {
    const { workspace } = this;
    for (let took = 0; !signal.aborted; await pause(Math.max(SURVEY_MS, 4 * took), signal)) {
      const began = Date.now();
      await this.#noting(async () => {
        const [look, overview] = [++this.#looks, await readOverview(workspace)];
        if (this.#options.asksForge) await refreshPullRequests(workspace, overview, MINUTE_MS);
        const findings = await examineLanes(workspace, overview, undefined, MERGES_PER_SURVEY);
        [this.conflicts, this.problem] = [findings, undefined];
        this.#described.clear();
        this.#take(look, overview, findings);
      });
      took = Date.now() - began;
    }
  }

  async #surveyMoved(signal: AbortSignal): Promise<void> {
    for (let took = 0; await pause(Math.max(4 * GATHER_MS, 2 * took), signal); ) {
      const [began, names] = [Date.now(), [...this.#moved]];
      this.#moved.clear();
      if (names.length > 0) await this.#noting(() => this.look(names));
      took = Date.now() - began;
    }
  }

  async #followLogs(signal: AbortSignal): Promise<void> {
    const { repo } = this.workspace;
    let listener: fs.FSWatcher | undefined;
    for (let tick = 0; tick === 0 || (await pause(TICK_MS, signal)); tick++) {
      const wasListening = listener !== undefined;
      // Looking changes nothing, so the folder is waited for, and not made.
      if (!listener && exists(lanesFolder(repo))) listener = this.#listen();
      if (!wasListening) await this.#noting(async () => laneNames(repo).forEach((name) => void this.#readSoon(name)));
      else if (tick % TICKS_PER_READ === 0)
        for (const [name, { state }] of this.#records) if (isBusy(state)) this.#readSoon(name);
    }
    listener?.close();
  }

  /** `undefined` if the system has no watches left. */
  #listen(): fs.FSWatcher | undefined {
    try {
      const onFile = (_: unknown, file: string | null): void => this.#readSoon(/^(.+)\.jsonl$/.exec(file ?? '')?.[1]);
      return fs.watch(lanesFolder(this.workspace.repo), onFile).on('error', () => {});
    } catch {
      return undefined;
    }
  }

  #readSoon(name?: string): void {
    if (name) this.#unread.add(name);
    this.#reading ??= this.#readUnread();
  }

  async #readUnread(): Promise<void> {
    do {
      await new Promise((resolve) => setTimeout(resolve, GATHER_MS));
      const names = [...this.#unread];
      this.#unread.clear();
      await Promise.all(names.map((name) => this.#noting(() => this.#read(name))));
      this.#options.onChange?.();
    } while (this.#unread.size > 0);
    this.#reading = undefined;
  }

  async #read(name: string): Promise<void> {
    const [before, record] = [this.#records.get(name), await readRecord(this.workspace.repo, name)];
    if (JSON.stringify(before) === JSON.stringify(record)) return;
    if (record) this.#records.set(name, record);
    else this.#records.delete(name);
    this.#described.delete(name);
    if (hasMoved(before, record)) this.#moved.add(name);
    // It is shown at once, before git has been asked about it.
    if (record && isBusy(record.state) && !this.#seen.get(name)?.lane.record)
      this.#seen.set(name, { look: this.#looks, lane: { name, record, branch: null, head: null }, isCurrent: true });
  }
}
