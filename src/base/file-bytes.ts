/** A tree's files can be huge, or be swapped for a link or a FIFO while we look. These readers are safe from both. */
import fs from 'node:fs';
import { createHash } from './hash.js';

const CHUNK_BYTES = 1024 * 1024;

/** Follows no link, and waits on no FIFO, that has taken the file's place. */
const open = (file: string): number =>
  fs.openSync(file, fs.constants.O_RDONLY | fs.constants.O_NOFOLLOW | fs.constants.O_NONBLOCK);

/** Reads a file into `buffer` from `start`, as far as it fits. Returns where its bytes end. */
export function readInto(file: string, buffer: Buffer, start: number): number {
  const fd = open(file);
  try {
    for (let end = start; ; ) {
      const length = fs.readSync(fd, buffer, end, buffer.length - end, null);
      if (length === 0) return end;
      end += length;
    }
  } finally {
    fs.closeSync(fd);
  }
}

/** A file's bytes, a part at a time. */
export function* chunksOf(file: string): Generator<Buffer> {
  const fd = open(file);
  try {
    const bytes = Math.min(CHUNK_BYTES, fs.fstatSync(fd).size + 1);
    for (;;) {
      const buffer = Buffer.allocUnsafe(bytes);
      const length = fs.readSync(fd, buffer);
      if (length === 0) return;
      yield buffer.subarray(0, length);
    }
  } finally {
    fs.closeSync(fd);
  }
}

/** Each write to a stream has a cost of its own, so small parts are joined. */
export function* inLargeParts(parts: Iterable<Buffer>): Generator<Buffer> {
  const waiting: Buffer[] = [];
  let bytes = 0;
  for (const part of parts) {
    waiting.push(part);
    bytes += part.length;
    if (bytes < CHUNK_BYTES / 4) continue;
    yield Buffer.concat(waiting.splice(0));
    bytes = 0;
  }
  yield Buffer.concat(waiting);
}

export function sha256Of(file: string): string {
  const hash = createHash('sha256');
  for (const chunk of chunksOf(file)) hash.update(chunk);
  return hash.digest('hex');
}

/** Whether two regular files hold the same bytes. */
export function sameBytes(one: string, other: string): boolean {
  return fs.lstatSync(one).size === fs.lstatSync(other).size && sha256Of(one) === sha256Of(other);
}
