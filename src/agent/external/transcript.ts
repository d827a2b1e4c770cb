/** One turn of another agent, whatever form it reports in: turns what it says and does into our events and a result. */
import type { Environment } from '../../process/environment.js';
import { type Redact, redactAll } from '../../process/secrets.js';
import type { AgentEvent } from '../events.js';
import { addUsage, asDollars, asFields, noUsage, roundCost, type Usage } from '../messages.js';
import { oneLine } from '../model/failure.js';
import type { TurnResult } from '../options.js';

/** What is kept of the agent's conversation from one turn to the next. */
export interface Conversation {
  readonly id: string | undefined;
  /** Some agents report what the whole conversation has used. This is their last such report. */
  readonly totals: Usage;
  /** With another `id`, the totals start again. */
  opened(id: string): void;
  totalled(totals: Usage): void;
}

export interface ExternalRun {
  cwd: string;
  /** The whole environment. It holds the agent's own keys. */
  env: Environment;
  /** A program and its arguments, which then start it. */
  within?: readonly string[];
  redact: Redact;
  signal: AbortSignal;
  conversation: Conversation;
  /** What to tell it. One that `remembers` the task is told only what follows it. */
  prompt(remembers: boolean): string;
  onEvent(event: AgentEvent): void;
  /** Each line that is no event. */
  onOutput(line: string): void;
}

/** A tool call in a few words. */
export function subjectOfCall(name: unknown, input: unknown): string {
  const { command, file_path, filePath, path, pattern } = asFields(input);
  const target = [file_path, filePath, path, pattern].find((one) => typeof one === 'string');
  return typeof command === 'string' ? command : target ? `${name} ${target}` : `${name}`;
}

const sum = (counts: unknown[]): number => counts.reduce((total: number, one) => total + (Number(one) || 0), 0);

/** A total that has fallen was started again. */
const since = (before: number, now: number): number => (now >= before ? now - before : now);

export class Transcript {
  /** Whether it has named its conversation, or said or done anything. */
  hasBegun = false;
  failure: string | undefined;
  readonly #run: ExternalRun;
  #answer = '';
  #steps = 1;
  #usage = noUsage();

  constructor(run: ExternalRun) {
    this.#run = run;
  }

  emit(event: AgentEvent): void {
    this.#run.onEvent(redactAll(event, this.#run.redact));
  }

  printed(line: string): void {
    this.#run.onOutput(this.#run.redact(line));
  }

  opened(id: unknown): void {
    this.hasBegun = true;
    if (typeof id === 'string' && id) this.#run.conversation.opened(id);
  }

  /** The last text is the answer. `more` continues the one before. */
  said(text: unknown, more = false): void {
    this.hasBegun = true;
    if (typeof text === 'string') this.#answer = more ? this.#answer + text : text;
  }

  called(name: unknown, input: unknown): void {
    if (this.#answer.trim()) this.printed(this.#answer);
    this.said('');
    this.emit({ type: 'tool-start', id: `${this.#steps}`, name: 'terminal', subject: subjectOfCall(name, input) });
    this.emit({ type: 'step', step: ++this.#steps });
  }

  /**
   * The first two are lists of counts to add up. `cached` is among the input, and `cost` is in dollars. `running` says
   * which figures cover the whole conversation, earlier turns included.
   */
  used(input: unknown[], output: unknown[], cached: unknown, cost?: unknown, running?: 'tokens' | 'cost'): void {
    // They report 0 for a model whose price they do not know.
    const given = { ...tokens(sum(input), sum(output), sum([cached])), cost_usd: asDollars(cost) || null };
    if (given.total_tokens === 0 && given.cost_usd === null) return;
    const { conversation } = this.#run;
    const [spent, before] = [{ ...given }, conversation.totals];
    if (running === 'cost' && given.cost_usd) spent.cost_usd = roundCost(since(before.cost_usd ?? 0, given.cost_usd));
    if (running === 'tokens') {
      const added = (key: Exclude<keyof Usage, 'cost_usd'>): number => since(before[key], given[key]);
      Object.assign(spent, tokens(added('input_tokens'), added('output_tokens'), added('cached_tokens')));
    }
    if (running) conversation.totalled({ ...given, cost_usd: given.cost_usd ?? before.cost_usd });
    this.#usage = addUsage(this.#usage, spent);
    this.emit({ type: 'usage', usage: spent, cost: spent.cost_usd ?? undefined });
  }

  /** With no text, an earlier failure has been got over. */
  failed(text?: unknown): void {
    this.failure = text === undefined ? undefined : String(text);
  }

  /** `plain` is the answer of an agent that has `said` nothing. */
  done(plain = ''): TurnResult {
    const answer = this.#answer ? this.#run.redact(this.#answer) : plain;
    return { status: 'done', answer, steps: this.#steps, usage: this.#usage };
  }

  interrupted(): TurnResult {
    return { ...this.done(), status: 'interrupted', answer: '' };
  }

  failedWith(error: string, steps = this.#steps): TurnResult {
    return { ...this.done(), status: 'failed', answer: '', error: oneLine(this.#run.redact(error), 600), steps };
  }
}

function tokens(input: number, output: number, cached: number): Omit<Usage, 'cost_usd'> {
  return { input_tokens: input, output_tokens: output, total_tokens: input + output, cached_tokens: cached };
}
