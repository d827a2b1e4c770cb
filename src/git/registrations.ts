/** A registration is git's record of a linked worktree: the folder `<git dir>/worktrees/<id>`, here called `adminDir`. */

import fs from 'node:fs';
import path from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { exists, isInside, lstatIfAny, namesIn, readIfAny, realPath, writeAtomically } from '../base/files.js';
import { branchOf, currentBranch, HEADS, resolveCommit } from './refs.js';
import { gitDirOf, type Repository, recordedPath, TREES_FOLDER } from './repository.js';
import type { Git } from './run.js';
import { isStaged, treesDirOf } from './trees-dirs.js';

export interface Location {
  adminDir: string;
  path: string;
  /** Its path below its folder of trees, or its folder's name if it is external. */
  name: string;
  /** `staging`: being created or restored. */
  place: 'tree' | 'external' | 'staging';
  /** `foreign`: something is at the path, but it does not lead back to this registration. */
  folder: 'linked' | 'missing' | 'foreign';
  /** The repository or the tree has moved, so the two links between them are out of date. */
  moved: boolean;
}

export interface Registration extends Location {
  /** `null` on a branch that has no commit yet. */
  head: string | null;
  branch: string | null;
}

export function adminDirsOf(repo: Repository): string[] {
  const parent = path.join(repo.commonDir, 'worktrees');
  return namesIn(parent).map((id) => path.join(parent, id));
}

export function locate(repo: Repository, adminDir: string, recorded = recordedPath(adminDir)): Location | undefined {
  if (!recorded) return undefined;
  let where = recorded;
  let folder: Location['folder'] = 'foreign';
  let moved = false;
  try {
    const parent = path.dirname(recorded);
    if (!repo.treesDirs.includes(parent)) where = path.join(realPath(parent), path.basename(recorded));
    const stats = lstatIfAny(where);
    if (stats?.isDirectory() && gitDirOf(where, adminDir) === adminDir) folder = 'linked';
    else {
      const found = findMoved(repo, adminDir, recorded);
      moved = found !== undefined;
      folder = found ? 'linked' : stats ? 'foreign' : 'missing';
      where = found ?? where;
    }
  } catch {
    // A folder that we may not read is not known to be missing.
  }
  const treesDir = treesDirOf(repo, path.dirname(where));
  const name = treesDir ? where.slice(treesDir.length + 1) : path.basename(where);
  const place = isStaged(where) ? 'staging' : treesDir ? 'tree' : 'external';
  return { adminDir, path: where, name, place, folder, moved };
}

/**
 * A folder that leads to this registration, or to where it was before the repository moved: one among the trees, or
 * an external worktree that moved along with the repository, inside it or beside it.
 */
function findMoved(repo: Repository, adminDir: string, recorded: string): string | undefined {
  const sameName = recorded.split(`/${TREES_FOLDER}/`).slice(1).slice(-1);
  const tails = recorded.split('/').map((_, at, parts) => parts.slice(at).join('/'));
  return repo.treesDirs
    .flatMap((dir) => [...sameName, ...namesIn(dir)].map((name) => path.join(dir, name)))
    .concat(tails.flatMap((tail) => [path.join(repo.root, tail), path.join(repo.root, '..', tail)]))
    .find((candidate) => {
      const target = lstatIfAny(candidate)?.isDirectory() ? gitDirOf(candidate) : undefined;
      if (target === undefined || target === adminDir) return target === adminDir;
      return target.endsWith(`/worktrees/${path.basename(adminDir)}`) && !exists(target);
    });
}

/** Rewrites the two links, leaving the tree's idle clock as it was. */
export function relink({ adminDir, path: tree }: Pick<Location, 'adminDir' | 'path'>): void {
  if (gitDirOf(tree) !== adminDir) {
    const { atime, mtime } = fs.statSync(tree);
    writeAtomically(path.join(tree, '.git'), `gitdir: ${adminDir}\n`);
    fs.utimesSync(tree, atime, mtime);
  }
  pointAt(adminDir, tree);
}

export function pointAt(adminDir: string, tree: string): void {
  writeAtomically(path.join(adminDir, 'gitdir'), `${path.join(tree, '.git')}\n`);
}

