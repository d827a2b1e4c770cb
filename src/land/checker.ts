/** Runs a landing's checks, each in a scratch tree of its own, and never twice on the same files unless asked to. */
import type { Drivers } from '../drivers/drivers.js';
import type { Repository } from '../git/repository.js';
import type { CheckResult } from '../lane/record.js';
import { withScratchTree } from '../worktree/build.js';
import { CheckTree } from './check-tree.js';

/** Lends `jobs` scratch trees. Each is filled only when it is first used. */
export function withCheckTrees<T>(
  drivers: Drivers,
  { jobs, commit, signal }: { jobs: number; commit: string; signal: AbortSignal },
  work: (trees: CheckTree[]) => Promise<T>,
): Promise<T> {
  const add = (trees: CheckTree[]): Promise<T> =>
    trees.length === jobs
      ? work(trees)
      : withScratchTree(drivers.workspace, commit, (staged) => {
          const tree = new CheckTree(drivers.workspace, staged, drivers.redact, signal);
          return add([...trees, tree]).finally(() => tree.close());
        });
  return add([]);
}

export class Checker {
  /** How many have run. */
  count = 0;
  /** Whether the last to fail had no dependencies. */
  wasNotReady = false;
  readonly #repo: Repository;
  readonly #free: CheckTree[];
  readonly #known = new Map<string, Promise<CheckResult | undefined>>();
  #ms = 0;

  constructor(repo: Repository, trees: readonly CheckTree[]) {
    [this.#repo, this.#free] = [repo, [...trees]];
  }

  get meanMs(): number {
    return this.count > 0 ? this.#ms / this.count : 0;
  }

  /** No more may run at once than there are trees. `undefined` if there is no command. */
  async check(commit: string, commands: readonly string[], isRetry = false): Promise<CheckResult | undefined> {
    if (commands.length === 0) return undefined;
    const key = JSON.stringify([await this.#repo.git.line(['rev-parse', `${commit}^{tree}`]), commands]);
    if (isRetry || !this.#known.has(key)) this.#known.set(key, this.#run(commit, commands));
    return this.#known.get(key);
  }

  /** Runs a check that fails again, as often as it may be. */
  async checkWithRetries(
    commit: string,
    commands: readonly string[],
    retries: number,
  ): Promise<CheckResult | undefined> {
    let check = await this.check(commit, commands);
    for (let tries = 0; check?.passed === false && tries < retries; tries++)
      check = await this.check(commit, commands, true);
    return check;
  }

  async #run(commit: string, commands: readonly string[]): Promise<CheckResult | undefined> {
    const [tree, began] = [this.#free.pop() as CheckTree, Date.now()];
    try {
      const result = await tree.check(commit, commands);
      if (!result?.passed) this.wasNotReady = tree.notReady.length > 0;
      return result;
    } finally {
      this.#free.push(tree);
      this.count += 1;
      this.#ms += Date.now() - began;
    }
  }
}
