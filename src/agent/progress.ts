import { dollars, elapsed, printable, printableLine, shortCount } from '../base/text.js';
import type { AgentEvent } from './events.js';
import type { Usage } from './messages.js';

const SUBJECT_WIDTH = 160;
const ECHO_WIDTH = 60;

/** Each event is one `write` of whole lines, since many runs may share the terminal. */
export function agentProgress({
  verbose,
  write,
}: {
  verbose: boolean;
  write: (text: string) => void;
}): (event: AgentEvent) => void {
  return (event) => {
    const text = describeEvent(event, verbose);
    if (text) write(text);
  };
}

/** Whole lines, or nothing. */
export const describeEvent = (event: AgentEvent, verbose: boolean): string =>
  linesFor(event, verbose)
    .map((line) => `${line}\n`)
    .join('');

function linesFor(event: AgentEvent, verbose: boolean): string[] {
  switch (event.type) {
    case 'step':
      return verbose ? [`· asking the model (step ${event.step})`] : [];
    case 'message': {
      const { message } = event;
      if (message.role !== 'assistant') return [];
      // A reply with no tool call is the answer, which belongs on stdout.
      const interim = message.tool_calls ? block(message.content, '│ ') : [];
      return [...(verbose ? block(message.reasoning ?? '', '∴ ') : []), ...interim];
    }
    case 'tool-start':
      if (event.name !== 'terminal') return [];
      return verbose ? block(event.subject, '$ ') : [`$ ${shortened(event.subject, SUBJECT_WIDTH)}`];
    case 'tool-end': {
      const subject = shortened(event.subject, event.name === 'terminal' ? ECHO_WIDTH : SUBJECT_WIDTH);
      const call = `${shortened(event.name, ECHO_WIDTH)} ${subject}`.trim();
      const exit = event.exitCode === undefined ? '' : `exit ${event.exitCode}, `;
      const problem = event.problem ? `: ${shortened(event.problem, 2 * SUBJECT_WIDTH)}` : '';
      const line = `${event.ok ? '✓' : '✗'} ${call} (${exit}${elapsed(event.durationMs)})${problem}`;
      return [line, ...(verbose ? block(event.output, '    ') : [])];
    }
    case 'usage':
      return [];
    case 'retry':
      return [`! Retry ${event.attempt} in ${elapsed(event.delayMs)}. ${printableLine(event.reason)}`];
    case 'notice':
      return [`! ${printableLine(event.text)}`];
  }
}

function block(text: string, prefix: string): string[] {
  if (!text.trim()) return [];
  return printable(text.trimEnd())
    .replace(/^\n+/, '')
    .split('\n')
    .map((line) => (prefix + line).trimEnd());
}

function shortened(text: string, width: number): string {
  const line = text.trim();
  return printableLine(line.length > width ? `${line.slice(0, width - 1)}…` : line);
}

/** A sentence, if the cost is known. */
export function describeSpending({ cost_usd, total_tokens, cached_tokens }: Usage): string[] {
  const cached = cached_tokens > 0 ? `, ${shortCount(cached_tokens)} of them cached` : '';
  return cost_usd === null ? [] : [`Spent ${dollars(cost_usd)} on ${shortCount(total_tokens)} tokens${cached}.`];
}
