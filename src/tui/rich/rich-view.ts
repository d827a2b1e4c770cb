/** The dock, and what each key does. */

import { setTimeout as sleep } from 'node:timers/promises';
import { markerFor } from '../../agent/images.js';
import { count, size } from '../../base/text.js';
import { MAX_PROMPT_BYTES } from '../../config/limits.js';
import { recentPrompts } from '../../session/figures.js';
import type { Chat } from '../chat/chat.js';
import { matchesKey } from '../library.js';
import type { Choice, Controls, View } from '../view.js';
import { Composer } from './composer.js';
import { type Activity, activityLine, rule, SPIN_MS, statusLine, unfinishedLines, workLines } from './dock.js';
import type { Monitor } from './monitor.js';
import { PASTE_END, PASTE_START } from './pastes.js';
import { Picker } from './picker.js';
import { Screen } from './screen.js';
import { statusBar, unknownFields } from './status-bar.js';

const WHILE_BUSY = {
  interrupt: 'type to redirect this turn',
  steer: 'type to steer this turn',
  queue: 'type to queue the next turn',
};

export class RichView implements View {
  readonly echoes = false;
  readonly #chat: Chat;
  readonly #controls: Controls;
  readonly #screen: Screen;
  readonly #composer: Composer;
  /** In memory only, since a draft may hold a secret. Newest first. */
  #stash: (Choice & { images: string[] })[] = [];
  #picker: Pick<Picker<Choice>, 'onKey' | 'draw' | 'cancel'> | undefined;
  #monitor: Monitor | undefined;
  #isFolded = false;
  #isClosed = false;
  #lastKey = '';
  #spinning: NodeJS.Timeout | undefined;

  constructor(chat: Chat, controls: Controls) {
    [this.#chat, this.#controls] = [chat, controls];
    this.#screen = new Screen({
      onKey: (key) => {
        this.#onKey(key);
        this.#lastKey = key;
      },
      onEnd: () => controls.leave('closed'),
      draw: (width, height) =>
        this.#monitor
          ? { lines: this.#monitor.draw(width, height), isPage: true }
          : { lines: this.#dock(width, height) },
    });
    this.#composer = new Composer(
      this.#screen.terminal,
      recentPrompts(chat.store),
      (draft) => controls.send(draft),
      () => chat.commands,
    );
    const unknown = unknownFields(chat.display.statusFields);
    if (unknown.length > 0) setImmediate(() => chat.say(`The status bar has no field ${unknown.join(', ')}.`));
  }

  get isLent(): boolean {
    return this.#screen.isLent;
  }

  get hasDraft(): boolean {
    return this.#composer.shown !== '';
  }

  print(lines: readonly string[]): void {
    this.#screen.print(lines);
  }

  refresh(): void {
    this.#screen.refresh();
  }

  #activity(): Activity | undefined {
    const { questions, task, hint, transcript, state, isAtWork } = this.#chat;
    if (hint) return { label: hint };
    if (this.#chat.voice?.activity) return { label: this.#chat.voice.activity };
    if (questions.open) return { label: questions.open.prompt };
    if (task) return task;
    return isAtWork ? { label: transcript.activity, since: Date.now(), ...state.turn } : undefined;
  }

