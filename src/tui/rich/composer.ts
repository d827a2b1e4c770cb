/** Where the user types: the library's editor, with pastes kept whole and a list of completions. */
import { count, printableLine } from '../../base/text.js';
import { Editor, matchesKey, type ProcessTerminal, TUI } from '../library.js';
import { paint } from '../output.js';
import { parseCommand } from '../slash/table.js';
import { type Suggestion, sharedStart, suggestCommands, suggestPaths } from './completion.js';
import { drawChoices, moved } from './list.js';

const INLINE_CHARS = 800;
const MARKER = /\[pasted #\d+: [^\]]*\]/g;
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
  readonly #editor: Editor;
  /** By the marker that stands for each. The editor would turn their tabs into spaces, and is slow on a long text. */
  readonly #pastes = new Map<string, string>();
  #menu: { items: Suggestion[]; at: number; isTouched: boolean } | undefined;

  constructor(terminal: ProcessTerminal, history: readonly string[], onSubmit: (draft: Draft) => void) {
    this.#editor = new Editor(new TUI(terminal), THEME);
    for (const text of history) this.#editor.addToHistory(this.fold(text));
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
      isLiteral: shown.startsWith('[pasted #'),
    };
  }

  /** The text itself if the editor can hold it as it is, and otherwise a marker. */
  fold(text: string, mostLines = 10): string {
    let lines = 1;
    for (let at = text.indexOf('\n'); at >= 0 && at < text.length - 1; at = text.indexOf('\n', at + 1)) lines++;
    if (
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
    this.#offer(this.shown === this.#beforeCursor ? suggestCommands(this.shown) : []);
  }

  onKey(key: string): void {
    const [menu, before] = [this.#menu, this.shown];
    const at = menu && moved(key, menu.at, menu.items.length);
    if (menu && at !== undefined) return void Object.assign(menu, { at, isTouched: true });
    const isHalfCommand = (): boolean => /^\/\w*$/.test(before) && !parseCommand(before)?.command;
    if (menu && matchesKey(key, 'enter') && (menu.isTouched || isHalfCommand())) return void this.complete('', false);
    this.#menu = undefined;
    // The library knows Alt+Enter and Ctrl+J only as a terminal with no extended keys sends them.
    const isNewLine = (['alt+enter', 'ctrl+j', 'ctrl+enter'] as const).some((name) => matchesKey(key, name));
    this.#editor.handleInput(isNewLine ? '\n' : key);
    const after = this.shown;
    if (after === before || after === '' || moved(key, 0, 1) !== undefined) return;
    // A marker is deleted whole, and nothing can be typed into it.
    const broken = before.match(MARKER)?.find((marker) => this.#pastes.has(marker) && !after.includes(marker));
    if (broken && Math.abs(after.length - before.length) < broken.length)
      this.shown = after.length < before.length ? before.replace(broken, '') : before;
    else this.#offerCommands();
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
