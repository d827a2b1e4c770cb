/** What the three APIs have in common. */
import type { Delta } from '../../events.js';
import type { SeenMessage } from '../../images.js';
import { type AssistantMessage, type Fields, parseObject, type ToolCall } from '../../messages.js';
import type { ModelConfig } from '../../model-config.js';

export interface Conversation {
  system: string;
  history: SeenMessage[];
  tools: readonly { name: string; description: string; parameters: object }[];
}

/** `length`: it stopped at a limit, and can go on. `refused`: a filter stopped it. */
export type Finish = 'done' | 'length' | 'refused' | 'error';

/** `input` includes both `cached` and `written`, which went into the cache. */
export interface Counted extends Record<'input' | 'output' | 'cached' | 'written', number> {
  total?: number;
  /** In dollars, where the provider tells it. */
  cost?: number;
}

/** Puts a reply together from a stream's events, or from one whole body. */
export interface ReplyReader {
  /** Returns what the event adds to the text and the reasoning. */
  add(event: Fields): Delta[];
  /** Whether any part of a reply has come. */
  began: boolean;
  finish?: Finish;
  /** Nothing more is to come, not even the token counts. */
  ended?: boolean;
  result(): { message: AssistantMessage; counted: Counted };
}

/** Throws a `Refused` if the answer's status is not a success. */
export type Send = (
  method: 'get' | 'post',
  path: string,
  body: object | undefined,
  signal: AbortSignal,
) => Promise<Response>;

export class Refused extends Error {
  readonly status: number;
  readonly body: unknown;
  readonly headers: Headers;

  constructor(status: number, body: unknown, headers: Headers) {
    super(`HTTP ${status}`);
    [this.status, this.body, this.headers] = [status, body, headers];
  }
}

export interface Api {
  path: string;
  /** What a server may not know, each with the words of its refusal. The request is then made again without that. */
  optional: Record<string, RegExp>;
  open(config: ModelConfig): Send;
  body(config: ModelConfig, conversation: Conversation, refused: ReadonlySet<string>): object;
  reader(): ReplyReader;
}

/** Servers refuse a history that holds a malformed name or arguments, even their own. */
export function wellFormed({ name, arguments: given }: ToolCall): { name: string; arguments: string } {
  return { name: name.replace(/[^\w-]/g, '_').slice(0, 64), arguments: parseObject(given) ? given : '{}' };
}

export function assistantMessage(
  content: string,
  calls: ToolCall[],
  reasoning: string,
  replay: Fields,
): AssistantMessage {
  return {
    role: 'assistant',
    content,
    ...(calls.length > 0 && { tool_calls: calls }),
    ...(reasoning && { reasoning }),
    ...(Object.keys(replay).length > 0 && { replay }),
  };
}

/** Each SDK adds the headers in a variable of its own. They are not for another provider's eyes, so this unsets them. */
export function withoutAmbientHeaders(variable: string): Record<string, null> {
  const names = process.env[variable]?.match(/^[^:\n]+(?=:)/gm) ?? [];
  return Object.fromEntries(names.map((name) => [name.trim(), null]));
}

export const THINKING_BUDGETS = { minimal: 1024, low: 2048, medium: 8192, high: 16_000, xhigh: 24_000, max: 32_000 };

/** A thinking budget counts against `max_tokens`, which needs this much more for the answer. */
export const ANSWER_TOKENS = 16_000;

export const CACHE_BREAKPOINT = { cache_control: { type: 'ephemeral' } } as const;

/**
 * The positions of the messages that end a cached prefix: the last, and the last of the request before. A provider
 * looks back only 20 blocks for the latter, which a step with many calls exceeds.
 */
export function breakpointsIn(messages: readonly { role: string }[]): number[] {
  return [messages.findLastIndex(({ role }) => role === 'assistant') - 1, messages.length - 1];
}
