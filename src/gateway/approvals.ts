import { randomHex } from '../base/files.js';
import { MINUTE_MS } from '../base/text.js';
import type { GatewayEvent } from './protocol.js';

const TIMEOUT_MS = 10 * MINUTE_MS;

/** The question that a turn is waiting on. Any viewer may answer it, also one that attaches later. */
export class Approvals {
  readonly #broadcast: (event: GatewayEvent) => void;
  #open: { question: Extract<GatewayEvent, { event: 'approval' }>; settle(approved: boolean): void } | undefined;

  constructor(broadcast: (event: GatewayEvent) => void) {
    this.#broadcast = broadcast;
  }

  get question(): GatewayEvent | undefined {
    return this.#open?.question;
  }

  /** No answer in time is a no. */
  ask(request: { command: string; reason: string }, signal: AbortSignal): Promise<boolean> {
    return new Promise((resolve) => {
      const question = { event: 'approval', id: randomHex(8), ...request } as const;
      const refuse = (): void => settle(false);
      const timer = setTimeout(refuse, TIMEOUT_MS);
      const settle = (approved: boolean): void => {
        clearTimeout(timer);
        signal.removeEventListener('abort', refuse);
        this.#open = undefined;
        this.#broadcast({ event: 'approval-over', id: question.id });
        resolve(approved);
      };
      signal.addEventListener('abort', refuse);
      this.#open = { question, settle };
      this.#broadcast(question);
    });
  }

  answer(id: string, approved: boolean): void {
    if (this.#open?.question.id === id) this.#open.settle(approved);
  }
}
