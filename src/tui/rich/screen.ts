/**
 * The terminal in raw mode. Rows are printed once, unbroken, and are then the terminal's to wrap and to scroll. Only
 * the dock below them is redrawn. The hidden cursor waits at its top, so it can be erased however a resize has broken it.
 */

import { spawn } from 'node:child_process';
import type { Socket } from 'node:net';
import { isKeyRelease, ProcessTerminal, truncateToWidth, visibleWidth } from '../library.js';
import { gatheringPastes } from './pastes.js';

const FRAME_MS = 16;
/** From the second column, since tmux saves to its history what is erased from the top left corner. */
const ERASE = '\r\x1b[C\x1b[J\x1b[2K\r';
const [PAGE_ON, PAGE_OFF] = ['\x1b[?1049h', '\x1b[?1049l'];
const [SHOW_CURSOR, PLAIN_KEYS] = ['\x1b[?25h', '\x1b[>4;0m'];
const UNDO_ALL = `\x1b[J${SHOW_CURSOR}${PLAIN_KEYS}\x1b[<u\x1b[?2004l`;

export interface Scene {
  onKey(key: string): void;
  /** The terminal has closed. */
  onEnd(): void;
  /** With `isPage`, the lines take the whole screen, and rows wait until they no longer do. */
  draw(width: number, height: number): { lines: string[]; isPage?: boolean };
}

export const clip = (line: string, width: number): string =>
  visibleWidth(line) > width ? truncateToWidth(line, width, '…') : line;

/** Prints the last line that it was sent once this process is gone, as it is after a SIGKILL. */
function startUndertaker(): (lastWords: string) => void {
  const script = 'while IFS= read -r line; do last=$line; done; printf %s "$last"';
  const child = spawn('/bin/sh', ['-c', script], {
    stdio: ['pipe', 'inherit', 'ignore'],
    detached: true,
    cwd: '/',
    env: {},
  });
  child.on('error', () => {}).unref();
  (child.stdin as Socket | null)?.on('error', () => {}).unref();
  return (lastWords) => void child.stdin?.write(`${lastWords}\n`);
}

export class Screen {
  readonly terminal = new ProcessTerminal();
  readonly #scene: Scene;
  #undertaker: ((lastWords: string) => void) | undefined;
  #onInput = (_: string): void => {};
  #rows = '';
  #drawn = '';
  #drawnAt = 0;
  #isDue = false;
  #isPage = false;
  #state: 'ours' | 'lent' | 'closed' = 'lent';

  constructor(scene: Scene) {
    this.#scene = scene;
    process.stdin.on('end', scene.onEnd).on('error', scene.onEnd);
    process.on('exit', () => {
      this.#release('closed');
      // The library turns them on after a delay, which may have outlasted us.
      process.stdout.write(PLAIN_KEYS);
    });
    this.#take();
  }

  get isLent(): boolean {
    return this.#state === 'lent';
  }

  #take(): void {
    this.#state = 'ours';
    this.terminal.start(
      (key) => {
        if (!isKeyRelease(key)) this.#scene.onKey(key);
        this.refresh(true);
      },
      () => {
        this.#drawn = '';
        this.refresh();
      },
    );
    const read = process.stdin.listeners('data').at(-1) as (input: string) => void;
    this.#onInput = gatheringPastes(read);
    process.stdin.off('data', read).on('data', this.#onInput);
    this.terminal.hideCursor();
    this.refresh(true);
  }

  #release(state: 'lent' | 'closed'): void {
    if (this.#state === 'ours') {
      process.stdout.write(`${this.#isPage ? PAGE_OFF : ''}${ERASE}${SHOW_CURSOR}`);
      process.stdin.off('data', this.#onInput);
      this.terminal.stop();
      this.#undertaker?.('');
    }
    process.stdout.write(this.#rows);
    [this.#state, this.#rows, this.#drawn, this.#isPage] = [state, '', '', false];
  }

  /** For lines that are already safe. */
  print(lines: readonly string[]): void {
    for (const line of lines) this.#rows += `${line}\n`;
    if (this.#state === 'closed') this.#release('closed');
    else this.refresh();
  }

  refresh(atOnce = false): void {
    if (this.#isDue) return;
    this.#isDue = true;
    const wait = atOnce ? 0 : this.#drawnAt + FRAME_MS - performance.now();
    if (wait > 0) setTimeout(() => this.#draw(), wait);
    else setImmediate(() => this.#draw());
  }

  #draw(): void {
    this.#isDue = false;
    if (this.#state !== 'ours') return;
    const { columns, rows } = this.terminal;
    const { lines: all, isPage = false } = this.#scene.draw(columns, rows);
    const lines = all.slice(-rows).map((line) => clip(line, columns));
    // With no wrapping, a character that is wider than we think cannot add a row.
    const body = `\x1b[?7l${lines.join('\n')}\x1b[?7h\r${lines.length > 1 ? `\x1b[${lines.length - 1}A` : ''}`;
    if (body === this.#drawn && isPage === this.#isPage && (isPage || !this.#rows)) return;
    const turn = isPage === this.#isPage ? '' : isPage ? ERASE + PAGE_ON : PAGE_OFF;
    process.stdout.write(`\x1b[?2026h${turn}${isPage ? `\x1b[H${ERASE}` : ERASE + this.#rows}${body}\x1b[?2026l`);
    this.#undertaker ??= startUndertaker();
    if (turn || !this.#drawn) this.#undertaker((isPage ? PAGE_OFF : '') + UNDO_ALL);
    if (!isPage) this.#rows = '';
    [this.#drawn, this.#drawnAt, this.#isPage] = [body, performance.now(), isPage];
  }

  /** Gives the terminal back as it was found, for as long as `work` takes. */
  async lend<T>(work: () => Promise<T>): Promise<T> {
    this.#release('lent');
    try {
      return await work();
    } finally {
      if (this.#state === 'lent') this.#take();
    }
  }

  async close(): Promise<void> {
    // Keys that are still on their way would go to the shell.
    if (this.#state === 'ours') await this.terminal.drainInput(300, 20);
    this.#release('closed');
  }
}
