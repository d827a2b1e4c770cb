import fs from 'node:fs';
import path from 'node:path';
import { chunksOf, inLargeParts, readInto } from '../base/file-bytes.js';
import { randomHex } from '../base/files.js';
import { createHash, hashOnce } from '../base/hash.js';
import type { ObjectFormat } from './repository.js';
import { DURABLE, type Git, type GitOptions, linesOf } from './run.js';

export function hashObject(format: ObjectFormat, type: 'blob' | 'commit', bytes: Uint8Array): string {
  return createHash(format).update(`${type} ${bytes.length}\0`).update(bytes).digest('hex');
}

const SMALL_FILE = 256 * 1024;
let room: Buffer | undefined;

/** The object name of a file's raw bytes. A file that is no longer `size` long gives a name that matches nothing. */
export function hashFile(format: ObjectFormat, file: string, size: number): string {
  const header = `blob ${size}\0`;
  if (size < SMALL_FILE) {
    room ??= Buffer.allocUnsafeSlow(2 * SMALL_FILE);
    return hashOnce(format, room.subarray(0, readInto(file, room, room.write(header, 'latin1'))));
  }
  const hash = createHash(format).update(header);
  for (const chunk of chunksOf(file)) hash.update(chunk);
  return hash.digest('hex');
}

/** Stores files as objects, durably and with no filter or line-ending rule. Returns their names, in order. */
export async function storeFiles(git: Git, type: 'blob' | 'commit', files: readonly string[]): Promise<string[]> {
  if (files.length === 0) return [];
  if (type === 'blob' && files.length > MANY_FILES) await packSmallFiles(git, files);
  const quoted = (file: string): string =>
    `"${file.replace(/["\\\n\r]/g, (character) => `\\${character.charCodeAt(0).toString(8).padStart(3, '0')}`)}"`;
  const oids = await git.lines(['hash-object', '-w', '-t', type, '--no-filters', '--stdin-paths'], {
    input: linesOf(files.map(quoted)),
    config: DURABLE,
  });
  if (oids.length !== files.length) throw new Error(`git stored ${oids.length} of ${files.length} objects`);
  return oids;
}

const MANY_FILES = 200;

/** One pack takes one flush of the disk, where loose objects take one each. `hash-object` then finds them stored. */
async function packSmallFiles(git: Git, files: readonly string[]): Promise<void> {
  function* blobs(): Generator<Buffer> {
    for (const file of files) {
      if (fs.lstatSync(file).size >= SMALL_FILE) continue;
      const bytes = Buffer.concat([...chunksOf(file)]);
      yield* [Buffer.from(`blob\ndata ${bytes.length}\n`), bytes];
    }
  }
  const config = [...DURABLE, 'pack.compression=1'];
  await git.text(['fast-import', '--quiet', '--depth=0'], { input: inLargeParts(blobs()), config });
}

/** Puts bytes where `storeFiles` can read them. */
export function spill(scratch: string, bytes: Uint8Array): string {
  const file = path.join(scratch, randomHex(16));
  fs.writeFileSync(file, bytes);
  return file;
}

export interface Commit {
  oid: string;
  bytes: Buffer;
}

/** Composed here rather than by git, so that it needs no identity, is never signed, and has a name before it is stored. */
export function composeCommit(
  format: ObjectFormat,
  { tree, parents, message, at }: { tree: string; parents: readonly string[]; message: string; at: number },
): Commit {
  const person = `Hermes worktree archive <hermes-archive@localhost> ${Math.floor(at / 1000)} +0000`;
  const headers = [`tree ${tree}`, ...parents.map((oid) => `parent ${oid}`), `author ${person}`, `committer ${person}`];
  const bytes = Buffer.from(`${headers.join('\n')}\n\n${message}\n`);
  return { oid: hashObject(format, 'commit', bytes), bytes };
}

export async function storeCommits(git: Git, scratch: string, commits: readonly Commit[]): Promise<void> {
  const files = commits.map(({ bytes }) => spill(scratch, bytes));
  const oids = await storeFiles(git, 'commit', files);
  if (commits.some(({ oid }, at) => oid !== oids[at])) throw new Error('git stored a commit under another name');
}

