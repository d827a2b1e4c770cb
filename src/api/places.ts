/** The library's functions that say where lanes are, for `hermes cd`. They change nothing. */

import { readOverview } from '../lane/overview.js';
import { findLaneWithTree, type LaneWithTree, lanesWithTrees } from '../lane/visit.js';
import { openWorkspace, type WorkspaceOptions } from '../worktree/workspace.js';

export interface LanePlace {
  name: string;
  path: string;
  branch: string | null;
}

const placeOf = ({ name, tree }: LaneWithTree): LanePlace => ({ name, path: tree.path, branch: tree.branch });

/** By its name or its branch. Throws if it has no tree here. */
export async function locateLane(name: string, options: WorkspaceOptions = {}): Promise<LanePlace> {
  return placeOf(findLaneWithTree(await readOverview(await openWorkspace(options)), name));
}

/** The lanes that have a tree here, and the path of the main checkout if there is one. */
export async function listPlaces(options: WorkspaceOptions): Promise<{ lanes: LanePlace[]; checkout?: string }> {
  const workspace = await openWorkspace(options);
  return { lanes: lanesWithTrees(await readOverview(workspace)).map(placeOf), checkout: workspace.repo.main?.path };
}
