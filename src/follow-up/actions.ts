/** What a person does with a lane after its first prompt: `send`, `check`, `commit` and `undo`. */

import { noUsage } from '../agent/messages.js';
import { HermesError, messageOf } from '../base/errors.js';
import { readCheckpoints } from '../checkpoint/list.js';
import type { Undone } from '../checkpoint/turns.js';
import { findCheckpoint, type Moment, undoIn } from '../checkpoint/turns.js';
import type { Drivers } from '../drivers/drivers.js';
import { treeGit } from '../git/registrations.js';
import type { Checkout, Repository } from '../git/repository.js';
import { operationUnderWay } from '../inspect/git-state.js';
import { spendingOf } from '../lane/budget.js';
import type { Driver, Outcome } from '../lane/driver.js';
import { issuesFor } from '../lane/issues.js';
import type { KnownLane, Overview } from '../lane/overview.js';
import { findLane, readOverview } from '../lane/overview.js';
import { isBusy, isGood } from '../lane/record.js';
import type { LaneRecorder } from '../lane/recorder.js';
import type { EndedLane } from '../lane/with-lane.js';
import type { OpenTree } from '../lifecycle/open-tree.js';
import { baseOf } from '../worktree/base.js';
import { readLanded } from '../worktree/landed.js';
import { updateTreeRecord } from '../worktree/tree-record.js';
import type { Continuing } from './continue.js';
import { checksOf, continueLane, isAtWork, specOf } from './continue.js';
import { waitInLine } from './wait-in-line.js';

export interface Sending extends Pick<Continuing, 'signal' | 'onEvent'> {
  /** Shell commands, in place of the lane's check. */
  check?: readonly string[];
  /** Called once it has the lane. */
  onStarted?(): void;
  /** Called once it has its place behind the turns before it. */
  onQueued?(mustWait: boolean): void;
}

async function refuseMidFix(repo: Repository, { name, record, tree }: KnownLane): Promise<void> {
  if (
    record?.merged_at === undefined ||
    isBusy(record.state) ||
    !tree ||
    !(await operationUnderWay(treeGit(repo, tree), tree.adminDir))
  )
    return;
  throw new HermesError('busy', `${name} is in the middle of merging trunk.`, {
    hint: `\`hermes sync --fix ${name}\` goes on with that, and \`hermes undo ${name}\` gives it up.`,
  });
}

/** A lane that ran a command has no agent, and gets the built-in one. */
export async function sendTo(
  drivers: Drivers,
  first: KnownLane,
  text: string,
  options: Sending,
): Promise<EndedLane<Outcome>> {
  const [{ workspace }, { signal, onEvent }, { name }] = [drivers, options, first];
  const { repo, tell } = workspace;
  if (!text.trim()) throw new HermesError('usage', 'The message is empty.');
  await refuseMidFix(repo, first);
  const check = [...(options.check ?? (await checksOf(workspace, first)))];
  const driverOf = (lane: KnownLane): Promise<Driver> =>
    drivers.driverFor({ ...specOf(lane), command: undefined }, name, lane.record?.session);
  await driverOf(first);
  const onQueued = (mustWait: boolean): void => {
    if (mustWait) tell('info', `${name} is working, so this waits for its turn to end.`);
    options.onQueued?.(mustWait);
  };
  const leave = await waitInLine(repo, name, { isFree: async () => !(await isAtWork(repo, first)), onQueued, signal });
  try {
    const lane = findLane(await readOverview(workspace), name);
    const { usage = noUsage(), known_cost } = lane.record ?? {};
    const { max_tokens, max_cost, prompt, command, ...spec } = specOf(lane);
    const { tokens, cost } = spendingOf({ usage, known_cost });
    // Each follow-up may spend as much again.
    const limits = { max_tokens: max_tokens && max_tokens + tokens, max_cost: max_cost && max_cost + cost };
    const told =
      prompt && !command && lane.record?.kind !== 'command'
        ? { prompt, followUp: text + (await issuesFor(workspace, text, { isFirst: false, signal })) }
        : { prompt: text };
    const work = { ...drivers.optionsFor({ ...spec, ...limits, prompt: text, check }), ...told };
    return await continueLane(drivers, lane, {
      ...work,
      driver: await driverOf(lane),
      signal,
      onEvent,
      isWatched: true,
      onClaimed() {
        leave();
        options.onStarted?.();
      },
    });
  } finally {
    leave();
  }
}

/** On the tree as it is. Nothing is committed, so with uncommitted work the lane is not verified. */
export async function checkNow(
  drivers: Drivers,
  lane: KnownLane,
  { check: given, signal }: Pick<Sending, 'check' | 'signal'>,
): Promise<EndedLane<Outcome>> {
  const check = [...(given ?? (await checksOf(drivers.workspace, lane)))];
  if (check.length === 0)
    throw new HermesError('not-found', `${lane.name} has no check.`, {
      hint: 'Pass --check CMD, or run `hermes init` to give the repository one.',
    });
  return continueLane(drivers, lane, { check, signal, isWatched: true });
}

export interface Committed {
  name: string;
  /** `null` if there was nothing to commit. */
  commit: string | null;
  message: string | null;
}

