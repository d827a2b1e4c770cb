/** What no commit holds and no install makes again, such as `.env`: it goes to the other host at the start, and comes back at the end. */
import fs from 'node:fs';
import path from 'node:path';
import * as tar from 'tar';
import { sameBytes } from '../../base/file-bytes.js';
import { deleteFolder, lstatIfAny } from '../../base/files.js';
import { shellWord } from '../../base/text.js';
import { disposableMatcher } from '../../inspect/disposable.js';
import { scanTree } from '../../inspect/scan.js';
import { foldersOf } from '../../worktree/patterns.js';
import type { TreePlace } from '../place.js';
import { enter } from './checkout-scripts.js';
import { call, HERE, type Link } from './link.js';

/** The topmost ignored paths, and the nested repositories. A folder's name ends in `/`. */
export async function listIgnored(link: Link, tree: string): Promise<string[]> {
  const list = 'git ls-files -z --others --exclude-standard';
  const printed = await call(link, `${enter(tree)}\n${list} --ignored --directory; printf '\\0'; ${list}`);
  const names = String(printed).split('\0');
  const parting = names.indexOf('');
  const found = [...names.slice(0, parting), ...names.slice(parting).filter((name) => name.endsWith('/'))];
  // Git also names a folder that merely holds nothing else.
  const parents = foldersOf(found.map((name) => name.replace(/\/$/, '')));
  return found.filter((name) => !parents.has(name.replace(/\/$/, '')));
}

async function worthKeeping({ workspace, path: tree }: TreePlace, names: readonly string[]): Promise<string[]> {
  if (names.length === 0) return [];
  const isDisposable = disposableMatcher(workspace.settings.worktrees.disposable, await scanTree(tree));
  return names.filter((name) => !isDisposable(name.replace(/\/$/, ''), name.endsWith('/'))).map((name) => `./${name}`);
}

export async function sendIgnored(place: TreePlace, link: Link, tree: string): Promise<void> {
  const names = await worthKeeping(place, await listIgnored(HERE, place.path));
  if (names.length === 0) return;
  await call(link, `cd ${shellWord(tree)}; tar -x -f -`, {
    input: () => tar.create({ cwd: place.path, portable: true }, names),
  });
}

/** A file here is replaced only if it has not changed `since` it was sent. Returns those that were therefore left there. */
export async function bringIgnored(
  place: TreePlace,
  link: Link,
  tree: string,
  { since, scratch }: { since: number; scratch: string },
): Promise<string[]> {
  const names = await worthKeeping(place, await listIgnored(link, tree));
  if (names.length === 0) return [];
  const [file, unpacked] = [path.join(scratch, 'ignored.tar'), path.join(scratch, 'ignored')];
  const input = (): Buffer => Buffer.from(names.map((name) => `${name}\0`).join(''));
  await call(link, `cd ${shellWord(tree)}; tar -c -f - --null -T -`, { input, into: file });
  await deleteFolder(unpacked);
  fs.mkdirSync(unpacked);
  const left: string[] = [];
  const onwarn = (_code: string, _message: string, data: object): void => {
    const { entry } = data as { entry?: { path: string; type: string } };
    // A pipe, a socket or a link that leads outside holds nothing.
    if (['File', 'Directory', 'Link'].includes(entry?.type ?? 'File')) left.push(entry?.path ?? 'a file');
  };
  await tar.extract({ file, cwd: unpacked, preserveOwner: false, onwarn });
  const merge = (name: string): void => {
    const [from, to] = [path.join(unpacked, name), path.join(place.path, name)];
    const [theirs, ours] = [fs.lstatSync(from), lstatIfAny(to)];
    if (name.toLowerCase() === '.git') return;
    if (!ours) fs.cpSync(from, to, { recursive: true, verbatimSymlinks: true });
    else if (theirs.isDirectory() && ours.isDirectory())
      for (const child of fs.readdirSync(from)) merge(path.join(name, child));
    else if (theirs.isSymbolicLink() && ours.isSymbolicLink()) return;
    else if (!theirs.isFile() || !ours.isFile()) left.push(name);
    else if (sameBytes(from, to)) return;
    else if (ours.ctimeMs >= since) left.push(name);
    else {
      fs.rmSync(to);
      fs.copyFileSync(from, to);
    }
  };
  merge('');
  return left;
}
