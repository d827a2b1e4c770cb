/** OpenAI's Responses API. Nothing is stored there, so reasoning comes back encrypted and is sent again. */

import type { ResponseCreateParamsStreaming, ResponseInputItem } from 'openai/resources/responses/responses';
import { hashOnce } from '../../../base/hash.js';
import type { Delta } from '../../events.js';
import { dataUrlOf, type SeenMessage } from '../../images.js';
import { asCount, asFields, asRecords, asText, chargeIn, type Fields } from '../../messages.js';
import { splitSystemPrompt } from '../../prompt.js';
import { type Api, assistantMessage, type Finish, type ReplyReader, wellFormed } from './api.js';
import { openOpenAi } from './openai-sdk.js';

export const responses: Api = {
  path: '/responses',
  optional: {
    breakpoints: /prompt_cache_breakpoint/,
    'cache-key': /prompt_cache_key/,
    // An organisation has to be verified to get summaries, and a model has to reason to have encrypted content.
    summary: /reasoning\.summary|reasoning summar/i,
    include: /encrypted content is not supported|["'`]include["'`]/i,
  },
  open: openOpenAi,
  reader: () => new ResponsesReader(),
  body({ model, reasoning }, { system, history, tools }, refused): ResponseCreateParamsStreaming {
    const parts = splitSystemPrompt(system);
    const breakpoint = !refused.has('breakpoints') && ({ prompt_cache_breakpoint: { mode: 'explicit' } } as const);
    const instructions = parts.map((text, at) => ({ type: 'input_text' as const, text, ...(at === 0 && breakpoint) }));
    const functions = tools.map(({ name, description, parameters }) => ({
      ...{ type: 'function' as const, name, description, parameters: { ...parameters } },
      // The default would make every optional argument a required one.
      strict: false,
    }));
    return {
      model,
      ...(functions.length > 0 && { tools: functions }),
      input: [{ type: 'message', role: 'system', content: instructions }, ...history.flatMap(onTheWire)],
      ...(reasoning && {
        reasoning: { effort: reasoning, ...(reasoning !== 'none' && !refused.has('summary') && { summary: 'auto' }) },
      }),
      ...(!refused.has('include') && { include: ['reasoning.encrypted_content'] }),
      // It sends the lanes of one run to the same cache.
      ...(!refused.has('cache-key') && { prompt_cache_key: hashOnce('sha1', Buffer.from(parts[0] ?? '')) }),
      store: false,
      stream: true,
    };
  },
};

function onTheWire(message: SeenMessage): ResponseInputItem[] {
  const images = message.images?.map(
    (image) => ({ type: 'input_image', image_url: dataUrlOf(image), detail: 'auto' }) as const,
  );
  const given = images ? [{ type: 'input_text', text: message.content } as const, ...images] : message.content;
  switch (message.role) {
    case 'user':
      return [{ type: 'message', role: 'user', content: given }];
    case 'tool':
      return [{ type: 'function_call_output', call_id: message.tool_call_id, output: given }];
    case 'assistant': {
      const { content, tool_calls = [], replay } = message;
      if (replay?.whole) return replay.whole as ResponseInputItem[];
      return [
        ...(content.trim() ? [{ type: 'message', role: 'assistant', content } as const] : []),
        ...tool_calls.map((call) => ({ type: 'function_call' as const, call_id: call.id, ...wellFormed(call) })),
      ];
    }
  }
}

const DELTAS: Record<string, Delta['kind']> = {
  'response.output_text.delta': 'text',
  'response.refusal.delta': 'text',
  'response.reasoning_summary_text.delta': 'reasoning',
  'response.reasoning_text.delta': 'reasoning',
};

const FINISHES: Record<string, Finish> = {
  completed: 'done',
  incomplete: 'length',
  failed: 'error',
  cancelled: 'error',
};

class ResponsesReader implements ReplyReader {
  began = false;
  finish: Finish | undefined;
  ended = false;
  #items: Fields[] = [];
  #usage: Fields = {};

  add(event: Fields): Delta[] {
    const type = asText(event.type);
    if (type === 'response.output_item.done') this.#items.push(asFields(event.item));
    const { status, output, usage, incomplete_details } = event.output ? event : asFields(event.response);
    const finish = FINISHES[asText(status) || type.replace('response.', '')];
    if (finish) {
      this.finish = asFields(incomplete_details).reason === 'content_filter' ? 'refused' : finish;
      this.ended = true;
      this.#usage = asFields(usage);
      if (asRecords(output).length > 0) this.#items = asRecords(output);
      if (this.#items.some(({ content }) => asRecords(content).some(({ type }) => type === 'refusal')))
        this.finish = 'refused';
    }
    const [kind, text] = [DELTAS[type], asText(event.delta)];
    this.began ||= Boolean(finish || kind || event.item);
    if (type === 'response.reasoning_summary_part.added' && event.summary_index)
      return [{ kind: 'reasoning', text: '\n\n' }];
    return kind && text ? [{ kind, text }] : [];
  }

  result(): ReturnType<ReplyReader['result']> {
    const ofType = (type: string): Fields[] => this.#items.filter((item) => item.type === type);
    const textsOf = (parts: unknown): string[] =>
      asRecords(parts).map((part) => asText(part.text) || asText(part.refusal));
    const calls = ofType('function_call').map((item) => ({
      id: asText(item.call_id),
      name: asText(item.name),
      arguments: asText(item.arguments),
    }));
    const content = ofType('message')
      .map((item) => textsOf(item.content).join(''))
      .join('\n\n');
    const thoughts = ofType('reasoning');
    const reasoning = thoughts.flatMap((item) => [...textsOf(item.summary), ...textsOf(item.content)]).join('\n\n');
    // Reasoning that has only an id would be looked for in a store that we do not use.
    const canReplay = thoughts.every((item) => item.encrypted_content || asRecords(item.content).length > 0);
    const isWorthIt = thoughts.length > 0 || this.#items.some(({ phase }) => phase);
    const { input_tokens, output_tokens, total_tokens, input_tokens_details } = this.#usage;
    const { cached_tokens, cache_write_tokens } = asFields(input_tokens_details);
    return {
      message: assistantMessage(content, calls, reasoning, canReplay && isWorthIt ? { whole: this.#items } : {}),
      counted: {
        ...{ input: asCount(input_tokens), output: asCount(output_tokens), total: asCount(total_tokens) },
        ...{ cached: asCount(cached_tokens), written: asCount(cache_write_tokens), cost: chargeIn(this.#usage) },
      },
    };
  }
}
