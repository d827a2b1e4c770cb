/** A checkpoint before each turn, and going back to one. It covers whatever changed the files: a tool, a command or another agent. */

import path from 'node:path';
import { HermesError, messageOf } from '../base/errors.js';
import { lstatIfAny } from '../base/files.js';
import { count } from '../base/text.js';
import type { Step } from '../git/changes.js';
import { readSteps } from '../git/changes.js';
import { editTree } from '../git/index-copy.js';
import { isAncestor } from '../git/merges.js';
import { branchHead } from '../git/refs.js';
import { branchesInUse, treeGit } from '../git/registrations.js';
import type { Repository } from '../git/repository.js';
import { operationUnderWay } from '../inspect/git-state.js';
import type { CheckoutState } from '../worktree/journal.js';
import type { Workspace } from '../worktree/workspace.js';
import { scratchParent, withScratch } from '../worktree/workspace.js';
import type { CheckoutPlace } from './capture.js';
import { capture, cleanAt } from './capture.js';
import { changeCheckout } from './change.js';
import type { Checkpoint } from './list.js';
import { addCheckpoint, readCheckpoints } from './list.js';

/**
 * Never throws, since a turn matters more than its undo. `known` is the state, if the caller knows that. Returns what
 * the agent should be told of what was done to its files since its last turn.
 */
export async function checkpointTurn(
  workspace: Workspace,
  place: CheckoutPlace,
  known?: CheckoutState,
): Promise<string | undefined> {
  const [{ repo, tell }, earlier, facts] = [
    workspace,
    readCheckpoints(place.adminDir),
    { before: 'turn', at: Date.now() } as const,
  ];
  try {
    const operation = known ? undefined : await operationUnderWay(treeGit(repo, place), place.adminDir);
    if (operation)
      await addCheckpoint(repo, place.adminDir, cleanAt('', null), { ...facts, problem: `${operation} was under way` });
    else await addCheckpoint(repo, place.adminDir, known ?? (await capture(workspace, place)), facts);
  } catch (error) {
    tell('warning', `This turn cannot be undone: ${messageOf(error)}`);
    await addCheckpoint(repo, place.adminDir, cleanAt('', null), { ...facts, problem: 'it has no checkpoint' }).catch(
      () => {},
    );
  }
  const since = earlier.slice(earlier.findLastIndex(({ before }) => before === 'turn') + 1);
  const notices = since.flatMap(({ notice }) => notice ?? []);
  return notices.length > 0
    ? `[Since your last turn: ${notices.join(' Then: ')} Read a file again before you rely on it.]`
    : undefined;
}

/** So that an undo does not reach back across a turn that has no checkpoint. */
export async function noteUnrecordedTurn(repo: Repository, adminDir: string): Promise<void> {
  const [last, facts] = [
    readCheckpoints(adminDir).at(-1),
    { before: 'turn', at: Date.now(), problem: 'it ran without --checkpoints' } as const,
  ];
  if (last && !last.problem) await addCheckpoint(repo, adminDir, cleanAt('', null), facts).catch(() => {});
}

/** Before the turn with that number, counted from 1, or before the last undo. */
export type Moment = number | 'undo';

/** With no `turn`, the newest checkpoint of any kind. `next` is the one after it. */
export function findCheckpoint(
  name: string,
  adminDir: string,
  turn?: Moment,
): { found: Checkpoint; next?: Checkpoint; what: string } {
  const all = readCheckpoints(adminDir);
  const turns = all.filter(({ before }) => before === 'turn');
  const found =
    turn === 'undo' ? all.findLast(({ before }) => before === turn) : turn === undefined ? all.at(-1) : turns[turn - 1];
  if (!found && turn === 'undo') throw new HermesError('not-found', `Nothing has been undone in ${name}.`);
  if (!found)
    throw new HermesError(
      'not-found',
      turns.length === 0
        ? `${name} has no checkpoint.`
        : `${name} has had ${count(turns.length, 'turn')}, so there is no turn ${turn}.`,
    );
  const what = found.before === 'turn' ? `turn ${turns.indexOf(found) + 1}` : `the last ${found.before}`;
  if (found.problem) throw new HermesError('failed', `Nothing is known of ${name} before ${what}: ${found.problem}.`);
  return { found, next: all[all.indexOf(found) + 1], what };
}

export interface Undone {
  /** Such as `turn 2`, `the last undo` or `the last sync`. */
  undid: string;
  head: string;
  /** Those that were written or deleted. */
  files: string[];
}

const QUIT: Record<string, string> = {
  'a merge': 'merge',
  'a rebase': 'rebase',
  'a cherry-pick': 'cherry-pick',
  'a revert': 'revert',
};

/** It takes a checkpoint first, so to call it again brings all back. */
export async function undoIn(
  workspace: Workspace,
  place: CheckoutPlace & { name: string },
  turn?: Moment,
): Promise<Undone & Pick<Checkpoint, 'base' | 'branch'>> {
  const [{ repo }, at] = [workspace, Date.now()];
  const git = treeGit(repo, place);
  const { found, what } = findCheckpoint(place.name, place.adminDir, turn);
  const [now, operation] = await Promise.all([capture(workspace, place), operationUnderWay(git, place.adminDir)]);
  const refusal = (why: string): HermesError =>
    new HermesError('failed', `Cannot undo ${what}: ${why}. Nothing was changed.`);
  if (operation && !QUIT[operation]) throw refusal(`${operation} is under way in ${place.path}`);
  if (found.branch && found.branch !== now.branch) {
    const [tip, used] = await Promise.all([branchHead(git, found.branch), branchesInUse(repo)]);
    const isElsewhere = used.has(found.branch) && operation !== 'a rebase';
    if (isElsewhere || (tip && tip !== found.head && !(await isAncestor(git, tip, now.head))))
      throw refusal(`${found.branch} has been used elsewhere since`);
  }
  const steps = await readSteps(git, now.files, found.files);
  // One that was there then, but ignored or left out, is not the turn's doing.
  const wasThere = ({ file, after }: Step): boolean =>
    !after && (lstatIfAny(path.join(place.path, file))?.ctimeMs ?? at) < found.at;
  const staying = steps.filter(wasThere).map(({ file, before }) => ({ file, entry: before }));
  const files = await withScratch(scratchParent(repo), (scratch) => editTree(git, found.files, staying, scratch));
  const undone = steps.filter((step) => !wasThere(step)).map(({ file }) => file);
  const notice =
    found.before === 'undo'
      ? 'The user took that undo back.'
      : `The user undid ${found.before === 'turn' && !turn ? 'that turn' : what}, so the files and commits are as they were before it.`;
  const { head, branch, index, base } = found;
  await changeCheckout(workspace, place, now, { head, branch, index, files }, { before: 'undo', at, notice });
  if (operation) await git.text([QUIT[operation] ?? '', '--quit']);
  return { undid: what, head, branch, base, files: undone };
}
