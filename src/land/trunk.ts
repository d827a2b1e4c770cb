/** To land or to sync, there must be a trunk, and it may have to be fetched first. */

import { HermesError } from '../base/errors.js';
import { fetchTrunk } from '../git/remote.js';
import type { Overview } from '../lane/overview.js';
import { readOverview } from '../lane/overview.js';
import type { Workspace } from '../worktree/workspace.js';

export async function readWithTrunk(
  workspace: Workspace,
  fetch: boolean,
  signal?: AbortSignal,
): Promise<Overview & { trunk: NonNullable<Overview['trunk']> }> {
  const { repo } = workspace;
  let overview = await readOverview(workspace);
  if (fetch && overview.trunk?.remote) {
    const fetched = await fetchTrunk(
      repo,
      { ...overview.trunk, remote: overview.trunk.remote },
      { reuseFresh: false, signal },
    );
    if (fetched.state === 'failed')
      workspace.tell('warning', `Could not fetch ${overview.trunk.branch}: ${fetched.cause}`);
    overview = await readOverview(workspace);
  }
  const { trunk } = overview;
  if (!trunk) {
    throw new HermesError('not-found', `${repo.root} has no trunk.`, {
      hint: 'Fetch or create it, or name it as `trunk` in .hermes/worktrees.yaml.',
    });
  }
  return { ...overview, trunk };
}
