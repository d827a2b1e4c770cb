import { randomHex } from '../base/files.js';
import { HOUR_MS, MINUTE_MS } from '../base/text.js';
import type { GatewayEvent, Params, Question } from './protocol.js';

const TIMEOUT_MS = 10 * MINUTE_MS;
/** Someone with a phone may be asleep. */
export const CHAT_TIMEOUT_MS = 12 * HOUR_MS;

type Answer = Omit<Params<'answer'>, 'id'>;

/** The question that a turn is waiting on. Any viewer may answer it, also one that attaches later. */
export class Questions {
  readonly #broadcast: (event: GatewayEvent) => void;
  readonly #isInChat: () => boolean;
  #open: { event: Question & { id: string }; settle(answer: Answer): void } | undefined;

  constructor(broadcast: (event: GatewayEvent) => void, isInChat: () => boolean) {
    [this.#broadcast, this.#isInChat] = [broadcast, isInChat];
  }

  get open(): (Question & { id: string }) | undefined {
    return this.#open?.event;
  }

  /** With no answer in time, it is an empty one. */
  ask(question: Question, signal: AbortSignal): Promise<Answer> {
    return new Promise((resolve) => {
      const event = { ...question, id: randomHex(8) };
      const giveUp = (): void => settle({});
      let timer = setTimeout(() => {
        if (this.#isInChat()) timer = setTimeout(giveUp, CHAT_TIMEOUT_MS - TIMEOUT_MS);
        else giveUp();
      }, TIMEOUT_MS);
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
