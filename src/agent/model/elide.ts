/** When a request no longer fits the model's context, leaving out old tool output lets the turn go on. */
import { type Message, parseObject, type ToolCall } from '../messages.js';
import { clip } from '../tools/clip.js';

const ELIDED = '[Left out to fit the context. Run the tool again if you need this.]';
const WORTH_ELIDING = 300;
const LEAST_OF_NEWEST = 2000;

/**
 * Frees about a third of the history, oldest tool output first, keeping every message and so every call's result.
 * The newest results, which the model has yet to see, are only halved, and only as a last resort.
 * False if nothing more can go.
 */
export function shrinkHistory(history: Message[]): boolean {
  const sizeOf = (data: unknown): number => JSON.stringify(data).length;
  const newest = history.findLastIndex(({ role }) => role !== 'tool') + 1;
  const wanted = sizeOf(history) / 3;
  let freed = 0;
  for (const [index, message] of history.entries()) {
    if (freed >= wanted || (index === newest && freed > 0)) break;
    const shorter = index < newest ? elided(message) : halved(message);
    freed += sizeOf(message) - sizeOf(shorter);
    history[index] = shorter;
  }
  return freed > 0;
}

function elided(message: Message): Message {
  if (message.role === 'tool' && message.content.length > WORTH_ELIDING) return { ...message, content: ELIDED };
  if (message.role !== 'assistant' || !message.tool_calls) return message;
  return { ...message, tool_calls: message.tool_calls.map(withoutLongArguments) };
}

function withoutLongArguments(call: ToolCall): ToolCall {
  const entries = Object.entries(parseObject(call.arguments) ?? {});
  const isLong = (value: unknown): boolean => typeof value === 'string' && value.length > LEAST_OF_NEWEST;
  if (!entries.some(([, value]) => isLong(value))) return call;
  const shorter = entries.map(([key, value]) => [key, isLong(value) ? '[Left out to fit the context.]' : value]);
  return { ...call, arguments: JSON.stringify(Object.fromEntries(shorter)) };
}

function halved(message: Message): Message {
  const { length } = message.content;
  return length > LEAST_OF_NEWEST ? { ...message, content: clip(message.content, length >> 1) } : message;
}
