/** The file tools read and write through here, so that all of them refuse the same places and kinds of file. */
import fs from 'node:fs';
import path from 'node:path';
import { lstatIfAny, randomHex } from '../../base/files.js';
import { MB, size } from '../../base/text.js';

export const MAX_FILE_BYTES = 16 * MB;

/** Looks before it opens: opening a FIFO blocks, and opening a device can have effects. */
export function regularFileAt(file: string): fs.Stats | undefined {
  const stats = lstatIfAny(file);
  if (!stats || stats.isFile()) return stats;
  throw new Error(`${file} is ${stats.isDirectory() ? 'a folder' : 'not a regular file'}.`);
}

export function readBytes(file: string): Buffer {
  const stats = regularFileAt(file);
  if (!stats) throw new Error(`${file} does not exist.`);
  if (stats.size > MAX_FILE_BYTES) {
    throw new Error(`${file} is ${size(stats.size)}, over the limit of ${size(MAX_FILE_BYTES)}. Use the terminal.`);
  }
  const fd = fs.openSync(file, fs.constants.O_RDONLY | fs.constants.O_NONBLOCK);
  try {
    return fs.readFileSync(fd);
  } finally {
    fs.closeSync(fd);
  }
}

/** By renaming: a crash leaves no half file, and a hard link to elsewhere (as pnpm makes) is not written through. */
export function writeBytes(file: string, bytes: Buffer): void {
  const old = regularFileAt(file);
  // A dependency that trees share is read-only just so that nothing writes through it.
  const isShared = old !== undefined && old.nlink > 1 && /\/(node_modules|site-packages)\//.test(file);
  if (old && !isShared) fs.accessSync(file, fs.constants.W_OK);
  fs.mkdirSync(path.dirname(file), { recursive: true });
  const temporary = path.join(path.dirname(file), `.hermes-${randomHex(8)}.tmp`);
  try {
    fs.writeFileSync(temporary, bytes, { flag: 'wx', mode: old ? 0o600 : 0o666 });
    if (old) fs.chmodSync(temporary, (old.mode & 0o7777) | (isShared ? 0o200 : 0));
    fs.renameSync(temporary, file);
  } catch (error) {
    fs.rmSync(temporary, { force: true });
    throw error;
  }
}

export function linesOf(text: string): string[] {
  return text === '' ? [] : text.replace(/\r?\n$/, '').split(/\r?\n/);
}
