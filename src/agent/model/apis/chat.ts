/** OpenAI's chat completions, which nearly every server speaks. */
import { dataUrlOf, type Image, type SeenMessage } from '../../images.js';
import type { ModelConfig } from '../../model-config.js';
import { splitSystemPrompt } from '../../prompt.js';
import { PROVIDERS } from '../../providers.js';
import { ANSWER_TOKENS, type Api, breakpointsIn, CACHE_BREAKPOINT, THINKING_BUDGETS, wellFormed } from './api.js';
import { ChatReader } from './chat-reply.js';
import { openOpenAi } from './openai-sdk.js';

interface WireMessage {
  role: string;
  content: unknown;
  [field: string]: unknown;
}

/** Gemini wants a signature on each call, and takes this one for a call that it did not make. */
const UNSIGNED_CALL = { extra_content: { google: { thought_signature: 'skip_thought_signature_validator' } } };

export const chat: Api = {
  path: '/chat/completions',
  optional: { usage: /stream_options|include_usage/, breakpoints: /cache_control/ },
  open: openOpenAi,
  reader: () => new ChatReader(),
  body(config, { system, history, tools }, refused) {
    const messages = history.flatMap((message, at) => [...onTheWire(message, config), ...imagesAfter(history, at)]);
    const functions = tools.map(({ name, description, parameters }) => ({
      type: 'function',
      function: { name, description, parameters },
    }));
    // Other models behind OpenRouter cache by themselves.
    const marksCache =
      config.provider === 'openrouter' && /^~?(anthropic|qwen)\//.test(config.model) && !refused.has('breakpoints');
    return {
      model: config.model,
      messages: marksCache ? withBreakpoints(system, messages) : [{ role: 'system', content: system }, ...messages],
      ...(functions.length > 0 && { tools: functions }),
      ...reasoningFields(config),
      stream: true,
      ...(!refused.has('usage') && { stream_options: { include_usage: true } }),
    };
  },
};

function withBreakpoints(system: string, messages: readonly WireMessage[]): WireMessage[] {
  const part = (text: unknown, isMarked: boolean): object => ({
    type: 'text',
    text,
    ...(isMarked && CACHE_BREAKPOINT),
  });
  const marked = breakpointsIn(messages);
  return [
    { role: 'system', content: splitSystemPrompt(system).map((text, at) => part(text, at === 0)) },
    ...messages.map((one, at) =>
      one.role === 'assistant' || !one.content || typeof one.content !== 'string'
        ? one
        : { ...one, content: [part(one.content, marked.includes(at))] },
    ),
  ];
}

function reasoningFields({ provider, reasoning }: ModelConfig): object {
  if (!reasoning) return {};
  switch (PROVIDERS[provider].reasoningField) {
    case 'reasoning_effort':
      return { reasoning_effort: reasoning };
    case 'reasoning':
      return { reasoning: { effort: reasoning } };
    case 'thinking': {
      if (reasoning === 'none') return {};
      const budget = THINKING_BUDGETS[reasoning];
      return { thinking: { type: 'enabled', budget_tokens: budget }, max_tokens: budget + ANSWER_TOKENS };
    }
  }
}

const withParts = (text: string, images: readonly Image[]): object[] => [
  { type: 'text', text },
  ...images.map((image) => ({ type: 'image_url', image_url: { url: dataUrlOf(image) } })),
];

/** A tool's result can hold only text, and nothing may come between the results of one reply. */
function imagesAfter(history: readonly SeenMessage[], at: number): WireMessage[] {
  if (history[at]?.role !== 'tool' || history[at + 1]?.role === 'tool') return [];
  const first = history.findLastIndex(({ role }, place) => place < at && role !== 'tool') + 1;
  const images = history.slice(first, at + 1).flatMap((result) => result.images ?? []);
  return images.length > 0 ? [{ role: 'user', content: withParts('[The images of those results.]', images) }] : [];
}

/** Servers refuse a history that holds an empty reply, even their own. */
function onTheWire(message: SeenMessage, { provider }: ModelConfig): WireMessage[] {
  switch (message.role) {
    case 'user':
      return [{ role: 'user', content: message.images ? withParts(message.content, message.images) : message.content }];
    case 'tool':
      return [{ role: 'tool', tool_call_id: message.tool_call_id, content: message.content }];
    case 'assistant': {
      const calls = message.tool_calls?.map((call, at) => ({
        ...(call.replay ?? (provider === 'gemini' && at === 0 ? UNSIGNED_CALL : {})),
        id: call.id,
        type: 'function',
        function: wellFormed(call),
      }));
      const { reasoning_details, reasoning_content } = message.replay ?? {};
      const content = message.content.trim() ? message.content : null;
      return calls || content
        ? [{ reasoning_details, reasoning_content, role: 'assistant', content, tool_calls: calls }]
        : [];
    }
  }
}
