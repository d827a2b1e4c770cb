import fs from 'node:fs';
import path from 'node:path';
import { exists, lstatIfAny, namesIn, readIfAny, readSettingsFile, unlessMissing } from '../base/files.js';
import { createHash } from '../base/hash.js';
import { firstFew } from '../base/text.js';
import { mainFolder, mainGit } from '../git/repository.js';
import { linesOf } from '../git/run.js';
import { readStatus } from '../git/status.js';
import { treesDirOf } from '../git/trees-dirs.js';
import type { StagedTree } from './build.js';
import { copyFromMain } from './copy.js';
import { matcherFor } from './patterns.js';
import type { Workspace } from './workspace.js';

export const INCLUDE_FILE = '.worktreeinclude';

/** The main checkout's ignored files and folders that `.worktreeinclude` matches. */
export async function findIncluded(workspace: Workspace): Promise<string[]> {
  const main = mainGit(workspace.repo);
  const patterns = main && readSettingsFile(path.join(mainFolder(workspace.repo), INCLUDE_FILE));
  if (!main || !patterns?.trim()) return [];
  return select(workspace, patterns, (await readStatus(main, { untracked: 'normal', ignored: true })).ignored);
}

/** Copies those that the tree lacks. Returns their names. */
export async function copyIncluded(
  workspace: Workspace,
  tree: StagedTree,
  found: readonly string[],
): Promise<string[]> {
  const { copied, refused } = await copyIgnored(workspace, tree, found);
  if (refused.length > 0) {
    const advice = 'Commit or push the .gitignore rule.';
    workspace.tell('warning', `Did not copy ${firstFew(refused)}: not ignored in the new tree. ${advice}`);
  }
  return copied;
}

/** Copies those of the main checkout's ignored files that the tree lacks, and ignores too. */
export async function copyIgnored(
  { repo, tell }: Workspace,
  tree: StagedTree,
  found: readonly string[],
): Promise<Record<'copied' | 'refused', string[]>> {
  const wanted = found.filter((name) => !exists(path.join(tree.path, name)));
  if (wanted.length === 0) return { copied: [], refused: [] };
  // A generated folder often ignores itself.
  const rules = wanted
    .map((name) => (path.basename(name) === '.gitignore' ? name : `${name}/.gitignore`))
    .filter((name) => lstatIfAny(path.join(mainFolder(repo), name))?.isFile() && !throughLink(tree.path, name))
    .filter((name) => !exists(path.join(tree.path, path.dirname(name))))
    .filter((name) => /^\*\r?$/m.test(readIfAny(path.join(mainFolder(repo), name)) ?? ''));
  await copyFromMain(mainFolder(repo), tree.path, rules);
  const selfIgnoring = new Set(rules.map(path.dirname));

  // A file that the tree does not ignore is one `git add -A` from being published.
  const asked = (name: string): string => `./${name}${isFolder(path.join(mainFolder(repo), name)) ? '/' : ''}`;
  const reachable = wanted.filter((name) => !throughLink(tree.path, name));
  const answers = await tree.git.fields(['check-ignore', '-z', '--stdin', '--no-index'], {
    input: linesOf(reachable.map(asked), '\0'),
    allow: [1],
  });
  const ignoredInTree = new Set(answers);
  const copied = wanted.filter((name) => ignoredInTree.has(asked(name)) || selfIgnoring.has(name));
  tell('progress', `Copying ${firstFew(copied)}`);
  await copyFromMain(mainFolder(repo), tree.path, copied);
  return { copied, refused: wanted.filter((name) => !copied.includes(name)) };
}

/** Differs after a change to any of the files or folders. Of a disposable folder only the top level counts. */
export function stampFiles({ repo, settings }: Workspace, root: string, names: readonly string[]): string {
  const disposable = matcherFor(settings.worktrees.disposable);
  const hash = createHash('sha1');
  const visit = (file: string, stats: fs.Stats | undefined, last: boolean): void => {
    hash.update(`${file}\0${stats?.size} ${stats?.mtimeMs} ${stats?.ctimeMs}\0`);
    if (last || !stats?.isDirectory()) return;
    const shallow = disposable(file, true);
    for (const child of namesIn(path.join(root, file)))
      visit(`${file}/${child}`, lstatIfAny(path.join(root, file, child)), shallow);
  };
  for (const name of names) {
    const file = path.join(root, name);
    // A link in the main checkout is copied as what it leads to. One in a tree may lead to anything.
    visit(name, root === mainFolder(repo) ? unlessMissing(() => fs.statSync(file)) : lstatIfAny(file), false);
  }
  return hash.digest('hex');
}

function select({ repo, settings }: Workspace, patterns: string, ignored: readonly string[]): string[] {
  const matches = matcherFor(patterns);
  const disposable = matcherFor(settings.worktrees.disposable);
  const visit = (name: string): string[] => {
    const file = path.join(mainFolder(repo), name);
    if (name === '.worktrees' || treesDirOf(repo, file)) return [];
    if (matches(name, isFolder(file))) return [name];
    if (!lstatIfAny(file)?.isDirectory() || exists(path.join(file, '.git'))) return [];
    // `.env` should not mean every `.env` under node_modules.
    if (
      disposable(name, true) &&
      !patterns.includes(`${path.basename(name)}/`) &&
      !disposable(path.dirname(name), true)
    ) {
      return [];
    }
    return namesIn(file).flatMap((child) => visit(`${name}/${child}`));
  };
  return ignored.flatMap((name) => visit(name.replace(/\/$/, '')));
}

function isFolder(file: string): boolean {
  return unlessMissing(() => fs.statSync(file))?.isDirectory() === true;
}

function throughLink(tree: string, name: string): boolean {
  const parent = path.dirname(name);
  return parent !== '.' && (lstatIfAny(path.join(tree, parent))?.isDirectory() === false || throughLink(tree, parent));
}
