export interface ToolCall {
  id: string;
  name: string;
  /** JSON as the model wrote it, which may be malformed. */
  arguments: string;
  /** Provider fields that must go back unchanged with this call. */
  replay?: Record<string, unknown>;
}

export interface AssistantMessage {
  role: 'assistant';
  content: string;
  tool_calls?: ToolCall[];
  reasoning?: string;
  /** Provider fields that must go back unchanged with this message, such as signed reasoning. */
  replay?: Record<string, unknown>;
}

export type Message =
  | { role: 'user'; content: string }
  | AssistantMessage
  | { role: 'tool'; content: string; tool_call_id: string; tool_name: string };

export const noUsage = (): Usage => ({ input_tokens: 0, output_tokens: 0, total_tokens: 0 });

export function addUsage(one: Usage, other: Usage): Usage {
  return {
    input_tokens: one.input_tokens + other.input_tokens,
    output_tokens: one.output_tokens + other.output_tokens,
    total_tokens: one.total_tokens + other.total_tokens,
  };
}

export interface Usage {
  input_tokens: number;
  output_tokens: number;
  total_tokens: number;
}

export function isRecord(value: unknown): value is Record<string, unknown> {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

/** `undefined` unless the text is a JSON object. */
export function parseObject(text: string): Record<string, unknown> | undefined {
  try {
    const value: unknown = JSON.parse(text);
    return isRecord(value) ? value : undefined;
  } catch {
    return undefined;
  }
}
