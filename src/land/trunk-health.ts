/** Tells a lane's failure from trunk's own. Trunk is asked about each command once, and again if someone else moves it. */
import type { CheckResult } from '../lane/record.js';
import type { ChainOptions, Combinable } from './chain.js';
import type { Checker } from './checker.js';
import type { LandingProgress } from './progress.js';

interface HealthOptions extends Pick<ChainOptions, 'drivers' | 'checksOf'> {
  checker: Checker;
  progress: LandingProgress;
  shared: readonly string[];
  landedBefore: readonly unknown[];
  retries: number;
}

export class TrunkHealth {
  readonly #options: HealthOptions;
  /** By the command, as results show it: how trunk fails, or that it has passed, or that it cannot be blamed. */
  readonly #known = new Map<string, CheckResult | 'passed' | 'blameless'>();
  /** Where the local trunk was last seen, and where it was before our own landings. */
  #trunk: { at: string | undefined; origin: string } | undefined;

  constructor(options: HealthOptions) {
    this.#options = options;
  }

  get failure(): CheckResult | undefined {
    return [...this.#known.values()].find((known) => typeof known !== 'string');
  }

  hasPassed(command: string): boolean {
    return this.#known.get(command) === 'passed';
  }

  noteRead({ at, start }: { at: string | undefined; start: string }): void {
    if (this.#trunk && this.#trunk.at === at) return;
    this.#trunk = { at, origin: start };
    this.#known.clear();
  }

  noteLanded(at: string, passed: readonly string[]): void {
    if (this.#trunk) this.#trunk.at = at;
    for (const command of passed) this.#known.set(this.#options.drivers.redact(command), 'passed');
  }

  /** How trunk fails by itself, if that explains why `links` failed. `kept` are the checks of the lanes that have landed. */
  async explain(
    failed: CheckResult,
    links: readonly Combinable[],
    kept: readonly string[],
    isOfOneLane: boolean,
  ): Promise<CheckResult | undefined> {
    const { landedBefore, shared } = this.#options;
    // Trunk has just passed for the same run, and any shorter batch that passes will clear it.
    const mayWait = landedBefore.length > 0 && !isOfOneLane && [...shared, ...kept].includes(failed.command);
    if (!mayWait && !this.#known.has(failed.command)) {
      const red = await this.#examine(failed, links, kept);
      this.#known.set(failed.command, red ?? 'blameless');
      if (red) this.#known.set(red.command, red);
    }
    const known = this.#known.get(failed.command);
    return typeof known === 'string' ? undefined : known;
  }

  async #examine(
    failed: CheckResult,
    links: readonly Combinable[],
    kept: readonly string[],
  ): Promise<CheckResult | undefined> {
    const { checker, shared, checksOf, drivers, retries, progress } = this.#options;
    const isFailed = (command: string): boolean => drivers.redact(command) === failed.command;
    const common = [...new Set([...kept, ...shared])];
    const owner = common.some(isFailed) ? undefined : links.find(({ lane }) => checksOf(lane).some(isFailed))?.lane;
    const [commands, start] = [owner ? checksOf(owner) : common, links[0]?.onto ?? ''];
    const passesAt = async (commit: string): Promise<boolean> =>
      (await progress.follow('trunk', [], checker.check(commit, commands)))?.passed !== false;
    // A lane's own check may ask for that lane's work, and what this landing did to it is a clash between lanes.
    if (owner) {
      const [base, origin = start] = [
        owner.record?.run?.base.commit ?? owner.record?.base?.commit,
        this.#trunk?.origin,
      ];
      if (!base || base === origin || (await passesAt(origin)) || !(await passesAt(base))) return undefined;
    }
    if (await passesAt(start)) return undefined;
    const last = await checker.checkWithRetries(start, commands, retries);
    return last?.passed ? undefined : last;
  }
}
