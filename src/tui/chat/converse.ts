/** An interactive session, from its banner to its farewell. What is typed is dealt with in order, and never dropped. */

import { setTimeout as sleep } from 'node:timers/promises';
import { markerForFile } from '../../agent/images.js';
import { randomHex } from '../../base/files.js';
import { printable } from '../../base/text.js';
import { resolveHome } from '../../config/home.js';
import { type Launch, type OpenSession, openSession, type SessionChoice } from '../../conversation/open-session.js';
import { connectToGateway, GatewayLost } from '../../gateway/client.js';
import type { Program } from '../../gateway/control.js';
import { isRich, paint, say, useSkin, writeError } from '../../print/output.js';
import { runsAtTerminal, type SlashCommand } from '../slash/command.js';
import { describeAttached } from '../slash/display-commands.js';
import { COMMANDS, commandsAt, dispatch, interpret, parseCommand } from '../slash/table.js';
import type { Controls, Typed, View } from '../view.js';
import { farewell } from './banner.js';
import { Chat } from './chat.js';
import { takeLeave } from './leaving.js';
import { enter, type Link, link } from './link.js';
import { YES_OR_NO } from './questions.js';
import { excerpt, led } from './rows.js';

const INTERRUPTED = 130;
const BUSY_HINT = 'busy-hint-shown';
const TWICE_MS = 2000;
const LOOK_MS = 500;
const SETTLE_MS = 100;

export interface Host {
  program: Program;
  signal: AbortSignal;
  /** From then on, signals go to the handler. */
  divert(handler: (signal: NodeJS.Signals) => void): void;
}

type OpenView = (chat: Chat, controls: Controls) => View;

async function chooseView(): Promise<OpenView> {
  if (!isRich(process.stdout)) return (await import('../plain-view.js')).openPlainView;
  const { RichView } = await import('../rich/rich-view.js');
  return (chat, controls) => new RichView(chat, controls);
}

/** Returns the exit code. */
export async function converse(
  options: SessionChoice & { verbose?: boolean; compact?: boolean; images?: string[] },
  launch: Launch,
  host: Host,
): Promise<number> {
  const { program } = host;
  const images = await Promise.all((options.images ?? []).map((file) => markerForFile(resolveHome(options), file)));
  const early = connectToGateway(resolveHome(options), program.version).catch(() => undefined);
  const open = await openSession(options, { ...launch, source: 'interactive' }).catch(async (error: unknown) => {
    (await early)?.close();
    throw error;
  });
  // The view loads while the gateway opens the session.
  const linking = enter(open, { program, onNotice: options.onNotice, client: await early });
  const [first, openView] = await Promise.all([linking, sleep(1).then(chooseView)]);
  const terminal = new Terminal(open, first, {
    ...host,
    launch,
    openView,
    profile: options.profile,
    isCompact: options.compact,
  });
  terminal.chat.images.push(...images);
  if (options.verbose) terminal.chat.transcript.verbosity = 'verbose';
  return terminal.run(first);
}

class Terminal implements Controls {
  readonly chat: Chat;
  readonly #since = Date.now();
  /** A prompt keeps its key, so that it can be sent again safely. */
  readonly #typed: (Typed & { key: string })[] = [];
  #leaving: 'asked' | 'closed' | undefined;
  #exitCode = 0;
  #pressedAt = 0;
  #wake = (): void => {};

  constructor(
    open: OpenSession,
    first: Link,
    host: Host & { launch: Launch; openView: OpenView; profile?: string; isCompact?: boolean },
  ) {
    this.chat = new Chat(open, first, { ...host, controls: this, openView: (chat) => host.openView(chat, this) });
    const onSignal = (name?: NodeJS.Signals): void => {
      if (this.chat.view.isLent && (name === 'SIGINT' || name === 'SIGQUIT')) return;
      if (name === 'SIGINT') this.interrupt();
      else this.leave('closed', INTERRUPTED);
    };
    host.divert(onSignal);
    if (host.signal.aborted) onSignal();
  }

