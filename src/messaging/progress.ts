/** What a running turn has done, as the one message that is edited while it goes on. */
import type { AgentEvent } from '../agent/events.js';
import { count, elapsed, MINUTE_MS } from '../base/text.js';
import { type Outgoing, plain, type Span } from '../session/outbox.js';

/** A quick answer needs no such message. */
const FIRST_MS = 2000;
/** Telegram allows 20 messages a minute in a group. */
const EDIT_MS = 4000;
const SHOWN_CALLS = 4;
const SUBJECT_CHARS = 80;

export class TurnProgress {
  readonly #since = Date.now();
  #calls = 0;
  #latest: Span[][] = [];
  #shown = { at: this.#since + FIRST_MS - EDIT_MS, calls: -1 };

  hear(event: AgentEvent): void {
    if (event.type !== 'tool-start') return;
    const subject = [...(event.subject.trim().split('\n', 1)[0] ?? '')].slice(0, SUBJECT_CHARS).join('');
    const line: Span[] = [
      plain(`\n${event.name === 'terminal' ? '$' : event.name} `),
      { style: 'code', text: subject },
    ];
    this.#calls++;
    this.#latest = [...this.#latest, line].slice(-SHOWN_CALLS);
  }

  get summary(): string {
    return [elapsed(Date.now() - this.#since), this.#calls > 0 ? count(this.#calls, 'step') : []].flat().join(', ');
  }

  /** `undefined` unless an edit is due. */
  next(title: string): Outgoing | undefined {
    if (Date.now() - this.#shown.at < (this.#calls === this.#shown.calls ? 5 * MINUTE_MS : EDIT_MS)) return undefined;
    this.#shown = { at: Date.now(), calls: this.#calls };
    return { spans: [plain(`⏳ ${title}: ${this.summary}`), ...this.#latest.flat()] };
  }
}
