/** Sends one platform's outbox. A message leaves it only once the platform has taken all of it. */
import { pause } from '../base/pause.js';
import { DAY_MS, MINUTE_MS } from '../base/text.js';
import { nameOfTarget, type Platform } from '../config/platforms.js';
import { type Adapter, Refusal } from '../platforms/adapter.js';
import { partsOf } from '../platforms/parts.js';
import { dueMessages, markSent, markUnsent, notePartSent, type WaitingMessage } from '../session/outbox.js';
import type { Shared } from './shared.js';

/** Other processes add to the outbox too. */
const LOOK_MS = 500;
/** A message that fails for this long on a sound connection would hold up its chat for ever. */
const PATIENCE_MS = DAY_MS;
const PATIENCE_ATTEMPTS = 60;

export const backOff = (failures: number): number => Math.min(250 * 2 ** failures, MINUTE_MS / 2);

export class Sender {
  readonly #shared: Shared;
  readonly #platform: Platform;
  readonly #adapter: Adapter;
  readonly #isConnected: () => boolean;
  readonly #running: Promise<void>;
  #woken = new AbortController();
  #isStopped = false;

  constructor(shared: Shared, platform: Platform, adapter: Adapter, isConnected: () => boolean) {
    [this.#shared, this.#platform, this.#adapter, this.#isConnected] = [shared, platform, adapter, isConnected];
    this.#running = this.#run();
  }

  wake(): void {
    this.#woken.abort();
  }

  /** What is due is sent first. */
  stop(): Promise<void> {
    this.#isStopped = true;
    this.wake();
    return this.#running;
  }

  async #run(): Promise<void> {
    const { store, log, explain } = this.#shared;
    for (;;) {
      this.#woken = new AbortController();
      let wait = LOOK_MS;
      try {
        const due = dueMessages(store, this.#platform);
        for (const message of due) await this.#send(message).catch((error: unknown) => this.#failed(message, error));
        if (due.length > 0) continue;
      } catch (error) {
        // What was sent and could not be marked as sent would go out again and again.
        [wait, this.#woken] = [10 * MINUTE_MS, new AbortController()];
        if (!this.#isStopped) log('error', `The outbox cannot be used: ${explain(error)}`);
      }
      if (this.#isStopped) return;
      await pause(wait, this.#woken.signal);
    }
  }

  async #send(message: WaitingMessage): Promise<void> {
    const [{ store }, adapter, { id, chat_id, created_at }] = [this.#shared, this.#adapter, message];
    const { parts, file } = partsOf(JSON.parse(message.body), adapter);
    const [last, keyOf] = [parts.at(-1), (at: number): string => `msg-${created_at}-${id}-${at}`];
    const sent = { ...message };
    if (last && message.slot && message.message_id && sent.sent_parts >= parts.length + Number(file !== undefined))
      await adapter.edit(chat_id, message.message_id, last).catch((error: unknown) => {
        // Someone has deleted it, or it reads the same.
        if (!(error instanceof Refusal) || error.retryAfterMs !== undefined) throw error;
      });
    for (const part of parts.slice(sent.sent_parts)) {
      sent.message_id = await adapter.send(chat_id, part, keyOf(sent.sent_parts++));
      notePartSent(store, sent);
    }
    if (file && sent.sent_parts === parts.length) {
      await adapter.sendFile(chat_id, file, keyOf(sent.sent_parts++));
      notePartSent(store, sent);
    }
    markSent(store, message);
  }

  #failed(message: WaitingMessage, error: unknown): void {
    const [{ store, log, explain }, { id, attempts, created_at }] = [this.#shared, message];
    const isHopeless = this.#isConnected() && Date.now() - created_at > PATIENCE_MS && attempts > PATIENCE_ATTEMPTS;
    const wait = error instanceof Refusal ? error.retryAfterMs : isHopeless ? undefined : backOff(attempts + 1);
    markUnsent(store, id, explain(error), wait === undefined ? undefined : Date.now() + wait);
    if (wait === undefined || attempts === 0)
      log(
        'warning',
        `A message to ${nameOfTarget(message)} ${wait === undefined ? 'was refused' : 'has to wait'}: ${explain(error)}`,
      );
  }
}
