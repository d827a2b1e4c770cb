/** What one message of a chat has to work with. It attaches to a session only when that is needed, as a terminal would. */
import { stripVTControlCharacters } from 'node:util';
import type { ModelConfig } from '../agent/model-config.js';
import { HermesError } from '../base/errors.js';
import { exists } from '../base/files.js';
import { hashOnce } from '../base/hash.js';
import { loadEnvFile } from '../config/env-file.js';
import { privateFolder } from '../config/home.js';
import type { BusyMode, Settings } from '../config/settings.js';
import { type FixedSettings, fixedModel, fixedSettingsOf } from '../conversation/fixed-settings.js';
import { handOverSession } from '../conversation/hand-over.js';
import { openSession } from '../conversation/open-session.js';
import { type Handlers, handlersFor } from '../gateway/connection.js';
import type { Method, Params, Result, SessionState } from '../gateway/protocol.js';
import { storedState } from '../gateway/stored-state.js';
import { withSlashCommands } from '../print/lane-view.js';
import { type Redact, redactAll } from '../process/secrets.js';
import {
  type ChatSession,
  currentSessionOf,
  isTurnOfChat,
  joinChat,
  type StoredChat,
  saveChat,
  sessionsOf,
  setSessionsAside,
} from '../session/chats.js';
import { block, type Outgoing, plain } from '../session/outbox.js';
import type { SessionStore } from '../session/store.js';
import { fireReset, type PlatformContext, sessionAt } from '../tui/command-context.js';
import { knownRepositories } from '../worktree/known-repos.js';
import type { Notice } from '../worktree/workspace.js';
import type { ChatQuestions } from './questions.js';
import type { Shared } from './shared.js';

/** Lines that are printed within this time go out as one message. */
const GATHER_MS = 2000;
const MOST_QUEUED = 50;
const NO_SESSION: SessionState = { id: '', title: null, turns: [], standing: [], background: [] };

export interface Origin {
  chat: StoredChat;
  user: { id: string; name: string };
  /** Of a turn that this message becomes. */
  key: string;
  settings: Settings;
  redact: Redact;
  signal: AbortSignal;
  /** Stops the chat's other messages that are under way, and says whether there were any. */
  stopOthers(): boolean;
}

export class ChatContext implements PlatformContext {
  readonly approve: PlatformContext['approve'];
  readonly store: SessionStore;
  readonly settings: Settings;
  readonly user: string;
  chat: StoredChat;
  readonly #shared: Shared;
  readonly #questions: ChatQuestions;
  readonly #origin: Origin;
  #attached: Promise<Handlers> | undefined;
  #answering: Promise<void> | undefined;
  #lines: string[] = [];
  #timer: NodeJS.Timeout | undefined;

  constructor(shared: Shared, questions: ChatQuestions, origin: Origin) {
    [this.#shared, this.#questions, this.#origin] = [shared, questions, origin];
    [this.store, this.settings, this.chat, this.user] = [shared.store, origin.settings, origin.chat, origin.user.id];
    this.approve = questions.approverIn(origin.chat);
  }

  get program(): PlatformContext['program'] {
    return this.#shared;
  }

  get thread(): string | undefined {
    return currentSessionOf(this.store, this.chat)?.thread;
  }

  get state(): SessionState {
    const { thread } = this;
    if (!thread) return { ...NO_SESSION };
    return this.#shared.sessions.find(thread)?.state ?? storedState(this.store, sessionAt(this));
  }

  get isAtWork(): boolean {
    return this.state.turns.some(({ status }) => status !== 'unknown');
  }

  get busyMode(): BusyMode {
    return this.chat.busy_mode ?? this.settings.busyMode;
  }

  set busyMode(busy_mode: BusyMode) {
    this.change({ busy_mode });
  }

  /** With no repository of its own, a chat's commands are for the profile's only one, if there is only one. */
  get where(): PlatformContext['where'] {
    const { home } = this.#shared;
    const own = (this.thread && sessionAt(this).repo) || this.chat.repo;
    const [only, another] = own ? [own] : knownRepositories(home).filter(exists);
    return {
      ...{ home: home.root, profile: home.profile ?? undefined, signal: this.#origin.signal, onNotice: this.#onNotice },
      repo: only && !another ? only : this.#folder,
    };
  }

  get #folder(): string {
    const { platform, chat_id } = this.chat;
    return privateFolder(
      this.#shared.home.dir,
      'chats',
      `${platform}-${hashOnce('sha256', Buffer.from(chat_id)).slice(0, 16)}`,
    );
  }

  readonly #onNotice = ({ level, message }: Notice): void => {
    if (level === 'warning') this.print([`⚠️ ${message}`]);
  };

  print(lines: readonly string[]): void {
    this.#lines = this.#lines.concat(lines);
    this.#timer ??= setTimeout(() => this.flush(), GATHER_MS);
  }

  readonly complain = (message: string): void => this.print([`✗ ${message}`]);

  readonly sendFile = (name: string, text: string): void => {
    this.flush();
    this.say({ file: { name, text } });
  };

  say(message: Outgoing, slot?: string): void {
    this.#shared.say(this.chat, redactAll(message, this.#origin.redact), slot);
  }

