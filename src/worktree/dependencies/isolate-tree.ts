/** The way in to `isolate.ts`, which a tree with no dependencies then never loads. */
import { type Location, treeGit } from '../../git/registrations.js';
import type { Workspace } from '../workspace.js';
import { filesOfTree, trackedFiles } from './project.js';
import { mayHaveDependencies } from './wanted.js';

/** Turns to the tree whatever in its installs leads to the main checkout, to another tree, or to its `formerPath`. */
export async function isolate(
  workspace: Workspace,
  tree: Pick<Location, 'path' | 'adminDir'>,
  formerPath?: string,
): Promise<void> {
  const git = treeGit(workspace.repo, tree);
  const files = filesOfTree(tree.path, await trackedFiles(git));
  if (formerPath === undefined && !mayHaveDependencies(workspace, files)) return;
  const tracked = (names: readonly string[]): Promise<string[]> =>
    git.fields(['ls-files', '-z', '--', ...names.map((name) => `:(literal)${name}`)]);
  await (await import('./isolate.js')).isolateInstalls(workspace, tree, files, tracked, formerPath);
}
