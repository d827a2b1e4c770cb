import { printableLine } from '../../base/text.js';
import { isRecord } from '../messages.js';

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
  /** The endpoint does not know `stream_options`. */
  | 'stream-options';

export class ModelFailure extends Error {
  readonly kind: FailureKind;
  readonly retryAfterMs: number | undefined;

  constructor(kind: FailureKind, message: string, retryAfterMs?: number) {
    super(message);
    this.kind = kind;
    this.retryAfterMs = retryAfterMs;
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
  const inner = isRecord(body) ? (body.error ?? body.message ?? body.detail) : undefined;
  return inner ? explanationIn(inner) : (JSON.stringify(body) ?? '');
}

const OVERFLOW =
  /context[ _](length|window|size)|prompt is too long|input is too long|too many (input )?tokens|maximum (prompt length|number of tokens)|reduce the length/i;

/** There are no common error codes, so some kinds can only be told by their words. */
export function kindOf(status: number | undefined, body: unknown): FailureKind {
  const words = JSON.stringify(body) ?? '';
  if (status === 429) return /insufficient_quota/.test(words) ? 'fatal' : 'rate-limit';
  if (status === 401 || status === 403) return 'fatal';
  if (status === 413 || OVERFLOW.test(words)) return 'overflow';
  if ((status === 400 || status === 422) && /stream_options|include_usage/.test(words)) return 'stream-options';
  if (status === 501 || /model_not_found/.test(words)) return 'fatal';
  if (status === undefined) return /api.?key|authenticat|invalid_request/i.test(words) ? 'fatal' : 'transient';
  return status >= 500 || status === 408 || status === 409 ? 'transient' : 'fatal';
}

export function retryAfterMs(headers: Headers | undefined): number | undefined {
  const value = headers?.get('retry-after')?.trim();
  if (!value) return undefined;
  const ms = /^-?[\d.]+$/.test(value) ? Number(value) * 1000 : Date.parse(value) - Date.now();
  return Number.isNaN(ms) ? undefined : Math.max(0, ms);
}
