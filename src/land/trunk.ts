/** To land or to sync, there must be a trunk, and it may have to be fetched first. */

import { HermesError, messageOf } from '../base/errors.js';
import { isAncestor } from '../git/merges.js';
import { fetchTrunk, pushCommit } from '../git/remote.js';
import type { Trunk } from '../git/trunk.js';
import type { Overview } from '../lane/overview.js';
import { readOverview } from '../lane/overview.js';
import { newestUnpushedLanding } from '../worktree/landed.js';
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

/** Pushes if a lane has just landed, or if an earlier landing is not on the remote yet. Gives a failure as its result. */
export async function pushTrunk(
  { repo, tell }: Workspace,
  trunk: Trunk,
  tip: string,
  hasJustLanded: boolean,
): Promise<'pushed' | 'nothing' | Error> {
  const { remote, remoteTip, branch } = trunk;
  if (!remote || (remoteTip && (await isAncestor(repo.git, tip, remoteTip)))) return 'nothing';
  if (!hasJustLanded && !(await newestUnpushedLanding(repo, tip, remoteTip))) return 'nothing';
  tell('progress', `Pushing ${branch}`);
  return pushCommit(repo, remote, tip, branch).then(
    () => 'pushed',
    (error: unknown) => new Error(messageOf(error)),
  );
}
