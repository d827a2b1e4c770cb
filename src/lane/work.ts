/** The middle of a lane's life cycle: its driver's turn, a commit, the check, and again while that fails. */

import fs from 'node:fs';
import path from 'node:path';
import type { AgentEvent } from '../agent/events.js';
import { pinTree } from '../archive/pins.js';
import { messageOf } from '../base/errors.js';
import { exists } from '../base/files.js';
import { count, duration, firstFew } from '../base/text.js';
import { readHead, treeGit } from '../git/registrations.js';
import { readStatus } from '../git/status.js';
import { commitWork, subjectOf } from '../lifecycle/commit-work.js';
import { readTreeRecord } from '../worktree/tree-record.js';
import type { Spender } from './budget.js';
import { keepWithin, OverBudget, spendingOf } from './budget.js';
import { runChecks } from './check.js';
import type { Driver, Outcome, Turn } from './driver.js';
import type { CheckResult, Ending, LaneSpec } from './record.js';
import { Stopped } from './recorder.js';
import { readDiffstat } from './survey.js';
import { isLeftover, readUncommitted } from './uncommitted.js';

export interface Work
  extends Partial<Pick<LaneSpec, 'prompt' | 'check' | 'retries' | 'timeout_ms' | 'max_tokens' | 'max_cost'>> {
  /** What to tell an agent that has worked on the prompt before. */
  followUp?: string;
  /** The subject of the commit. Without one, what the driver leaves uncommitted stays so. */
  commitAs?: string;
  /** The driver had finished, so only the commit and the check are left. */
  checkOnly?: boolean;
  /** For a merge that the caller began: says what is wrong with its resolution, if anything. */
  unresolved?(): Promise<string | undefined>;
  /** Asked before the model is. Throws once the whole run has spent what it may. */
  checkBudget?(own: Spender): void;
  signal?: AbortSignal;
}

type Job = Omit<Work, 'signal'> & Omit<Turn, 'prompt' | 'onEvent'>;

export function endedBy(reason: unknown): Ending {
  if (reason instanceof OverBudget) return { status: reason.status, reason: reason.message };
  return { status: 'cancelled', reason: reason instanceof Stopped ? reason.message : 'the run was interrupted' };
}

export const endingAfter = (error: unknown, signal: AbortSignal): Ending =>
  signal.aborted ? endedBy(signal.reason) : { status: 'failed', reason: messageOf(error) };

export const CARRY_ON = 'Your work on this was cut short. Look at what is in your folder now, and finish the task.';

export function checkFailure({ command, exit_code, output }: CheckResult): string {
  return `The check \`${command}\` failed${exit_code ? ` with exit code ${exit_code}` : ''}. Fix the cause, and do not weaken the check. Its output:\n\n${output}`;
}

export async function workInTree<T extends Outcome>(
  given: Job,
  driver: Driver<T>,
  onOutcome: (outcome: T) => unknown,
): Promise<Ending> {
  const { timeout_ms } = given;
  const budget = new AbortController();
  const job = { ...given, signal: AbortSignal.any([given.signal, budget.signal]) };
  const timer =
    timeout_ms &&
    setTimeout(() => budget.abort(new OverBudget('timed-out', `it ran past its ${duration(timeout_ms)}`)), timeout_ms);
  const turn = async (followUp: string | undefined): Promise<T> => {
    const outcome = await takeTurn(job, driver, followUp, budget);
    onOutcome(outcome);
    return outcome;
  };
  try {
    return await repeatUntilChecked(job, turn, driver.takesPrompts ? (job.retries ?? 0) : 0);
  } catch (error) {
    // The driver may have committed by itself.
    await noteHead(job, true).catch(() => {});
    if (budget.signal.aborted) return endedBy(job.signal.reason);
    throw error;
  } finally {
    clearTimeout(timer);
  }
}

