import type { Delta } from '../../events.js';
import {
  asCount,
  asFields,
  asRecords,
  asText,
  chargeIn,
  type Fields,
  isRecord,
  parseObject,
  type ToolCall,
} from '../../messages.js';
import { assistantMessage, type Finish, type ReplyReader } from './api.js';

/** Gateways pass on the words of the provider behind them. */
function finishOf(reason: string): Finish | undefined {
  if (/^(length|max_tokens|model_length|model_context_window_exceeded)$/i.test(reason)) return 'length';
  if (/content_filter|refusal|safety|recitation|prohibited|sensitive/i.test(reason)) return 'refused';
  if (/error|abort|insufficient_system_resource|malformed/i.test(reason)) return 'error';
  return reason ? 'done' : undefined;
}

export class ChatReader implements ReplyReader {
  finish: Finish | undefined;
  began = false;
  private isRefusal = false;
  private content = '';
  private reasoning = '';
  private reasoningContent: string | undefined;
  private readonly details: Fields[] = [];
  private readonly calls: (ToolCall & { index: unknown })[] = [];
  private usage: Fields = {};

  add(chunk: Fields): Delta[] {
    const before = { reasoning: this.reasoning, text: this.content };
    this.reasoning = this.content = '';
    this.take(chunk);
    const added: Delta[] = [
      { kind: 'reasoning', text: this.reasoning },
      { kind: 'text', text: this.content },
    ];
    this.reasoning = before.reasoning + this.reasoning;
    this.content = before.text + this.content;
    return added.filter((delta) => delta.text);
  }

  private take(chunk: Fields): void {
    if (isRecord(chunk.usage)) this.usage = chunk.usage;
    const [choice] = asRecords(chunk.choices);
    if (!choice) return;
    this.began = true;
    const part = choice.delta ?? choice.message;
    this.isRefusal ||= asText(asFields(part).refusal) !== '';
    const finish = finishOf(asText(choice.finish_reason));
    this.finish ??= finish && this.isRefusal ? 'refused' : finish;
    if (!isRecord(part)) return;
    this.content += asText(part.content) + asText(part.refusal);
    for (const block of asRecords(part.content)) this.content += asText(block.text);
    this.reasoning += asText(part.reasoning) || asText(part.reasoning_content);
    if (typeof part.reasoning_content === 'string') {
      this.reasoningContent = (this.reasoningContent ?? '') + part.reasoning_content;
    }
    for (const detail of asRecords(part.reasoning_details)) this.addDetail(detail);
    for (const call of asRecords(part.tool_calls)) this.addCall(call, part === choice.message);
  }

  /** A signature covers a whole block, so the block's fragments must be joined before they are sent back. */
  private addDetail(detail: Fields): void {
    const last = this.details.at(-1);
    const field = detail.type === 'reasoning.text' ? 'text' : detail.type === 'reasoning.summary' ? 'summary' : '';
    if (!field || !last || last.type !== detail.type || last.index !== detail.index) {
      this.details.push({ ...detail });
      return;
    }
    const joined = asText(last[field]) + asText(detail[field]);
    for (const [key, value] of Object.entries(detail)) last[key] ||= value;
    last[field] = joined;
  }

  private addCall(part: Fields, whole: boolean): void {
    const given = isRecord(part.function) ? part.function : {};
    const [id, name] = [asText(part.id), asText(given.name)];
    const index = part.index ?? undefined;
    const added = isRecord(given.arguments) ? JSON.stringify(given.arguments) : asText(given.arguments);
    let call = this.calls.findLast((open) => (index === undefined ? !id || open.id === id : open.index === index));
    // Some servers give every call the same index, or none: then only a new name marks the next one.
    const isNext = call?.name && name && ((id && id !== call.id) || (added && parseObject(call.arguments)));
    if (!call || whole || isNext) {
      call = { index, id: '', name: '', arguments: '' };
      this.calls.push(call);
    }
    call.id ||= id;
    call.name ||= name;
    call.arguments += added;
    if (isRecord(part.extra_content)) call.replay = { extra_content: part.extra_content };
  }

  result(): ReturnType<ReplyReader['result']> {
    const replay = {
      ...(this.details.length > 0 && { reasoning_details: this.details }),
      ...(this.reasoningContent !== undefined && { reasoning_content: this.reasoningContent }),
    };
    const { prompt_tokens, completion_tokens, total_tokens, prompt_tokens_details, prompt_cache_hit_tokens } =
      this.usage;
    const { cached_tokens = prompt_cache_hit_tokens, cache_write_tokens } = asFields(prompt_tokens_details);
    return {
      message: assistantMessage(
        this.content,
        this.calls.map(({ index: _index, ...call }) => call),
        this.reasoning,
        replay,
      ),
      counted: {
        ...{ input: asCount(prompt_tokens), output: asCount(completion_tokens), total: asCount(total_tokens) },
        ...{ cached: asCount(cached_tokens), written: asCount(cache_write_tokens), cost: chargeIn(this.usage) },
      },
    };
  }
}
