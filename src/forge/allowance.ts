/** What a token has spent of its hourly allowance, and until when it must wait. All of a profile's processes share it. */
import { readJsonIfSound, writeAtomically } from '../base/files.js';
import { HOUR_MS, MINUTE_MS } from '../base/text.js';

interface Stored {
  /** Requests in an hour, if the forge has a limit. */
  limit?: number;
  /** Unix milliseconds. */
  blocked_until?: number;
  /** The requests that counted, by the Unix minute. */
  spent: Record<string, number>;
}

/** Looks for news stop here, which leaves room within a fifth for what they lead to. */
const SHARE_FOR_LOOKS = 0.17;

export class Allowance {
  readonly #file: string;

  constructor(file: string) {
    this.#file = file;
  }

  #read(): Stored {
    const stored = readJsonIfSound<Stored>(this.#file);
    const recent = Object.entries(stored?.spent ?? {}).filter(
      ([minute]) => Math.abs(Date.now() - Number(minute) * MINUTE_MS) <= HOUR_MS + MINUTE_MS,
    );
    return { ...stored, spent: Object.fromEntries(recent) };
  }

  get waitMs(): number {
    const ms = (this.#read().blocked_until ?? 0) - Date.now();
    // A longer one means that the clock has been set back.
    return ms > 0 && ms <= 2 * HOUR_MS ? ms : 0;
  }

  get spare(): number {
    const { limit = Number.POSITIVE_INFINITY, spent } = this.#read();
    return limit * SHARE_FOR_LOOKS - Object.values(spent).reduce((sum, one) => sum + one, 0);
  }

  /** Notes a reply, and returns whether it was a refusal for either kind of rate limit. */
  note(status: number, headers: Record<string, string | number | undefined>, message = ''): boolean {
    const [stored, minute] = [this.#read(), Math.floor(Date.now() / MINUTE_MS)];
    const [limit, retryAfter] = [Number(headers['x-ratelimit-limit']), Number(headers['retry-after'])];
    const isSpent = headers['x-ratelimit-remaining'] === '0';
    const isLimited = status === 429 || (status === 403 && (isSpent || retryAfter >= 0 || /rate limit/i.test(message)));
    // By the forge's clock, since ours may differ.
    const untilReset = Number(headers['x-ratelimit-reset']) * 1000 - (Date.parse(String(headers.date)) || Date.now());
    const waitMs =
      isLimited && retryAfter >= 0
        ? retryAfter * 1000
        : isSpent
          ? Math.max(untilReset || 0, 1000)
          : isLimited
            ? MINUTE_MS
            : 0;
    const counts = limit > 0 && status !== 304;
    if (counts) Object.assign(stored, { limit }).spent[minute] = (stored.spent[minute] ?? 0) + 1;
    if (waitMs > 0) stored.blocked_until = Date.now() + Math.min(waitMs, 2 * HOUR_MS);
    if (counts || waitMs > 0) writeAtomically(this.#file, JSON.stringify(stored), { mode: 0o600 });
    return isLimited;
  }
}
