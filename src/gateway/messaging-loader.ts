/** Loads the messaging side once a platform is set up, so that a gateway with none pays nothing for it. */
import { messageOf } from '../base/errors.js';
import type { Home } from '../config/home.js';
import { loadPlatforms, type PlatformSettings } from '../config/platforms.js';
import type { SessionStore } from '../session/store.js';
import type { Services } from './connection.js';
import type { Log } from './log.js';
import { forgetConnections } from './platform-status.js';

export interface MessagingParts extends Services {
  home: Home;
  store: SessionStore;
  log: Log;
  /** The script that runs our command line. */
  cli: string;
}

export interface Messaging {
  /** The settings or the database may have changed. */
  update(platforms: readonly PlatformSettings[]): Promise<void>;
  /** Takes no more messages. What is stored is taken up at the next start. */
  stopListening(): void;
  stop(): Promise<void>;
}

export type StartMessaging = (parts: MessagingParts) => Promise<Messaging>;

export class MessagingLoader {
  readonly #parts: MessagingParts;
  readonly #start: StartMessaging;
  #messaging: Messaging | undefined;
  #updating = Promise.resolve();
  #isStopped = false;

  constructor(parts: MessagingParts, start: StartMessaging) {
    [this.#parts, this.#start] = [parts, start];
    forgetConnections(parts.store);
  }

  update(): Promise<void> {
    this.#updating = this.#updating
      .then(async () => {
        const platforms = await loadPlatforms(this.#parts.home);
        if (this.#isStopped) return;
        if (platforms.length > 0) this.#messaging ??= await this.#start(this.#parts);
        await this.#messaging?.update(platforms);
      })
      .catch((error: unknown) => this.#parts.log('error', `The chats could not be set up: ${messageOf(error)}`));
    return this.#updating;
  }

  /** The chats are told of the turns that `stopSessions` interrupts. */
  async stop(stopSessions: () => Promise<unknown>): Promise<void> {
    this.#isStopped = true;
    await this.#updating;
    this.#messaging?.stopListening();
    await stopSessions();
    await this.#messaging?.stop();
  }
}
