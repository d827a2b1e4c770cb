/** What reaches an agent while it works. It reads this before each reply. */
export class Inbox {
  readonly #letters: (() => string | undefined)[] = [];
  readonly #notes: string[] = [];
  #bell = new AbortController();

  /** Aborts when an urgent letter comes: the reply being written is dropped, and a running command goes to the background. */
  get bell(): AbortSignal {
    return this.#bell.signal;
  }

  /** From the user, so the turn does not end before it is answered. `open` gives nothing if it has been withdrawn. */
  post(open: () => string | undefined, urgent = false): void {
    this.#letters.push(open);
    if (urgent) this.#bell.abort();
  }

  /** A fact that can wait for the next reply, in whichever turn that comes. */
  note(text: string): void {
    this.#notes.push(text);
  }

  takeLetters(): string[] {
    if (this.bell.aborted) this.#bell = new AbortController();
    return this.#letters.splice(0).flatMap((open) => open() ?? []);
  }

  takeNotes(): string[] {
    return this.#notes.splice(0);
  }
}
