/** A list in place of the composer. */
import { printableLine } from '../../base/text.js';
import { paint } from '../../print/output.js';
import { decodePrintableKey, matchesKey } from '../library.js';
import type { Choice } from '../view.js';
import { drawChoices, moved } from './list.js';

/** The text that a key types, if any. */
export const typedBy = (key: string): string | undefined =>
  decodePrintableKey(key) ?? (/^\P{Cc}+$/u.test(key) ? key : undefined);

export class Picker<T extends Choice> {
  readonly #title: string;
  readonly #done: (choice?: T) => void;
  readonly #discard: ((choice: T) => void) | undefined;
  #all: readonly T[];
  #filter = '';
  #at = 0;

  /** With `discard`, D does that. Without it, typing filters the list. */
  constructor(title: string, choices: readonly T[], done: (choice?: T) => void, discard?: (choice: T) => void) {
    [this.#title, this.#all, this.#done, this.#discard] = [title, choices, done, discard];
  }

  get #shown(): T[] {
    return this.#all.filter(({ label, detail }) => `${label} ${detail ?? ''}`.toLowerCase().includes(this.#filter));
  }

  cancel(): void {
    this.#done();
  }

  onKey(key: string): void {
    const [shown, typed] = [this.#shown, typedBy(key)?.toLowerCase()];
    const chosen = shown[this.#at];
    this.#at = moved(key, this.#at, shown.length) ?? this.#at;
    if (matchesKey(key, 'enter') && chosen) this.#done(chosen);
    else if ((['escape', 'ctrl+c', 'ctrl+d', 'ctrl+s'] as const).some((name) => matchesKey(key, name))) this.#done();
    else if (!this.#discard && (typed || matchesKey(key, 'backspace')))
      [this.#filter, this.#at] = [typed ? this.#filter + typed : this.#filter.replace(/.$/u, ''), 0];
    else if (typed === 'd' && chosen) {
      this.#discard?.(chosen);
      this.#all = this.#all.filter((one) => one !== chosen);
      this.#at = Math.min(this.#at, this.#all.length - 1);
      if (this.#all.length === 0) this.#done();
    }
  }

  draw(room: number): string[] {
    const keys = this.#discard ? 'enter restore · d discard · esc' : 'type to filter · enter · esc';
    return [
      `${paint('bold', this.#title)}  ${printableLine(this.#filter) || paint('dim', keys)}`,
      ...drawChoices(this.#shown, this.#at, room),
    ];
  }
}
