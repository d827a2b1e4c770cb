/** Servers word their errors in many ways. Sorting them into a few kinds lets the caller choose what to try next. */
import { printableLine } from '../../base/text.js';
import { asFields, asText, parseObject } from '../messages.js';

export type FailureKind =
  /** Asking again cannot help. */
  | 'fatal'
  | 'transient'
  | 'rate-limit'
  /** No HTTP answer came. */
  | 'unreachable'
  | 'connect-timeout'
  | 'silent'
  /** The conversation does not fit the model's context. */
  | 'overflow'
  /** The account's credit or its daily quota is used up. */
  | 'exhausted';

export class ModelFailure extends Error {
  readonly kind: FailureKind;
  readonly retryAfterMs: number | undefined;
  readonly status: number | undefined;
  /** The whole body of the refusal, not redacted. */
  readonly words: string;

  constructor(
    kind: FailureKind,
    message: string,
    { retryAfterMs, status, words = '' }: { retryAfterMs?: number; status?: number; words?: string } = {},
  ) {
    super(message);
    this.kind = kind;
    this.retryAfterMs = retryAfterMs;
    this.status = status;
    this.words = words;
  }
}

export function oneLine(text: string, limit: number): string {
  const line = text.replace(/\s+/g, ' ').trim();
  return printableLine(line.length > limit ? `${line.slice(0, limit)}…` : line);
}

/** Servers put their explanation under `error`, `message` or `detail`, as text or nested. */
export function explanationIn(body: unknown): string {
  if (typeof body === 'string') return /<title>([^<]*)/i.exec(body)?.[1] ?? body;
  if (Array.isArray(body) && body.length === 1) return explanationIn(body[0]);
  const { error, message, detail, metadata } = asFields(body);
  const inner = error ?? message ?? detail;
  const own = inner ? explanationIn(inner) : (JSON.stringify(body) ?? '');
  // OpenRouter's own message says only that the provider behind it has failed.
  const { raw, provider_name } = asFields(metadata);
  return raw
    ? `${own} (${[provider_name, explanationIn(parseObject(asText(raw)) ?? raw)].filter(Boolean).join(': ')})`
    : own;
}

const OVERFLOW = new RegExp(
  [
    'context[ _](length|window|size|limit)',
    '(prompt|input) (is )?too long',
    'too many (input )?tokens',
    'maximum (prompt length|number of tokens|model length)',
    'reduce the length',
    'request[ _]too[ _]large',
    'token count.{0,40}exceeds the (limit|maximum)',
    'exceeded model token limit',
    'prompt exceeds max length',
    'range of input length',
    'input tokens exceed',
  ].join('|'),
  'i',
);

const EXHAUSTED =
  /insufficient_quota|"quotaId":"[^"]*PerDay|credit balance is too low|free-models-per-day|billing_error/;

/** There are no common error codes, so some kinds can only be told by their words. */
export function kindOf(status: number | undefined, body: unknown): FailureKind {
  const words = JSON.stringify(body) ?? '';
  if (EXHAUSTED.test(words)) return 'exhausted';
  // One request can be larger than a whole minute's allowance, and then no wait will help.
  if (status === 429) return /request too large/i.test(words) ? 'overflow' : 'rate-limit';
  // OpenRouter holds back money for the requests that are under way.
  if (status === 402)
    return /in_flight_budget/.test(words) && !/weight_exceeds/.test(words) ? 'rate-limit' : 'exhausted';
  if (status === 401 || status === 403) return 'fatal';
  if (status === undefined && /rate_limit/.test(words) && !/request too large/i.test(words)) return 'rate-limit';
  if (status === 413 || OVERFLOW.test(words)) return 'overflow';
  if (status === 501 || /model_not_found/.test(words)) return 'fatal';
  if (status === undefined) return /api.?key|authenticat|invalid_(request|prompt)/i.test(words) ? 'fatal' : 'transient';
  return status >= 500 || status === 408 || status === 409 ? 'transient' : 'fatal';
}

/** From a header, or from the body, where Gemini has it. */
export function retryAfterMs(headers: Headers | undefined, body: unknown): number | undefined {
  const exact = Number.parseFloat(headers?.get('retry-after-ms') ?? '');
  const value =
    headers?.get('retry-after')?.trim() || /retryDelay\\?": ?\\?"([\d.]+)s/.exec(JSON.stringify(body) ?? '')?.[1] || '';
  const ms = exact || (/^-?[\d.]+$/.test(value) ? Number(value) * 1000 : Date.parse(value) - Date.now());
  return Number.isNaN(ms) ? undefined : Math.max(0, ms);
}
