/** Where the user types: the library's editor, with pastes kept whole and a list of completions. */

import { count, printableLine } from '../../base/text.js';
import { paint } from '../../print/output.js';
import { Editor, matchesKey, type ProcessTerminal, TUI } from '../library.js';
import type { CommandOutline } from '../slash/outline.js';
import { type Suggestion, sharedStart, suggestCommands, suggestPaths } from './completion.js';
import { drawChoices, moved } from './list.js';

const INLINE_CHARS = 800;
const MARKER = /\[pasted #\d+: [^\]]*\]/g;
const [RIGHT, UNDO] = ['\x1b[C', '\x1f'];
const same = (text: string): string => text;
const THEME = {
  borderColor: same,
  selectList: { selectedPrefix: same, selectedText: same, description: same, scrollInfo: same, noMatch: same },
};

export interface Draft {
  text: string;
  /** It starts with a paste, so a `/` or `!` at its start is no command. */
  isLiteral: boolean;
}

export class Composer {
  readonly commands: () => readonly CommandOutline[] | undefined;
  readonly #editor: Editor;
  /** By the marker that stands for each. The editor would turn their tabs into spaces, and is slow on a long text. */
  readonly #pastes = new Map<string, string>();
  #menu: { items: Suggestion[]; at: number; isTouched: boolean } | undefined;

  constructor(
    terminal: ProcessTerminal,
    history: readonly string[],
    onSubmit: (draft: Draft) => void,
    commands: Composer['commands'],
  ) {
    this.commands = commands;
    this.#editor = new Editor(new TUI(terminal), THEME);
    for (const text of history) this.#editor.addToHistory(this.fold(text, 10, true));
    this.#editor.onSubmit = (shown) => {
      this.#editor.addToHistory(shown);
      onSubmit(this.unfold(shown));
    };
  }

  /** As the user sees it, with a marker for each paste. */
  get shown(): string {
    return this.#editor.getText();
  }

  set shown(text: string) {
    this.#menu = undefined;
    this.#editor.setText(text);
  }

  unfold(shown = this.shown): Draft {
    return {
      text: shown.replace(MARKER, (marker) => this.#pastes.get(marker) ?? marker),
      isLiteral: shown.trimStart().startsWith('[pasted #'),
    };
  }

  /** The text itself if the editor can hold it as it is, and otherwise a marker. A prompt must not come back as a command. */
  fold(text: string, mostLines: number, isPrompt = false): string {
    let lines = 1;
    for (let at = text.indexOf('\n'); at >= 0 && at < text.length - 1; at = text.indexOf('\n', at + 1)) lines++;
    if (
      !(isPrompt && /^\s*[!/]/.test(text)) &&
      text.length <= INLINE_CHARS &&
      lines <= mostLines &&
      text.split('\n').every((line) => printableLine(line) === line)
    )
      return text;
    const marker = `[pasted #${this.#pastes.size + 1}: ${count(lines, 'line')}, ${String(text.length).replace(/\B(?=(\d{3})+$)/g, ',')} chars]`;
    this.#pastes.set(marker, text);
    return marker;
  }

  /** Empties it. The Up key brings it back. */
  take(): Draft {
    const draft = this.unfold(this.shown.trim());
    this.#editor.addToHistory(this.shown);
    this.shown = '';
    return draft;
  }

  paste(text: string): void {
    this.#menu = undefined;
    const { line, col } = this.#editor.getCursor();
    for (const { index, 0: marker } of this.#editor.getLines()[line]?.matchAll(MARKER) ?? [])
      for (let at = col; at > index && at < index + marker.length; at++) this.#editor.handleInput(RIGHT);
    this.#editor.insertTextAtCursor(this.fold(text.replace(/\r\n?/g, '\n'), 1));
  }

  get #beforeCursor(): string {
    const { line, col } = this.#editor.getCursor();
    return this.#editor.getLines()[line]?.slice(0, col) ?? '';
  }

  /** False if there was nothing to add or to offer. With `onlyIfClear`, a plain word is not taken for a path. */
  complete(cwd: string, onlyIfClear: boolean): boolean {
    const typed = this.#beforeCursor;
    if (onlyIfClear && !this.#menu && !/^[!/]/.test(this.shown) && !/(^@|\/)/.test(typed.split(/\s/).at(-1) ?? ''))
      return false;
    const menu = this.#menu;
    const chosen = menu && ((!menu.isTouched && menu.items.find((item) => item.rest)) || menu.items[menu.at]);
    const items = chosen ? [chosen] : suggestPaths(typed, cwd, this.shown.startsWith('!'));
    const rest = sharedStart(items);
    this.#editor.insertTextAtCursor(rest);
    if (items.length > 1) this.#offer(items.map((item) => ({ ...item, rest: item.rest.slice(rest.length) })));
    else this.#offerCommands();
    return rest !== '' || items.length > 1 || chosen !== undefined;
  }

  #offer(items: Suggestion[]): void {
    this.#menu = items.length > 0 ? { items, at: 0, isTouched: false } : undefined;
  }

  #offerCommands(): void {
    this.#offer(this.shown === this.#beforeCursor ? suggestCommands(this.shown, this.commands()) : []);
  }

  onKey(key: string): void {
    const [menu, before] = [this.#menu, this.shown];
    const at = menu && moved(key, menu.at, menu.items.length);
    if (menu && at !== undefined) return void Object.assign(menu, { at, isTouched: true });
    const isHalfCommand = (): boolean =>
      /^\/[\w-]*$/.test(before) && !suggestCommands(before, this.commands()).some(({ rest }) => !rest.trim());
    if (menu && matchesKey(key, 'enter') && (menu.isTouched || isHalfCommand())) return void this.complete('', false);
    this.#menu = undefined;
    // The library knows Alt+Enter and Ctrl+J only as a terminal with no extended keys sends them.
    const isNewLine = (['alt+enter', 'ctrl+j', 'ctrl+enter'] as const).some((name) => matchesKey(key, name));
    this.#editor.handleInput(isNewLine ? '\n' : key);
    const after = this.shown;
    if (after === before || after === '' || moved(key, 0, 1) !== undefined) return;
    const mended = this.#withWholeMarkers(before, after);
    if (mended === after) return void this.#offerCommands();
    // Or undoing would bring the broken one back.
    this.#editor.handleInput(UNDO);
    this.shown = mended;
  }

  /** A marker is deleted whole, and nothing can be typed into it. */
  #withWholeMarkers(before: string, after: string): string {
    const shorter = Math.min(before.length, after.length);
    let [head, tail] = [0, 0];
    while (head < shorter && before[head] === after[head]) head++;
    while (head + tail < shorter && before.at(-1 - tail) === after.at(-1 - tail)) tail++;
    let [from, to] = [head, before.length - tail];
    for (const { index, 0: marker } of before.matchAll(MARKER)) {
      const end = index + marker.length;
      if (!this.#pastes.has(marker) || after.includes(marker) || (from <= index && to >= end)) continue;
      if (head + tail < after.length)
        return after.match(MARKER)?.every((one) => this.#pastes.has(one)) ? after : before;
      [from, to] = [Math.min(from, index), Math.max(to, end)];
    }
    return before.slice(0, from) + after.slice(head, after.length - tail) + before.slice(to);
  }

  /** `more` counts the rows that are out of sight. */
  draw(width: number, placeholder: string): { lines: string[]; more: string } {
    const [top = '', ...rest] = this.#editor.render(Math.max(width - 2, 4));
    const more = [top, rest.pop() ?? ''].flatMap((rule) => /[↑↓] \d+/.exec(rule) ?? []).join(' ');
    const hint = this.shown ? '' : paint('dim', placeholder);
    return { lines: rest.map((line, row) => `${row === 0 ? paint('cyan', '❯') : ' '} ${line.trimEnd()}${hint}`), more };
  }

  drawMenu(room: number): string[] {
    return this.#menu ? drawChoices(this.#menu.items, this.#menu.at, room) : [];
  }
}
