/** Anthropic's Messages API. */

import { type APIError, BaseAnthropic } from '@anthropic-ai/sdk';
import type {
  ContentBlockParam,
  MessageCreateParamsStreaming,
  MessageParam,
} from '@anthropic-ai/sdk/resources/messages';
import { fetchOutbound } from '../../../base/http.js';
import type { Delta } from '../../events.js';
import type { SeenMessage } from '../../images.js';
import { asCount, asFields, asRecords, asText, chargeIn, type Fields, parseObject } from '../../messages.js';
import type { ModelConfig } from '../../model-config.js';
import { splitSystemPrompt } from '../../prompt.js';
import {
  ANSWER_TOKENS,
  type Api,
  assistantMessage,
  breakpointsIn,
  CACHE_BREAKPOINT,
  type Finish,
  Refused,
  type ReplyReader,
  type Send,
  THINKING_BUDGETS,
  wellFormed,
  withoutAmbientHeaders,
} from './api.js';

class Sdk extends BaseAnthropic {
  protected override makeStatusError(
    status: number,
    body: object,
    text: string | undefined,
    headers: Headers,
  ): APIError {
    throw new Refused(status, body ?? { message: text }, headers);
  }
}

function open({ provider, baseUrl, apiKey }: ModelConfig): Send {
  const url = new URL(baseUrl);
  const isAnthropic = provider === 'anthropic';
  const sdk = new Sdk({
    baseURL: url.origin + url.pathname,
    defaultQuery: Object.fromEntries(url.searchParams),
    // With no key at all, the SDK would look for the user's own.
    apiKey: apiKey || 'none',
    authToken: null,
    defaultHeaders: {
      ...(!isAnthropic && withoutAmbientHeaders('ANTHROPIC_CUSTOM_HEADERS')),
      'X-Api-Key': apiKey || null,
      // Some other servers read only this one.
      Authorization: apiKey && !isAnthropic ? `Bearer ${apiKey}` : null,
    },
    fetch: fetchOutbound,
    maxRetries: 0,
    logLevel: 'off',
  });
  return (method, path, body, signal) => sdk[method](path, { body, signal }).asResponse();
}

/** The API needs a limit. Every current model allows the first, and each refusal steps down by one. Any allows 4096. */
const REPLY_LIMITS = [64_000, 32_000, 8192];
/** A request that does not fit the context names `max_tokens` too, but that is an overflow. */
const TOO_LONG_A_REPLY = /^(?!.*exceed context limit).*(max_tokens|max_completion_tokens)/s;

export const messages: Api = {
  path: '/messages',
  optional: {
    adaptive: /adaptive|output_config|does not support the effort/i,
    'no-thinking': /thinking.{0,40}disabled/i,
    ...Object.fromEntries(REPLY_LIMITS.map((limit) => [`reply-${limit}`, TOO_LONG_A_REPLY])),
    breakpoints: /cache_control/,
  },
  open,
  reader: () => new MessagesReader(),
  body(config, { system, history, tools }, refused): MessageCreateParamsStreaming {
    const breakpoint = refused.has('breakpoints') ? {} : CACHE_BREAKPOINT;
    const turns = turnsOf(history);
    for (const { content } of breakpointsIn(turns).flatMap((at) => (turns[at]?.role === 'user' ? turns[at] : [])))
      content.push({ ...(content.pop() as ContentBlockParam), ...breakpoint });
    return {
      model: config.model,
      ...(tools.length > 0 && {
        tools: tools.map(({ name, description, parameters }) => ({
          name,
          description,
          input_schema: { type: 'object', ...parameters },
        })),
      }),
      system: splitSystemPrompt(system).map((text, at) => ({ type: 'text', text, ...(at === 0 && breakpoint) })),
      messages: turns,
      ...thinkingFields(config, refused),
      stream: true,
    };
  },
};

/** Current models take an effort, and earlier ones a budget. */
function thinkingFields(
  { reasoning }: ModelConfig,
  refused: ReadonlySet<string>,
): Pick<MessageCreateParamsStreaming, 'max_tokens' | 'thinking' | 'output_config'> {
  const max_tokens = REPLY_LIMITS.find((limit) => !refused.has(`reply-${limit}`)) ?? 4096;
  if (!reasoning) return { max_tokens };
  if (reasoning === 'none')
    return { max_tokens, ...(!refused.has('no-thinking') && { thinking: { type: 'disabled' } }) };
  if (!refused.has('adaptive')) {
    const effort = reasoning === 'minimal' ? 'low' : reasoning;
    return { max_tokens, thinking: { type: 'adaptive', display: 'summarized' }, output_config: { effort } };
  }
  const most = Math.min(max_tokens, THINKING_BUDGETS[reasoning] + ANSWER_TOKENS);
  return {
    max_tokens: most,
    thinking: { type: 'enabled', budget_tokens: Math.min(THINKING_BUDGETS[reasoning], most - 1024) },
  };
}

type Turn = MessageParam & { content: ContentBlockParam[] };

