/** The merge queue: each lane is combined with trunk and checked, and only then does trunk move. */

import { messageOf } from '../base/errors.js';
import { firstFew } from '../base/text.js';
import type { Drivers } from '../drivers/drivers.js';
import { isAncestor, mergeBase } from '../git/merges.js';
import { reachable, readGraph } from '../git/objects.js';
import { branchHead, shortOid } from '../git/refs.js';
import type { Trunk } from '../git/trunk.js';
import { strandedSubmodule } from '../inspect/stranded.js';
import { type Landed, landedPartsOf, readLanded, writeLanded } from '../lane/landed.js';
import type { KnownLane, Overview } from '../lane/overview.js';
import { applyEvent, type CheckResult } from '../lane/record.js';
import { addEvents } from '../lane/write-log.js';
import { REDACTED } from '../process/secrets.js';
import { advanceTrunk, Blocked, checkWayIsClear } from './advance.js';
import type { CheckTree } from './check-tree.js';
import { type Combining, combine, type Strategy, trunkSide } from './combine.js';
import { readinessOf, refuseIfChanged } from './readiness.js';

export interface Landing {
  name: string;
  /** In a dry run, `landed` means that it would. */
  status: 'landed' | 'already-landed' | 'conflict' | 'check-failed' | 'blocked' | 'cancelled';
  reason: string;
  /** Trunk's commit once it had landed. */
  commit: string | null;
  /** Those that conflict. */
  files: string[];
  check: CheckResult | null;
  /** Its agent had it back. */
  fixed: boolean;
  /** Its tree was reclaimed. */
  removed: boolean;
}

export const hasLanded = ({ status }: Landing): boolean => status === 'landed' || status === 'already-landed';

export interface QueueOptions {
  drivers: Drivers;
  overview: Overview;
  trunk: Trunk;
  checkTree: CheckTree | undefined;
  strategy: Strategy;
  dryRun: boolean;
  withBase: boolean;
  own: string | undefined;
  /** Trunk is to be pushed, so it must first take in what the remote has. */
  catchUp: boolean;
  checksOf(lane: KnownLane): string[];
  signal: AbortSignal;
}

const MAX_RACES = 5;

export class Queue {
  readonly #options: QueueOptions;
  /** Those of the lanes that have landed, which the later ones must not break. */
  readonly #checks = new Set<string>();
  readonly #ledger: Landed[];
  /** Where trunk would be, in a dry run. */
  #pretended: string | undefined;

  constructor(options: QueueOptions) {
    this.#options = options;
    this.#ledger = readLanded(options.drivers.workspace.repo);
  }