type Head = Pick<Registration, 'head' | 'branch'>;

/** HEAD of the main checkout (first) and of every worktree, by recorded path. */
export type Heads = [string, Head][];

export async function readHeads(git: Git): Promise<Heads> {
  const args = ['worktree', 'list', '--porcelain', '-z'];
  // Git fails if it meets a registration that another git has half written.
  const text = await git.text(args).catch(() => sleep(100).then(() => git.text(args)));
  return text
    .split('\0\0')
    .filter(Boolean)
    .map((record) => {
      const value = (key: string): string =>
        record
          .split('\0')
          .find((field) => field.startsWith(`${key} `))
          ?.slice(key.length + 1) ?? '';
      const head = /^0*$/.test(value('HEAD')) ? null : value('HEAD');
      return [value('worktree'), { head, branch: branchOf(value('branch')) }];
    });
}

export async function readRegistrations(repo: Repository, reading = readHeads(repo.git)): Promise<Registration[]> {
  // The folders are looked at while git is at work.
  const locating = async (): Promise<{ adminDir: string; recorded: string; location?: Location }[]> =>
    adminDirsOf(repo).map((adminDir) => {
      const recorded = recordedPath(adminDir) ?? '';
      return { adminDir, recorded, location: locate(repo, adminDir, recorded) };
    });
  const [listed, located] = await Promise.all([reading, locating()]);
  const heads = new Map(listed);
  const shared = (file: string): boolean => listed.filter(([other]) => other === file).length > 1;
  const registrations = await Promise.all(
    located.map(({ adminDir, recorded, location }) => {
      const head = heads.size < listed.length && shared(recorded) ? undefined : heads.get(recorded);
      return head ? location && { ...location, ...head } : readRegistration(repo, adminDir).catch(() => undefined);
    }),
  );
  return registrations.filter((found) => found !== undefined).sort((a, b) => (a.name < b.name ? -1 : 1));
}

/** `undefined` if it is gone. */
export async function readRegistration(repo: Repository, adminDir: string): Promise<Registration | undefined> {
  const location = locate(repo, adminDir);
  return location && { ...location, ...(await readHead(repo.git.at(adminDir))) };
}

export async function readHead(git: Git): Promise<Head> {
  const both = await git.lines(['rev-parse', 'HEAD^{commit}', '--symbolic-full-name', 'HEAD', '--']).catch(() => []);
  if (both.length === 3 && /^(HEAD$|refs\/heads\/)/.test(both[1] ?? '')) {
    return { head: both[0] ?? null, branch: branchOf(both[1] ?? '') };
  }
  // It has no commit yet, or some other ref is called HEAD.
  const [head, branch] = await Promise.all([resolveCommit(git, 'HEAD'), currentBranch(git)]);
  return { head: head ?? null, branch };
}

/** Branches that some worktree has checked out, is rebasing or is bisecting, with the place and the use. */
export async function branchesInUse(repo: Repository, known?: Heads): Promise<Map<string, string>> {
  const used = new Map<string, string>();
  for (const dir of [repo.commonDir, ...adminDirsOf(repo)]) {
    const lines = (file: string): string[] => readIfAny(path.join(dir, file))?.split('\n') ?? [];
    const rebased = ['rebase-merge/head-name', 'rebase-apply/head-name', 'rebase-merge/update-refs'].flatMap(lines);
    for (const ref of rebased) if (ref.startsWith(HEADS)) used.set(ref.slice(HEADS.length), 'being rebased');
    for (const branch of lines('BISECT_START')) if (branch) used.set(branch, 'being bisected');
  }
  for (const [at, [where, { branch }]] of (known ?? (await readHeads(repo.git))).entries()) {
    const place = at === 0 ? 'the main checkout' : isInside(repo.root, where) ? path.relative(repo.root, where) : where;
    if (branch) used.set(branch, `checked out in ${place}`);
  }
  return used;
}

export function treeGit(repo: Repository, tree: Pick<Location, 'adminDir' | 'path'>): Git {
  return repo.git.at(tree.adminDir, tree.path);
}
