/** Where lanes' branches are pushed, and where their pull requests go. */
import { HermesError } from '../base/errors.js';
import type { Forge, PullRequestOpener } from '../forge/forge.js';
import { baseRemoteOf, findForge, requireForge, siteOf } from '../forge/locate.js';
import { HEADS, resolveCommit } from '../git/refs.js';
import { fetchRef, pushCommit, TRANSFER } from '../git/remote.js';
import type { Repository } from '../git/repository.js';
import { remotesOf, trackingRef } from '../git/trunk.js';
import { strandedSubmodule } from '../inspect/stranded.js';
import { branchPrefixOf, type LaneRecord } from '../lane/record.js';
import type { Workspace } from '../worktree/workspace.js';

export interface Destination {
  remote: string;
  /** If pull requests were asked for. */
  opener?: PullRequestOpener;
  /** Unless they go through `gh`. */
  forge?: Forge;
  /** If `remote` is a fork of the repository that takes them: its owner. */
  forkOwner?: string;
}

/** Throws if there is nowhere to publish to, so that no lane runs in vain. */
export async function findDestination(
  workspace: Workspace,
  pullRequests: boolean,
  signal?: AbortSignal,
): Promise<Destination> {
  const { repo } = workspace;
  // In a fork's clone, trunk may be on upstream, while branches go to origin.
  const remote = repo.config.get('remote.pushdefault') ?? remotesOf(repo)[0];
  if (!remote) throw new HermesError('not-found', `${repo.root} has no remote to push to. Nothing was started.`);
  if (!pullRequests) return { remote };
  const repoAt = (name = '', key = 'url'): string | undefined =>
    siteOf(repo.config.get(`remote.${name}.${key}`) ?? '')?.repo;
  const [own, base] = [repoAt(remote, 'pushurl') ?? repoAt(remote), repoAt(baseRemoteOf(repo))];
  const forkOwner = own && base && own.toLowerCase() !== base.toLowerCase() ? own.split('/')[0] : undefined;
  const gh = (await findForge(workspace))?.address.token
    ? undefined
    : await (await import('../forge/gh.js')).findGh(workspace);
  if (gh) return { remote, opener: gh, forkOwner };
  const forge = await requireForge(workspace, signal).catch((error: HermesError) => {
    throw new HermesError('not-found', error.message, {
      hint: 'With the program gh on the PATH, that is used instead.',
    });
  });
  return { remote, opener: forge, forge, forkOwner };
}

/** A best-of-N lane's is named after the lane, and not after its best attempt. */
export const remoteBranchOf = (record: LaneRecord): string =>
  record.pull?.branch ?? (record.kind === 'batch' ? branchPrefixOf(record) + record.name : record.branch);

/** The tips of those of these branches that the remote has, with their commits fetched. `remote` may be a URL. */
export async function fetchBranches(
  repo: Repository,
  remote: string,
  branches: readonly string[],
  signal?: AbortSignal,
): Promise<Map<string, string>> {
  const [how, wanted] = [{ ...TRANSFER, timeoutMs: 300_000, signal }, new Set(branches)];
  const listed = wanted.size > 0 ? await repo.git.lines(['ls-remote', '--heads', '--', remote], how) : [];
  const tips = new Map<string, string>();
  for (const [oid = '', branch = ''] of listed.map((line) => line.split(`\t${HEADS}`)))
    if (wanted.has(branch)) tips.set(branch, oid);
  const isNamed = remotesOf(repo).includes(remote);
  const stale: string[] = [];
  for (const [branch, oid] of tips)
    if ((await resolveCommit(repo.git, isNamed ? trackingRef(remote, branch) : oid)) !== oid)
      stale.push(isNamed ? `+${HEADS}${branch}:${trackingRef(remote, branch)}` : HEADS + branch);
  if (stale.length > 0) await fetchRef(repo, remote, stale, how);
  return tips;
}

/** With `replacing`, the remote's branch is rewritten if it is still at that commit. */
export async function pushLane(
  { repo }: Workspace,
  remote: string,
  record: LaneRecord,
  replacing?: string,
): Promise<void> {
  const { run, base, head = '' } = record;
  const stranded = await strandedSubmodule(repo, (run?.base ?? base)?.commit ?? head, head);
  if (stranded) throw new Error(stranded);
  await pushCommit(repo, remote, head, remoteBranchOf(record), record.branch, replacing);
}