async function repeatUntilChecked(
  job: Job,
  turn: (followUp: string | undefined) => Promise<Outcome>,
  retries: number,
): Promise<Ending> {
  const { open, recorder, signal, check: commands = [], commitAs } = job;
  let { followUp, checkOnly } = job;
  if (recorder.record.is_unlisted) await listLeftovers(job, true);
  for (; ; checkOnly = false) {
    const { status = 'done', error } = checkOnly ? {} : await turn(followUp);
    // They could still be writing, or hold a port that the check needs.
    if (commitAs !== undefined && (await open.stopLeftovers()) > 0)
      recorder.log('Stopped the processes that were left running.');
    // What was interrupted stays as it is, to be continued.
    if (!(signal.reason instanceof OverBudget)) signal.throwIfAborted();
    const problem = await job.unresolved?.();
    if (commitAs === undefined) await noteHead(job);
    else if (!problem) await commit(job, commitAs, followUp !== undefined);
    signal.throwIfAborted();
    if (status === 'interrupted') return { status: 'cancelled', reason: 'its turn was interrupted' };
    // Some models end with no word once the work is done. The commit and the check will tell.
    if (status !== 'done' && !(status === 'empty' && commands.length > 0)) return { status: 'failed', reason: error };

    const check = problem || commands.length === 0 ? undefined : await checkUntilSettled(job, commands);
    const { retried = 0, head } = recorder.record;
    if (!problem && check?.passed !== false) return { status: head === startOf(job) ? 'unchanged' : 'passed' };
    if (retried >= retries) {
      const after = retried > 0 ? `, after ${count(retried, 'retry', 'retries')}` : '';
      return { status: 'failed', reason: `${problem ?? `its check failed: ${check?.command}`}${after}` };
    }
    recorder.add({ type: 'retried' });
    followUp = check ? checkFailure(check) : `This is not finished: ${problem}.`;
  }
}

const startOf = ({ recorder, open }: Job): string | undefined =>
  recorder.record.base?.commit ?? readTreeRecord(open.tree.adminDir).base;

async function takeTurn<T extends Outcome>(
  job: Job,
  driver: Driver<T>,
  followUp: string | undefined,
  budget: AbortController,
): Promise<T> {
  const { recorder, signal, max_tokens: tokens, max_cost: cost } = job;
  const keepToBudget = (): void => {
    try {
      const { record } = recorder;
      job.checkBudget?.(record);
      keepWithin('it', { tokens, cost }, spendingOf(record), record);
    } catch (error) {
      budget.abort(error);
    }
  };
  const prompt = (remembers = false): string => {
    const text = [followUp && remembers ? undefined : job.prompt, followUp].filter(Boolean).join('\n\n---\n\n');
    recorder.add({ type: 'told', text });
    return text;
  };
  const onEvent = (event: AgentEvent): void => {
    recorder.onEvent(event);
    if (event.type === 'step') keepToBudget();
  };
  recorder.add({ type: 'turn-started' });
  if (driver.takesPrompts) keepToBudget();
  signal.throwIfAborted();
  const outcome = await driver.run({ ...job, prompt, onEvent }).finally(pinWhileWorking(job));
  if (outcome.answer) recorder.answer(outcome.answer);
  return outcome;
}

const PIN_EVERY_MS = 1000;

/** A driver may commit by itself, and be killed before its turn ends. Returns the function that ends this. */
function pinWhileWorking(job: Job): () => Promise<void> {
  const files = ['logs/HEAD', 'reftable/tables.list'].map((name) => path.join(job.open.tree.adminDir, name));
  let pinning = Promise.resolve();
  const pin = (): void => {
    pinning = pinning.then(() => noteHead(job, true)).catch(() => {});
  };
  const watched = files.filter(exists);
  for (const file of watched) fs.watchFile(file, { interval: PIN_EVERY_MS, persistent: false }, pin);
  return () => {
    for (const file of watched) fs.unwatchFile(file, pin);
    return pinning;
  };
}

