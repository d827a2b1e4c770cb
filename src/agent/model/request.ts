import { type Message, parseObject } from '../messages.js';
import type { ModelConfig, ReasoningLevel } from '../model-config.js';
import { PROVIDERS } from '../providers.js';

export interface Conversation {
  system: string;
  history: Message[];
  tools: readonly { name: string; description: string; parameters: object }[];
}

const THINKING_BUDGETS: Record<Exclude<ReasoningLevel, 'none'>, number> = {
  minimal: 1024,
  low: 2048,
  medium: 8192,
  high: 16_000,
  xhigh: 24_000,
  max: 32_000,
};
const ANSWER_TOKENS = 16_000;

export function requestBody(config: ModelConfig, { system, history, tools }: Conversation): Record<string, unknown> {
  const functions = tools.map(({ name, description, parameters }) => ({
    type: 'function',
    function: { name, description, parameters },
  }));
  return {
    model: config.model,
    messages: [{ role: 'system', content: system }, ...history.flatMap(onTheWire)],
    ...(functions.length > 0 && { tools: functions }),
    ...reasoningFields(config),
    stream: true,
  };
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
      // The budget counts against `max_tokens`, which must exceed it.
      const budget = THINKING_BUDGETS[reasoning];
      return { thinking: { type: 'enabled', budget_tokens: budget }, max_tokens: budget + ANSWER_TOKENS };
    }
  }
}

/** Servers refuse a history that holds an empty reply or malformed arguments, even their own. */
function onTheWire(message: Message): object[] {
  switch (message.role) {
    case 'user':
      return [message];
    case 'tool':
      return [{ role: 'tool', tool_call_id: message.tool_call_id, content: message.content }];
    case 'assistant': {
      const calls = message.tool_calls?.map(({ id, name, arguments: given, replay }) => ({
        ...replay,
        id,
        type: 'function',
        function: { name: name.replace(/[^\w-]/g, '_').slice(0, 64), arguments: parseObject(given) ? given : '{}' },
      }));
      const content = message.content.trim() ? message.content : null;
      return calls || content ? [{ ...message.replay, role: 'assistant', content, tool_calls: calls }] : [];
    }
  }
}
