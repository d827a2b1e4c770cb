/** The middle of a lane's life cycle: its driver's turn, a commit, the check, and again while that fails. */

import type { AgentEvent } from '../agent/events.js';
import { messageOf } from '../base/errors.js';
import { count, duration } from '../base/text.js';
import { startBackend } from '../lifecycle/tree-shell.js';
import { placeOf } from '../sandbox/place.js';
import { endWatch } from '../sandbox/ref-watch.js';
import { settleShell } from '../sandbox/shell.js';
import { keepWithin, OverBudget, spendingOf } from './budget.js';
import { checkUntilSettled, clearUpAfterLostCheck } from './check-work.js';
import { commitTurn, HOOKED_COMMIT } from './commit.js';
import type { Driver, Outcome } from './driver.js';
import { noteHead, pinWhileWorking, startOf } from './head.js';
import { issuesFor } from './issues.js';
import type { Job } from './job.js';
import type { CheckResult, Ending } from './record.js';
import { Stopped } from './recorder.js';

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
  let [timer, endsAt]: [NodeJS.Timeout | undefined, number] = [undefined, 0];
  const startClock = (leftMs: number): void => {
    if (!timeout_ms) return;
    endsAt = Date.now() + leftMs;
    timer = setTimeout(
      () => budget.abort(new OverBudget('timed-out', `it ran past its ${duration(timeout_ms)}`)),
      leftMs,
    );
  };
  const pauseClock = (): (() => void) => {
    const leftMs = Math.max(0, endsAt - Date.now());
    clearTimeout(timer);
    return () => startClock(leftMs);
  };
  const job = { ...given, pauseClock, signal: AbortSignal.any([given.signal, budget.signal]) };
  startClock(timeout_ms ?? 0);
  let isRead = !driver.takesPrompts || job.recorder.record.kind === 'subagent';
  const turn = async (followUp: string | undefined): Promise<T> => {
    const told = isRead ? { prompt: job.prompt, followUp } : await withIssues(job, followUp);
    job.prompt = told.prompt;
    isRead = true;
    const outcome = await takeTurn(job, driver, told.followUp, budget);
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
    for (const line of await endWatch(placeOf(job.workspace, job.open.tree))) job.recorder.log(line);
  }
}

/** An agent that remembers its task is not told it again. A subagent's is a model's text, which reads nothing with our token. */
async function withIssues(
  { workspace, prompt, recorder, signal, rereadsIssues }: Job,
  followUp?: string,
): Promise<Pick<Job, 'prompt' | 'followUp'>> {
  const { task, session, agent_session } = recorder.record;
  const remembers = followUp && task !== undefined && (session ?? agent_session);
  if (!prompt || (remembers && !rereadsIssues)) return { prompt, followUp };
  const issues = await issuesFor(workspace, prompt, { isFirst: task === undefined, signal }, recorder);
  return remembers ? { prompt, followUp: followUp + issues } : { prompt: prompt + issues, followUp };
}

async function repeatUntilChecked(
  job: Job,
  turn: (followUp: string | undefined) => Promise<Outcome>,
  retries: number,
): Promise<Ending> {
  const { open, recorder, signal, check: commands = [], commitAs } = job;
  let { followUp, checkOnly } = job;
  if (recorder.record.is_unlisted) await clearUpAfterLostCheck(job);
  for (; ; checkOnly = false) {
    const { status = 'done', error } = checkOnly ? {} : await turn(followUp);
    // They could still be writing, or hold a port that the check needs.
    if (commitAs !== undefined && (await open.stopLeftovers()) > 0)
      recorder.log('Stopped the processes that were left running.');
    if (!signal.aborted) await settleShell(placeOf(job.workspace, open.tree));
    // What was interrupted stays as it is, to be continued.
    if (!(signal.reason instanceof OverBudget)) signal.throwIfAborted();
    const problem = await job.unresolved?.();
    if (commitAs === undefined) await noteHead(job);
    const refusal =
      commitAs === undefined || problem ? undefined : await commitTurn(job, commitAs, followUp !== undefined);
    signal.throwIfAborted();
    if (status === 'interrupted') return { status: 'cancelled', reason: 'its turn was interrupted' };
    // Some models end with no word once the work is done. The commit and the check will tell.
    if (status !== 'done' && !(status === 'empty' && commands.length > 0)) return { status: 'failed', reason: error };

    const check = refusal ?? (problem || commands.length === 0 ? undefined : await checkUntilSettled(job, commands));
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
  // Before any model is paid.
  if (driver.takesPrompts) await startBackend(job.workspace, job.open.tree, signal);
  recorder.add({ type: 'turn-started' });
  if (driver.takesPrompts) keepToBudget();
  signal.throwIfAborted();
  const outcome = await driver.run({ ...job, prompt, onEvent }).finally(pinWhileWorking(job));
  if (outcome.answer) recorder.answer(outcome.answer);
  return outcome;
}