async function commit(job: Job, subject: string, isFollowUp: boolean): Promise<void> {
  const { workspace, open, recorder } = job;
  const { name, branch, diffstat, kept_out } = recorder.record;
  const first = subjectOf(recorder.redact(subject));
  const { head, isClean } = await commitWork(workspace, open.tree, {
    branch,
    message: (isFollowUp && diffstat?.files ? subjectOf(`Follow up: ${first}`) : first) || name,
    merging: job.unresolved !== undefined,
    keptOut: kept_out,
    isLeftover: (file) => isLeftover(recorder.record, open.tree, file),
  });
  await saveHead(job, head);
  if (!isClean || recorder.record.leftovers) await listLeftovers(job);
}

/** For work that we did not commit. One that was `isCutShort` has no result, unless it has commits on its branch. */
async function noteHead(job: Job, isCutShort = false): Promise<void> {
  const { head, branch } = await readHead(job.workspace.repo.git.at(job.open.tree.adminDir));
  if (head && !(isCutShort && (head === startOf(job) || branch !== job.recorder.record.branch)))
    await saveHead(job, head);
}

async function saveHead(job: Job, head: string): Promise<void> {
  const [{ workspace, open, recorder }, start] = [job, startOf(job) ?? head];
  const isPinned = readTreeRecord(open.tree.adminDir).pin !== undefined;
  if (head === recorder.record.head && (isPinned || head === start)) return;
  const [diffstat] = await Promise.all([
    readDiffstat(workspace.repo, start, head),
    (isPinned || head !== startOf(job)) && pinTree(workspace.repo, open.tree, head),
  ]);
  recorder.add({ type: 'committed', head, diffstat });
}

/**
 * A check that passes may have edited tracked files, as a formatter does, and so may a person meanwhile. What passed is
 * then not the commit, so the edits are committed and checked. If they come again, they are only the check's output.
 */
async function checkUntilSettled(job: Job, commands: readonly string[]): Promise<CheckResult | undefined> {
  const { workspace, open, recorder } = job;
  const git = treeGit(workspace.repo, open.tree);
  const hasEdits = async (): Promise<boolean> =>
    recorder.record.leftovers !== undefined && (await readStatus(git, { untracked: 'no' })).changed.length > 0;
  const [first, { head = '' }] = [await runCheck(job, commands), recorder.record];
  if (!first?.passed || job.commitAs === undefined || !(await hasEdits())) return first;
  recorder.log('Files were edited during the check, so that is committed and checked too.');
  await commit({ ...job, unresolved: undefined }, 'Take the edits that were made during the check', false);
  const second = await runCheck(job, commands);
  if (!second?.passed || !(await hasEdits())) return second;
  await git.text(['reset', '--quiet', head, '--']);
  await saveHead(job, head);
  recorder.add({ type: 'checked', check: first });
  await listLeftovers(job);
  return first;
}

async function runCheck(job: Job, commands: readonly string[]): Promise<CheckResult | undefined> {
  const { workspace, open, recorder, signal } = job;
  recorder.add({ type: 'check-started' });
  const output = recorder.output();
  try {
    const checking = { env: open.env, redact: recorder.redact, signal, onOutput: output.add };
    const check = await runChecks(workspace, open.tree, commands, checking).finally(output.end);
    recorder.add({ type: 'checked', check });
    return check;
  } finally {
    await open.stopLeftovers();
    await listLeftovers(job);
  }
}

/** After a check that lost its process, an edit may as well be a person's, so only new files count as the check's. */
async function listLeftovers({ workspace, open, recorder }: Job, wasKilled = false): Promise<void> {
  const leftovers = await readUncommitted(workspace.repo, open.tree, wasKilled);
  const names = Object.keys(leftovers);
  recorder.add({ type: 'leftovers-listed', leftovers: names.length > 0 ? leftovers : undefined });
  if (wasKilled && names.length > 0)
    workspace.tell(
      'warning',
      `${open.tree.name}: not committed, as a check that was cut short may have made it: ${firstFew(names)}.`,
    );
}
