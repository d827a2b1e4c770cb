/** Whether pull requests conflict with their bases. Git tells that, at no cost to the forge's allowance. */
import { baseRemoteOf } from '../forge/locate.js';
import { mergeCommits } from '../git/merges.js';
import { mergingGit, type Repository } from '../git/repository.js';
import type { LaneRecord } from '../lane/record.js';
import { fetchBranches } from '../publish/destination.js';
import type { BaseState } from './round.js';

export class Bases {
  readonly #repo: Repository;
  /** By a head and a base's tip. */
  #conflicts = new Map<string, boolean>();

  constructor(repo: Repository) {
    this.#repo = repo;
  }

  /** By lane. */
  async read(records: readonly LaneRecord[], signal: AbortSignal): Promise<Map<string, BaseState>> {
    const repo = this.#repo;
    const tips = await fetchBranches(
      repo,
      baseRemoteOf(repo) ?? '',
      records.flatMap(({ pull }) => pull?.base || []),
      signal,
    );
    const [states, conflicts] = [new Map<string, BaseState>(), new Map<string, boolean>()];
    for (const { name, pull: { base: branch = '' } = {}, pushed } of records) {
      const tip = tips.get(branch);
      if (!tip || !pushed) continue;
      const key = `${pushed} ${tip}`;
      // A shallow clone may lack their common history.
      const merge = (): Promise<boolean> =>
        mergeCommits(mergingGit(repo), [[pushed, tip]]).then(
          ([merged]) => merged?.conflicts !== undefined,
          () => false,
        );
      conflicts.set(key, this.#conflicts.get(key) ?? (await merge()));
      states.set(name, { branch, tip, conflicts: conflicts.get(key) ?? false });
    }
    this.#conflicts = conflicts;
    return states;
  }
}
