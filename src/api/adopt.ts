/** The library's function that takes over another tool's worktree. */

import { HermesError } from '../base/errors.js';
import { readOverview } from '../lane/overview.js';
import { adoptWorktree, defaultNameOf, findAdoptable } from '../lifecycle/adopt-tree.js';
import { recover } from '../sweep/recover.js';
import { checkName } from '../worktree/names.js';
import { openWorkspace, type WorkspaceOptions } from '../worktree/workspace.js';
import { infoOf, type TreeInfo } from './trees.js';

export interface AdoptOptions extends WorkspaceOptions {
  /** Defaults to the name of its folder. */
  name?: string;
}

export interface AdoptedTree extends TreeInfo {
  /** Where it was. */
  from: string;
}

/** Moves a worktree of this repository in among the trees, with all its files. Throws, and leaves it, if that is not safe. */
export async function adoptTree(path: string, options: AdoptOptions = {}): Promise<AdoptedTree> {
  if (path === '') throw new HermesError('usage', 'The path is empty.');
  const workspace = await openWorkspace(options);
  await recover(workspace, { wait: true });
  const found = await findAdoptable(workspace.repo, path);
  const name = options.name ?? defaultNameOf(workspace.repo, found);
  checkName(name);
  // A lane that has only its branch left would vanish behind a tree of its name.
  const { lanes } = await readOverview(workspace);
  if (
    lanes.some((lane) => lane.name === name && (lane.tree || lane.pin || (lane.head && lane.branch !== found.branch)))
  )
    throw new HermesError('exists', `There is already a lane ${name}. Nothing was changed.`, {
      hint: 'Choose another name with --name.',
    });
  return { ...infoOf(await adoptWorktree(workspace, found, name)), from: found.path };
}
