/**
 * A checkout's checkpoints, oldest first. The list is a file in its git directory, and one ref keeps their objects from
 * `git gc`, so both go with the tree. A checkpoint of a clean checkout is only a line in the list.
 */

import fs from 'node:fs';
import path from 'node:path';
import { exists, readIfAny, writeAtomically } from '../base/files.js';
import { DAY_MS } from '../base/text.js';
import { scratchCommit } from '../git/commits.js';
import { changeRefs, readRefs } from '../git/refs.js';
import { adminDirsOf } from '../git/registrations.js';
import type { Repository } from '../git/repository.js';
import type { CheckoutState } from '../worktree/journal.js';
import { readTreeRecord } from '../worktree/tree-record.js';
import { cleanAt, isClean } from './capture.js';

export interface Checkpoint extends CheckoutState {
  version: 1;
  /** What came after it. */
  before: 'turn' | 'undo' | 'sync' | 'check';
  /** Unix milliseconds. */
  at: number;
  /** The commit that the lane's own work began at. */
  base?: string;
  /** For its agent's next turn. */
  notice?: string;
  /** Why the checkout could not be captured. */
  problem?: string;
  /** The newest commit of the ref. */
  kept?: string;
}

const CHECKPOINT_REFS = 'refs/hermes/checkpoints/';
const KEPT_MS = 30 * DAY_MS;

const listFile = (adminDir: string): string => path.join(adminDir, 'hermes-checkpoints.jsonl');

/** The main checkout has no id. */
const refOf = (adminDir: string): string => CHECKPOINT_REFS + (readTreeRecord(adminDir).id ?? 'checkout');

/** A line that was cut short stands for a checkpoint that cannot be used. */
export function readCheckpoints(adminDir: string): Checkpoint[] {
  return (readIfAny(listFile(adminDir)) ?? '')
    .split('\n')
    .filter(Boolean)
    .map((line): Checkpoint => {
      try {
        return JSON.parse(line);
      } catch {
        return { ...cleanAt('', null), version: 1, before: 'turn', at: 0, problem: 'its checkpoint is damaged' };
      }
    });
}

/** The ref, if the checkout has one. */
export const checkpointRefOf = (adminDir: string): string | undefined =>
  readCheckpoints(adminDir).some(({ kept }) => kept) ? refOf(adminDir) : undefined;

export async function addCheckpoint(
  repo: Repository,
  adminDir: string,
  { head, branch, index, files }: CheckoutState,
  facts: Pick<Checkpoint, 'before' | 'at' | 'notice' | 'problem'>,
): Promise<void> {
  let kept = readCheckpoints(adminDir).findLast((one) => one.kept)?.kept;
  const state = { head, branch, index, files };
  // After anything but a turn, no branch may have its head any more.
  if (!isClean(state) || facts.before !== 'turn') {
    const commit = (tree: string, ...parents: (string | undefined)[]): Promise<string> =>
      scratchCommit(
        repo,
        tree,
        parents.filter((one) => one !== undefined),
      );
    kept = await commit(files, index === head ? head : await commit(index, head), kept);
    await changeRefs(repo.git, [{ set: refOf(adminDir), oid: kept }]);
  }
  const checkpoint: Checkpoint = { version: 1, ...facts, ...state, base: readTreeRecord(adminDir).base, kept };
  fs.appendFileSync(listFile(adminDir), `\n${JSON.stringify(checkpoint)}`);
}

/** For one after which nothing was done. */
export function dropCheckpoint(adminDir: string, at: number | undefined): void {
  const all = readCheckpoints(adminDir);
  if (all.length > 0 && all.at(-1)?.at === at)
    writeAtomically(
      listFile(adminDir),
      all
        .slice(0, -1)
        .map((one) => JSON.stringify(one))
        .join('\n'),
    );
}

/** Drops the refs of trees that another program removed, and the main checkout's checkpoints once the last is old. */
export async function expireCheckpoints(repo: Repository): Promise<void> {
  const last = readCheckpoints(repo.commonDir).at(-1);
  if (last && Date.now() - last.at > KEPT_MS) fs.rmSync(listFile(repo.commonDir));
  const refs = await readRefs(repo.git, CHECKPOINT_REFS);
  const used = new Set([repo.commonDir, ...adminDirsOf(repo)].filter((dir) => exists(listFile(dir))).map(refOf));
  await changeRefs(
    repo.git,
    [...refs].filter(([ref]) => !used.has(ref)).map(([ref, { oid }]) => ({ delete: ref, oid })),
  );
}
