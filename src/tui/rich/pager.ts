import { matchesKey, wrapTextWithAnsi } from '../library.js';

/** Lines to scroll through. At its end, it follows those that are added. */
export class Pager {
  readonly title: string;
  /** Already safe. */
  lines: string[] = [];
  readonly #closing = new AbortController();
  #top: number;
  #last = 0;
  #page = 1;

  constructor(title: string, fromEnd: boolean) {
    this.title = title;
    this.#top = fromEnd ? Number.POSITIVE_INFINITY : 0;
  }

  get closed(): AbortSignal {
    return this.#closing.signal;
  }

  close(): void {
    this.#closing.abort();
  }

  onKey(key: string): void {
    const all = this.lines.length;
    const steps = [
      ['up', -1],
      ['down', 1],
      ['pageUp', -this.#page],
      ['pageDown', this.#page],
      ['space', this.#page],
      ['home', -all],
      ['end', all],
    ] as const;
    const step = steps.find(([name]) => matchesKey(key, name))?.[1];
    if (step === undefined) return;
    const top = Math.max(0, Math.min(this.#top, this.#last) + step);
    this.#top = top >= this.#last ? Number.POSITIVE_INFINITY : top;
  }

  draw(width: number, height: number): string[] {
    const rowsOf = (line = ''): string[] =>
      wrapTextWithAnsi(line.slice(0, width * height).replaceAll('\t', '    '), Math.max(width, 4));
    this.#last = this.lines.length;
    for (let room = height; this.#last > 0; this.#last--) {
      room -= rowsOf(this.lines[this.#last - 1]).length;
      if (room < 0 && this.#last < this.lines.length) break;
    }
    const rows: string[] = [];
    const top = Math.min(this.#top, this.#last);
    let next = top;
    while (next < this.lines.length && rows.length < height) rows.push(...rowsOf(this.lines[next++]));
    this.#page = Math.max(1, next - top - 1);
    return rows;
  }
}