/** The object that each revision names, or `undefined`. */
export async function lookUp(
  git: Git,
  revisions: readonly string[],
  options?: GitOptions,
): Promise<(string | undefined)[]> {
  if (revisions.length === 0) return [];
  const lines = await git.lines(['cat-file', '--batch-check=%(objectname)', '--buffer'], {
    ...options,
    input: linesOf(revisions),
  });
  if (lines.length !== revisions.length) throw new Error('git cat-file did not answer for every object');
  return lines.map((line) => (/^[0-9a-f]+$/.test(line) ? line : undefined));
}

export interface ByteSink {
  write(chunk: Buffer): void;
  end(): void;
}

/**
 * Streams each object into the sink that `open` gives for its position. Throws if one is cut short or,
 * without `onMissing`, is missing.
 */
export async function readObjects(
  git: Git,
  oids: readonly string[],
  open: (position: number, size: number, type: string) => ByteSink,
  onMissing?: (position: number) => void,
): Promise<void> {
  if (oids.length === 0) return;
  let done = 0;
  let header = '';
  let body: { sink: ByteSink; left: number } | undefined;
  for await (const chunk of git.stream(['cat-file', '--batch', '--buffer'], { input: linesOf(oids) })) {
    for (let at = 0; at < chunk.length; ) {
      if (body && body.left > 0) {
        const part = chunk.subarray(at, at + body.left);
        body.sink.write(part);
        body.left -= part.length;
        at += part.length;
      } else if (body) {
        body.sink.end();
        body = undefined;
        done += 1;
        at += 1;
      } else {
        const end = chunk.indexOf('\n', at);
        header += chunk.toString('latin1', at, end < 0 ? chunk.length : end);
        if (end < 0) break;
        const [, type = '', size] = /^\w+ (\w+) (\d+)$/.exec(header) ?? [];
        if (size !== undefined) body = { sink: open(done, Number(size), type), left: Number(size) };
        else if (onMissing) onMissing(done++);
        else throw new Error(`the object ${oids[done]} is missing from the repository`);
        header = '';
        at = end + 1;
      }
    }
  }
  if (done !== oids.length) throw new Error(`git returned ${done} of ${oids.length} objects`);
}

/** Parents by commit, children first, of what `include` reaches and `exclude` does not. */
export async function readGraph(
  git: Git,
  include: Iterable<string>,
  exclude: Iterable<string>,
): Promise<Map<string, string[]>> {
  const graph = new Map<string, string[]>();
  const input = linesOf([...include, ...[...exclude].map((oid) => `^${oid}`)]);
  await git.each(['rev-list', '--parents', '--topo-order', '--stdin'], { input, separator: '\n' }, (line) => {
    const [commit = '', ...parents] = line.split(' ');
    graph.set(commit, parents);
  });
  return graph;
}

/** The commits of `graph` that `starts` reach, themselves included. */
export function reachable(graph: ReadonlyMap<string, readonly string[]>, starts: Iterable<string>): Set<string> {
  const seen = new Set([...starts].filter((oid) => graph.has(oid)));
  for (const commit of seen) for (const parent of graph.get(commit) ?? []) if (graph.has(parent)) seen.add(parent);
  return seen;
}

/** Adds a commit to the throw-away `objects` folder in `dir`, with no git process. */
export function writeLoose(dir: string, oid: string, bytes: Buffer): void {
  const { deflateSync } = process.getBuiltinModule('node:zlib');
  const folder = path.join(dir, 'objects', oid.slice(0, 2));
  fs.mkdirSync(folder, { recursive: true });
  fs.writeFileSync(
    path.join(folder, oid.slice(2)),
    deflateSync(Buffer.concat([Buffer.from(`commit ${bytes.length}\0`), bytes]), {
      level: 0,
      memLevel: 1,
      windowBits: 9,
    }),
  );
}
