/** The gateway's messaging side: it keeps a connection to each platform that is set up, and joins the parts. */
import { HermesError, messageOf } from '../base/errors.js';
import { pause } from '../base/pause.js';
import { DAY_MS, HOUR_MS, withoutUrlCredentials } from '../base/text.js';
import { homeChannelsOf, type Platform, type PlatformSettings } from '../config/platforms.js';
import { loadRedactor } from '../extension/secrets.js';
import type { Messaging, MessagingParts } from '../gateway/messaging-loader.js';
import type { Redact } from '../process/secrets.js';
import { forgetMessagesBefore } from '../session/inbox.js';
import { forgetSentBefore, post } from '../session/outbox.js';
import { forgetAttachmentsBefore } from './attachments.js';
import { PlatformConnection } from './connection.js';
import { HomeChannels } from './home-channels.js';
import { Messages } from './messages.js';
import { ChatQuestions } from './questions.js';
import { Replies } from './replies.js';
import { type Shared, settingsOrDefaults } from './shared.js';

const LOOK_MS = 1000;
const KEPT_MS = 30 * DAY_MS;

export class ChatMessaging implements Messaging {
  readonly #shared: Shared;
  readonly #stopping = new AbortController();
  readonly #connections = new Map<Platform, PlatformConnection>();
  readonly #messages: Messages;
  readonly #replies: Replies;
  readonly #homeChannels: HomeChannels;
  #platforms: readonly PlatformSettings[] = [];
  #redact: Redact = (text) => text;
  #looking: Promise<unknown> | undefined;
  #tidiedAt = 0;

  constructor(parts: MessagingParts) {
    this.#shared = {
      ...parts,
      stopping: this.#stopping.signal,
      say: (chat, message, slot) => {
        post(parts.store, chat, message, this.#redact, slot);
        this.#connections.get(chat.platform)?.sendSoon();
      },
      explain: (error) => {
        const more =
          error instanceof HermesError
            ? error.hint
            : error instanceof Error && error.cause && `(${messageOf(error.cause)})`;
        return withoutUrlCredentials(this.#redact([messageOf(error), more || []].flat().join(' ')));
      },
    };
    const questions = new ChatQuestions(this.#shared);
    this.#replies = new Replies(this.#shared, questions);
    this.#homeChannels = new HomeChannels(this.#shared, questions);
    this.#messages = new Messages(this.#shared, questions, (platform) => this.#connections.get(platform));
    parts.sessions.onEvent = (thread, event) => this.#replies.hear(thread, event);
  }

  async update(platforms: readonly PlatformSettings[]): Promise<void> {
    const { home } = this.#shared;
    const settings = await settingsOrDefaults(home);
    [this.#redact, this.#platforms] = [await loadRedactor({ home, settings }), platforms];
    for (const [platform, connection] of this.#connections) {
      if (connection.takeSettings(platforms.find((one) => one.platform === platform))) continue;
      await connection.stop();
      this.#connections.delete(platform);
    }
    for (const one of platforms.filter(({ platform }) => !this.#connections.has(platform)))
      this.#connections.set(
        one.platform,
        new PlatformConnection(this.#shared, one, (settings, message) => this.#messages.receive(settings, message)),
      );
    this.#replies.lookAtAll();
    this.#messages.takeUpStored();
    this.#tidy();
    this.#looking ??= Promise.all([
      this.#repeat(() => this.#replies.look()),
      this.#repeat(() => this.#homeChannels.look(homeChannelsOf(this.#platforms))),
    ]);
  }

  async #repeat(look: () => unknown): Promise<void> {
    const { log, explain, stopping } = this.#shared;
    let complaint = '';
    do {
      try {
        await look();
      } catch (error) {
        if (complaint !== explain(error)) log('warning', `The chats may miss some news: ${explain(error)}`);
        complaint = explain(error);
      }
    } while (await pause(LOOK_MS, stopping));
  }

  #tidy(): void {
    if (Date.now() - this.#tidiedAt < HOUR_MS) return;
    this.#tidiedAt = Date.now();
    const [{ store, home }, time] = [this.#shared, Date.now() - KEPT_MS];
    forgetMessagesBefore(store, time);
    forgetSentBefore(store, time);
    forgetAttachmentsBefore(home, time);
  }

  stopListening(): void {
    this.#stopping.abort(new HermesError('busy', 'The gateway is stopping.'));
  }

  async stop(): Promise<void> {
    await Promise.all([this.#looking, this.#messages.ended()]);
    await this.#replies.ended();
    await Promise.all([...this.#connections.values()].map((connection) => connection.stop()));
  }
}