/** The results of one reply's calls must come in one turn, and the first turn must be the user's. */
function turnsOf(history: readonly SeenMessage[]): Turn[] {
  const turns: Turn[] = [];
  for (const message of history) {
    const [role, content, last] = [
      message.role === 'assistant' ? 'assistant' : 'user',
      blocksOf(message),
      turns.at(-1),
    ] as const;
    if (last?.role === role) last.content.push(...content);
    else if (content.length > 0) turns.push({ role, content: [...content] });
  }
  return turns[0]?.role === 'assistant'
    ? [{ role: 'user', content: [{ type: 'text', text: 'Begin.' }] }, ...turns]
    : turns;
}

/** Another provider's ids may hold characters that this one refuses. */
const idOf = (id: string): string => id.replace(/[^\w-]/g, (character) => `_${character.charCodeAt(0)}`);

function blocksOf(message: SeenMessage): ContentBlockParam[] {
  const { content } = message;
  const text = content.trim() ? [{ type: 'text', text: content } as const] : [];
  const images = (message.images ?? []).map(
    ({ mediaType, base64 }) =>
      ({ type: 'image', source: { type: 'base64', media_type: mediaType, data: base64 } }) as const,
  );
  if (message.role === 'tool') {
    const result = images.length > 0 ? [...text, ...images] : content;
    return [{ type: 'tool_result', tool_use_id: idOf(message.tool_call_id), ...(content && { content: result }) }];
  }
  if (message.role === 'user') return [...images, ...text];
  if (message.replay?.whole) return message.replay.whole as ContentBlockParam[];
  const calls = (message.tool_calls ?? []).map((call): ContentBlockParam => {
    const { name, arguments: given } = wellFormed(call);
    return { type: 'tool_use', id: idOf(call.id), name, input: parseObject(given) };
  });
  return [...text, ...calls];
}

const FINISHES: Record<string, Finish> = {
  max_tokens: 'length',
  model_context_window_exceeded: 'length',
  pause_turn: 'length',
  refusal: 'refused',
  schema_enforcement_failed: 'error',
};

class MessagesReader implements ReplyReader {
  began = false;
  finish: Finish | undefined;
  ended = false;
  /** By index. A call's arguments gather in `partial_json`. */
  readonly #blocks = new Map<unknown, Fields>();
  readonly #usage: Fields = {};

  add(event: Fields): Delta[] {
    const message = event.type === 'message' ? event : asFields(event.message);
    const delta = asFields(event.delta);
    for (const [at, block] of asRecords(message.content).entries()) this.#blocks.set(at, { ...block });
    if (event.type === 'content_block_start') this.#blocks.set(event.index, { ...asFields(event.content_block) });
    for (const [name, value] of Object.entries(asFields(event.usage ?? message.usage)))
      this.#usage[name] = value || this.#usage[name];
    const reason = asText(delta.stop_reason ?? message.stop_reason);
    if (reason) this.finish = FINISHES[reason] ?? 'done';
    this.ended ||= event.type === 'message_stop' && this.finish !== undefined;
    this.began ||= this.#blocks.size > 0 || this.finish !== undefined;

    const block = event.type === 'content_block_delta' ? this.#blocks.get(event.index) : undefined;
    const field = ['text', 'thinking', 'signature', 'partial_json'].find((name) => typeof delta[name] === 'string');
    if (!block || !field) return [];
    const text = asText(delta[field]);
    block[field] = asText(block[field]) + text;
    return text && (field === 'text' || field === 'thinking')
      ? [{ kind: field === 'text' ? 'text' : 'reasoning', text }]
      : [];
  }

  result(): ReturnType<ReplyReader['result']> {
    const blocks = [...this.#blocks.values()];
    const ofType = (type: string): Fields[] => blocks.filter((block) => block.type === type);
    const argumentsOf = ({ partial_json, input }: Fields): string =>
      asText(partial_json) || JSON.stringify(input ?? {});
    const calls = ofType('tool_use').map((block) => ({
      id: asText(block.id),
      name: asText(block.name),
      arguments: argumentsOf(block),
    }));
    const whole = blocks.flatMap((block): Fields[] => {
      if (block.type === 'text') return asText(block.text).trim() ? [{ type: 'text', text: block.text }] : [];
      return block.type === 'tool_use'
        ? [{ type: 'tool_use', id: block.id, name: block.name, input: parseObject(argumentsOf(block)) }]
        : [block];
    });
    const hasThinking = blocks.some(({ type }) => type === 'thinking' || type === 'redacted_thinking');
    const [content = '', reasoning = ''] = ['text', 'thinking'].map((type) =>
      ofType(type)
        .map((block) => asText(block[type]))
        .join(''),
    );
    const { input_tokens, output_tokens, cache_read_input_tokens, cache_creation_input_tokens } = this.#usage;
    const [cached, written] = [asCount(cache_read_input_tokens), asCount(cache_creation_input_tokens)];
    return {
      message: assistantMessage(content, calls, reasoning, hasThinking ? { whole } : {}),
      counted: {
        input: asCount(input_tokens) + cached + written,
        output: asCount(output_tokens),
        cached,
        written,
        cost: chargeIn(this.#usage),
      },
    };
  }
}
