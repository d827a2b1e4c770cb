/** The raw walk of a folder. It gives flat lists, which pass between threads at next to no cost. */
import fs from 'node:fs';
import { hasCode } from '../base/errors.js';

export interface Walk {
  /** Relative paths, parents first, joined by NULs. */
  names: string;
  /** `FIELDS` numbers for each: inode, mode, size, blocks, and the two times. */
  numbers: Float64Array<ArrayBuffer>;
  undecodable: string[];
  mounts: string[];
}

export interface ScanEntry {
  /** Its path from the root. */
  name: string;
  /** `special`: a FIFO, socket or device, which holds no content. */
  kind: 'file' | 'link' | 'folder' | 'special';
  size: number;
  /** Permission bits. */
  mode: number;
  ino: number;
  mtimeMs: number;
  ctimeMs: number;
}

export const FIELDS = 6;

/** Pauses now and then, so that heartbeats and signals get their turn. Throws if a folder cannot be read. */
export function* walk(root: string): Generator<undefined, Walk> {
  const quietly = { throwIfNoEntry: false } as const;
  const { dev } = fs.lstatSync(root);
  const found = { names: [] as string[], numbers: [] as number[], undecodable: [] as string[], mounts: [] as string[] };
  const pending = [''];
  let nextPause = 5000;
  for (let prefix = pending.pop(); prefix !== undefined; prefix = pending.pop()) {
    const dir = `${root}/${prefix}`;
    try {
      for (const name of fs.readdirSync(dir)) {
        const file = prefix + name;
        if (
          name.includes('\ufffd') &&
          fs.readdirSync(dir, 'buffer').some((raw) => !raw.equals(Buffer.from(`${raw}`)))
        ) {
          found.undecodable.push(file);
          continue;
        }
        const stats = fs.lstatSync(dir + name, quietly);
        if (!stats) continue;
        found.names.push(file);
        // A read-only file with several links is a snapshot's: it takes no space here, and each new link changes its ctime.
        const isShared = stats.nlink > 1 && (stats.mode & 0o170222) === 0o100000;
        const { ino, mode, size, blocks, mtimeMs, ctimeMs } = stats;
        found.numbers.push(ino, mode, size, isShared ? 0 : blocks, mtimeMs, isShared ? mtimeMs : ctimeMs);
        if (file === '.git' || !stats.isDirectory()) continue;
        if (stats.dev === dev) pending.push(`${file}/`);
        else found.mounts.push(file);
      }
    } catch (error) {
      if (!hasCode(error, 'ENOENT', 'ENOTDIR')) throw error;
    }
    if (found.names.length < nextPause) continue;
    nextPause = found.names.length + 5000;
    yield;
  }
  return { ...found, names: found.names.join('\0'), numbers: new Float64Array(found.numbers) };
}