  #dock(width: number, height: number): string[] {
    const { state, figures, backgroundTasks, transcript, isAtWork, busyMode, questions, images } = this.#chat;
    const activity = this.#activity();
    clearTimeout(this.#spinning);
    if (activity?.since !== undefined) this.#spinning = setTimeout(() => this.refresh(), SPIN_MS).unref();
    const room = Math.max(1, Math.min(8, Math.floor(height / 4)));
    const placeholder = questions.open
      ? 'type your answer, then Enter'
      : isAtWork
        ? `${WHILE_BUSY[busyMode]}${width >= 60 ? ' · Tab queues it for after' : ''}`
        : '';
    const { lines, more } = this.#composer.draw(width, placeholder);
    const keys = isAtWork ? `enter ${busyMode} · tab queue · ctrl+c stop` : '/help · ctrl+t monitor';
    const menu = this.#composer.drawMenu(room);
    const badges = {
      ...{ background: backgroundTasks.running.length + state.background.length, stashed: this.#stash.length, keys },
      ...{
        goalTurns: state.standing.find(({ kind }) => kind === 'goal')?.turns_left ?? undefined,
        pace: transcript.pace,
      },
    };
    const { isClassic, statusFields } = this.#chat.display;
    const status =
      isClassic || statusFields
        ? statusBar(width, { ...figures, ...badges, title: state.title }, statusFields)
        : statusLine(width, figures, badges);
    const below = [
      ...workLines(state, backgroundTasks.running, width, this.#isFolded ? 0 : room),
      ...(isClassic ? [status] : []),
      activityLine(width, activity, isClassic ? null : state.title),
      ...(this.#picker?.draw(room) ?? lines),
      rule(width, images.length > 0 ? `📎 ${count(images.length, 'image')}` : '', more),
      ...(menu.length > 0 || isClassic ? menu : [status]),
    ];
    return [...unfinishedLines(transcript.unfinished, width, Math.max(1, (height - below.length) >> 1)), ...below];
  }

  #onKey(key: string): void {
    const [chat, composer] = [this.#chat, this.#composer];
    const is = (...names: Parameters<typeof matchesKey>[1][]): boolean => names.some((name) => matchesKey(key, name));
    const pasted = key.startsWith(PASTE_START) ? key.slice(PASTE_START.length, -PASTE_END.length) : undefined;
    if (!composer.shown) chat.questions.isNewerThanDraft = false;
    if (is('ctrl+z')) chat.inBackground(this.#suspend());
    else if (this.#monitor) this.#monitor.onKey(key, pasted);
    else if (pasted !== undefined) this.#paste(pasted);
    else if (this.#picker) this.#picker.onKey(key);
    else if (is('ctrl+c')) composer.shown ? composer.take() : this.#controls.interrupt();
    else if (is('ctrl+d') && !composer.shown) this.#controls.leave('asked');
    else if (chat.voice?.listens && is(chat.settings.voice.recordKey as 'ctrl+b')) chat.inBackground(this.#dictate());
    else if (is('alt+v', 'ctrl+v')) chat.inBackground(this.#pasteClipboard(is('ctrl+v')));
    else if (is('ctrl+n')) this.#controls.send({ text: '/new' });
    else if (!chat.display.hasMultilineShortcuts && (key === '\n' || is('ctrl+j'))) composer.onKey('\r');
    else if (is('ctrl+s')) this.#park();
    else if (is('ctrl+t', 'f6')) chat.inBackground(this.#watch());
    else if (is('ctrl+r', 'f7')) this.#isFolded = !this.#isFolded;
    else if (is('ctrl+g') || (is('ctrl+e') && matchesKey(this.#lastKey, 'ctrl+x'))) chat.inBackground(this.#edit());
    else if (!is('tab')) composer.onKey(key);
    else if (
      !composer.complete(chat.open.session.cwd, chat.isAtWork) &&
      chat.isAtWork &&
      /^\s*[^\s!/]/.test(composer.shown)
    )
      this.#controls.send({ ...composer.take(), isForLater: true });
  }

  #paste(text: string): void {
    if (Buffer.byteLength(text) <= MAX_PROMPT_BYTES) this.#composer.paste(text);
    else this.#chat.complain(`That paste is over the limit of ${size(MAX_PROMPT_BYTES)}. Save it, and name the file.`);
  }

  async #dictate(): Promise<void> {
    const text = await this.#chat.voice?.toggleRecording();
    if (text) this.#paste(`${/\S$/.test(this.#composer.shown) ? ' ' : ''}${text}`);
    this.refresh();
  }

  async #pasteClipboard(orText: boolean): Promise<void> {
    const { readClipboard } = await import('../chat/clipboard.js');
    const [chat, image] = [this.#chat, await readClipboard('image')];
    if (image.length > 0) chat.images.push(await markerFor(chat.open.home, "the clipboard's image", () => image));
    else if (orText) this.#paste(String(await readClipboard('text')));
    else chat.say('The clipboard holds no image.');
    this.refresh();
  }

  #park(): void {
    const composer = this.#composer;
    const drop = (draft: Choice): void => {
      this.#stash = this.#stash.filter((one) => one !== draft);
    };
    const restore = (draft?: Choice): void => {
      this.#picker = undefined;
      if (!draft) return;
      this.#chat.images.push(...(this.#stash.find((one) => one === draft)?.images ?? []));
      drop(draft);
      composer.shown += draft.label;
    };
    if (composer.shown) {
      this.#stash.unshift({ label: composer.shown, images: this.#chat.images.splice(0) });
      composer.shown = '';
    } else if (this.#stash.length > 1) this.#picker = new Picker('Drafts', this.#stash, restore, drop);
    else restore(this.#stash[0]);
  }

  pick<T extends Choice>(title: string, choices: readonly T[], signal: AbortSignal): Promise<T | undefined> {
    return new Promise((resolve) => {
      const picker = new Picker(title, choices, (choice) => {
        if (this.#picker === picker) this.#picker = undefined;
        resolve(choice);
      });
      signal.addEventListener('abort', () => picker.cancel());
      this.#picker = picker;
      this.refresh();
    });
  }

  lend<T>(work: () => Promise<T>): Promise<T> {
    return this.#screen.lend(work);
  }

  #suspend(): Promise<void> {
    return this.#screen.lend(async () => {
      process.stdout.write('Suspended. `fg` brings it back, and a running turn goes on meanwhile.\n');
      process.kill(0, 'SIGTSTP');
      // This ends once we are continued, or at once where there is no shell to do that.
      await sleep(50);
    });
  }

  async #edit(): Promise<void> {
    const { text: before, isLiteral } = this.#composer.unfold();
    const { text, isDone, keptIn } = await this.#screen.lend(async () =>
      (await import('./external-editor.js')).editElsewhere(before, () => this.#isClosed),
    );
    if (keptIn) return this.#chat.say(`Not sent: what you wrote is in ${keptIn}`);
    if (!isDone) this.#chat.complain('The editor failed, so nothing was sent.');
    if (text.trim() === before.trim()) return;
    this.#composer.shown = this.#composer.fold(text.trimEnd(), 10, isLiteral || !/^\s*[!/]/.test(before));
    if (isDone && text.trim()) this.#controls.send(this.#composer.take());
  }

  async #watch(): Promise<void> {
    const { Monitor } = await import('./monitor.js');
    if (this.#monitor) return;
    this.#monitor = new Monitor(this.#chat, this.#controls, this.#screen.terminal);
    await this.#monitor.run().finally(() => {
      this.#monitor = undefined;
      this.refresh();
    });
  }

  get unsent(): string[] {
    return [this.#composer.shown, ...this.#stash.map(({ label }) => label)].map(
      (shown) => this.#composer.unfold(shown).text,
    );
  }

  async close(): Promise<void> {
    this.#isClosed = true;
    this.#monitor?.close();
    await this.#screen.close();
  }
}
