/** Fills a tree's submodules from the repositories that the main checkout has for them. */

import fs from 'node:fs';
import path from 'node:path';
import { messageOf } from '../base/errors.js';
import { deleteFolder, exists, isInside, linkOrCopy, lstatIfAny, namesIn, readIfAny, realPath } from '../base/files.js';
import { resolveCommit, shortOid } from '../git/refs.js';
import { TRANSFER } from '../git/remote.js';
import { gitDirOf, mainFolder, type Repository, readConfig } from '../git/repository.js';
import { type Git, linesOf } from '../git/run.js';
import { GITLINK, readIndex } from '../git/status.js';

/** A checkout that may have submodules: a tree, or a submodule of one. */
interface Parent {
  git: Git;
  gitDir: string;
  path: string;
  /** Where it will be once the tree is whole. */
  finalPath: string;
  /** The same folder in the main checkout. */
  original: string;
  /** If given, the only ones to fill. */
  submodules?: readonly string[];
}

export interface Unfilled {
  /** From the top of the tree. */
  name: string;
  /** Unless the main checkout does not have it either. */
  problem?: string;
}

const GIVEN_FILE = 'hermes-given';

/** The commits that a submodule's repository started with. The main checkout has them, so they are not a tree's work. */
export const givenCommits = (gitDir: string): string[] =>
  readIfAny(path.join(gitDir, GIVEN_FILE))?.split('\n').filter(Boolean) ?? [];

/** Brings each to the commit that the index names, whatever it held. So it is for trees that nobody has worked in. */
export function fillSubmodules(
  repo: Repository,
  tree: { git: Git; adminDir: string; path: string; finalPath: string; submodules?: readonly string[] },
  signal?: AbortSignal,
): Promise<Unfilled[]> {
  return fillIn(repo, { ...tree, gitDir: tree.adminDir, original: mainFolder(repo) }, signal);
}

async function fillIn(repo: Repository, parent: Parent, signal?: AbortSignal): Promise<Unfilled[]> {
  if (!lstatIfAny(path.join(parent.path, '.gitmodules'))?.isFile()) return [];
  const [index, settings] = await Promise.all([
    readIndex(parent.git),
    readConfig(parent.git, '--file', path.join(parent.path, '.gitmodules')).catch(() => new Map<string, string>()),
  ]);
  const unfilled: Unfilled[] = [];
  for (const [key, name] of settings) {
    const id = /^submodule\.(.+)\.path$/s.exec(key)?.[1];
    const entry = index.get(name);
    const [dir, modules] = [path.join(parent.path, name), path.join(parent.gitDir, 'modules')];
    if (!id || entry?.mode !== GITLINK || entry.skipWorktree || !exists(dir) || realPath(dir) !== dir) continue;
    if (parent.submodules?.includes(name) === false) continue;
    const gitDir = path.join(modules, id);
    const original = path.join(parent.original, name);
    const source = exists(path.join(original, '.git')) && gitDirOf(original);
    if (!source || gitDir === modules || !isInside(modules, gitDir)) {
      unfilled.push({ name });
      continue;
    }
    // Files that were restored from an archive, or that `.worktreeinclude` copied, are not ours to replace.
    if (namesIn(dir).length > 0 && !exists(path.join(gitDir, GIVEN_FILE))) continue;
    const git = repo.git.at(gitDir, dir);
    const finalPath = path.join(parent.finalPath, name);
    const submodules = parent.submodules?.flatMap((one) =>
      one.startsWith(`${name}/`) ? one.slice(name.length + 1) : [],
    );
    const child = { git, gitDir, path: dir, finalPath, original, submodules };
    try {
      await fill(child, source, entry.oid, signal);
      const below = await fillIn(repo, child, signal);
      unfilled.push(...below.map((one) => ({ ...one, name: `${name}/${one.name}` })));
    } catch (error) {
      signal?.throwIfAborted();
      for (const made of [gitDir, ...namesIn(dir).map((one) => path.join(dir, one))]) await deleteFolder(made);
      unfilled.push({ name, problem: messageOf(error) });
    }
  }
  return unfilled;
}

async function fill(
  { git, gitDir, path: dir, finalPath }: Parent,
  source: string,
  commit: string,
  signal?: AbortSignal,
): Promise<void> {
  const given = path.join(gitDir, GIVEN_FILE);
  if (!exists(given)) {
    await deleteFolder(gitDir);
    copyRepository(source, gitDir);
    await git.text([
      'config',
      '--file',
      path.join(gitDir, 'config'),
      'core.worktree',
      path.relative(gitDir, finalPath),
    ]);
    fs.writeFileSync(given, await git.text(['for-each-ref', '--format=%(objectname)']));
  }
  if (!(await resolveCommit(git, commit))) {
    // The remote is the one that the user has set up, never one that `.gitmodules` names.
    const fetch = (...what: string[]): Promise<string> =>
      git.text(['fetch', '--quiet', '--no-recurse-submodules', 'origin', ...what], { ...TRANSFER, signal });
    await fetch(commit)
      .catch(() => fetch())
      .catch(() => {});
    if (!(await resolveCommit(git, commit)))
      throw new Error(`its commit ${shortOid(commit)} is not here, and could not be fetched`);
  }
  fs.appendFileSync(given, linesOf([commit]));
  await git.text(['read-tree', '--reset', '-u', '--no-recurse-submodules', commit], { signal });
  await git.text(['update-ref', '--no-deref', 'HEAD', commit], { config: ['core.logAllRefUpdates=false'] });
  await git.text(['clean', '--quiet', '-fd']);
  fs.writeFileSync(path.join(dir, '.git'), `gitdir: ${path.relative(finalPath, gitDir)}\n`);
}

/** Objects never change, so they are linked, as `git clone` does. Unlike borrowed ones, they outlast a `git gc` of the source. */
function copyRepository(source: string, target: string): void {
  const visit = (name: string): void => {
    const [from, to] = [path.join(source, name), path.join(target, name)];
    const stats = lstatIfAny(from);
    if (!stats || /\.lock$|^refs\/stash$|^objects\/tmp_/.test(name)) return;
    if (stats.isDirectory()) {
      fs.mkdirSync(to, { recursive: true });
      for (const child of namesIn(from)) visit(`${name}/${child}`);
    } else if (!/^(lfs\/)?objects\/(?!info\/)/.test(name)) fs.cpSync(from, to);
    else linkOrCopy(from, to);
  };
  for (const name of 'refs reftable objects lfs/objects info hooks packed-refs shallow config HEAD'.split(' '))
    visit(name);
}
