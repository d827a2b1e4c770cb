/** Gives a tree its dependencies from the main checkout's install. None of the repository's code runs. */

import path from 'node:path';
import { HermesError, messageOf } from '../../base/errors.js';
import { deleteFolder, exists } from '../../base/files.js';
import { mainFolder } from '../../git/repository.js';
import { PathMap } from '../path-map.js';
import { type InstallRecord, readTreeRecord, updateTreeRecord } from '../tree-record.js';
import type { Workspace } from '../workspace.js';
import { refreshLocalCopies } from './local-packages.js';
import { type NodeProject, nodeProjects } from './node.js';
import { placeInstall } from './place.js';
import type { Part, Project, ProjectFiles } from './project.js';
import { importFolders, type PythonProject, pythonProjects } from './python.js';
import { readInstall } from './read-install.js';
import { dependencyMode, installsItself } from './wanted.js';

export interface Destination {
  /** Where the tree is now. */
  path: string;
  adminDir: string;
  /** Where it will be once it is whole. */
  finalPath: string;
}

/** A project that the main checkout has nothing for. */
export interface Unsupplied {
  project: Project;
  why: string;
}

export function projectsIn({ repo }: Workspace, files: ProjectFiles): (NodeProject | PythonProject)[] {
  return [...nodeProjects(files, mainFolder(repo)), ...pythonProjects(files, mainFolder(repo))];
}

type Identity = Pick<Project, 'ecosystem' | 'dir' | 'key'>;

const idOf = ({ ecosystem, dir }: Identity): string => `${ecosystem}:${dir}`;

function putRecord(adminDir: string, project: string, record?: Omit<InstallRecord, 'project'>): void {
  const others = (readTreeRecord(adminDir).installs ?? []).filter((one) => one.project !== project);
  updateTreeRecord(adminDir, { installs: [...others, ...(record ? [{ project, ...record }] : [])] });
}

/** Says that a project's own install command has run in the tree, so that it runs again only for another lock file. */
export function recordInstall({ path: tree, adminDir }: Omit<Destination, 'finalPath'>, project: Project): void {
  const top = path.join(project.dir, project.ecosystem === 'node' ? 'node_modules' : '.venv');
  putRecord(adminDir, idOf(project), { key: project.key, tops: exists(path.join(tree, top)) ? [top] : [] });
}

/**
 * For a tree that nobody has worked in since it was made or restored: what it was given for another lock file goes.
 * `setup` are the commands that will run next.
 */
export async function supplyDependencies(
  workspace: Workspace,
  tree: Destination,
  files: ProjectFiles,
  { setup, signal }: { setup: readonly string[]; signal?: AbortSignal },
): Promise<Unsupplied[]> {
  const has = (name: string): boolean => exists(path.join(tree.path, name));
  const projects = projectsIn(workspace, files);
  const wanted = projects.filter(
    ({ ecosystem }) => dependencyMode(workspace) !== 'off' && !installsItself(setup, ecosystem),
  );
  const kept = new Set<string>();
  for (const { project, key, tops } of readTreeRecord(tree.adminDir).installs ?? []) {
    if (wanted.some((one) => idOf(one) === project && one.key === key) && tops.every(has)) kept.add(project);
    else {
      for (const name of tops) await deleteFolder(path.join(tree.path, name));
      putRecord(tree.adminDir, project);
    }
  }

  const unsupplied: Unsupplied[] = [];
  for (const project of wanted.filter((one) => !kept.has(idOf(one)) && !one.marks.some(has))) {
    const source = await project.source();
    if (typeof source === 'string') unsupplied.push({ project, why: source });
    else if (source.length > 0) await give(workspace, tree, project, source, signal);
    if ('manifests' in project) refreshLocalCopies(tree.path, project.manifests);
  }
  const python_path = await importFolders(files, mainFolder(workspace.repo));
  if (python_path.length > 0) updateTreeRecord(tree.adminDir, { python_path });
  return unsupplied;
}

/** Leaves out the parts that the tree has, and those whose folder a sparse tree lacks. */
export async function give(
  workspace: Workspace,
  tree: Destination,
  project: Identity,
  source: readonly Part[],
  signal?: AbortSignal,
): Promise<void> {
  const { repo, tell } = workspace;
  const [id, main] = [idOf(project), mainFolder(repo)];
  const fits = ({ to }: Part): boolean =>
    !/\/(node_modules|[^/]+\.egg-info)$/.test(to) || exists(path.join(tree.path, path.dirname(to)));
  const tops = source.filter((part) => fits(part) && !exists(path.join(tree.path, part.to))).map(({ to }) => to);
  const moved = source.filter(({ from, to }) => from !== path.join(main, to));
  // It gets its key last, so that what a killed process leaves is known to be incomplete.
  const record: Omit<InstallRecord, 'project'> = { key: '', tops, moved };
  tell('progress', `Providing ${tops[0] ?? 'dependencies'}`);
  try {
    putRecord(tree.adminDir, id, record);
    const wanted = { key: project.key, project: id, parts: source.filter(({ to }) => tops.includes(to)) };
    const claim = (name: string): void => putRecord(tree.adminDir, id, Object.assign(record, { snapshot: name }));
    const reading = await readInstall(workspace, tree.path, wanted, claim);
    const map = new PathMap(repo, tree.finalPath, moved);
    const cloned = await placeInstall({ repo, tree: tree.path, map, tops, reading, signal });
    putRecord(tree.adminDir, id, { ...record, key: project.key, cloned: cloned || undefined });
  } catch (cause) {
    for (const name of tops) await deleteFolder(path.join(tree.path, name));
    putRecord(tree.adminDir, id);
    signal?.throwIfAborted();
    throw new HermesError('failed', `Could not give the tree its ${tops[0]}: ${messageOf(cause)}.`, {
      hint: 'Try again once no install is running. With `dependencies: off` in .hermes/worktrees.yaml, trees get none.',
      cause,
    });
  } finally {
    tell('progress', '');
  }
}