export async function commitNow(
  drivers: Drivers,
  lane: KnownLane,
  { message, signal }: { message?: string; signal?: AbortSignal },
): Promise<Committed> {
  const [{ repo }, spec, { name }] = [drivers.workspace, specOf(lane), lane];
  if (message?.trim() === '') throw new HermesError('usage', 'The message is empty.');
  await refuseMidFix(repo, lane);
  let before: string | null = null;
  const { record, ending, error } = await continueLane(drivers, lane, {
    ...{ commitAs: spec.prompt ?? `Work in ${name}`, keepsStatus: true, isWatched: true, signal },
    messageFor: async (tree) =>
      message ? drivers.redact(message) : drivers.writeMessage(spec, tree, lane.record?.session),
    async before({ tree }) {
      before = tree.head;
      return {};
    },
  });
  if (error)
    throw error instanceof HermesError
      ? error
      : new HermesError('failed', `Cannot commit in ${name}: ${messageOf(error)}.`);
  if (!isGood(ending.status))
    throw new HermesError(
      'failed',
      `A commit hook refused the work of ${name}: ${record.check?.output.split('\n').at(-1)}`,
      {
        hint: `\`hermes logs ${name}\` has all of it. To hand it back: hermes send ${name} "…"`,
      },
    );
  if (!record.head || record.head === before) return { name, commit: null, message: null };
  return {
    name,
    commit: record.head,
    message: (await repo.git.text(['log', '-1', '--format=%B', record.head, '--'])).trim(),
  };
}

/** Changes a lane's tree while nobody else can work in it. What `change` throws is thrown. */
export async function changeLane<T>(
  drivers: Drivers,
  lane: KnownLane,
  change: (open: OpenTree, moveBase: (commit: string) => void, recorder: LaneRecorder) => Promise<T>,
): Promise<T> {
  let result: T | undefined;
  const before = async (open: OpenTree, recorder: LaneRecorder): Promise<object> => {
    const moveBase = (commit: string): void => {
      if (commit === recorder.record.base?.commit) return;
      updateTreeRecord(open.tree.adminDir, { base: commit, is_synced: true });
      recorder.add({ type: 'base-moved', base: baseOf('trunk', commit, 'given') });
    };
    result = await change(open, moveBase, recorder);
    return {};
  };
  const { error } = await continueLane(drivers, lane, { before, keepsStatus: true, isWatched: true });
  if (result === undefined) throw error;
  if (error)
    drivers.workspace.tell(
      'warning',
      `That is done, but the record of ${lane.name} may not say so: ${messageOf(error)}`,
    );
  return result;
}

/** The user's checkout may have gone a long way since its last checkpoint. */
async function refuseToDropShared(repo: Repository, { gitDir }: Checkout, turn: Moment | undefined): Promise<void> {
  const { found, what } = findCheckpoint('This checkout', gitDir, turn);
  const since = (...more: string[]): Promise<string[]> =>
    repo.git.at(gitDir).lines(['rev-list', 'HEAD', `^${found.head}`, ...more, '--']);
  const [all, unpushed, landed] = [
    await since(),
    await since('--not', '--remotes'),
    new Set(readLanded(repo).map(({ as }) => as)),
  ];
  if (all.length > unpushed.length || all.some((commit) => landed.has(commit)))
    throw new HermesError(
      'failed',
      `To undo ${what} here would drop commits that have landed or been pushed since. Nothing was changed.`,
      { hint: 'If you meant a lane, name it.' },
    );
}

/** With no name, in the checkout that the user stands in. */
export async function undoAt(
  drivers: Drivers,
  overview: Overview,
  name: string | undefined,
  turn?: Moment,
): Promise<Undone & { name: string | null }> {
  const { here } = drivers.workspace.repo;
  const lane =
    name === undefined ? overview.lanes.find(({ tree }) => tree && tree.path === here?.path) : findLane(overview, name);
  if (lane) return { name: lane.name, ...(await undoLane(drivers, lane, turn)) };
  if (!here || readCheckpoints(here.gitDir).length === 0)
    throw new HermesError('not-found', 'This checkout has no checkpoint.', {
      hint: 'Name a lane. For a session outside a tree, pass --checkpoints.',
    });
  await refuseToDropShared(drivers.workspace.repo, here, turn);
  const { undid, head, files } = await undoIn(
    drivers.workspace,
    { name: 'This checkout', path: here.path, adminDir: here.gitDir },
    turn,
  );
  return { name: null, undid, head, files };
}

export async function undoLane(drivers: Drivers, lane: KnownLane, turn?: Moment): Promise<Undone> {
  const { workspace } = drivers;
  if (!lane.tree) throw new HermesError('not-found', `${lane.name} has no tree, and its checkpoints went with that.`);
  findCheckpoint(lane.name, lane.tree.adminDir, turn);
  return changeLane(drivers, lane, async ({ tree }, moveBase, recorder) => {
    const { base, branch, ...undone } = await undoIn(workspace, tree, turn);
    if (base) moveBase(base);
    if (undone.head !== tree.head || undone.files.length > 0) recorder.add({ type: 'check-dropped' });
    recorder.add({ type: 'merging' }, { type: 'opened', branch: branch ?? recorder.record.branch });
    recorder.log(`[undid ${undone.undid}]`);
    return undone;
  });
}
