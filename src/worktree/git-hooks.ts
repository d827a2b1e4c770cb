/** The user's git hooks, in a tree. */
import fs from 'node:fs';
import path from 'node:path';
import { exists, isInside, namesIn } from '../base/files.js';
import { withoutTilde } from '../config/home.js';
import { mainGit, type Repository } from '../git/repository.js';
import type { StagedTree } from './build.js';
import { copyIgnored } from './include.js';
import type { Workspace } from './workspace.js';

/** The folder that git takes hooks from in that checkout. */
export function hooksFolder(repo: Repository, checkout: string): string {
  const configured = repo.config.get('core.hookspath');
  return configured ? path.resolve(checkout, withoutTilde(configured)) : path.join(repo.commonDir, 'hooks');
}

/** The hooks folder, from the top of a checkout, if each checkout has its own. */
export function ownHooksFolder(repo: Repository): string | undefined {
  const { main } = repo;
  if (!main || hooksFolder(repo, main.path) === hooksFolder(repo, '/')) return undefined;
  const folder = hooksFolder(repo, main.path);
  return isInside(main.path, folder) ? path.relative(main.path, folder) : undefined;
}

export function isExecutable(file: string): boolean {
  const stats = exists(file) ? fs.statSync(file, { throwIfNoEntry: false }) : undefined;
  return stats?.isFile() === true && (stats.mode & 0o111) !== 0;
}

export const hooksIn = (folder: string): string[] =>
  namesIn(folder).filter((name) => /^[a-z]+(-[a-z]+)+$/.test(name) && isExecutable(path.join(folder, name)));

/** A tool such as Husky generates the hooks folder, so no commit has it. */
export async function copyGeneratedHooks(workspace: Workspace, tree: StagedTree): Promise<void> {
  const { repo, tell } = workspace;
  const [folder, main] = [ownHooksFolder(repo), mainGit(repo)];
  if (!folder || !main || !repo.main) return;
  // Husky 4 to 8 keep their hooks in the folder, and what those call in `_` below it.
  const ignored = await main.fields([
    'ls-files',
    '-z',
    '--others',
    '--ignored',
    '--exclude-standard',
    '--',
    `:(literal)${folder}`,
  ]);
  await copyIgnored(workspace, tree, ignored);
  const missing = hooksIn(path.join(repo.main.path, folder)).filter(
    (name) => !exists(path.join(tree.path, folder, name)),
  );
  if (missing.length > 0)
    tell(
      'warning',
      `The git hook ${folder}/${missing[0]} is not in this tree, so it will not run there. Commit and push it.`,
    );
}
