/** `hermes run --land`: lanes that pass while a landing is under way wait for the next, and so form its batch. */

import { messageOf } from '../base/errors.js';
import { isAncestor } from '../git/merges.js';
import { findTrunk } from '../git/trunk.js';
import type { LandOptions } from '../land/land.js';
import { landFrom } from '../land/land.js';
import type { Landing } from '../lane/landing.js';
import { hasLanded } from '../lane/landing.js';
import type { LaneRecord } from '../lane/record.js';
import { isBusy } from '../lane/record.js';
import type { Base } from '../worktree/base.js';
import { baseOf } from '../worktree/base.js';
import { roomFor } from '../worktree/slots.js';
import type { Workspace } from '../worktree/workspace.js';

export class Lander {
  /** By the lane's name. */
  readonly landings = new Map<string, Landing>();
  readonly errors: string[] = [];
  readonly #workspace: Workspace;
  readonly #options: Omit<LandOptions, 'lanes'>;
  readonly #passed = new Set<string>();
  readonly #offered = new Set<string>();
  readonly #landed = new Set<string>();
  #running: Promise<void> = Promise.resolve();

  constructor(workspace: Workspace, options: Omit<LandOptions, 'lanes'>) {
    [this.#workspace, this.#options] = [workspace, options];
  }

  offer({ name, kind, state, status, merged_at }: LaneRecord): void {
    if (state === 'landed') this.#landed.add(name);
    // A lane that was interrupted in a fix had passed before it.
    const isMidFix = merged_at !== undefined && !isBusy(state);
    if (kind !== 'batch' || !((state === 'done' && status === 'passed') || isMidFix)) return;
    if (this.#offered.size === this.#offered.add(name).size) return;
    this.#passed.add(name);
    this.#running = this.#running.then(() => this.#land());
  }

  async #land(even = false): Promise<void> {
    // On a busy machine the checks that are waiting go first, so their lanes join this batch, and save checks.
    if (this.#passed.size > 0)
      await roomFor('checks', this.#workspace, this.#options).then(
        (free) => free(),
        () => {},
      );
    // One that was blocked may have waited for a lane that it needs.
    const blocked = [...this.landings.values()].filter(
      ({ status, reason }) => status === 'blocked' && (even || reason.startsWith('it needs')),
    );
    if ((this.#passed.size === 0 && !even) || this.#options.signal?.aborted) return;
    const lanes = [...blocked.map(({ name }) => name), ...this.#passed];
    this.#passed.clear();
    const onLanding = (landing: Landing): void => {
      this.landings.set(landing.name, landing);
      if (hasLanded(landing)) this.#landed.add(landing.name);
      this.#options.onLanding?.(landing);
    };
    try {
      const report = await landFrom(undefined, { ...this.#options, lanes, onLanding }, this.#landed);
      for (const landing of report.lanes) this.landings.set(landing.name, landing);
      // A later push makes up for one that failed.
      this.errors.splice(0, this.errors.length, ...report.errors);
    } catch (error) {
      if (!this.#options.signal?.aborted) this.errors.push(`Could not land: ${messageOf(error)}`);
    }
  }

  /** The last landing also finishes one that an earlier run was killed in. */
  async finish(): Promise<void> {
    await this.#running;
    await this.#land(true);
  }

  /** What a lane starts from that would have started from `start`: trunk, if that now has all of it. */
  async newestBase({ needs }: LaneRecord, start: Base, runBase: Base): Promise<Base> {
    const { repo, repoSettings } = this.#workspace;
    const hasNeeds = needs.every((need) => hasLanded(this.landings.get(need) ?? { status: 'blocked' }));
    const tip = hasNeeds ? await findTrunk(repo, repoSettings?.trunk) : undefined;
    const isNewer =
      tip?.localTip && tip.localTip !== start.commit && (await isAncestor(repo.git, runBase.commit, tip.localTip));
    return isNewer && tip.localTip ? baseOf(tip.branch, tip.localTip, 'landed', 'as it is here now') : start;
  }
}
