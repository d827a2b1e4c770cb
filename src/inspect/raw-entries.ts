/** The entries that git would hold for files and links if it took their bytes as they are. */
import fs from 'node:fs';
import { hashFile, hashObject } from '../git/objects.js';
import type { ObjectFormat } from '../git/repository.js';
import { EXECUTABLE, FILE, SYMLINK, type TreeEntry } from '../git/status.js';
import type { ScanEntry } from './walk.js';

/** Flat lists, which pass between threads at next to no cost. */
export interface FilesToHash {
  format: ObjectFormat;
  root: string;
  /** Relative paths, joined by NULs. */
  names: string;
  /** `LINK` for a link. */
  sizes: Float64Array;
}

const LINK = -1;
const sizeOf = ({ kind, size }: ScanEntry): number => (kind === 'link' ? LINK : size);

const oidOf = (format: ObjectFormat, file: string, size: number): string =>
  size === LINK ? hashObject(format, 'blob', fs.readlinkSync(file, 'buffer')) : hashFile(format, file, size);

export const modeOf = ({ kind, mode }: ScanEntry): string =>
  kind === 'link' ? SYMLINK : mode & 0o100 ? EXECUTABLE : FILE;

export function rawEntry(format: ObjectFormat, file: string, entry: ScanEntry): TreeEntry {
  return { mode: modeOf(entry), oid: oidOf(format, file, sizeOf(entry)) };
}

export function filesToHash(format: ObjectFormat, root: string, entries: readonly ScanEntry[]): FilesToHash {
  return {
    format,
    root,
    names: entries.map(({ name }) => name).join('\0'),
    sizes: new Float64Array(entries.map(sizeOf)),
  };
}

/** Gives their object names, in order. Pauses now and then, as a walk does. */
export function* hashFiles({ format, root, names, sizes }: FilesToHash): Generator<undefined, string[]> {
  const oids: string[] = [];
  for (const name of names ? names.split('\0') : []) {
    if (oids.push(oidOf(format, `${root}/${name}`, sizes[oids.length] ?? 0)) % 500 === 0) yield;
  }
  return oids;
}
