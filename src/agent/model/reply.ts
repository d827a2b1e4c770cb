import { randomHex } from '../../base/files.js';
import type { Delta } from '../events.js';
import { type AssistantMessage, isRecord, parseObject, type ToolCall, type Usage } from '../messages.js';

export interface Reply {
  message: AssistantMessage;
  usage: Usage;
  cost?: number;
  /** It stopped at the model's output limit. */
  truncated: boolean;
}

type Fields = Record<string, unknown>;

const text = (value: unknown): string => (typeof value === 'string' ? value : '');
const records = (value: unknown): Fields[] => (Array.isArray(value) ? value.filter(isRecord) : []);
const tokens = (value: unknown): number => (typeof value === 'number' && value > 0 ? Math.round(value) : 0);

/** Puts a reply together from stream chunks, or from one whole completion. It trusts no field to be there. */
export class ReplyBuilder {
  finishReason = '';
  sawChoice = false;
  private content = '';
  private reasoning = '';
  private reasoningContent: string | undefined;
  private readonly details: Fields[] = [];
  private readonly calls: (ToolCall & { index: unknown })[] = [];
  private usage: Fields = {};

  /** Returns what the chunk adds to the text and the reasoning. */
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
    const [choice] = records(chunk.choices);
    if (!choice) return;
    this.sawChoice = true;
    this.finishReason ||= text(choice.finish_reason);
    const part = choice.delta ?? choice.message;
    if (!isRecord(part)) return;
    this.content += text(part.content) + text(part.refusal);
    for (const block of records(part.content)) this.content += text(block.text);
    this.reasoning += text(part.reasoning) || text(part.reasoning_content);
    if (typeof part.reasoning_content === 'string') {
      this.reasoningContent = (this.reasoningContent ?? '') + part.reasoning_content;
    }
    for (const detail of records(part.reasoning_details)) this.addDetail(detail);
    for (const call of records(part.tool_calls)) this.addCall(call, part === choice.message);
  }

  /** A signature covers a whole block, so the block's fragments must be joined before they are sent back. */
  private addDetail(detail: Fields): void {
    const last = this.details.at(-1);
    const field = detail.type === 'reasoning.text' ? 'text' : detail.type === 'reasoning.summary' ? 'summary' : '';
    if (!field || !last || last.type !== detail.type || last.index !== detail.index) {
      this.details.push({ ...detail });
      return;
    }
    const joined = text(last[field]) + text(detail[field]);
    for (const [key, value] of Object.entries(detail)) last[key] ||= value;
    last[field] = joined;
  }

  private addCall(part: Fields, whole: boolean): void {
    const given = isRecord(part.function) ? part.function : {};
    const [id, name] = [text(part.id), text(given.name)];
    const index = part.index ?? undefined;
    const added = isRecord(given.arguments) ? JSON.stringify(given.arguments) : text(given.arguments);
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

  /** `takenIds` are the call ids so far: each result must answer exactly one call. */
  build(takenIds: Set<string>): Reply {
    const calls = this.calls.map(({ index: _index, ...call }): ToolCall => {
      const id = call.id && !takenIds.has(call.id) ? call.id : `call_${randomHex(16)}`;
      takenIds.add(id);
      return { ...call, id, name: call.name || 'unnamed' };
    });
    const replay = {
      ...(this.details.length > 0 && { reasoning_details: this.details }),
      ...(this.reasoningContent !== undefined && { reasoning_content: this.reasoningContent }),
    };
    const [input, output] = [tokens(this.usage.prompt_tokens), tokens(this.usage.completion_tokens)];
    return {
      message: {
        role: 'assistant',
        content: this.content,
        ...(calls.length > 0 && { tool_calls: calls }),
        ...(this.reasoning && { reasoning: this.reasoning }),
        ...(Object.keys(replay).length > 0 && { replay }),
      },
      usage: {
        input_tokens: input,
        output_tokens: output,
        total_tokens: tokens(this.usage.total_tokens) || input + output,
      },
      ...(typeof this.usage.cost === 'number' && this.usage.cost >= 0 && { cost: this.usage.cost }),
      truncated: this.finishReason === 'length',
    };
  }
}
