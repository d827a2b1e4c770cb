/** Stores what people write, and deals with it: in order within a chat, except for what must act at once. */
import { setTimeout as sleep } from 'node:timers/promises';
import { HermesError } from '../base/errors.js';
import { nameOfTarget, type Platform, type PlatformSettings } from '../config/platforms.js';
import { loadRedactor } from '../extension/secrets.js';
import type { Adapter, Incoming } from '../platforms/adapter.js';
import type { Redact } from '../process/secrets.js';
import {
  currentSessionOf,
  findChat,
  hasTurnWithKey,
  keyOfMessage,
  noteChat,
  type StoredChat,
} from '../session/chats.js';
import { markDone, markStarted, type ReceivedMessage, storeMessage, unfinishedMessages } from '../session/inbox.js';
import { plain } from '../session/outbox.js';
import { YES_OR_NO } from '../tui/chat/questions.js';
import { commandsAt, interpret, parseCommand } from '../tui/slash/table.js';
import { isAllowed, offerPairing } from './access.js';
import { promptWithAttachments } from './attachments.js';
import { ChatContext, type Origin } from './chat-context.js';
import { CHOICE, type ChatQuestions } from './questions.js';
import { runCommand } from './run-command.js';
import { type Shared, settingsOrDefaults } from './shared.js';

/** A command that may run beside a turn, such as `/send`, holds up its chat no longer than this. */
const HOLD_MS = 3000;

interface UnderWay {
  chat: string;
  stop: AbortController;
  ended: Promise<void>;
}

export class Messages {
  readonly #shared: Shared;
  readonly #questions: ChatQuestions;
  readonly #connectionOf: (platform: Platform) => { adapter: Promise<Adapter> } | undefined;
  readonly #underWay = new Map<number, UnderWay>();
  /** Of each chat: settles when its next message may begin. */
  readonly #lines = new Map<string, Promise<unknown>>();

