/** A conversation as one line of ShareGPT JSON Lines, with calls and reasoning in the tags that Hermes models use. */
import fs from 'node:fs';
import { HermesError, messageOf } from '../base/errors.js';
import { type Message, parseObject } from './messages.js';

export interface Trajectory {
  system?: string;
  messages: readonly Message[];
  model: string;
  /** Its last turn ended with an answer. */
  completed: boolean;
  /** Further keys of the line. */
  about?: object;
}

const tagged = (tag: string, text: string): string => `<${tag}>\n${text}\n</${tag}>`;

function turnOf(message: Message): { from: string; value: string } {
  const { role, content } = message;
  if (role === 'user') return { from: 'human', value: content };
  if (role === 'tool') {
    const result = { tool_call_id: message.tool_call_id, name: message.tool_name, content };
    return { from: 'tool', value: tagged('tool_response', JSON.stringify(result)) };
  }
  const calls = (message.tool_calls ?? []).map(({ name, arguments: given }) =>
    tagged('tool_call', JSON.stringify({ name, arguments: parseObject(given) ?? {} })),
  );
  return {
    from: 'gpt',
    value: [message.reasoning && tagged('think', message.reasoning), content, ...calls].filter(Boolean).join('\n'),
  };
}

export function trajectoryLine({ system, messages, model, completed, about }: Trajectory): string {
  const conversations = system ? [{ from: 'system', value: system }] : [];
  for (const turn of messages.map(turnOf)) {
    const last = conversations.at(-1);
    if (turn.from === 'tool' && last?.from === 'tool') last.value += `\n${turn.value}`;
    else conversations.push(turn);
  }
  return `${JSON.stringify({ conversations, timestamp: new Date().toISOString(), model, completed, ...about })}\n`;
}

/** In one write, so that many processes can share the file. With no text, it only checks that the file can be written. */
export function appendTrajectories(file: string, lines = ''): void {
  try {
    fs.appendFileSync(file, lines, { mode: 0o600 });
  } catch (cause) {
    throw new HermesError('failed', `Cannot write trajectories to ${file}: ${messageOf(cause)}.`, { cause });
  }
}
