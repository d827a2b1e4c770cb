/** The packages in `node_modules` that are the repository's own code. */
import fs from 'node:fs';
import path from 'node:path';
import { sameBytes } from '../../base/file-bytes.js';
import { exists, isInside, lstatIfAny, namesIn, realPath } from '../../base/files.js';
import { FolderWriter } from '../../base/folder-writer.js';
import { findPackage, type Manifest, requiredBy } from './node-manifest.js';
import { markAsInstall } from './place.js';

/**
 * Some package managers copy a `file:` or an injected package rather than link it. Such a copy has the code as it was
 * at the install, so it is brought up to date with the tree's.
 */
export function refreshLocalCopies(tree: string, manifests: ReadonlyMap<string, Manifest>): void {
  const byName = new Map([...manifests].map(([dir, { name }]) => [name, dir]));
  const copies = new Map<string, string>();
  for (const [dir, manifest] of manifests) {
    for (const [name, range] of requiredBy(manifest)) {
      const named = /^(?:file:|(?=\.\.?\/))(.*)/.exec(range)?.[1];
      const folder = named
        ? path.join(dir, named).replace(/\/$/, '')
        : range.startsWith('workspace:') && byName.get(name);
      const found = folder && manifests.has(folder) && findPackage(tree, path.join(tree, dir), name);
      const copy = found && realPath(found);
      if (copy && isInside(tree, copy) && copy.slice(tree.length).includes('/node_modules/') && exists(copy))
        copies.set(copy, path.join(tree, folder));
    }
  }
  for (const [copy, source] of copies) mirror(source, copy);
}

/** Replaces files rather than write into them, since they may be hard links. */
function mirror(source: string, copy: string): void {
  for (const name of new Set([...namesIn(source), ...namesIn(copy)])) {
    if (name === 'node_modules' || name === '.git') continue;
    const [from, to] = [path.join(source, name), path.join(copy, name)];
    const [original, old] = [lstatIfAny(from), lstatIfAny(to)];
    if (original?.isFile() && old?.isFile() && sameBytes(from, to)) continue;
    if (!(original?.isDirectory() && old?.isDirectory())) fs.rmSync(to, { recursive: true, force: true });
    if (original?.isFile()) fs.copyFileSync(from, to, fs.constants.COPYFILE_FICLONE);
    else if (original?.isSymbolicLink()) fs.symlinkSync(fs.readlinkSync(from), to);
    else if (original?.isDirectory()) {
      fs.mkdirSync(to, { recursive: true });
      mirror(from, to);
    }
  }
}

/** Where a tree in the checkout lacks the link to one of its own packages, Node looks upward and finds the checkout's. */
export function linkOwnPackages(tree: string, main: string, manifests: ReadonlyMap<string, Manifest>): void {
  const writer = new FolderWriter(tree);
  for (const [dir, { name }] of manifests) {
    if (typeof name !== 'string' || !/^(@[\w.-]+\/)?\w[\w.-]*$/.test(name)) continue;
    const link = `node_modules/${name}`;
    const theirs = path.join(main, link);
    if (exists(path.join(tree, link)) || !exists(theirs) || realPath(theirs) !== path.join(main, dir)) continue;
    fs.symlinkSync(path.relative(path.dirname(link), dir), writer.place(link));
    markAsInstall(path.join(tree, 'node_modules'));
  }
}
