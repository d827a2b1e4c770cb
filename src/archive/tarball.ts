/**
 * Tarballs hold what must not enter git objects. Entries are written one by one and unpacked by our own writer: left
 * to itself, the library follows `@name`, links equal files together, and rewrites symbolic links that point outward.
 */

import fs from 'node:fs';
import path from 'node:path';
import { pipeline } from 'node:stream/promises';
import { createGunzip, createGzip } from 'node:zlib';
import { Header, type HeaderData } from 'tar/header';
import { Parser } from 'tar/parse';
import type { ReadEntry } from 'tar/read-entry';
import { chunksOf, inLargeParts, sha256Of } from '../base/file-bytes.js';
import { flush } from '../base/files.js';
import { createHash } from '../base/hash.js';
import { privateFolder } from '../config/home.js';
import type { ByteSink } from '../git/objects.js';

export interface TarballItem {
  name: string;
  source: string;
}

const BLOCK = 512;
const padding = (size: number): Buffer => Buffer.alloc(-size & (BLOCK - 1));

function header(data: HeaderData): Buffer {
  const block = Buffer.alloc(BLOCK);
  new Header(data).encode(block, 0);
  return block;
}

/** GNU long names, because the library cannot read back a PAX name that holds a newline. */
function* longName(type: 'NextFileHasLongPath' | 'NextFileHasLongLinkpath', text: string): Generator<Buffer> {
  if (/^[ -~]{0,99}$/.test(text)) return;
  const body = Buffer.from(`${text}\0`);
  yield* [header({ path: '././@LongLink', type, size: body.length, mode: 0 }), body, padding(body.length)];
}

const shortened = (text: string): string => text.replace(/[^ -~]/g, '_').slice(0, 99);

function* blocksOf(items: readonly TarballItem[]): Generator<Buffer> {
  for (const { name, source } of items) {
    const stats = fs.lstatSync(source);
    const common = { path: shortened(name), mode: stats.mode & 0o7777, mtime: new Date(Math.max(0, stats.mtimeMs)) };
    yield* longName('NextFileHasLongPath', name);
    if (stats.isSymbolicLink()) {
      const target = fs.readlinkSync(source);
      yield* longName('NextFileHasLongLinkpath', target);
      yield header({ ...common, type: 'SymbolicLink', linkpath: shortened(target), size: 0 });
    } else {
      yield header({ ...common, type: 'File', size: stats.size });
      yield* chunksOf(source);
      yield padding(stats.size);
    }
  }
  yield Buffer.alloc(2 * BLOCK);
}

/** Writes a new private tarball durably, reads it back against its sources, and returns its SHA-256. */
export async function writeTarball(file: string, items: readonly TarballItem[]): Promise<string> {
  privateFolder(path.dirname(file));
  await pipeline(
    inLargeParts(blocksOf(items)),
    createGzip({ level: 1, chunkSize: 1 << 18 }),
    fs.createWriteStream(file, { flags: 'wx', mode: 0o600 }),
  );
  flush(file);
  flush(path.dirname(file));

  const stored = new Map<string, string>();
  await readTarball(file, {
    link: (name, target) => stored.set(name, `link ${Buffer.from(target).toString('hex')}`),
    file(name, mode) {
      const hash = createHash('sha256');
      return { write: (chunk) => hash.update(chunk), end: () => stored.set(name, `${mode} ${hash.digest('hex')}`) };
    },
  });
  for (const { name, source } of items) {
    const stats = fs.lstatSync(source);
    const actual = stats.isSymbolicLink()
      ? `link ${fs.readlinkSync(source, 'hex')}`
      : `${stats.mode & 0o7777} ${sha256Of(source)}`;
    if (stored.get(name) !== actual) throw new Error(`the tarball does not match ${name}`);
  }
  return sha256Of(file);
}

export interface TarballVisitor {
  link(name: string, target: string): void;
  /** `undefined` skips the file. */
  file(name: string, mode: number): ByteSink | undefined;
}

export async function readTarball(file: string, visitor: TarballVisitor): Promise<void> {
  let failure: unknown;
  const guarded = (step: () => void): void => {
    try {
      if (!failure) step();
    } catch (error) {
      failure = error;
    }
  };
  const onReadEntry = (entry: ReadEntry): void => {
    let sink: ByteSink | undefined;
    guarded(() => {
      if (entry.type === 'SymbolicLink') visitor.link(entry.path, entry.linkpath ?? '');
      else if (entry.type === 'File') sink = visitor.file(entry.path, entry.mode ?? 0o600);
    });
    entry.on('end', () => guarded(() => sink?.end()));
    entry.on('data', (chunk) => guarded(() => sink?.write(chunk)));
  };
  const parser = new Parser({ strict: true, onReadEntry, brotli: false, zstd: false });
  parser.on('error', (error: unknown) => {
    failure ??= error;
  });
  // Every entry flows as it is parsed, so `write` has nothing to wait for.
  await pipeline(
    fs.createReadStream(file),
    createGunzip({ chunkSize: 1 << 18 }),
    async (chunks: AsyncIterable<Buffer>) => {
      for await (const chunk of chunks) {
        parser.write(chunk);
        if (failure) throw failure;
      }
    },
  ).catch((error: unknown) => {
    // The pipeline may report only that it was cut short.
    throw failure ?? error;
  });
  parser.end();
  if (failure) throw failure;
}
