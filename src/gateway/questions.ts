import { randomHex } from '../base/files.js';
import { MINUTE_MS } from '../base/text.js';
import type { GatewayEvent, Params, Question } from './protocol.js';

const TIMEOUT_MS = 10 * MINUTE_MS;

type Answer = Omit<Params<'answer'>, 'id'>;

/** The question that a turn is waiting on. Any viewer may answer it, also one that attaches later. */
export class Questions {
  readonly #broadcast: (event: GatewayEvent) => void;
  #open: { event: GatewayEvent & { id: string }; settle(answer: Answer): void } | undefined;

  constructor(broadcast: (event: GatewayEvent) => void) {
    this.#broadcast = broadcast;
  }

  get open(): GatewayEvent | undefined {
    return this.#open?.event;
  }

  /** With no answer in time, it is an empty one. */
  ask(question: Question, signal: AbortSignal): Promise<Answer> {
    return new Promise((resolve) => {
      const event = { ...question, id: randomHex(8) };
      const giveUp = (): void => settle({});
      const timer = setTimeout(giveUp, TIMEOUT_MS);
      const settle = (answer: Answer): void => {
        clearTimeout(timer);
        signal.removeEventListener('abort', giveUp);
        this.#open = undefined;
        this.#broadcast({ event: 'question-over', id: event.id });
        resolve(answer);
      };
      signal.addEventListener('abort', giveUp);
      this.#open = { event, settle };
      this.#broadcast(event);
    });
  }

  answer({ id, ...answer }: Params<'answer'>): void {
    if (this.#open?.event.id === id) this.#open.settle(answer);
  }
}