  constructor(
    shared: Shared,
    questions: ChatQuestions,
    connectionOf: (platform: Platform) => { adapter: Promise<Adapter> } | undefined,
  ) {
    [this.#shared, this.#questions, this.#connectionOf] = [shared, questions, connectionOf];
  }

  /** Once this resolves, the message is stored or is of no concern. */
  async receive(settings: PlatformSettings, message: Incoming): Promise<void> {
    const [{ store, say }, { platform }, { chat, user, attachments = [] }] = [this.#shared, settings, message];
    if (!isAllowed(this.#shared, settings, user.id)) return offerPairing(this.#shared, settings, message);
    const address = { platform, chat_id: chat.id, chat_type: chat.type };
    const above =
      chat.parent && !findChat(store, address) && currentSessionOf(store, { platform, chat_id: chat.parent });
    const tree = above && store.tipOf(above.thread)?.tree;
    if (tree)
      say(address, {
        spans: [
          plain(`This thread is a conversation of its own. To go on with ${tree}, write outside it, or use /send.`),
        ],
      });
    noteChat(store, address, chat.parent);
    const redact = await this.#redactorOf(findChat(store, address) as StoredChat);
    const text = redact(message.text.toWellFormed()) || (attachments.length > 0 ? '' : '/help');
    const stored = storeMessage(store, { ...address, event_id: message.id, user_id: user.id, text, attachments });
    if (stored) this.#begin(stored, user.name);
  }

  /** Those that an earlier gateway left. */
  takeUpStored(): void {
    for (const message of unfinishedMessages(this.#shared.store))
      if (!this.#underWay.has(message.id) && this.#connectionOf(message.platform))
        this.#begin(message, message.user_id);
  }

  async ended(): Promise<void> {
    await Promise.all([...this.#underWay.values()].map(({ ended }) => ended));
  }

  async #redactorOf(chat: StoredChat): Promise<Redact> {
    const { home, store } = this.#shared;
    const settings = await settingsOrDefaults(home);
    const session = store.tipOf(currentSessionOf(store, chat)?.thread ?? '');
    return loadRedactor(
      { home, settings },
      { dirs: [chat.repo ?? [], session?.repo ?? [], session?.dir ?? []].flat() },
    );
  }

  /** The command that it is, if it answers something. A plain message answers only the chat's own agent. */
  #asAnswer({ text, attachments, ...chat }: ReceivedMessage): string | undefined {
    const isAsked = (kind: 'approval' | 'question'): boolean =>
      this.#questions.shownIn(chat, kind).some(({ lane }) => !lane);
    if (parseCommand(text) || attachments.length > 0) return undefined;
    if (YES_OR_NO.test(text) && isAsked('approval')) return `/approve ${text}`;
    return isAsked('question') ? `/answer ${text}` : undefined;
  }

  #begin(stored: ReceivedMessage, userName: string): void {
    if (this.#shared.stopping.aborted) return;
    const [chat, stop] = [nameOfTarget(stored), new AbortController()];
    const message = { ...stored, text: this.#asAnswer(stored) ?? stored.text };
    const isAtOnce = CHOICE.test(message.text) || parseCommand(message.text)?.command?.midTurn === 'at-once';
    let release = (): void => {};
    const released = new Promise<void>((resolve) => {
      release = resolve;
    });
    const stopOthers = (): boolean => {
      const others = [...this.#underWay].filter(([id, one]) => one.chat === chat && id < stored.id);
      for (const [, other] of others) other.stop.abort(new HermesError('failed', 'Stopped.'));
      return others.length > 0;
    };
    const signal = AbortSignal.any([stop.signal, this.#shared.stopping]);
    const origin = { user: { id: stored.user_id, name: userName }, key: keyOfMessage(stored.id), signal, stopOthers };
    const ended = Promise.resolve(isAtOnce ? undefined : this.#lines.get(chat))
      .then(() => this.#dealWith(message, origin, release))
      .catch((error: unknown) =>
        this.#shared.log('error', `A message of ${chat} has to wait: ${this.#shared.explain(error)}`),
      )
      .finally(() => {
        this.#underWay.delete(stored.id);
        if (this.#lines.get(chat) === released) this.#lines.delete(chat);
        release();
      });
    this.#underWay.set(stored.id, { chat, stop, ended });
    if (!isAtOnce) this.#lines.set(chat, released);
  }

  async #dealWith(
    message: ReceivedMessage,
    origin: Omit<Origin, 'chat' | 'settings' | 'redact'>,
    release: () => void,
  ): Promise<void> {
    const { store, home, say, explain, stopping } = this.#shared;
    if (stopping.aborted) return;
    let context: ChatContext | undefined;
    let problem: string | undefined;
    try {
      const chat = findChat(store, message) as StoredChat;
      const [settings, redact] = await Promise.all([settingsOrDefaults(home), this.#redactorOf(chat)]);
      context = new ChatContext(this.#shared, this.#questions, { ...origin, chat, settings, redact });
      if (!hasTurnWithKey(store, message, origin.key))
        await this.#carryOut(message, context, origin.user.name, release);
    } catch (error) {
      const lacksRepo = error instanceof HermesError && error.code === 'not-a-repository';
      const gone = context?.chat.repo
        ? `${context.chat.repo} is no repository any more`
        : 'This chat has no repository';
      problem = lacksRepo ? `${gone}. Choose one with /repo.` : explain(error);
      if (!parseCommand(message.text)) problem = `Not passed to the agent. ${problem}`;
    }
    // What the gateway's stop has cut short is taken up at its next start.
    if (!problem || !stopping.aborted)
      store.atomically(() => {
        if (problem && context) context.complain(problem);
        else if (problem) say(message, { spans: [plain(`✗ ${problem}`)] });
        context?.flush();
        markDone(store, message.id);
      });
    await context?.close();
  }

  async #carryOut(message: ReceivedMessage, context: ChatContext, who: string, release: () => void): Promise<void> {
    const [{ store, home, sessions }, { text, attachments }, { signal }] = [this.#shared, message, context.where];
    if (message.status === 'started')
      throw new HermesError('failed', `The gateway stopped during ${text.split(/\s/, 1)[0]}, which is not run again.`, {
        hint: '/lanes shows how things stand.',
      });
    signal.throwIfAborted();
    const [, question, place] = CHOICE.exec(text) ?? [];
    if (question) return this.#questions.choose(message, question, Number(place), who);
    if (/^!\s*[\w./~]/.test(text))
      throw new HermesError('usage', 'A chat takes no shell commands. Ask the agent to run it.');
    const waiting = this.#questions
      .in(message)
      .find(
        ({ lane, kind, choices }) =>
          lane &&
          (kind === 'approval'
            ? YES_OR_NO.test(text)
            : choices.some((choice, at) => [choice.toLowerCase(), String(at + 1)].includes(text.toLowerCase()))),
      );
    if (waiting)
      throw new HermesError('usage', `That may be meant for ${waiting.lane}.`, {
        hint: `Use its buttons, or ${waiting.kind === 'approval' ? '/approve or /deny' : '/answer'}. For this chat's agent, say a little more.`,
      });
    const meant = text.startsWith('/') ? interpret(text, await commandsAt(context)) : text;
    const mode = typeof meant === 'string' ? context.busyMode : meant.command?.sendsAs?.(meant.text);
    const withFiles = async (words: string): Promise<string> => {
      const adapter = attachments.length > 0 && (await this.#connectionOf(message.platform)?.adapter);
      const onHeard = (heard: string): void => context.say({ spans: [plain(`🎤 ${heard}`)] }, `heard-${message.id}`);
      return adapter
        ? promptWithAttachments({ home, settings: context.settings, signal, onHeard }, adapter, {
            ...message,
            text: words,
          })
        : words;
    };
    if (typeof meant === 'string' || mode)
      return context.submit(await withFiles(typeof meant === 'string' ? meant : meant.text), mode);
    const call = {
      ...meant,
      text: /^(bg|send)$/.test(meant.command?.name ?? '') ? await withFiles(meant.text) : meant.text,
    };
    if (call.command?.midTurn) void sleep(HOLD_MS, undefined, { ref: false }).then(release);
    else if (context.thread) await sessions.rest(context.thread);
    markStarted(store, message.id);
    await runCommand(call, context);
  }
}
