import { type AssistantMessage, isRecord, type Message } from '../../agent/messages.js';

export type Entry = Record<string, unknown>;

/** Another tool's conversation, as it is being read. */
export class ForeignTranscript {
  id: string | undefined;
  title: string | undefined;
  cwd: string | undefined;
  branch: string | undefined;
  model: string | undefined;
  /** The time of the line being read. */
  at: number;
  readonly messages: { message: Message; at: number }[] = [];
  readonly #toolNames = new Map<string, string>();

  constructor(at: number) {
    this.at = at;
  }

  user(content: string): void {
    if (content.trim()) this.messages.push({ message: { role: 'user', content }, at: this.at });
  }

  /** Both tools write one reply as several lines. */
  #reply(): AssistantMessage {
    const last = this.messages.at(-1)?.message;
    if (last?.role === 'assistant') return last;
    const message: AssistantMessage = { role: 'assistant', content: '' };
    this.messages.push({ message, at: this.at });
    return message;
  }

  said(field: 'content' | 'reasoning', text: string): void {
    if (!text.trim()) return;
    const reply = this.#reply();
    reply[field] = [reply[field], text].filter(Boolean).join('\n\n');
  }

  call(id: unknown, name: unknown, input: unknown): void {
    if (typeof id !== 'string' || typeof name !== 'string') return;
    const reply = this.#reply();
    reply.tool_calls = [
      ...(reply.tool_calls ?? []),
      { id, name, arguments: typeof input === 'string' ? input : JSON.stringify(input ?? {}) },
    ];
    this.#toolNames.set(id, name);
  }

  result(id: unknown, content: string): void {
    const tool_name = this.#toolNames.get(String(id));
    if (tool_name)
      this.messages.push({ message: { role: 'tool', content, tool_call_id: String(id), tool_name }, at: this.at });
  }
}

export const textIn = (value: unknown): string | undefined => (typeof value === 'string' && value ? value : undefined);

export const blocksIn = (content: unknown): Entry[] =>
  typeof content === 'string'
    ? [{ type: 'text', text: content }]
    : Array.isArray(content)
      ? content.filter(isRecord)
      : [];

/** The text of a string or of a list of blocks. A picture leaves a mark. */
export function plainText(content: unknown): string {
  return blocksIn(content)
    .flatMap((block) => textIn(block.text) ?? (/image/.test(String(block.type)) ? '[image]' : []))
    .join('\n');
}
