/** What no commit holds and no install makes again, such as `.env`: it goes to the other host at the start, and comes back at the end. */
import fs from 'node:fs';
import path from 'node:path';
import * as tar from 'tar';
import { sameBytes, sha256Of } from '../../base/file-bytes.js';
import { deleteFolder, lstatIfAny, namesIn, readJsonIfSound, writeAtomically } from '../../base/files.js';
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

/** Such a name was not UTF-8, so its file cannot be found by it. */
const isGarbled = (name: string): boolean => name.includes('\uFFFD');

const sentFile = (folder: string): string => path.join(folder, 'ignored-sent.json');

function hashesUnder(root: string, name: string): [name: string, hash: string][] {
  const stats = lstatIfAny(path.join(root, name));
  if (stats?.isDirectory()) return namesIn(path.join(root, name)).flatMap((one) => hashesUnder(root, `${name}/${one}`));
  return stats?.isFile() ? [[path.normalize(name), sha256Of(path.join(root, name))]] : [];
}

/** `folder` is for our own files on this machine. */
export async function sendIgnored(place: TreePlace, link: Link, tree: string, folder: string): Promise<void> {
  const names = (await worthKeeping(place, await listIgnored(HERE, place.path))).filter((name) => !isGarbled(name));
  if (names.length === 0) return;
  writeAtomically(sentFile(folder), JSON.stringify(names.flatMap((name) => hashesUnder(place.path, name))));
  await call(link, `cd ${shellWord(tree)}; tar -x -f -`, {
    input: () => tar.create({ cwd: place.path, portable: true }, names),
  });
}

/** Takes the files that have changed there. Returns those that are left there, as when they have changed here too. */
export async function bringIgnored(place: TreePlace, link: Link, tree: string, folder: string): Promise<string[]> {
  const all = await worthKeeping(place, await listIgnored(link, tree));
  const [names, left] = [all.filter((name) => !isGarbled(name)), all.filter(isGarbled)];
  if (names.length === 0) return left;
  const sent = new Map(readJsonIfSound<[string, string][]>(sentFile(folder)));
  const [file, unpacked] = [path.join(folder, 'ignored.tar'), path.join(folder, 'ignored')];
  const input = (): Buffer => Buffer.from(names.map((name) => `${name}\0`).join(''));
  await call(link, `cd ${shellWord(tree)}; tar -c -f - --null -T -`, { input, into: file });
  await deleteFolder(unpacked);
  fs.mkdirSync(unpacked);
  const onwarn = (_code: string, _message: string, data: object): void => {
    const { entry } = data as { entry?: { path: string; type: string } };
    // A pipe, a socket or a link that leads outside holds nothing.
    if (['File', 'Directory', 'Link'].includes(entry?.type ?? 'File')) left.push(entry?.path ?? 'a file');
  };
  await tar.extract({ file, cwd: unpacked, preserveOwner: false, onwarn });
  const merge = (name: string): void => {
    const [from, to] = [path.join(unpacked, name), path.join(place.path, name)];
    const [theirs, ours] = [fs.lstatSync(from), lstatIfAny(to)];
    if (name.toLowerCase() === '.git' || (theirs.isFile() && sha256Of(from) === sent.get(name))) return;
    if (!ours) fs.cpSync(from, to, { recursive: true, verbatimSymlinks: true });
    else if (theirs.isDirectory() && ours.isDirectory())
      for (const child of fs.readdirSync(from)) merge(path.join(name, child));
    else if (theirs.isSymbolicLink() && ours.isSymbolicLink()) return;
    else if (!theirs.isFile() || !ours.isFile()) left.push(name);
    else if (sameBytes(from, to)) return;
    else if (sha256Of(to) !== sent.get(name)) left.push(name);
    else {
      fs.rmSync(to);
      fs.copyFileSync(from, to);
    }
  };
  merge('');
  return left;
}
