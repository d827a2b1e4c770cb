/** Reads a terminal for as long as a session lasts. Whatever it left unread would go to the user's shell, and be run there. */
import readline from 'node:readline';

const PASTE_GAP_MS = 50;

export interface Typing {
  /** Lines that are pasted together come as one text. */
  onText(text: string, isPaste: boolean): void;
  /** Ctrl+D, or the terminal has closed. */
  onEnd(): void;
}

export class LineEditor {
  readonly #reader = readline.createInterface({ input: process.stdin, output: process.stderr, prompt: '' });
  readonly #lines: string[] = [];
  #timer: NodeJS.Timeout | undefined;
  #open = true;
  #isPaste = false;
  #isContinued = false;

  constructor({ onText, onEnd }: Typing) {
    const submit = (): void => {
      if (this.#lines.length > 0) onText(this.#lines.splice(0).join('\n'), this.#isPaste);
      this.#isPaste = false;
    };
    this.#reader.on('line', (line) => {
      if (this.#lines.push(line) > 1 && !this.#isContinued) this.#isPaste = true;
      this.#isContinued = line.endsWith('\\');
      clearTimeout(this.#timer);
      // Until the caller has dealt with it, there is no telling whether another can be taken at once.
      this.#reader.setPrompt('');
      // A paste with no final line end waits for Enter.
      const goOn = (): string => this.#lines.splice(-1, 1, line.slice(0, -1)).join('');
      this.#timer = setTimeout(() => this.#reader.line || (line.endsWith('\\') ? goOn() : submit()), PASTE_GAP_MS);
    });
    this.#reader.on('SIGINT', () => process.kill(process.pid, 'SIGINT'));
    this.#reader.once('close', () => {
      clearTimeout(this.#timer);
      if (!this.#open) return;
      this.#erase();
      this.#open = false;
      submit();
      onEnd();
    });
  }

  /** Returns how many rows the line being typed takes, less one. */
  #erase(): number {
    if (!this.#open || !(this.#reader.line || this.#reader.getPrompt())) return 0;
    const { rows } = this.#reader.getCursorPos();
    if (process.env.TERM === 'dumb') process.stderr.write('\n');
    else process.stderr.write(`${rows > 0 ? `\x1b[${rows}A` : ''}\r\x1b[J`);
    return rows;
  }

  /** Runs `write` with the line being typed out of its way. */
  above(write: () => void, prompt = this.#reader.getPrompt()): void {
    const rows = this.#erase();
    write();
    if (!this.#open) return;
    this.#reader.setPrompt(prompt);
    if (!prompt && !this.#reader.line) return;
    // Readline goes up by as many rows before it draws.
    process.stderr.write('\n'.repeat(rows));
    this.#reader.prompt(true);
  }

  setPrompt(prompt: string): void {
    if (prompt !== this.#reader.getPrompt()) this.above(() => {}, prompt);
  }

  /** What was typed and not handed on. */
  get draft(): string {
    return [...this.#lines, this.#reader.line].join('\n').trim();
  }

  close(): void {
    clearTimeout(this.#timer);
    this.#erase();
    this.#open = false;
    this.#reader.close();
  }
}
