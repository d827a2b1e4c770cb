/** Which lanes to ask the forge about. One request tells what has changed there, except for CI. */
import { MINUTE_MS } from '../base/text.js';
import type { Forge } from '../forge/forge.js';
import { lastLook } from '../forge/looks.js';
import type { Repository } from '../git/repository.js';
import { issuesOf, type LaneRecord } from '../lane/record.js';

/** For how long after a push a CI that has shown nothing is expected to begin. */
const CI_BEGINS_MS = 15 * MINUTE_MS;
/** So many of the quiet lanes are looked at in each poll, for a CI that is run again. */
const QUIET_PER_POLL = 2;
/** A look is about seven requests. Those that are free still count for GitHub's secondary limit of 900 a minute. */
const OTHERS_PER_POLL = 40;

export class Schedule {
  readonly #repo: Repository;
  readonly #forge: Forge;
  #since: string | undefined;
  /** When each issue and pull request was last changed, as far as we have seen. */
  readonly #updates = new Map<number, string>();
  /** Those that were open when the last poll listed them. */
  #open = new Set<number>();
  /** A forge counts in seconds, so what changed is looked at in the next poll too. */
  #justChanged = new Set<number>();
  readonly #looks = new Map<string, { at: number; pushed?: string; pushSeenAt: number }>();
  readonly #due = new Set<string>();

  constructor(repo: Repository, forge: Forge) {
    [this.#repo, this.#forge] = [repo, forge];
  }

  /** It stays due until it has been looked at. */
  markDue(name: string): void {
    this.#due.add(name);
  }

  markSeen({ name, pushed }: LaneRecord): void {
    const [before, at] = [this.#looks.get(name), Date.now()];
    this.#due.delete(name);
    this.#looks.set(name, { at, pushed, pushSeenAt: before && before.pushed === pushed ? before.pushSeenAt : at });
  }

  async #readChanges(): Promise<Set<number>> {
    const [issues, earlier] = [await this.#forge.changedSince(this.#since), this.#justChanged];
    this.#justChanged = new Set(
      issues.flatMap(({ number, updatedAt }) => (this.#updates.get(number) === updatedAt ? [] : number)),
    );
    this.#open = new Set(issues.flatMap(({ number, isOpen }) => (isOpen ? number : [])));
    for (const { number, updatedAt } of issues) {
      this.#updates.set(number, updatedAt);
      if (!this.#since || Date.parse(updatedAt) > Date.parse(this.#since)) this.#since = updatedAt;
    }
    return new Set([...earlier, ...this.#justChanged]);
  }

  /** The most pressing first. Those after `urgent` can wait if requests are short. `reopened` are among `closed`. */
  async choose(
    records: readonly LaneRecord[],
    closed: readonly LaneRecord[],
  ): Promise<Record<'urgent' | 'others' | 'reopened', LaneRecord[]>> {
    const changed = records.length + closed.length > 0 ? await this.#readChanges() : new Set();
    for (const record of records) {
      const hasChanged = [record.pull?.number, ...issuesOf(record)].some((number) => changed.has(number));
      if (hasChanged || !this.#looks.has(record.name)) this.#due.add(record.name);
    }
    const lookOf = ({ pull }: LaneRecord): ReturnType<typeof lastLook> => pull && lastLook(this.#repo, pull.number);
    const times = new Map(records.map((one) => [one, this.#looks.get(one.name)?.at ?? lookOf(one)?.at ?? 0]));
    const awaitsCi = (record: LaneRecord): boolean => {
      const [look, seen] = [lookOf(record), this.#looks.get(record.name)];
      const mayBegin = Date.now() - (seen?.pushSeenAt ?? 0) < CI_BEGINS_MS;
      return look !== undefined && (look.ci === 'pending' || look.commit !== record.pushed || mayBegin);
    };
    const oldest = records.toSorted((one, other) => (times.get(one) ?? 0) - (times.get(other) ?? 0));
    const rest = oldest.filter(({ name }) => !this.#due.has(name));
    const quiet = new Set(rest.filter((one) => !awaitsCi(one)).slice(QUIET_PER_POLL));
    const closedOf = (one: LaneRecord): number[] =>
      one.following?.ended === 'closed' ? [one.pull?.number ?? 0] : issuesOf(one);
    return {
      reopened: closed.filter((one) => closedOf(one).some((number) => this.#open.has(number))),
      urgent: oldest.filter(({ name }) => this.#due.has(name)),
      others: rest.filter((one) => !quiet.has(one)).slice(0, OTHERS_PER_POLL),
    };
  }
}
