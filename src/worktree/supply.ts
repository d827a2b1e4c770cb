/** What a working copy has beyond its commit's files, as far as the main checkout can give it without running any code. */
import { firstFew } from '../base/text.js';
import type { Git } from '../git/run.js';
import { filesOfTree, trackedFiles } from './dependencies/project.js';
import type { Destination, Unsupplied } from './dependencies/supply.js';
import { mayHaveDependencies } from './dependencies/wanted.js';
import { copyGeneratedHooks } from './git-hooks.js';
import { approvedSetup } from './hooks.js';
import { fillSubmodules } from './submodules.js';
import type { Workspace } from './workspace.js';

export interface Supplied {
  /** The `setup` commands that it was told would follow. */
  setup: readonly string[];
  /** Whether the tree has any manifest or virtual environment. */
  hasProjects: boolean;
  unsupplied: Unsupplied[];
}

/** Fills submodules, and gives dependencies and generated hooks. It can be repeated, in a tree that nobody has worked in since. */
export async function supplyTree(
  workspace: Workspace,
  tree: Destination & { git: Git; submodules?: readonly string[] },
  { signal, ...given }: { setup?: readonly string[]; signal?: AbortSignal },
): Promise<Supplied> {
  const { repo, tell } = workspace;
  const unfilled = await fillSubmodules(repo, tree, signal);
  for (const { name, problem } of unfilled) if (problem) tell('warning', `The submodule ${name} is empty: ${problem}.`);
  const unknown = unfilled.filter(({ problem }) => !problem).map(({ name }) => name);
  if (unknown.length > 0)
    tell(
      'info',
      `The submodule ${firstFew(unknown)} is empty, as in the main checkout. \`git submodule update --init --recursive\` fills it.`,
    );

  const setup = given.setup ?? (await approvedSetup(workspace, tree.path));
  const files = filesOfTree(tree.path, await trackedFiles(tree.git));
  const hasProjects = mayHaveDependencies(workspace, files);
  const dependencies = hasProjects ? await import('./dependencies/supply.js') : undefined;
  const unsupplied = (await dependencies?.supplyDependencies(workspace, tree, files, { setup, signal })) ?? [];
  // Last, since the folder may be among the dependencies.
  await copyGeneratedHooks(workspace, tree);
  return { setup, hasProjects, unsupplied };
}