  #checksFor(lane: KnownLane): string[] {
    return [...new Set([...this.#options.checksOf(lane), ...this.#checks])];
  }

  /** Never throws. */
  async land(lane: KnownLane): Promise<Landing> {
    const { signal } = this.#options;
    const blank = { name: lane.name, commit: null, files: [], check: null, fixed: false, removed: false };
    try {
      signal.throwIfAborted();
      const { drivers, overview, checksOf } = this.#options;
      if ((await readinessOf(drivers.workspace, overview, lane, lane.name === this.#options.own)) === 'mid-fix') {
        return {
          ...blank,
          status: 'conflict',
          reason: 'an earlier fix is unfinished; continue it with --fix, or give it up with `hermes undo`',
        };
      }
      if (checksOf(lane).some((command) => command.includes(REDACTED)))
        throw new Blocked('its check held a secret, which was not stored; pass --check');
      for (let race = 0; race < MAX_RACES; race++) {
        const outcome = await this.#tryOnce(lane);
        if (outcome) return { ...blank, ...outcome };
      }
      throw new Blocked(`trunk moved during each of ${MAX_RACES} checks`);
    } catch (error) {
      if (signal.aborted) return { ...blank, status: 'cancelled', reason: 'the landing was interrupted' };
      return { ...blank, status: 'blocked', reason: this.#options.drivers.redact(messageOf(error)) };
    }
  }

  /** Lanes start from the remote's trunk. A local one that is behind is brought up to there, or those commits would pass for the lane's. */
  async #combining(lane: KnownLane, head: string): Promise<Combining & { from: string | undefined; own: string[] }> {
    const { drivers, trunk, catchUp } = this.#options;
    const { repo } = drivers.workspace;
    const { git } = repo;
    const from = this.#pretended ?? (await branchHead(git, trunk.branch));
    const upstream =
      trunk.remoteTip && (catchUp || !from ? trunk.remoteTip : await mergeBase(git, head, trunk.remoteTip));
    let onto = from ?? upstream ?? '';
    if (upstream && !(await isAncestor(git, upstream, onto))) {
      if (!(await isAncestor(git, onto, upstream)))
        throw new Blocked(`${trunk.branch} and ${trunk.remote}/${trunk.branch} have diverged; pull first`);
      onto = upstream;
    }
    if (!(await mergeBase(git, head, onto)))
      throw new Blocked(`it shares no history with ${trunk.branch} that this clone has`);
    const subject = lane.record?.spec?.prompt;
    const own = await readGraph(git, [head], [onto]);
    const landed = await landedPartsOf(repo, this.#ledger, own, head, onto);
    const combining = { name: lane.name, head, from, onto, landed, subject, own: [...own.keys()] };
    // All of a branch that it was given is its own.
    const start = lane.record?.base?.source === 'branch' ? undefined : lane.record?.base?.commit;
    if (!start || !own.has(start) || reachable(own, landed.all).has(start) || this.#options.withBase) return combining;
    // What it started from is not its work, and is no commit of trunk's. Trunk may still have all of its changes.
    if (!('already' in (await combine(repo, { ...combining, head: start }, 'merge', undefined)))) {
      throw new Blocked(
        `it started from ${shortOid(start)}, which has work that ${trunk.branch} lacks; land that first, or pass --with-base`,
      );
    }
    const hasMergedTrunk = landed.hidden.length === 0 && landed.all.length > 0;
    return hasMergedTrunk ? combining : { ...combining, landed: { all: [start], hidden: [start] } };
  }

  #remember(as: string, commits: string[]): void {
    this.#ledger.push({ as, commits });
    if (!this.#options.dryRun) writeLanded(this.#options.drivers.workspace.repo, this.#ledger);
  }

  /** `undefined` if trunk moved meanwhile. */
  async #tryOnce(lane: KnownLane): Promise<(Partial<Landing> & Pick<Landing, 'status' | 'reason'>) | undefined> {
    const { drivers, trunk, checkTree, strategy, dryRun } = this.#options;
    const { repo, tell } = drivers.workspace;
    const { head, record } = lane;
    const already = { status: 'already-landed', reason: `${trunk.branch} has all of it` } as const;
    if (!head || (record?.run && record.status === 'unchanged' && head === record.head)) return already;
    tell('progress', `Combining ${lane.name} with ${trunk.branch}`);
    const combining = await this.#combining(lane, head);
    const combined = await combine(repo, combining, strategy, checkTree);
    if ('conflicts' in combined) {
      return {
        status: 'conflict',
        files: combined.conflicts,
        reason: `it conflicts with ${trunk.branch} in ${firstFew(combined.conflicts) || 'a renamed folder'}`,
      };
    }
    if ('already' in combined) {
      const isKnown = combining.own.length === 0 ? head !== record?.base?.commit : combining.landed.all.includes(head);
      if (!isKnown) this.#remember(combining.onto, combining.own);
      return this.#note(
        lane,
        isKnown ? { ...already, reason: `it has landed before; if ${trunk.branch} reverted it, revert that` } : already,
      );
    }

    const { commit } = combined;
    const stranded = await strandedSubmodule(repo, combining.onto, commit);
    if (stranded) throw new Blocked(stranded);
    const real = await branchHead(repo.git, trunk.branch);
    if (real) await checkWayIsClear(repo, trunk.branch, real, commit);
    const commands = this.#checksFor(lane);
    tell('progress', `Checking ${lane.name} on ${trunk.branch}`);
    const check = (commands.length > 0 && (await checkTree?.check(commit, commands))) || null;
    if (check?.passed === false) {
      const alone = record?.check?.passed && record.head === head ? 'it passed alone, but ' : '';
      const lacking = checkTree?.notReady.length
        ? ' (in a tree that had no dependencies; see `hermes worktree approve`)'
        : '';
      return {
        status: 'check-failed',
        check,
        reason: `${alone}with ${trunk.branch} this fails: ${check.command}${lacking}`,
      };
    }
    this.#options.signal.throwIfAborted();
    if (check) await refuseIfChanged(repo, lane);
    this.#remember(commit, combining.own);
    if (dryRun) this.#pretended = commit;
    else if (!(await advanceTrunk(repo, trunk.branch, combining.from, commit, `hermes land ${lane.name}`)))
      return undefined;
    return this.#note(lane, {
      status: 'landed',
      commit,
      check,
      reason: `as ${shortOid(commit)}${check ? '' : ', with no check'}`,
    });
  }

  #note<T>(lane: KnownLane, outcome: T): T {
    const { drivers, overview, dryRun, checksOf } = this.#options;
    for (const command of checksOf(lane)) this.#checks.add(command);
    if (!lane.record) return outcome;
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
    return outcome;
  }

  /** Has the lane's agent mend what stopped it, and tries again. */
  async fix(lane: KnownLane, stopped: Landing): Promise<Landing> {
    const { drivers, trunk, signal } = this.#options;
    const { repo, tell } = drivers.workspace;
    try {
      tell('info', `Handing ${lane.name} back to its agent. Follow it with \`hermes logs -f ${lane.name}\`.`);
      const side = await trunkSide(repo, await this.#combining(lane, lane.head ?? ''));
      const { fixLane } = await import('./fix.js');
      lane.record = await fixLane(drivers, lane, {
        trunk: trunk.branch,
        side,
        checks: this.#checksFor(lane),
        failed: stopped.check ?? undefined,
        signal,
      });
      if (lane.record.status !== 'passed') throw new Error(lane.record.reason ?? 'it changed nothing');
      lane.head = lane.record.head ?? null;
    } catch (error) {
      return { ...stopped, reason: `${stopped.reason}; the fix failed: ${drivers.redact(messageOf(error))}` };
    }
    return { ...(await this.land(lane)), fixed: true };
  }
}
