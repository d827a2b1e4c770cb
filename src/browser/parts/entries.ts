/** A conversation as it is drawn, from a lane's events or from a session's messages. */

import type { AgentEvent } from '../../agent/events.js';
import type { Message } from '../../agent/messages.js';
import { count, withoutImageFiles } from '../../base/text.js';
import type { LoggedEvent } from '../../dashboard/protocol.js';

export type Entry =
  | { kind: 'user' | 'reasoning' | 'output'; text: string }
  | { kind: 'agent'; text: string; isDraft?: boolean }
  | { kind: 'note'; text: string; tone?: 'good' | 'bad' | 'warn' }
  | Step;

/** A tool call or a check. `unknown`: it has ended, and nothing says how. */
export interface Step {
  kind: 'step';
  id: string;
  name: string;
  subject: string;
  state: 'running' | 'passed' | 'failed' | 'unknown';
  output: string;
  tookMs?: number;
}

export const CHECK = 'the check';
const KEPT_OUTPUT = 100_000;

function addAction(entries: Entry[], action: AgentEvent): void {
  const last = entries.at(-1);
  if (last?.kind === 'agent' && last.isDraft && (action.type === 'message' || action.type === 'retry')) entries.pop();
  if (action.type === 'message' && action.message.role === 'assistant') {
    const { reasoning, content } = action.message;
    if (reasoning?.trim()) entries.push({ kind: 'reasoning', text: reasoning });
    if (content.trim()) entries.push({ kind: 'agent', text: content });
  } else if (action.type === 'tool-start') {
    const { id, name, subject } = action;
    entries.push({ kind: 'step', id, name, subject, state: 'running', output: '' });
  } else if (action.type === 'tool-end') {
    const { id, name, subject, ok, output, diff, durationMs: tookMs } = action;
    const at = runningAt(entries, id);
    entries[at < 0 ? entries.length : at] = {
      kind: 'step',
      id,
      name,
      subject: at < 0 ? subject : (entries[at] as Step).subject,
      state: ok ? 'passed' : 'failed',
      output: diff ?? output,
      tookMs,
    };
  } else if (action.type === 'retry')
    entries.push({ kind: 'note', text: `Retry ${action.attempt}: ${action.reason}`, tone: 'warn' });
  else if (action.type === 'notice') entries.push({ kind: 'note', text: action.text });
}

const runningAt = (entries: readonly Entry[], id: string): number =>
  entries.findLastIndex((one) => one.kind === 'step' && one.id === id && one.state === 'running');

function addOutput(entries: Entry[], text: string): void {
  const last = entries.at(-1);
  if (text === '[continued]\n') return;
  if (last?.kind === 'step' && last.id === CHECK && last.state === 'running')
    entries[entries.length - 1] = { ...last, output: (last.output + text).slice(-KEPT_OUTPUT) };
  else if (/^\[.*\]\n$/.test(text))
    entries.push({ kind: 'note', text: text.slice(1, -2).replace(/^./, (first) => first.toUpperCase()) });
  else if (last?.kind === 'output')
    entries[entries.length - 1] = { ...last, text: (last.text + text).slice(-KEPT_OUTPUT) };
  else entries.push({ kind: 'output', text: text.slice(-KEPT_OUTPUT) });
}

function noteOf(event: LoggedEvent): Omit<Extract<Entry, { kind: 'note' }>, 'kind'> | undefined {
  switch (event.type) {
    case 'approval':
      return event.question
        ? { text: `Asked: ${event.question.text}`, tone: 'warn' }
        : { text: event.text ? `Answer: ${event.text}` : 'Nobody answered' };
    case 'committed':
      return event.diffstat?.files
        ? { text: `At ${event.head?.slice(0, 7)}, with ${count(event.diffstat.files, 'file')} changed` }
        : undefined;
    case 'ended':
      return event.reason && !event.is_quiet
        ? { text: `${event.status === 'cancelled' ? 'Stopped' : 'Failed'}: ${event.reason}`, tone: 'bad' }
        : undefined;
    case 'set-aside':
      return { text: `Set aside: ${event.set_aside}`, tone: 'warn' };
    case 'published':
      return event.pull ? { text: `Pull request #${event.pull.number}` } : undefined;
    case 'landed':
      return { text: 'Landed', tone: 'good' };
    default:
      return undefined;
  }
}

/** An entry that changes is replaced, so one that is the same object need not be drawn again. */
export function withEvents(before: readonly Entry[], events: readonly LoggedEvent[]): Entry[] {
  let entries = [...before];
  for (const event of events) {
    const last = entries.at(-1);
    if (event.type === 'told') entries.push({ kind: 'user', text: withoutImageFiles(event.text) });
    else if (event.type === 'acted') addAction(entries, event.action);
    else if (event.type === 'printed') addOutput(entries, event.text);
    else if (event.type === 'drafted' && last?.kind === 'agent' && last.isDraft)
      entries[entries.length - 1] = { ...last, text: last.text + event.text };
    else if (event.type === 'drafted') entries.push({ kind: 'agent', text: event.text, isDraft: true });
    else if (event.type === 'answered') {
      const isShown = event.is_logged || (last?.kind === 'agent' && event.text.trim().endsWith(last.text.trim()));
      if (!isShown) entries.push({ kind: 'agent', text: event.text });
    } else if (event.type === 'check-started' && !(last?.kind === 'step' && last.id === CHECK && event.checked_with))
      entries.push({ kind: 'step', id: CHECK, name: 'check', subject: '', state: 'running', output: '' });
    else if (event.type === 'checked') {
      const [at, { passed, command = '' } = {}] = [runningAt(entries, CHECK), event.check];
      if (at >= 0) entries[at] = { ...(entries[at] as Step), subject: command, state: passed ? 'passed' : 'failed' };
    } else if (event.type === 'ended' || event.type === 'started')
      entries = entries.map((one) =>
        one.kind === 'step' && one.state === 'running' ? { ...one, state: 'unknown' } : one,
      );
    const note = noteOf(event);
    if (note) entries.push({ kind: 'note', ...note });
  }
  return entries;
}

/** A call's first argument is what it is about. */
function subjectOf(json: string): string {
  try {
    return String(Object.values(JSON.parse(json)).find((value) => typeof value === 'string') ?? '');
  } catch {
    return json;
  }
}

export function withMessages(before: readonly Entry[], messages: readonly Message[]): Entry[] {
  const entries = [...before];
  for (const message of messages) {
    if (message.role === 'user') entries.push({ kind: 'user', text: withoutImageFiles(message.content) });
    else if (message.role === 'assistant') {
      addAction(entries, { type: 'message', message });
      for (const { id, name, arguments: json } of message.tool_calls ?? [])
        entries.push({ kind: 'step', id, name, subject: subjectOf(json), state: 'unknown', output: '' });
    } else {
      const at = entries.findLastIndex((one) => one.kind === 'step' && one.id === message.tool_call_id);
      if (at >= 0) entries[at] = { ...(entries[at] as Step), output: message.content };
    }
  }
  return entries;
}
