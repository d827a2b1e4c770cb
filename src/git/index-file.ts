/** Reads the index file itself, for the one thing that no git command prints cheaply: what it knows of each file. */
import type { ObjectFormat } from './repository.js';
import { EXECUTABLE, FILE, type IndexEntry, SYMLINK } from './status.js';

const MODES = new Map([FILE, EXECUTABLE, SYMLINK].map((mode) => [Number.parseInt(mode, 8), mode]));
const LONGEST_NAME = 0xfff;

/** An entry, with the file as git last saw it. It reads each field on demand, since most are never asked for. */
export class StampedEntry implements IndexEntry {
  readonly skipWorktree = false;
  readonly assumeUnchanged = false;
  readonly conflicted = false;
  readonly mode: string;
  readonly #view: DataView;
  readonly #at: number;
  readonly #oidBytes: number;

  constructor(view: DataView, at: number, oidBytes: number, mode: string) {
    this.#view = view;
    this.#at = at;
    this.#oidBytes = oidBytes;
    this.mode = mode;
  }

  #field(offset: number): number {
    return this.#view.getUint32(this.#at + offset);
  }

  get ctimeMs(): number {
    return this.#field(0) * 1000 + this.#field(4) / 1e6;
  }

  get mtimeMs(): number {
    return this.#field(8) * 1000 + this.#field(12) / 1e6;
  }

  /** Cut to 32 bits, like the size. */
  get ino(): number {
    return this.#field(20);
  }

  get size(): number {
    return this.#field(36);
  }

  get oid(): string {
    return Buffer.from(this.#view.buffer, this.#view.byteOffset + this.#at + 40, this.#oidBytes).toString('hex');
  }
}

/**
 * Hands over each entry for as long as `take` says yes, then returns the tree that git would write from them all.
 * Only the plainest index gives one: version 2, with no flag, conflict or submodule, neither split nor sparse, and with
 * its tree recorded. Any other is for git to read. See gitformat-index(5).
 */
export function readPlainIndex(
  bytes: Buffer,
  format: ObjectFormat,
  take: (file: string, entry: StampedEntry) => boolean,
): string | undefined {
  const oidBytes = format === 'sha1' ? 20 : 32;
  const end = bytes.length - oidBytes;
  if (end < 12 || bytes.toString('latin1', 0, 8) !== 'DIRC\0\0\0\x02') return undefined;
  const view = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
  const count = view.getUint32(8);
  let at = 12;
  for (let left = count; left > 0; left--) {
    const name = at + 42 + oidBytes;
    if (name > end) return undefined;
    const mode = MODES.get(view.getUint32(at + 24));
    // The flags share a number with the name's length.
    const length = view.getUint16(name - 2);
    if (!mode || length >= LONGEST_NAME || bytes[name + length] !== 0) return undefined;
    if (!take(bytes.toString(undefined, name, name + length), new StampedEntry(view, at, oidBytes, mode)))
      return undefined;
    at += (name - at + length + 8) & ~7;
  }

  let tree: string | undefined;
  for (; at + 8 <= end; at += 8 + view.getUint32(at + 4)) {
    const start = bytes.toString('latin1', at, at + 40);
    // An extension that does not start with a capital changes what the entries mean.
    if (!/^[A-Z]/.test(start)) return undefined;
    const [root, entries] = /^TREE.{4}\0(\d+) \d+\n/s.exec(start) ?? [];
    if (root && Number(entries) === count) tree = bytes.toString('hex', at + root.length, at + root.length + oidBytes);
  }
  return at === end ? tree : undefined;
}
