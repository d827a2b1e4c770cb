import fs from 'node:fs';
import path from 'node:path';
import pLimit from 'p-limit';
import { exists, isInside, lstatIfAny, realPath } from '../base/files.js';
import { FolderWriter } from '../base/folder-writer.js';

/** What a link means wherever the checkout is: a path from its root if it stays inside, else an absolute one. */
export function linkDestination(root: string, name: string): string {
  const file = path.join(root, name);
  const target = path.resolve(path.dirname(file), fs.readlinkSync(file));
  return isInside(root, target) ? path.relative(root, target) : target;
}

/**
 * Copies files and folders from the main checkout into a tree, by reflink where the file system can, so that writing
 * to a copy changes nothing else. A name that is itself a link gives what it points at, unless the tree has that too.
 * Links further down stay links, and those into the checkout lead into the tree. Nothing is overwritten.
 */
export async function copyFromMain(root: string, tree: string, names: readonly string[]): Promise<void> {
  const writer = new FolderWriter(tree);
  const limit = pLimit(8);
  const copies: Promise<unknown>[] = [];
  const folders: [string, number][] = [];
  let failure: unknown;

  const copy = (source: string, name: string): void => {
    const stats = lstatIfAny(source);
    if (stats?.isDirectory()) {
      if (isInside(source, tree)) throw new Error(`${name} leads to a folder that holds the tree itself`);
      folders.push([writer.folder(name), stats.mode & 0o7777]);
      for (const child of fs.readdirSync(source)) {
        // A copied repository would keep the tree from every sweep.
        if (child.toLowerCase() !== '.git') copy(path.join(source, child), `${name}/${child}`);
      }
      return;
    }
    const target = writer.place(name);
    if (exists(target)) return;
    if (stats?.isSymbolicLink()) fs.symlinkSync(relinked(root, name), target);
    else if (stats?.isFile()) {
      const flags = fs.constants.COPYFILE_FICLONE | fs.constants.COPYFILE_EXCL;
      copies.push(limit(() => fs.promises.copyFile(source, target, flags).catch((error) => (failure ??= error))));
    }
  };

  const isLink = (name: string): boolean => lstatIfAny(path.join(root, name))?.isSymbolicLink() === true;
  try {
    for (const name of names.filter((one) => !isLink(one))) copy(path.join(root, name), name);
    await Promise.all(copies);
    for (const name of names.filter(isLink)) {
      const destination = linkDestination(root, name);
      const staysInTree = !path.isAbsolute(destination) && exists(path.join(tree, destination));
      copy(staysInTree ? path.join(root, name) : realPath(path.join(root, name)), name);
    }
  } finally {
    await Promise.all(copies);
  }
  if (failure) throw failure;
  for (const [dir, mode] of folders.reverse()) fs.chmodSync(dir, mode);
}

function relinked(root: string, name: string): string {
  const destination = linkDestination(root, name);
  if (path.isAbsolute(destination)) return destination;
  return path.relative(path.join('/', path.dirname(name)), path.join('/', destination)) || '.';
}
