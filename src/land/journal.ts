/** A landing's entry in the journal. After a crash, the next landing puts the checkout right, and clears up after the lanes that landed. */

import { exists } from '../base/files.js';
import { clearTreeLocks, GIT_WAIT_MS } from '../git/lock-files.js';
import { branchHead, currentBranch } from '../git/refs.js';
import type { Repository } from '../git/repository.js';
import type { LandEntry, Operation } from '../worktree/journal.js';
import {
  abandonOperation,
  beginOperation,
  endOperation,
  operationDirs,
  readOperation,
  saveOperation,
} from '../worktree/journal.js';
import type { Workspace } from '../worktree/workspace.js';
import { putBack } from './put-back.js';

export class LandingJournal {
  readonly #repo: Repository;
  readonly #lanes: Set<string>;
  #operation: Operation<LandEntry> | undefined;
  readonly #earlier: Operation[];

  private constructor(repo: Repository, earlier: Operation<LandEntry>[]) {
    [this.#repo, this.#earlier] = [repo, earlier];
    this.#lanes = new Set(earlier.flatMap(({ entry }) => entry.lanes));
  }

  /** The caller holds the `land` lock, so any entry is of a landing that has ended. */
  static async open({ repo, tell }: Workspace, dryRun: boolean): Promise<LandingJournal> {
    const earlier = dryRun ? [] : unfinishedLandings(repo);
    for (const operation of earlier) {
      const { moving, ...entry } = operation.entry;
      if (!moving) continue;
      const git = repo.git.at(moving.gitDir, moving.path);
      await clearTreeLocks(repo.commonDir, { ...moving, adminDir: moving.gitDir }, GIT_WAIT_MS);
      // Anywhere else, trunk did move, or the user has gone on from what was there.
      if (
        exists(moving.path) &&
        (await currentBranch(git)) === moving.branch &&
        (await branchHead(git, moving.branch)) === moving.from
      ) {
        await putBack(repo, moving, moving.from, moving.to);
        tell('info', `Put back what an interrupted landing had written in ${moving.path}.`);
      }
      saveOperation({ ...operation, entry });
    }
    return new LandingJournal(repo, earlier);
  }

  /** Of earlier landings too. Not all of them need have landed. */
  get lanes(): ReadonlySet<string> {
    return this.#lanes;
  }

  /** Gives what `advanceTrunk` calls before it touches a checkout, and again with nothing once that is whole. */
  moving(names: readonly string[]): (moving?: LandEntry['moving']) => Promise<void> {
    return async (moving) => {
      for (const name of names) this.#lanes.add(name);
      const entry = {
        version: 1,
        op: 'land',
        root: this.#repo.root,
        lanes: [...this.#lanes],
        moving,
      } satisfies LandEntry;
      if (this.#operation) saveOperation(Object.assign(this.#operation, { entry }));
      else this.#operation = await beginOperation<LandEntry>(this.#repo, entry);
    };
  }

  async close(isFinished: boolean): Promise<void> {
    const own = this.#operation;
    if (isFinished && !own?.entry.moving)
      for (const operation of [...this.#earlier, ...(own ? [own] : [])]) await endOperation(operation);
    else if (own) abandonOperation(own);
  }
}

export const unfinishedLandings = (repo: Repository): Operation<LandEntry>[] =>
  operationDirs(repo)
    .map((dir) => readOperation(repo, dir))
    .filter((one): one is Operation<LandEntry> => one?.entry.op === 'land');
