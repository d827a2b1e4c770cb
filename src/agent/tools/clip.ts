/** A tool can print more than a model's context holds, so its output is cut to size before the model sees it. */
import type { Redact } from '../../process/secrets.js';

export const MAX_RESULT_CHARS = 30_000;
export const MAX_SCRIPT_CHARS = 2_000_000;

/** Longer than any secret, so one that straddles a cut falls wholly within it. */
const MARGIN = 8192;

/** Keeps the start and, as errors and summaries come last, more of the end. `gone` were cut from the middle already. */
export function clip(text: string, limit: number, gone = 0): string {
  if (text.length <= limit && gone === 0) return text;
  const kept = Math.min(limit, text.length);
  const head = Math.floor(kept / 3);
  const note = `\n[… ${text.length - kept + gone} characters left out …]\n`;
  return wellFormed(text.slice(0, head) + note + text.slice(text.length - (kept - head)));
}

export function clipLine(line: string, limit: number): string {
  return line.length > limit ? `${wellFormed(line.slice(0, limit))}… [line cut]` : line;
}

/** Half a surrogate pair makes some servers refuse the whole request. */
function wellFormed(text: string): string {
  return text.replace(/\p{Surrogate}/gu, '');
}

/** Collects any amount of output in bounded memory. */
export class OutputBuffer {
  private head = '';
  private tail = '';
  private dropped = 0;
  private readonly limit: number;

  constructor(limit = MAX_RESULT_CHARS) {
    this.limit = limit;
  }

  add(text: string): void {
    const kept = this.limit + MARGIN;
    const room = kept - this.head.length;
    this.head += text.slice(0, room);
    this.tail += text.slice(room);
    if (this.tail.length <= 4 * kept) return;
    this.dropped += this.tail.length - kept;
    this.tail = this.tail.slice(-kept);
  }

  text(redact: Redact): string {
    if (this.dropped === 0) return clip(redact(this.head + this.tail), this.limit);
    const ends = redact(this.head).slice(0, -MARGIN) + redact(this.tail).slice(MARGIN);
    return clip(ends, this.limit, this.dropped + 2 * MARGIN);
  }
}
