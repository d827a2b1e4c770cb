/** A conversation as we store it, whichever API it went through, and what it has cost. */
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

export interface TokenCounts {
  /** With those that a cache served. */
  input_tokens: number;
  output_tokens: number;
  total_tokens: number;
  cached_tokens: number;
}

export interface Usage extends TokenCounts {
  /** `null` if the cost of any of its tokens is unknown, or if there are none. */
  cost_usd: number | null;
}

export const noUsage = (): Usage => ({
  input_tokens: 0,
  output_tokens: 0,
  total_tokens: 0,
  cached_tokens: 0,
  cost_usd: null,
});

/** Usage that an earlier release stored has no cache count and no cost. */
export const completeUsage = (stored: Partial<Usage> | undefined): Usage => ({ ...noUsage(), ...stored });

const isUnpriced = ({ total_tokens, cost_usd }: Usage): boolean => total_tokens > 0 && cost_usd === null;

export function addUsage(one: Usage, other: Usage): Usage {
  const isUnknown = isUnpriced(one) || isUnpriced(other) || (one.cost_usd ?? other.cost_usd) === null;
  return {
    input_tokens: one.input_tokens + other.input_tokens,
    output_tokens: one.output_tokens + other.output_tokens,
    total_tokens: one.total_tokens + other.total_tokens,
    cached_tokens: one.cached_tokens + other.cached_tokens,
    cost_usd: isUnknown ? null : roundCost((one.cost_usd ?? 0) + (other.cost_usd ?? 0)),
  };
}

export const roundCost = (dollars: number): number => Math.round(dollars * 1e9) / 1e9;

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

/** These read the fields of someone else's JSON, and trust none to be there. */
export type Fields = Record<string, unknown>;
export const asText = (value: unknown): string => (typeof value === 'string' ? value : '');
export const asFields = (value: unknown): Fields => (isRecord(value) ? value : {});
export const asRecords = (value: unknown): Fields[] => (Array.isArray(value) ? value.filter(isRecord) : []);
export const asCount = (value: unknown): number => (typeof value === 'number' && value > 0 ? Math.round(value) : 0);
export const asDollars = (value: unknown): number | undefined =>
  typeof value === 'number' && value >= 0 ? value : undefined;

/** What a provider says that a reply cost. With the user's own key behind OpenRouter, `cost` is only OpenRouter's fee. */
export function chargeIn({ cost, is_byok, cost_details }: Fields): number | undefined {
  const [fee, upstream] = [asDollars(cost), is_byok ? asDollars(asFields(cost_details).upstream_inference_cost) : 0];
  return fee === undefined || upstream === undefined ? undefined : fee + upstream;
}
