/** The work of one lane in its tree: the agent's turn, a commit, the check, and again while that fails. */

import type { AgentEvent } from '../agent/events.js';
import type { Usage } from '../agent/messages.js';
import { messageOf } from '../base/errors.js';
import { count, duration } from '../base/text.js';
import type { Driver, Drivers } from '../drivers/drivers.js';
import { commitWork, subjectOf } from '../lifecycle/commit-work.js';
import type { OpenTree } from '../lifecycle/open-tree.js';
import { describeEnd, runUnattended } from '../process/shell.js';
import { keepWithin, OverBudget, spendingOf } from './budget.js';
import { runChecks } from './check.js';
import { type CheckResult, endedAs, type LaneRecord, type LaneSpec } from './record.js';
import { type LaneRecorder, Stopped } from './recorder.js';
import { readDiffstat } from './survey.js';

export function endedBy(reason: unknown): Partial<LaneRecord> {
  if (reason instanceof OverBudget) return endedAs(reason.status, reason.message);
  return endedAs('cancelled', reason instanceof Stopped ? reason.message : 'the run was interrupted');
}

export interface Job {
  drivers: Drivers;
  spec: LaneSpec;
  lane: OpenTree;
  recorder: LaneRecorder;
  signal: AbortSignal;
  /** What to tell an agent that has worked here before. */
  followUp?: string;
  /** The agent had finished, so only the commit and the check are left. */
  checkOnly?: boolean;
  /** For a merge that the caller began: says what is wrong with its resolution, if anything. */
  unresolved?(): Promise<string | undefined>;
  /** Asked before the model is. Throws once the whole run has spent what it may. */
  checkBudget?(own: Usage): void;
}

export function checkFailure({ command, exit_code, output }: CheckResult): string {
  return `The check \`${command}\` failed${exit_code ? ` with exit code ${exit_code}` : ''}. Fix the cause, and do not weaken the check. Its output:\n\n${output}`;
}

/** Never throws. Returns how the lane ended. */
export async function workLane(job: Job): Promise<Partial<LaneRecord>> {
  const { spec, recorder } = job;
  const budget = new AbortController();
  const signal = AbortSignal.any([job.signal, recorder.signal, budget.signal]);
  const { timeout_ms } = spec;
  const timer =
    timeout_ms &&
    setTimeout(() => budget.abort(new OverBudget('timed-out', `it ran past its ${duration(timeout_ms)}`)), timeout_ms);
  const rounds = new Rounds({ ...job, signal }, budget);
  try {
    return await rounds.run();
  } catch (error) {
    return signal.aborted ? endedBy(signal.reason) : endedAs('failed', messageOf(error));
  } finally {
    clearTimeout(timer);
    await rounds.close();
  }
}

class Rounds {
  readonly #job: Job;
  readonly #budget: AbortController;
  #driver: Driver | undefined;

  constructor(job: Job, budget: AbortController) {
    this.#job = job;
    this.#budget = budget;
  }

  async run(): Promise<Partial<LaneRecord>> {
    const { drivers, spec, lane, recorder, signal, unresolved } = this.#job;
    const workspace = drivers.workspaceOf(recorder);
    let { followUp, checkOnly } = this.#job;
    for (; ; checkOnly = false) {
      const failure = checkOnly ? undefined : await this.#turn(followUp);
      // They could still be writing, or hold a port that the check needs.
      if ((await lane.stopLeftovers()) > 0) recorder.log('Stopped the processes that were left running.');
      // What was interrupted stays as it is, to be continued.
      if (!(signal.reason instanceof OverBudget)) signal.throwIfAborted();
      const problem = await unresolved?.();
      if (!problem) await this.#commit(followUp !== undefined);
      signal.throwIfAborted();
      if (failure) return endedAs('failed', failure);

      let check: CheckResult | undefined;
      if (!problem && spec.check.length > 0) {
        recorder.update({ state: 'checking', phase: 'check' });
        const output = recorder.output();
        check = await runChecks(workspace, lane.tree, spec.check, {
          env: lane.env,
          redact: recorder.redact,
          signal,
          onOutput: output.add,
        }).finally(output.end);
        recorder.update({ check });
      }
      const { retried = 0, head, base } = recorder.record;
      if (!problem && check?.passed !== false) return endedAs(head === base?.commit ? 'unchanged' : 'passed');
      if (spec.command || retried >= spec.retries) {
        return endedAs(
          'failed',
          `${problem ?? `its check failed: ${check?.command}`}${retried > 0 ? `, after ${count(retried, 'retry', 'retries')}` : ''}`,
        );
      }
      await lane.stopLeftovers();
      recorder.update({ retried: retried + 1, phase: 'agent' });
      followUp = check ? checkFailure(check) : `This is not finished: ${problem}.`;
    }
  }

  async close(): Promise<void> {
    await this.#driver?.close?.();
  }

  /** Returns why it failed, if it did. */
  async #turn(followUp: string | undefined): Promise<string | undefined> {
    const { drivers, spec, lane, recorder, signal } = this.#job;
    recorder.update({ state: 'working', phase: 'agent' });
    if (spec.command) {
      const output = recorder.output();
      const options = {
        cwd: lane.tree.path,
        env: { ...lane.inherit(), ...lane.env, PWD: lane.tree.path },
        signal,
        onOutput: output.add,
      };
      const result = await runUnattended(spec.command, options).finally(output.end);
      return result.end === 'exited' && result.exitCode === 0 ? undefined : `its command ${describeEnd(result)}`;
    }
    this.#keepToBudget();
    signal.throwIfAborted();
    this.#driver ??= await drivers.driverFor(spec, lane, recorder, (event) => this.#onEvent(event));
    const task = spec.prompt && !(followUp && this.#driver.remembers) ? spec.prompt : undefined;
    const prompt = [task, followUp].filter(Boolean).join('\n\n---\n\n');
    recorder.log(prompt.replace(/^/gm, '> '));
    const { status, answer, error } = await this.#driver.ask(prompt, signal);
    if (answer) recorder.log(answer);
    recorder.update({ answer: answer || recorder.record.answer });
    // Some models end with no word once the work is done. The commit and the check will tell.
    return status === 'done' || (status === 'empty' && spec.check.length > 0)
      ? undefined
      : (error ?? 'its turn was interrupted');
  }

  #onEvent(event: AgentEvent): void {
    this.#job.recorder.onEvent(event);
    if (event.type === 'step') this.#keepToBudget();
  }

  #keepToBudget(): void {
    const { spec, recorder, checkBudget } = this.#job;
    try {
      const { usage } = recorder.record;
      checkBudget?.(usage);
      keepWithin('it', { tokens: spec.max_tokens, cost: spec.max_cost }, spendingOf(usage), usage);
    } catch (error) {
      this.#budget.abort(error);
    }
  }

  async #commit(isFollowUp: boolean): Promise<void> {
    const { drivers, spec, lane, recorder, unresolved } = this.#job;
    const { name, branch, diffstat, kept_out } = recorder.record;
    const subject = subjectOf(recorder.redact(spec.prompt ?? `Run the lane ${spec.key}`));
    const message = isFollowUp && diffstat?.files ? subjectOf(`Follow up: ${subject}`) : subject;
    const head = await commitWork(drivers.workspaceOf(recorder), lane.tree, {
      branch,
      message: message || name,
      merging: unresolved !== undefined,
      keptOut: kept_out,
    });
    recorder.note({ head, diffstat: await readDiffstat(drivers.workspace.repo, lane.tree.base.commit, head) });
  }
}
