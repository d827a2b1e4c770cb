/** One platform, kept connected. While it has the bot's lock, it listens and sends what is in the outbox. */
import { once } from 'node:events';
import path from 'node:path';
import { HermesError } from '../base/errors.js';
import { hashOnce } from '../base/hash.js';
import { pause } from '../base/pause.js';
import { privateFolder } from '../config/home.js';
import { CREDENTIALS, type PlatformSettings } from '../config/platforms.js';
import { type ConnectionState, noteConnection } from '../gateway/platform-status.js';
import type { Adapter, Incoming } from '../platforms/adapter.js';
import { adapterFor } from '../platforms/table.js';
import { acquire } from '../process/mutex.js';
import { COMMANDS } from '../tui/slash/table.js';
import { backOff, Sender } from './sender.js';
import type { Shared } from './shared.js';

const MENU = ['help', 'repo', 'lanes', 'diff', 'land', 'pr', 'send', 'bg', 'new', 'stop', 'status', 'sethome'];
/** A connection that lasted this long was sound, so the next is tried at once. */
const SOUND_MS = 30_000;
/** For the last replies, and for a library that is slow to close. */
const PARTING_MS = 3000;

type Receive = (settings: PlatformSettings, message: Incoming) => Promise<void>;

export class PlatformConnection {
  readonly #shared: Shared;
  readonly #receive: Receive;
  readonly #closed = new AbortController();
  readonly #deaf: AbortSignal;
  readonly #running: Promise<void>;
  /** Names the bot, and tells nothing of its token. */
  readonly #fingerprint: string;
  #settings: PlatformSettings;
  #adapter: Promise<Adapter> | undefined;
  #sender: Sender | undefined;
  #state: ConnectionState = { state: 'connecting', bot: null, problem: null };

  constructor(shared: Shared, settings: PlatformSettings, receive: Receive) {
    const { platform, connection } = settings;
    [this.#shared, this.#settings, this.#receive] = [shared, settings, receive];
    this.#deaf = AbortSignal.any([shared.stopping, this.#closed.signal]);
    const naming = platform === 'webhook' ? connection.REPLY_URL : connection[CREDENTIALS[platform][0]];
    this.#fingerprint = `${platform}-${hashOnce('sha256', Buffer.from(naming ?? '')).slice(0, 24)}`;
    this.#note({});
    this.#running = this.#run();
  }

  get adapter(): Promise<Adapter> {
    this.#adapter ??= adapterFor(this.#settings);
    return this.#adapter;
  }

  /** False if they need a new connection. */
  takeSettings(settings: PlatformSettings | undefined): boolean {
    if (!settings || JSON.stringify(settings.connection) !== JSON.stringify(this.#settings.connection)) return false;
    this.#settings = settings;
    return true;
  }

  sendSoon(): void {
    this.#sender?.wake();
  }

  async stop(): Promise<void> {
    this.#closed.abort();
    await Promise.race([this.#running, pause(PARTING_MS, new AbortController().signal)]);
    noteConnection(this.#shared.store, this.#settings.platform, undefined);
  }

  #note(change: Partial<ConnectionState>): void {
    const [{ store, log }, { platform }, before] = [this.#shared, this.#settings, this.#state];
    if (this.#deaf.aborted) return;
    this.#state = { ...before, ...change };
    const { state, bot, problem } = this.#state;
    if (problem && problem !== before.problem) log('warning', `${platform} is not connected: ${problem}`);
    if (state === 'connected' && before.state !== state) log('info', `${platform} is connected, as ${bot}.`);
    try {
      noteConnection(store, platform, this.#state);
    } catch {
      // A full disk costs only the status.
    }
  }

  async #lock(): Promise<() => void> {
    const lock = path.join(privateFolder(this.#shared.home.root, 'run'), 'locks', this.#fingerprint);
    return acquire(lock, 0).catch((cause: unknown) => {
      if (!(cause instanceof HermesError && cause.code === 'busy')) throw cause;
      throw new HermesError('busy', "Another profile's gateway runs this bot.", {
        hint: 'Give each profile a bot of its own.',
      });
    });
  }

  async #run(): Promise<void> {
    let letGo: (() => void) | undefined;
    for (let failures = 0; failures === 0 || (await pause(backOff(failures), this.#deaf)); failures++) {
      const began = Date.now();
      try {
        const adapter = await this.adapter;
        letGo ??= await this.#lock();
        const isConnected = (): boolean => this.#state.state === 'connected';
        this.#sender ??= new Sender(this.#shared, this.#settings.platform, adapter, isConnected);
        this.#note({ bot: await adapter.identify() });
        if (!this.#deaf.aborted) await this.#listen(adapter);
        this.#note({ state: 'connecting' });
      } catch (error) {
        this.#note({ state: 'failed', problem: this.#shared.explain(error) });
      }
      if (Date.now() - began > SOUND_MS) failures = 0;
    }
    if (!this.#closed.signal.aborted) await once(this.#closed.signal, 'abort');
    await this.#sender?.stop();
    letGo?.();
  }

  #listen(adapter: Adapter): Promise<void> {
    const [{ store }, key] = [this.#shared, `bot-${this.#fingerprint}`];
    return adapter.listen({
      signal: this.#deaf,
      commands: MENU.flatMap((name) => COMMANDS.find((one) => one.name === name) ?? []),
      memory: { read: () => store.recall(key), write: (value) => store.remember(key, value) },
      receive: (message) => this.#receive(this.#settings, message),
      onConnected: () => this.#note({ state: 'connected', problem: null }),
    });
  }
}
