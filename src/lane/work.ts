/** The middle of a lane's life cycle: its driver's turn, a commit, the check, and again while that fails. */

import type { AgentEvent } from '../agent/events.js';
import { pinTree } from '../archive/pins.js';
import { messageOf } from '../base/errors.js';
import { count, duration, firstFew } from '../base/text.js';
import { readHead } from '../git/registrations.js';
import { subjectOf } from '../lifecycle/commit-work.js';
import { readTreeRecord } from '../worktree/tree-record.js';
import type { Spender } from './budget.js';
import { keepWithin, OverBudget, spendingOf } from './budget.js';
import { runChecks } from './check.js';
import { commitLaneWork, HOOKED_COMMIT } from './commit.js';
import type { Driver, Outcome, Turn } from './driver.js';
import type { CheckResult, Ending, LaneSpec } from './record.js';
import { Stopped } from './recorder.js';
import { readDiffstat } from './survey.js';
import { readUncommitted, readUnsavedWork } from './uncommitted.js';

export interface Work
  extends Partial<Pick<LaneSpec, 'prompt' | 'check' | 'retries' | 'timeout_ms' | 'max_tokens' | 'max_cost'>> {
  /** What to tell an agent that has worked on the prompt before. */
  followUp?: string;
  /** The subject of the commit. Without one, what the driver leaves uncommitted stays so. */
  commitAs?: string;
  /** The whole message of that commit, if it is not to be made from the subject. */
  messageFor?(tree: Place): Promise<string | undefined>;
  /** What was done to the tree since the agent's last turn. */
  notice?: string;
  onEvent?(event: AgentEvent): void;
  /** The driver had finished, so only the commit and the check are left. */
  checkOnly?: boolean;
  /** For a merge that the caller began: says what is wrong with its resolution, if anything. */
  unresolved?(): Promise<string | undefined>;
  /** Asked before the model is. Throws once the whole run has spent what it may. */
  checkBudget?(own: Spender): void;
  signal?: AbortSignal;
}

export type Job = Omit<Work, 'signal'> & Omit<Turn, 'prompt' | 'onEvent'>;

export function endedBy(reason: unknown): Ending {
  if (reason instanceof OverBudget) return { status: reason.status, reason: reason.message };
  return { status: 'cancelled', reason: reason instanceof Stopped ? reason.message : 'the run was interrupted' };
}

export const endingAfter = (error: unknown, signal: AbortSignal): Ending =>
  signal.aborted ? endedBy(signal.reason) : { status: 'failed', reason: messageOf(error) };

export const CARRY_ON = 'Your work on this was cut short. Look at what is in your folder now, and finish the task.';

export function checkFailure({ command, exit_code, output }: CheckResult): string {
  if (command === HOOKED_COMMIT)
    return `The repository's hooks refused the commit of your work. Fix the cause, and do not weaken or skip a hook. If it is the message that they refuse, commit with one that they accept. Their output:\n\n${output}`;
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
    const refusal = commitAs === undefined || problem ? undefined : await commit(job, commitAs, followUp !== undefined);
    signal.throwIfAborted();
    if (status === 'interrupted') return { status: 'cancelled', reason: 'its turn was interrupted' };
    // Some models end with no word once the work is done. The commit and the check will tell.
    if (status !== 'done' && !(status === 'empty' && commands.length > 0)) return { status: 'failed', reason: error };

    const check = refusal ?? (problem || commands.length === 0 ? undefined : await runCheck(job, commands));
    const { retried = 0, head } = recorder.record;
    if (!problem && check?.passed !== false) return { status: head === startOf(job) ? 'unchanged' : 'passed' };
    if (retried >= retries) {
      const after = retried > 0 ? `, after ${count(retried, 'retry', 'retries')}` : '';
      return {
        status: 'failed',
        reason: `${problem ?? (refusal ? 'a commit hook refused its work' : `its check failed: ${check?.command}`)}${after}`,
      };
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
    const { notice } = job;
    job.notice = undefined;
    return notice ? `${notice}\n\n${text}` : text;
  };
  const onEvent = (event: AgentEvent): void => {
    recorder.onEvent(event);
    job.onEvent?.(event);
    if (event.type === 'step') keepToBudget();
  };
  recorder.add({ type: 'turn-started' });
  if (driver.takesPrompts) keepToBudget();
  signal.throwIfAborted();
  const outcome = await driver.run({ ...job, prompt, onEvent });
  if (outcome.answer) recorder.add({ type: 'answered', text: outcome.answer });
  return outcome;
}

/** Returns the refusal of a commit hook, if there is one. */
async function commit(job: Job, subject: string, isFollowUp: boolean): Promise<CheckResult | undefined> {
  const { open, recorder } = job;
  const { name, diffstat } = recorder.record;
  const first = subjectOf(recorder.redact(subject));
  const usual = (isFollowUp && diffstat?.files ? subjectOf(`Follow up: ${first}`) : first) || name;
  const result = await commitLaneWork(job, (!job.unresolved && (await job.messageFor?.(open.tree))) || usual);
  if ('passed' in result) {
    await noteHead(job);
    recorder.add({ type: 'checked', check: result });
    return result;
  }
  await saveHead(job, result.head);
  if (!result.isClean || recorder.record.leftovers) await listLeftovers(job);
  return undefined;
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

async function runCheck(job: Job, commands: readonly string[]): Promise<CheckResult | undefined> {
  const { workspace, open, recorder, signal } = job;
  const unsaved = job.commitAs === undefined ? await readUnsavedWork(workspace.repo, recorder.record, open.tree) : [];
  recorder.add({ type: 'check-started', checked_with: unsaved.length > 0 ? unsaved : undefined });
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
  if (recorder.record.is_unlisted) for (const file of recorder.record.checked_with ?? []) delete leftovers[file];
  const names = Object.keys(leftovers);
  recorder.add({ type: 'leftovers-listed', leftovers: names.length > 0 ? leftovers : undefined });
  if (wasKilled && names.length > 0)
    workspace.tell(
      'warning',
      `${open.tree.name}: not committed, as a check that was cut short may have made it: ${firstFew(names)}.`,
    );
}
