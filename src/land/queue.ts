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
import { hasChangedSince } from './readiness.js';

export interface QueueOptions extends ChainOptions {
  checker: Checker;
  journal: LandingJournal;
  dryRun: boolean;
  /** The commands that every lane gets, and that trunk should pass by itself. */
  shared: readonly string[];
  batch: number | undefined;
  jobs: number;
  retries: number;
  signal: AbortSignal;
  onLanding(lane: KnownLane, landing: Landing): void;
}

const MAX_RACES = 5;

export class Queue {
  /** How trunk fails by itself, for as long as it does. */
  redTrunk: CheckResult | undefined;
  readonly #options: QueueOptions;
  readonly #repo: Repository;
  /** Those of the lanes that have landed, which the later ones must not break. */
  readonly #checks = new Set<string>();
  readonly #ledger: Landed[];
  readonly #landed: Combinable[] = [];
  readonly #filesOf = new Map<Combinable, string[]>();
  #policy: Policy;
  #waiting: KnownLane[] = [];
  #chain: Link[] = [];
  /** Those that did not mend a red trunk. They have another go if some lane does. */
  #held: KnownLane[] = [];
  /** Where the local trunk is, or in a dry run would be, and what the chain starts from. */
  #trunk: { at: string | undefined; start: string } | undefined;
  #isTrunkKnown = false;
  /** Something is in the way in the user's checkout, so that is asked for each lane. */
  #isCareful = false;
  #races = 0;

  constructor(options: QueueOptions) {
    [this.#options, this.#repo] = [options, options.drivers.workspace.repo];
    this.#ledger = readLanded(this.#repo);
    this.#policy = newPolicy(options.batch);
  }

  checksFor(...lanes: KnownLane[]): string[] {
    return [...new Set([...this.#checks, ...lanes.flatMap(this.#options.checksOf)])];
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
    const reason = `${trunk.branch} itself is red, so no lane is to blame. This fails: ${this.redTrunk?.command}${this.#lacking()}`;
    for (const [at, lane] of this.#held.splice(0).entries())
      this.#end(lane, { status: 'blocked', reason, check: (at === 0 && this.redTrunk) || null });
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
    const { jobs, checker, drivers, trunk } = this.#options;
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
        const check = await checker.check(
          links[length - 1]?.commit ?? '',
          this.checksFor(...links.slice(0, length).map(({ lane }) => lane)),
        );
        return { length, check, passed: check?.passed !== false };
      }),
    );
    const { policy, lands } = afterChecks(this.#policy, results);
    if (lands > 0) {
      this.#policy = policy;
      return this.#advance(links.slice(0, lands), results.find(({ length }) => length === lands)?.check);
    }
    const wasRed = this.redTrunk !== undefined;
    if (!this.#isTrunkKnown) this.redTrunk = await this.#checkTrunk(links, results[0]?.check as CheckResult);
    if (!this.redTrunk) this.#policy = policy;
    else if (wasRed || lengths[0] === 1) this.#held.push(this.#takeFirst());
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
      const isHeldUp =
        verdict.reason.startsWith('it needs') &&
        needsOf(this.#options.overview, lane).some((need) => this.#held.includes(need));
      const clashes_with = verdict.files ? await this.#landedThatChanged(verdict.files) : [];
      this.#chain.shift();
      if (isHeldUp) this.#held.push(lane);
      else this.#end(lane, { ...verdict, clashes_with });
    }
  }

  async #readFiles(links: readonly Combinable[]): Promise<void> {
    const unread = links.filter((link) => !this.#filesOf.has(link));
    const changes = await readChanges(
      this.#repo.git,
      unread.map(({ onto, commit }) => ({ from: onto, to: commit })),
    );
    for (const [at, link] of unread.entries()) this.#filesOf.set(link, changes[at]?.map(({ path }) => path) ?? []);
  }

  async #landedThatChanged(files: readonly string[]): Promise<string[]> {
    await this.#readFiles(this.#landed);
    return this.#landed
      .filter((link) => this.#filesOf.get(link)?.some((file) => files.includes(file)))
      .map(({ lane }) => lane.name);
  }

  /** Runs a check that has failed again, as often as it may be. */
  async #retry(commit: string, commands: readonly string[]): Promise<CheckResult | undefined> {
    const { checker, retries } = this.#options;
    let check = await checker.check(commit, commands);
    for (let tries = 0; check?.passed === false && tries < retries; tries++)
      check = await checker.check(commit, commands, true);
    return check;
  }

  /** Returns how trunk fails by itself, if it does. A lane's own check may ask for that lane's work, so it counts only if it passed before. */
  async #checkTrunk(links: readonly Combinable[], failed: CheckResult): Promise<CheckResult | undefined> {
    const { checker, shared, checksOf, drivers } = this.#options;
    this.#isTrunkKnown = true;
    const isFailed = (command: string): boolean => drivers.redact(command) === failed.command;
    const owner = shared.some(isFailed) ? undefined : links.find(({ lane }) => checksOf(lane).some(isFailed))?.lane;
    const commands = owner ? this.checksFor(owner) : shared;
    const start = links[0]?.onto ?? '';
    const base = owner?.record?.run?.base.commit ?? owner?.record?.base?.commit;
    if (owner && (!base || base === start)) return undefined;
    const first = await checker.check(start, commands);
    if (first?.passed !== false || (base && !(await checker.check(base, commands))?.passed)) return undefined;
    const last = await this.#retry(start, commands);
    return last?.passed ? undefined : last;
  }

  async #blame(link: Combinable): Promise<void> {
    const [{ lane, commit }, { trunk }] = [link, this.#options];
    const check = await this.#retry(commit, this.checksFor(lane));
    if (check?.passed !== false) {
      this.#policy = afterChecks(this.#policy, [{ length: 1, passed: true }]).policy;
      return this.#advance([link], check, true);
    }
    const passedAlone = lane.record?.check?.passed === true && lane.record.head === lane.head;
    await this.#readFiles([link]);
    const sharing = await this.#landedThatChanged(this.#filesOf.get(link) ?? []);
    const [only, another] = this.#landed;
    const clashes_with =
      passedAlone && only && !another && only.onto === lane.record?.base?.commit
        ? [only.lane.name]
        : passedAlone
          ? sharing
          : [];
    this.#takeFirst();
    this.#policy = afterBlame(this.#policy);
    const reason = `${passedAlone ? 'it passed alone, but ' : ''}with ${trunk.branch} this fails: ${check.command}${this.#lacking()}`;
    if (lane.record && !this.#options.dryRun)
      addEvents(this.#options.drivers.workspace, lane.record, { type: 'set-aside', set_aside: reason });
    this.#end(lane, { status: 'check-failed', check, reason, clashes_with });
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
      [this.#isTrunkKnown, this.redTrunk] = [false, undefined];
      return this.#unchain();
    }
    [this.#trunk, this.#races] = [{ at: commit, start: commit }, 0];
    [this.#isTrunkKnown, this.redTrunk] = [this.#isTrunkKnown || check !== undefined, undefined];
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
    if (this.#held.length === 0) return;
    this.#unchain();
    this.#waiting.unshift(...this.#held.splice(0));
  }

  #remember(entries: readonly Landed[]): void {
    this.#ledger.push(...entries);
    if (!this.#options.dryRun) writeLanded(this.#repo, this.#ledger);
  }

  #noteLanded(lane: KnownLane): void {
    const { drivers, overview, dryRun, checksOf } = this.#options;
    for (const command of checksOf(lane)) this.#checks.add(command);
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
