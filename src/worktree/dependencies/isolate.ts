/** Makes sure that the installs in a tree are sound and its own, however they got there. */

import fs from 'node:fs';
import path from 'node:path';
import { exists, lstatIfAny, namesIn, realPath, unlessMissing } from '../../base/files.js';
import { mainFolder } from '../../git/repository.js';
import { PathMap } from '../path-map.js';
import { isNested } from '../places.js';
import { readTreeRecord } from '../tree-record.js';
import type { Workspace } from '../workspace.js';
import { linkOwnPackages, refreshLocalCopies } from './local-packages.js';
import { readManifests } from './node.js';
import { isWithin, type Part, type ProjectFiles } from './project.js';
import { isVenv, VENV_NAMES } from './python-sites.js';
import { relocateInPlace } from './relocate.js';
import { repairTree } from './snapshots.js';
import { type Destination, give, projectsIn } from './supply.js';
import { dependencyMode } from './wanted.js';

type Tree = Omit<Destination, 'finalPath'>;

/** Returns the names of the shared files that had been written to. */
export async function repairInstalls({ repo }: Workspace, tree: Tree, onlyKnown: boolean): Promise<string[]> {
  const repaired: string[] = [];
  for (const { snapshot, cloned, moved = [] } of readTreeRecord(tree.adminDir).installs ?? []) {
    const originalOf = (name: string): string => {
      const part = moved.find(({ to }) => isWithin(to, name));
      return part ? part.from + name.slice(part.to.length) : path.join(mainFolder(repo), name);
    };
    if (snapshot && !cloned) repaired.push(...(await repairTree(repo, tree.path, snapshot, originalOf, onlyKnown)));
  }
  return repaired;
}

/** Replaces whatever leads to the main checkout or to another tree. `tracked` tells the files that must stay as they are. */
export async function isolateInstalls(
  workspace: Workspace,
  tree: Tree,
  files: ProjectFiles,
  tracked: (names: readonly string[]) => Promise<string[]>,
  formerPath?: string,
): Promise<void> {
  const { repo } = workspace;
  const manifests = readManifests(files);
  const map = new PathMap(repo, tree.path, formerPath === undefined ? [] : [{ from: formerPath, to: '.' }]);
  const at = (name: string): string => path.join(tree.path, name);
  const venvs = [...new Set(['.', ...files.names.map(path.dirname)])]
    .flatMap((dir) => VENV_NAMES.map((name) => path.join(dir, name)))
    .filter((name) => isVenv(at(name)));
  const folders = [...manifests.keys()]
    .map((dir) => path.join(dir, 'node_modules'))
    .filter((name) => unlessMissing(() => fs.statSync(at(name)))?.isDirectory());
  const committed = folders.length + venvs.length > 0 ? await tracked([...folders, ...venvs]) : [];
  const installs = [...folders, ...venvs].filter((name) => !committed.some((file) => isWithin(name, file)));

  for (const to of dependencyMode(workspace) === 'off' ? [] : installs) {
    const parts = unlinkBorrowed(map, to);
    if (parts.length === 0) continue;
    const ecosystem = venvs.includes(to) ? 'python' : 'node';
    const key = projectsIn(workspace, files).find((one) => one.ecosystem === ecosystem)?.key ?? '0';
    await give(workspace, { ...tree, finalPath: tree.path }, { ecosystem, dir: path.dirname(to), key }, parts);
  }
  const isOwn = (name: string): boolean => realPath(at(name)) === at(name);
  await relocateInPlace(map, installs.filter(isOwn));
  refreshLocalCopies(tree.path, manifests);
  if (isNested(repo, tree.path) && isOwn('node_modules')) linkOwnPackages(tree.path, mainFolder(repo), manifests);
}

/** Deletes the links by which a tree uses another checkout's install, whole or package by package. Returns what to give it instead. */
function unlinkBorrowed(map: PathMap, install: string): Part[] {
  const borrowedFrom = (name: string): string | undefined => {
    const link = path.join(map.tree, name);
    const target = lstatIfAny(link)?.isSymbolicLink() ? path.resolve(path.dirname(link), fs.readlinkSync(link)) : link;
    if (target === link || map.text(target) !== link || !exists(target)) return undefined;
    fs.unlinkSync(link);
    return target;
  };
  const whole = borrowedFrom(install);
  if (whole) return [{ from: whole, to: install }];
  const [first] = namesIn(path.join(map.tree, install)).flatMap((name) => borrowedFrom(`${install}/${name}`) ?? []);
  const folder = first && path.dirname(first);
  return folder ? namesIn(folder).map((name) => ({ from: `${folder}/${name}`, to: `${install}/${name}` })) : [];
}
