/**
 * `hermes run --land`: lanes that pass while a landing is under way wait for the next, and so form its batch. With `--fix`,
 * agents fix their lanes while the landings go on.
 */

import { messageOf } from '../base/errors.js';
import type { Drivers } from '../drivers/drivers.js';
import { isAncestor } from '../git/merges.js';
import { findTrunk } from '../git/trunk.js';
import { type Fixing, handBack } from '../land/fix.js';
import { afterFailedFix, isMendable, mayFixBeside } from '../land/fix-and-land.js';
import { type LandOptions, landFrom } from '../land/land.js';
import { hasLanded, type Landing } from '../lane/landing.js';
import type { KnownLane } from '../lane/overview.js';
import { isBusy, type LaneRecord } from '../lane/record.js';
import { type Base, baseOf } from '../worktree/base.js';
import { roomFor } from '../worktree/slots.js';

export class Lander {
  /** By the lane's name. */
  readonly landings = new Map<string, Landing>();
  readonly errors: string[] = [];
  readonly #drivers: Drivers;
  readonly #options: Omit<LandOptions, 'lanes'>;
  readonly #passed = new Set<string>();
  readonly #offered = new Set<string>();
  readonly #landed = new Set<string>();
  /** Each lane has one fix while the others work. One that trunk has outrun again is fixed at the end, when trunk stands still. */
  readonly #fixes = new Map<string, 'running' | 'passed' | 'failed'>();
  /** The landings, one after another. */
  #running: Promise<void> = Promise.resolve();
  readonly #fixing = new Set<Promise<void>>();

  constructor(drivers: Drivers, options: Omit<LandOptions, 'lanes'>) {
    [this.#drivers, this.#options] = [drivers, options];
  }

  offer({ name, kind, state, status, merged_at }: LaneRecord): void {
    if (state === 'landed') this.#landed.add(name);
    // A lane that was interrupted in a fix had passed before it.
    const isMidFix = merged_at !== undefined && !isBusy(state);
    if (kind !== 'batch' || !((state === 'done' && status === 'passed') || isMidFix)) return;
    if (this.#offered.size < this.#offered.add(name).size) this.#landSoon([name]);
  }

  #landSoon(names: readonly string[]): void {
    for (const name of names) this.#passed.add(name);
    this.#running = this.#running.then(() => this.#land());
  }

  #note(given: Landing): Landing {
    const landing = { ...given, fixed: given.fixed || this.#fixes.get(given.name) === 'passed' };
    this.landings.set(landing.name, landing);
    if (hasLanded(landing)) this.#landed.add(landing.name);
    return landing;
  }

  #mendable(isWanted: (fix?: string) => boolean): string[] {
    const all = this.#options.fix ? [...this.landings.values()] : [];
    return all.filter((one) => isMendable(one) && isWanted(this.#fixes.get(one.name))).map(({ name }) => name);
  }

  #startFix(lane: KnownLane, stopped: Landing, fixing: Fixing): void {
    const { name } = lane;
    const others = [...this.landings.values()].filter((one) => this.#fixes.get(one.name) === 'running');
    if (this.#fixes.has(name) || !mayFixBeside(others, stopped)) return;
    this.#fixes.set(name, 'running');
    const fix = handBack(this.#drivers, lane, fixing).then((failure) => {
      this.#fixing.delete(fix);
      this.#fixes.set(name, failure ? 'failed' : 'passed');
      // After the landing that began it, whose report would otherwise be the last word.
      this.#running = this.#running.then(() => {
        if (!failure) return;
        const landing = this.#note(afterFailedFix(stopped, failure));
        this.#options.onLanding?.(landing);
      });
      this.#landSoon([...(failure ? [] : [name]), ...this.#mendable((state) => state === undefined)]);
    });
    this.#fixing.add(fix);
  }

  async #land(isLast = false): Promise<void> {
    const { workspace } = this.#drivers;
    // On a busy machine the checks that are waiting go first, so their lanes join this batch, and save checks.
    if (this.#passed.size > 0) (await roomFor('checks', workspace, this.#options).catch(() => undefined))?.();
    // One that was blocked may have waited for a lane that it needs.
    const blocked = [...this.landings.values()].filter(
      ({ status, reason }) => status === 'blocked' && (isLast || reason.startsWith('it needs')),
    );
    if ((this.#passed.size === 0 && !isLast) || this.#options.signal?.aborted) return;
    const unfixed = isLast ? this.#mendable((state) => state !== 'failed') : [];
    const lanes = [...new Set([...blocked.map(({ name }) => name), ...this.#passed, ...unfixed])];
    this.#passed.clear();
    const onLanding = (given: Landing): void => {
      const isRepeat = blocked.some(({ name, reason }) => name === given.name && reason === given.reason);
      const landing = this.#note(given);
      if (!isRepeat) this.#options.onLanding?.(landing);
    };
    const startFix = isLast ? undefined : this.#startFix.bind(this);
    try {
      const report = await landFrom(
        undefined,
        { ...this.#options, lanes, onLanding, startFix, inRun: workspace.inRun },
        this.#landed,
      );
      for (const landing of report.lanes) this.#note(landing);
      // A later push makes up for one that failed.
      this.errors.splice(0, this.errors.length, ...report.errors);
    } catch (error) {
      if (!this.#options.signal?.aborted) this.errors.push(`Could not land: ${messageOf(error)}`);
    }
  }

  /** The last landing also finishes one that an earlier run was killed in. */
  async finish(): Promise<void> {
    for (let seen: unknown; seen !== this.#running || this.#fixing.size > 0; ) {
      seen = this.#running;
      await Promise.all([seen, ...this.#fixing]);
    }
    await this.#land(true);
  }

  /** What a lane starts from that would have started from `start`: trunk, if that now has all of it. */
  async newestBase({ needs }: LaneRecord, start: Base, runBase: Base): Promise<Base> {
    const { repo, repoSettings } = this.#drivers.workspace;
    const hasNeeds = needs.every((need) => hasLanded(this.landings.get(need) ?? { status: 'blocked' }));
    const tip = hasNeeds ? await findTrunk(repo, repoSettings?.trunk) : undefined;
    const isNewer =
      tip?.localTip && tip.localTip !== start.commit && (await isAncestor(repo.git, runBase.commit, tip.localTip));
    return isNewer && tip.localTip ? baseOf(tip.branch, tip.localTip, 'landed', 'as it is here now') : start;
  }
}
