/** What a landing has checked and decided so far, in a file, so that other processes can show it. Nothing depends on that file. */

import fs from 'node:fs';
import { readJsonIfSound, writeAtomically } from '../base/files.js';
import type { Repository } from '../git/repository.js';
import type { Landing } from '../lane/landing.js';
import type { CheckResult } from '../lane/record.js';
import { liveness, parseIdentity } from '../process/identity.js';
import { landingsFile, lanesFolder } from '../worktree/lane-files.js';

export interface LandingStep {
  /** `bisect` checks part of a batch that failed, `retry` the lane that is suspected, and `trunk` no lane. */
  kind: 'batch' | 'bisect' | 'retry' | 'trunk';
  /** Places in the landing's `lanes`. */
  lanes: number[];
  state: 'running' | 'passed' | 'failed' | 'no-check' | 'interrupted';
  took_ms?: number;
}

export interface LandingState {
  owner: string;
  trunk: string;
  /** Unix milliseconds. */
  started_at: number;
  is_over: boolean;
  lanes: string[];
  steps: LandingStep[];
  results: Record<string, Pick<Landing, 'status' | 'reason' | 'check'>>;
}

const KEPT = 5;
const SAVE_AFTER_MS = 50;

function readStored(repo: Repository): LandingState[] {
  const stored = readJsonIfSound<{ version: number; landings: LandingState[] }>(landingsFile(repo));
  return stored?.version === 1 ? stored.landings : [];
}

/** Newest first. One whose process has died reads as over. */
export function readLandings(repo: Repository): Promise<LandingState[]> {
  return Promise.all(
    readStored(repo).map(async (landing, at) => {
      const owner = at === 0 && !landing.is_over ? parseIdentity(landing.owner) : undefined;
      if (owner && (await liveness(owner)) !== 'dead') return landing;
      const steps = landing.steps.map(
        (step): LandingStep => (step.state === 'running' ? { ...step, state: 'interrupted' } : step),
      );
      return { ...landing, steps, is_over: true };
    }),
  );
}

/** Only the holder of the `land` lock has one. A dry run, and a landing of nothing, leave no trace. */
export class LandingProgress {
  readonly #repo: Repository;
  readonly #state: LandingState;
  readonly #isKept: boolean;
  #earlier: LandingState[] | undefined;
  #timer: NodeJS.Timeout | undefined;

  constructor(
    repo: Repository,
    facts: { trunk: string; owner: string; lanes: readonly { name: string }[]; dryRun: boolean },
  ) {
    const [{ trunk, owner }, lanes] = [facts, facts.lanes.map(({ name }) => name)];
    [this.#repo, this.#isKept] = [repo, !facts.dryRun && lanes.length > 0];
    this.#state = { owner, trunk, started_at: Date.now(), is_over: false, lanes, steps: [], results: {} };
    this.#saveSoon();
  }

  /** Passes on what `checking` gives. */
  async follow(
    kind: LandingStep['kind'],
    lanes: readonly { name: string }[],
    checking: Promise<CheckResult | undefined>,
  ): Promise<CheckResult | undefined> {
    const [began, places] = [Date.now(), lanes.map(({ name }) => this.#state.lanes.indexOf(name))];
    const step: LandingStep = { kind, lanes: places, state: 'running' };
    this.#state.steps.push(step);
    this.#saveSoon();
    try {
      const check = await checking;
      step.state = !check ? 'no-check' : check.passed ? 'passed' : 'failed';
      return check;
    } finally {
      step.took_ms = Date.now() - began;
      this.#saveSoon();
    }
  }

  noteResult({ name, status, reason, check }: Landing): void {
    this.#state.results[name] = { status, reason, check: check?.passed === false ? check : null };
    this.#saveSoon();
  }

  end(): void {
    this.#state.is_over = true;
    this.#save();
  }

  #saveSoon(): void {
    if (!this.#state.is_over) this.#timer ??= setTimeout(() => this.#save(), SAVE_AFTER_MS).unref();
  }

  #save(): void {
    clearTimeout(this.#timer);
    this.#timer = undefined;
    if (!this.#isKept) return;
    try {
      this.#earlier ??= readStored(this.#repo).slice(0, KEPT - 1);
      fs.mkdirSync(lanesFolder(this.#repo), { recursive: true });
      const landings = [this.#state, ...this.#earlier];
      writeAtomically(landingsFile(this.#repo), JSON.stringify({ version: 1, landings }), { mode: 0o600 });
    } catch {
      // A full disk should cost the view, and not the landing.
    }
  }
}
