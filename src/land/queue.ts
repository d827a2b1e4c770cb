/**
 * The merge queue. It keeps a chain of lanes on top of trunk, checks the prefixes that `policy.ts` names, and moves trunk
 * only to the end of a prefix that passed.
 */

import pLimit from 'p-limit';
import { messageOf } from '../base/errors.js';
import { allSettled } from '../base/tasks.js';
import { count, duration, firstFew } from '../base/text.js';
import { readChanges } from '../git/changes.js';
import { branchHead, shortOid } from '../git/refs.js';
import type { Repository } from '../git/repository.js';
import type { Landing, Verdict } from '../lane/landing.js';
import { landingOf } from '../lane/landing.js';
import type { KnownLane } from '../lane/overview.js';
import { needsOf } from '../lane/overview.js';
import type { CheckResult } from '../lane/record.js';
import { applyEvent } from '../lane/record.js';
import { addEvents } from '../lane/write-log.js';
import { REDACTED } from '../process/secrets.js';
import type { Landed } from '../worktree/landed.js';
import { readLanded, writeLanded } from '../worktree/landed.js';
import { advanceTrunk, Blocked, checkWayIsClear } from './advance.js';
import type { ChainOptions, Combinable } from './chain.js';
import { combiningOf, isCombined, type Link, linkOf, startOf } from './chain.js';
import type { Checker } from './checker.js';
import { trunkSide } from './combine.js';
import type { LandingJournal } from './journal.js';
import type { Policy } from './policy.js';
import { afterBlame, afterChecks, checksLeft, newPolicy, prefixesOf } from './policy.js';
import type { LandingProgress } from './progress.js';
import { hasChangedSince } from './readiness.js';
import { TrunkHealth } from './trunk-health.js';

export interface QueueOptions extends ChainOptions {
  checker: Checker;
  journal: LandingJournal;
  progress: LandingProgress;
  dryRun: boolean;
  /** The commands that every lane gets, and that trunk should pass by itself. */
  shared: readonly string[];
  /** Those that the same run has landed already. Their checks must go on passing. */
  landedBefore: readonly KnownLane[];
  batch: number | undefined;
  jobs: number;
  retries: number;
  signal: AbortSignal;
  onLanding(lane: KnownLane, landing: Landing): void;
}

const MAX_RACES = 5;

export class Queue {
  readonly #options: QueueOptions;
  readonly #repo: Repository;
  /** Those of the lanes that have landed, which the later ones must not break, each with the first lane to bring it. */
  readonly #checks = new Map<string, KnownLane>();
  readonly #health: TrunkHealth;
  readonly #ledger: Landed[];
  readonly #landed: Combinable[] = [];
  readonly #filesOf = new Map<Combinable, string[]>();
  #policy: Policy;
  #waiting: KnownLane[] = [];
  #chain: Link[] = [];
  /** Those that did not mend a red trunk. They have another go if some lane does. */
  readonly #held = new Map<KnownLane, CheckResult>();
  /** Where the local trunk is, or in a dry run would be, and what the chain starts from. */
  #trunk: { at: string | undefined; start: string } | undefined;
  /** Something is in the way in the user's checkout, so that is asked for each lane. */
  #isCareful = false;
  #races = 0;

