/** Rewrites the paths in an install's links and scripts, so that they lead into the tree. */
import fs from 'node:fs';
import path from 'node:path';
import { isInside, writeAtomically } from '../../base/files.js';
import { shellWord } from '../../base/text.js';
import type { PathMap } from '../path-map.js';
import { type InstallFile, listInstall } from './install-files.js';

/** The longest first line that every kernel reads. */
const MAX_SHEBANG = 127;

/** The bytes that one of an install's own files should have in the tree. */
export function relocated({ name, from }: InstallFile, map: PathMap): Buffer {
  const bytes = fs.readFileSync(from);
  if (bytes.includes(0)) return bytes;
  const before = bytes.toString();
  const isPnp = /(^|\/)\.pnp\.(cjs|data\.json)$/.test(name);
  const text = isPnp
    ? movePnp(before, path.dirname(from), path.dirname(path.join(map.tree, name)), map)
    : map.text(before);
  if (text === before) return bytes;
  const [line = '', python] = /^#!(\/.*\/python[\d.]*)$/m.exec(text) ?? [];
  const needsShell = python && text.startsWith(line) && (line.length > MAX_SHEBANG || /\s/.test(python));
  // The shell runs the second line, which to Python is the start of a string.
  return Buffer.from(
    needsShell ? `#!/bin/sh\n'''exec' ${shellWord(python)} "$0" "$@"\n' '''${text.slice(line.length)}` : text,
  );
}

/** Yarn finds its global cache by relative paths. A virtual one gives the number of levels to go up. */
function movePnp(text: string, from: string, to: string, map: PathMap): string {
  const location = /("packageLocation": ")(?:(\.\/\.yarn\/__virtual__\/[^/]+)\/(\d+)\/|(?=\.\.\/))([^"]*)\/"/g;
  return text.replace(location, (whole, start: string, virtual: string | undefined, depth: string, rest: string) => {
    const base = virtual ? '.yarn' : '.';
    const target = path.resolve(from, base, '../'.repeat(Number(depth ?? 0)), rest);
    if (map.text(target) !== target || isInside(map.tree, target)) return whole;
    const way = path.relative(path.join(to, base), target);
    const [ups = ''] = /^(\.\.\/)*/.exec(way) ?? [];
    return `${start}${virtual ? `${virtual}/${ups.length / 3}/${way.slice(ups.length)}` : way}/"`;
  });
}

/** For installs that something else has put in the tree. */
export async function relocateInPlace(map: PathMap, folders: readonly string[]): Promise<void> {
  const files = await listInstall(
    folders.map((to) => ({ from: path.join(map.tree, to), to })),
    false,
  );
  for (const file of files) {
    const { kind, name, from } = file;
    if (kind === 'link') {
      const target = fs.readlinkSync(from);
      const destination = path.resolve(path.dirname(from), target);
      if (map.text(destination) === destination) continue;
      fs.unlinkSync(from);
      fs.symlinkSync(map.link(name, path.dirname(from), target), from);
    } else if (kind === 'own') {
      const bytes = relocated(file, map);
      if (bytes.equals(fs.readFileSync(from))) continue;
      // By a rename, since it may be a hard link to the main checkout's file.
      writeAtomically(from, bytes, { mode: fs.statSync(from).mode & 0o777 });
    }
  }
}