  flush(): void {
    const text = withSlashCommands(stripVTControlCharacters(this.#lines.splice(0).join('\n'))).trimEnd();
    clearTimeout(this.#timer);
    this.#timer = undefined;
    const hasColumns = /\S {2,}\S|^ {2}| \| /m.test(text);
    try {
      if (text) this.say({ spans: [hasColumns ? block(text) : plain(text)] });
    } catch (error) {
      this.#shared.log('error', this.#shared.explain(error));
    }
  }

  change(change: Partial<StoredChat>): void {
    this.chat = { ...this.chat, ...change };
    saveChat(this.store, this.chat);
  }

  startAfresh(): void {
    if (this.thread) fireReset(this, sessionAt(this));
    setSessionsAside(this.store, this.chat);
  }

  /** A new session, with a tree of its own if the chat has a repository. */
  async #startSession(
    role: ChatSession['role'],
    repo: string | null,
  ): Promise<{ handlers: Handlers; tree: string | null }> {
    const { platform, chat_type } = this.chat;
    const place = repo ? { repo, worktree: true } : { repo: undefined, dir: this.#folder, worktree: false };
    // The user's other conversations are not for a group to read.
    const disabledToolsets = chat_type === 'private' ? undefined : (['session_search'] as const);
    const open = await openSession(
      { ...this.where, ...place, disabledToolsets, platform },
      { source: role === 'aside' ? 'background' : platform },
    );
    const [{ thread, tree }, handlers] = [open.session, handlersFor(() => {}, this.#shared)];
    try {
      await handOverSession(open, async (created) => handlers.attach({ thread, canApprove: false, created }));
      joinChat(this.store, this.chat, thread, role);
    } finally {
      open.context.store.close();
    }
    if (!repo)
      this.say(
        { spans: [plain('This chat has no repository, so its agent has an empty folder. /repo chooses one.')] },
        'no-repo',
      );
    return { handlers, tree };
  }

  async #attach(): Promise<Handlers> {
    const { thread } = this;
    if (!thread) return (await this.#startSession('own', this.chat.repo)).handlers;
    const handlers = handlersFor(() => {}, this.#shared);
    await handlers.attach({ thread, canApprove: false });
    return handlers;
  }

  async request<M extends Method>(method: M, params: Params<M>): Promise<Result<M>> {
    this.#attached ??= this.#attach();
    return (await this.#attached)[method](params as never) as Result<M>;
  }

  async model(): Promise<ModelConfig> {
    if (!this.thread) await this.request('load', {});
    const [session, variables] = [sessionAt(this), await loadEnvFile(this.#shared.home)];
    return fixedModel(session, fixedSettingsOf(session) as FixedSettings, {}, { settings: this.settings, variables });
  }

  async changeModel(model: ModelConfig): Promise<void> {
    await this.request('configure', { model });
  }

  async submit(prompt: string, mode = this.busyMode): Promise<void> {
    const [{ isAtWork, state }, { key, signal }] = [this, this.#origin];
    if (state.turns.length >= MOST_QUEUED)
      throw new HermesError('busy', `${MOST_QUEUED} messages are waiting already.`);
    this.#attached ??= this.#attach();
    await this.#attached;
    signal.throwIfAborted();
    await this.request('submit', { prompt, key, mode });
    if (isAtWork && mode === 'queue') this.print(['Queued behind the running turn.']);
  }

  async startInBackground(prompt: string): Promise<string | null> {
    const { handlers, tree } = await this.#startSession(
      'aside',
      (this.thread && sessionAt(this).repo) || this.chat.repo,
    );
    this.#attached = Promise.resolve(handlers);
    await handlers.submit({ prompt, key: this.#origin.key });
    return tree;
  }

  /** Background tasks are stopped only when nothing else runs. */
  async stop(): Promise<boolean> {
    const [{ sessions }, { thread }, hadOthers] = [this.#shared, this, this.#origin.stopOthers()];
    const running = sessionsOf(this.store, this.chat).filter((one) => {
      const { turns = [], background = [] } = sessions.find(one.thread)?.state ?? {};
      return turns[0] ? one.thread === thread || isTurnOfChat(one, turns[0].key) : background.length > 0;
    });
    const own = running.filter((one) => one.thread === thread);
    for (const one of own.length > 0 || hadOthers ? own : running) sessions.find(one.thread)?.stop({});
    return hadOthers || running.length > 0;
  }

  answer(kind: 'approval' | 'question', text: string): void {
    const [only, another] = this.#questions.shownIn(this.chat, kind);
    if (!only) throw new HermesError('usage', `No ${kind} is waiting.`);
    if (another) throw new HermesError('usage', `More than one ${kind} is waiting, so use the buttons.`);
    this.#answering = this.#questions
      .answer(only, text, this.#origin.user.name)
      .catch((error: unknown) => this.complain(this.#shared.explain(error)));
  }

  wake(): Promise<void> {
    return this.#shared.wake();
  }

  /** Never cancels a turn. */
  async close(): Promise<void> {
    await this.#answering;
    await (await this.#attached?.catch(() => undefined))?.detach({ keepSession: true });
  }
}