  constructor(options: QueueOptions) {
    [this.#options, this.#repo] = [options, options.drivers.workspace.repo];
    this.#ledger = readLanded(this.#repo);
    this.#policy = newPolicy(options.batch, options.landedBefore.length);
    this.#health = new TrunkHealth(options);
    for (const lane of options.landedBefore) this.#keepChecksOf(lane);
  }

  /** How trunk fails by itself, for as long as it does. */
  get redTrunk(): CheckResult | undefined {
    return this.#health.failure;
  }

  checksFor(...lanes: KnownLane[]): string[] {
    return [...new Set([...this.#checks.keys(), ...lanes.flatMap(this.#options.checksOf)])];
  }

  /** What to merge into a lane's tree, to bring it up to trunk. */
  async sideFor(lane: KnownLane): Promise<string> {
    const onto = await startOf(this.#options, await branchHead(this.#repo.git, this.#options.trunk.branch));
    return trunkSide(
      this.#repo,
      await combiningOf(this.#options, lane, { head: lane.head ?? '', onto, ledger: this.#ledger }),
    );
  }

  /** Never throws. Each lane gets a landing. */
  async land(lanes: readonly KnownLane[]): Promise<void> {
    const { signal, drivers, trunk } = this.#options;
    this.#waiting = [...lanes];
    while (this.#waiting.length + this.#chain.length > 0) {
      try {
        signal.throwIfAborted();
        await this.#step();
      } catch (error) {
        const isOfMany = this.#chain.filter(isCombined).length > 1;
        this.#unchain();
        if (signal.aborted)
          for (const lane of this.#waiting.splice(0))
            this.#end(lane, { status: 'cancelled', reason: 'the landing was interrupted' });
        // It may be one lane's doing, so they are taken singly.
        else if (isOfMany) this.#policy.size = 1;
        else
          for (const lane of this.#waiting.splice(0, 1))
            this.#end(lane, { status: 'blocked', reason: drivers.redact(messageOf(error)) });
      }
    }
    for (const [at, [lane, check]] of [...this.#held].entries()) {
      const reason = `${trunk.branch} itself is red, so no lane is to blame. This fails: ${check.command}${this.#lacking()}`;
      this.#end(lane, { status: 'blocked', reason, check: at === 0 ? check : null });
    }
    this.#held.clear();
  }

  #lacking(): string {
    return this.#options.checker.wasNotReady
      ? ' (in a tree that had no dependencies; see `hermes worktree approve`)'
      : '';
  }

  #end(lane: KnownLane, verdict: Verdict): void {
    this.#options.onLanding(lane, landingOf(lane.name, verdict));
  }

  /** What was built on a link is void without it, and so is all that is known of the chain. */
  #unchain(): void {
    this.#waiting.unshift(...this.#chain.splice(0).map(({ lane }) => lane));
    this.#policy.suspects = 0;
    if (!this.#options.dryRun) this.#trunk = undefined;
  }

  async #step(): Promise<void> {
    const { jobs, checker, drivers, trunk, progress } = this.#options;
    await this.#extend(this.redTrunk ? 1 : this.#policy.suspects || this.#policy.size * jobs);
    await this.#settleFront();
    const links = this.#chain.filter(isCombined);
    if (links.length === 0) return;
    const lengths = this.redTrunk ? [1] : prefixesOf(this.#policy, links.length, jobs);
    const left = Math.ceil(checksLeft(this.#policy, links.length + this.#waiting.length) / jobs);
    const time = checker.meanMs ? `, at least ${duration(left * checker.meanMs)} to go` : '';
    const what = (lengths.at(-1) ?? 1) > 1 ? count(lengths.at(-1) ?? 0, 'lane') : links[0]?.lane.name;
    drivers.workspace.tell(
      'progress',
      `Checking ${what} on ${trunk.branch}: ${this.#landed.length} landed, ${count(checker.count, 'check')} done${time}`,
    );
    if (lengths.length === 0) return this.#blame(links[0] as Combinable);

    const results = await allSettled(
      lengths.map(async (length) => {
        const lanes = links.slice(0, length).map(({ lane }) => lane);
        const checking = checker.check(links[length - 1]?.commit ?? '', this.checksFor(...lanes));
        const check = await progress.follow(this.#policy.suspects > 0 ? 'bisect' : 'batch', lanes, checking);
        return { length, check, passed: check?.passed !== false };
      }),
    );
    const { policy, lands } = afterChecks(this.#policy, results);
    if (lands > 0) {
      this.#policy = policy;
      return this.#advance(links.slice(0, lands), results.find(({ length }) => length === lands)?.check);
    }
    const [wasRed, failed] = [this.redTrunk !== undefined, results[0]?.check as CheckResult];
    const red = await this.#health.explain(failed, links, this.checksFor(), lengths[0] === 1);
    if (red && lengths[0] === 1) this.#held.set(this.#takeFirst(), red);
    else if (wasRed) await this.#blame(links[0] as Combinable);
    else if (!red) this.#policy = policy;
  }

  #takeFirst(): KnownLane {
    this.#unchain();
    return this.#waiting.shift() as KnownLane;
  }

  async #extend(length: number): Promise<void> {
    const { trunk, drivers, signal } = this.#options;
    if (!this.#trunk) {
      const at = await branchHead(this.#repo.git, trunk.branch);
      this.#trunk = { at, start: await startOf(this.#options, at) };
      this.#health.noteRead(this.#trunk);
    }
    const { start } = this.#trunk;
    const real = await branchHead(this.#repo.git, trunk.branch);
    const problemAt = async (commit: string): Promise<unknown> =>
      real && checkWayIsClear(this.#repo, trunk.branch, real, commit).catch((error: unknown) => error);
    const combined = (): Combinable[] => this.#chain.filter(isCombined);
    const before = combined().length;
    while (this.#waiting[0] && combined().length < length) {
      signal.throwIfAborted();
      const [lane] = this.#waiting;
      drivers.workspace.tell('progress', `Combining ${lane.name} with ${trunk.branch}`);
      const link = await linkOf(this.#options, lane, combined().at(-1)?.commit ?? start, this.#chain, this.#ledger);
      const problem = this.#isCareful && isCombined(link) && (await problemAt(link.commit));
      this.#chain.push(problem ? { lane, verdict: { status: 'blocked', reason: messageOf(problem) } } : link);
      this.#waiting.shift();
    }
    if (this.#isCareful || combined().length === before || !(await problemAt(combined().at(-1)?.commit ?? ''))) return;
    this.#isCareful = true;
    this.#unchain();
    return this.#extend(length);
  }

  /** Gives their verdicts to the links that have nothing unlanded before them. */
  async #settleFront(): Promise<void> {
    for (let [link] = this.#chain; link && !isCombined(link); [link] = this.#chain) {
      const { lane, verdict, entry } = link;
      if (entry) this.#remember([entry]);
      if (verdict.status === 'already-landed') this.#noteLanded(lane);
      const needs = verdict.reason.startsWith('it needs') ? needsOf(this.#options.overview, lane) : [];
      const [heldBy] = needs.flatMap((need) => this.#held.get(need) ?? []);
      const clashes_with = verdict.files ? await this.#landedThatChanged(verdict.files) : [];
      this.#chain.shift();
      if (heldBy) this.#held.set(lane, heldBy);
      else this.#end(lane, { ...verdict, clashes_with });
    }
  }

  async #landedThatChanged(files: readonly string[]): Promise<string[]> {
    const unread = this.#landed.filter((link) => !this.#filesOf.has(link));
    const changes = await readChanges(
      this.#repo.git,
      unread.map(({ onto, commit }) => ({ from: onto, to: commit })),
    );
    for (const [at, link] of unread.entries()) this.#filesOf.set(link, changes[at]?.map(({ path }) => path) ?? []);
    return this.#landed
      .filter((link) => this.#filesOf.get(link)?.some((file) => files.includes(file)))
      .map(({ lane }) => lane.name);
  }

  async #blame(link: Combinable): Promise<void> {
    const [{ lane, commit }, { trunk, checker, retries, checksOf, progress }] = [link, this.#options];
    const check = await progress.follow(
      'retry',
      [lane],
      checker.checkWithRetries(commit, this.checksFor(lane), retries),
    );
    if (check?.passed !== false) {
      this.#policy = afterChecks(this.#policy, [{ length: 1, passed: true }]).policy;
      return this.#advance([link], check, true);
    }
    const { record } = lane;
    const passedAlone =
      record?.check?.passed === true && record.head === lane.head && record.spec?.check.includes(check.command);
    const [only, another] = this.#landed;
    const isOnlyNews = passedAlone && only && !another && only.onto === record.base?.commit;
    const owner = checksOf(lane).includes(check.command) ? undefined : this.#checks.get(check.command);
    const rival = isOnlyNews ? only.lane : owner;
    this.#takeFirst();
    this.#policy = afterBlame(this.#policy);
    const reason = `${passedAlone ? 'it passed alone, but ' : ''}with ${trunk.branch} this fails: ${check.command}${this.#lacking()}`;
    if (lane.record && !this.#options.dryRun)
      addEvents(this.#options.drivers.workspace, lane.record, {
        type: 'set-aside',
        set_aside: reason,
        landing_check: check,
      });
    this.#end(lane, { status: 'check-failed', check, reason, clashes_with: rival ? [rival.name] : [] });
  }

  async #advance(links: readonly Combinable[], check: CheckResult | undefined, flaky = false): Promise<void> {
    const { trunk, dryRun, signal, journal } = this.#options;
    const { commit } = links.at(-1) as Combinable;
    signal.throwIfAborted();
    const hasChanged = check ? await pLimit(4).map(links, ({ lane }) => hasChangedSince(this.#repo, lane)) : [];
    const changed = links.find((_, at) => hasChanged[at])?.lane;
    if (changed) {
      this.#unchain();
      this.#waiting = this.#waiting.filter((lane) => lane !== changed);
      return this.#end(changed, { status: 'blocked', reason: 'it has changed during its check; land it again' });
    }
    this.#remember(links.flatMap(({ entry }) => entry ?? []));
    const names = links.map(({ lane }) => lane.name);
    const move = { branch: trunk.branch, from: this.#trunk?.at, to: commit, why: `hermes land ${firstFew(names)}` };
    if (!dryRun && !(await advanceTrunk(this.#repo, move, journal.moving(names)))) {
      if (++this.#races >= MAX_RACES) throw new Blocked(`trunk moved during each of ${MAX_RACES} checks`);
      return this.#unchain();
    }
    [this.#trunk, this.#races] = [{ at: commit, start: commit }, 0];
    this.#health.noteLanded(commit, this.checksFor(...links.map(({ lane }) => lane)));
    for (const link of links) {
      await this.#settleFront();
      this.#chain.shift();
      this.#landed.push(link);
      this.#noteLanded(link.lane);
      const note = !check
        ? ', with no check'
        : flaky
          ? `; its check is flaky, since it failed and then passed on the same files: ${check.command}`
          : '';
      this.#end(link.lane, {
        status: 'landed',
        commit: link.commit,
        check: check ?? null,
        flaky,
        reason: `as ${shortOid(link.commit)}${note}`,
      });
    }
    if (![...this.#held.values()].some(({ command }) => this.#health.hasPassed(command))) return;
    this.#unchain();
    this.#waiting.unshift(...this.#held.keys());
    this.#held.clear();
  }

  #remember(entries: readonly Landed[]): void {
    this.#ledger.push(...entries);
    if (!this.#options.dryRun) writeLanded(this.#repo, this.#ledger);
  }

  #keepChecksOf(lane: KnownLane): void {
    for (const command of this.#options.checksOf(lane))
      if (!this.#checks.has(command) && !command.includes(REDACTED)) this.#checks.set(command, lane);
  }

  #noteLanded(lane: KnownLane): void {
    const { drivers, overview, dryRun } = this.#options;
    this.#keepChecksOf(lane);
    if (!lane.record || !lane.head || (lane.record.status === 'unchanged' && lane.head === lane.record.head)) return;
    const landed = { type: 'landed', head: lane.head ?? undefined } as const;
    // Whichever attempt has landed, the lane has.
    const group = overview.lanes.find(({ record }) => record?.attempts?.includes(lane.name));
    const records = [lane.record, ...(group?.record ? [group.record] : [])];
    try {
      for (const record of dryRun ? [] : records) addEvents(drivers.workspace, record, landed);
    } catch (error) {
      drivers.workspace.tell(
        'warning',
        `${lane.name} has landed, but its record could not say so: ${messageOf(error)}`,
      );
    }
    for (const record of records) Object.assign(record, applyEvent(record, landed, Date.now()));
  }
}
