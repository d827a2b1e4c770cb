/** Pure operations on a conversation's messages. */
import type { Message } from './messages.js';
import { clip } from './tools/clip.js';

const FIRST_KEPT = 3;
const LAST_KEPT = 20;

const IMAGE_TOKENS = 1500;

export function estimateTokens(data: unknown): number {
  const json = JSON.stringify(data);
  return Math.ceil(json.length / 4) + IMAGE_TOKENS * Math.min(20, json.split('[Image: /').length - 1);
}

/** Servers refuse a call with no result right after it, and a result with no call. A crash or an import can leave either. */
export function withEveryResult(messages: readonly Message[]): Message[] {
  return messages.flatMap((message, at): Message[] => {
    if (message.role === 'tool') return [];
    const following: Message[] = [];
    for (let next = at + 1; messages[next]?.role === 'tool'; next++) following.push(messages[next] as Message);
    const answers = (message.role === 'assistant' ? (message.tool_calls ?? []) : []).map(
      ({ id, name }): Message =>
        following.find((one) => one.role === 'tool' && one.tool_call_id === id) ?? {
          role: 'tool',
          tool_call_id: id,
          tool_name: name,
          content: 'No result was recorded. The call may or may not have run: check before you repeat it.',
        },
    );
    return [message, ...answers];
  });
}

/** A message in the user's place that the user did not write. */
export const asNote = (heading: string, body: string): string => `[${heading} It is not a new request.]\n\n${body}`;

export const isNote = (content: string): boolean => /^\[[^\n]* It is not a new request\.\]\n/.test(content);

export interface Split {
  first: Message[];
  middle: Message[];
  last: Message[];
}

/** Both ends grow until no call is parted from its results. `undefined` if too little lies between them to be worth it. With `keptExchanges`, all before those is summarised. */
export function splitForSummary(history: readonly Message[], keptExchanges?: number): Split | undefined {
  const prompts = history.flatMap(({ role, content }, at) => (role === 'user' && !isNote(content) ? at : []));
  let [start, end] =
    keptExchanges === undefined ? [FIRST_KEPT, history.length - LAST_KEPT] : [0, prompts.at(-keptExchanges) ?? 0];
  while (history[start]?.role === 'tool') start++;
  while (history[end]?.role === 'tool') end--;
  const middle = history.slice(start, Math.max(start, end));
  if (middle.length < 2 || (keptExchanges === undefined && estimateTokens(middle) < estimateTokens(history) / 5))
    return undefined;
  return { first: history.slice(0, start), middle, last: history.slice(end) };
}

/** The messages as plain text of at most about `chars`. */
export function asNarrative(messages: readonly Message[], chars: number): string {
  const each = Math.max(300, Math.floor(chars / messages.length));
  const lines = messages.map((message) => {
    const calls = message.role === 'assistant' ? (message.tool_calls ?? []) : [];
    const text = [message.content, ...calls.map((call) => `${call.name}(${call.arguments})`)]
      .filter(Boolean)
      .join('\n');
    return `[${message.role}] ${clip(text, message.role === 'user' ? 8 * each : each)}`;
  });
  return clip(lines.join('\n\n'), chars);
}

/** The prompt that is being worked on is kept word for word. */
export function withSummary({ first, middle, last }: Split, summary: string): Message[] {
  const prompt = last.some(({ role }) => role === 'user') ? undefined : middle.findLast(({ role }) => role === 'user');
  const content = asNote('A summary of earlier messages, which were left out to save room.', summary);
  return [...first, { role: 'user', content }, ...(prompt ? [prompt] : []), ...last];
}