  send(typed: Typed): void {
    const { chat } = this;
    const text = typed.text.trim();
    const [question, call] = [chat.questions.open, typed.isLiteral ? undefined : parseCommand(text)];
    const isCommand = call !== undefined || (!typed.isLiteral && text.startsWith('!'));
    const isStale = question !== undefined && chat.questions.isNewerThanDraft;
    chat.questions.isNewerThanDraft = false;
    if (isStale && (YES_OR_NO.test(text) || /^\/(approve|answer)\b/i.test(text)))
      chat.say(`Not sent, as you began it before this question came: ${text}`);
    else if (question && !isStale && !isCommand && !typed.isForLater && question.takes.test(text))
      question.settle(text);
    else if (call?.command?.midTurn === 'at-once') {
      this.#echo(text);
      chat.inBackground(dispatch(call, chat));
    } else if (question?.kind === 'choice') chat.say(`Not sent: ${text}`);
    else if (text) this.#typed.push({ ...typed, key: randomHex(24) });
    chat.view.refresh();
    this.#wake();
  }

  #echo(text: string): void {
    if (!this.chat.view.echoes)
      this.chat.print([
        '',
        ...led(
          '❯',
          'dim',
          excerpt(text, 5).map((line) => paint('dim', line)),
        ),
      ]);
  }

  interrupt(): void {
    const { chat } = this;
    const [isSecond, { task }] = [Date.now() - this.#pressedAt < TWICE_MS, chat];
    this.#pressedAt = Date.now();
    if (chat.voice?.stop()) return;
    if (isSecond && this.#leaving) process.exit(INTERRUPTED);
    if (isSecond) this.leave('asked', INTERRUPTED);
    else if (task) task.stop.abort(new Error('Stopped.'));
    else if (chat.isAtWork) chat.inBackground(chat.request('stop', {}));
    else if (chat.questions.open?.kind === 'approval') chat.questions.open.settle('no');
    else chat.say('Press Ctrl+C again to leave.');
  }

  leave(how: 'asked' | 'closed', exitCode = this.#exitCode): void {
    this.#exitCode = exitCode;
    this.#leaving = this.#leaving === 'closed' ? 'closed' : how;
    this.chat.task?.stop.abort(new Error('Stopped.'));
    this.#wake();
  }

  async run(first: Link): Promise<number> {
    const { chat } = this;
    const lastWords = (): void => {
      for (const text of [...this.#typed.map((one) => one.text), ...chat.view.unsent])
        if (text.trim()) writeError(`Not sent: ${printable(text)}\n`);
      for (const line of farewell(chat.open, this.#since)) say(line);
    };
    // For a Ctrl+C that does not wait.
    process.once('exit', lastWords);
    try {
      const { skin = 'default' } = chat.display;
      const hasSkin = useSkin(skin);
      chat.adopt(chat.open, first, 'banner', 'recap');
      if (!hasSkin) chat.say(`There is no skin "${skin}". /skin lists them.`);
      if (chat.images.length > 0) chat.say(describeAttached(chat));
      if (chat.view.echoes) chat.say('Type a prompt, or /help. Ctrl+C stops a turn, and Ctrl+D leaves.');
      // For completion, which can wait until the prompt has been drawn.
      void sleep(SETTLE_MS, undefined, { signal: chat.leaving.signal }).then(
        () => this.#findCommands(false),
        () => {},
      );
      await this.#converse();
      await chat.perform('Leaving', () => takeLeave(chat, () => this.#leaving === 'asked'));
    } finally {
      chat.leaving.abort();
      for (const one of chat.backgroundTasks.running) one.forget();
      chat.remote.client.close();
      await chat.view.close();
      process.off('exit', lastWords);
      lastWords();
      chat.store.close();
    }
    return this.#exitCode;
  }

  async #converse(): Promise<void> {
    const { chat } = this;
    for (let watched: unknown; ; ) {
      const [{ client }, [typed]] = [chat.remote, this.#typed];
      if (watched !== client) void client.closed.then(() => this.#wake());
      watched = client;
      if (this.#leaving && (!typed || client.isClosed)) return;
      if (client.isClosed) await this.#reconnect();
      else if (!typed) await this.#woken();
      else if (await this.#handle(typed)) this.#typed.shift();
    }
  }

  #woken(): Promise<void> {
    this.chat.view.refresh();
    return new Promise((resolve) => {
      this.#wake = resolve;
    });
  }

  /** One that was stopped on purpose is started again only for something that the user types. */
  async #reconnect(): Promise<void> {
    const { chat } = this;
    const [{ home }, { stopping }] = [chat.open, chat.remote.client];
    let client: Awaited<ReturnType<typeof connectToGateway>>;
    chat.transcript.reset();
    chat.say(
      stopping
        ? 'The gateway was stopped. Start it, or send a message, to go on.'
        : 'Lost the gateway. Connecting again.',
    );
    chat.hint = stopping ? 'The gateway is stopped' : 'Connecting';
    try {
      while (stopping && !client && this.#typed.length === 0) {
        await Promise.race([this.#woken(), sleep(LOOK_MS)]);
        if (this.#leaving) return;
        client = await connectToGateway(home, chat.setting.program.version);
      }
      chat.open.context.model = await chat.model();
      chat.adopt(chat.open, await link(chat.open, { ...chat.linking, client }));
      chat.say('Connected.');
    } catch (error) {
      // A gateway that is on its way out may still have answered.
      if (!(error instanceof GatewayLost) && !client?.stopping) throw error;
      await sleep(LOOK_MS);
    } finally {
      chat.hint = undefined;
    }
  }

  /** Anew each time, since the session may have moved, or a skill been added. */
  async #findCommands(isQuiet = true): Promise<readonly SlashCommand[]> {
    const commands = await commandsAt(this.chat, isQuiet).catch(() => COMMANDS);
    this.chat.commands = commands.filter(runsAtTerminal);
    return commands;
  }

  #hintAtBusy(): void {
    const { store, busyMode } = this.chat;
    if (store.recall(BUSY_HINT)) return;
    store.remember(BUSY_HINT, true);
    this.chat.say(`A message during a turn will ${busyMode}. /busy changes that.`);
  }

  /** False if it has to be tried again on a new connection. */
  async #handle({ text, key, isLiteral, isForLater }: Typed & { key: string }): Promise<boolean> {
    const { chat } = this;
    const [line, { client }] = [text.trim(), chat.remote];
    const meant = isLiteral || !line.startsWith('/') ? text : interpret(line, await this.#findCommands());
    const [call, prompt] = typeof meant === 'string' ? [undefined, meant] : [meant, meant.text];
    const asked = call?.command?.sendsAs?.(prompt);
    const isPrompt = call ? asked !== undefined : isLiteral || !line.startsWith('!');
    try {
      if (isPrompt) {
        const [mode, [first]] = [asked ?? (isForLater ? 'queue' : chat.busyMode), chat.state.turns];
        const whole = [prompt, ...chat.images].join('\n');
        if (chat.view.echoes) chat.transcript.echoed.add(whole);
        chat.isSending = true;
        await chat.request('submit', { prompt: whole, key, mode }).finally(() => {
          chat.isSending = false;
        });
        chat.images.length = 0;
        if (first?.status === 'running' && !asked && !isForLater) this.#hintAtBusy();
        if (first?.status === 'unknown' || (first && mode === 'queue' && (asked || chat.view.echoes)))
          chat.say('It is queued behind that turn.');
        else if (first && asked) chat.say('The agent reads it before its next reply.');
      } else if (this.#leaving === 'closed') chat.say(`Not run: ${line}`);
      else {
        this.#echo(line);
        await chat.perform(line, async () =>
          call
            ? dispatch(call, chat)
            : (await import('./shell-command.js')).runShellCommand(chat, line.slice(1).trim()),
        );
      }
    } catch (error) {
      if (isPrompt && (error instanceof GatewayLost || client.stopping)) return false;
      chat.complain(error);
    }
    return true;
  }
}
