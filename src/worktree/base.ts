/** Decides which commit a new tree starts from. */

import { HermesError, messageOf } from '../base/errors.js';
import { randomHex } from '../base/files.js';
import { count } from '../base/text.js';
import { isAncestor } from '../git/merges.js';
import { changeRefs, currentBranch, resolveCommit, shortOid } from '../git/refs.js';
import { fetchRef, fetchTrunk } from '../git/remote.js';
import type { Repository } from '../git/repository.js';
import type { Git } from '../git/run.js';
import { readStatus } from '../git/status.js';
import { findTrunk, remotesOf, trackingRef } from '../git/trunk.js';
import { newestUnpushedLanding } from './landed.js';
import type { Workspace } from './workspace.js';

export interface Base {
  ref: string;
  commit: string;
  /** `fresh`: fetched in the last five minutes. `cached`: the fetch failed. */
  source: 'fetched' | 'fresh' | 'cached' | 'landed' | 'head' | 'given' | 'branch' | 'pull-request';
  /** For people: the ref, the commit and how current it is. */
  description: string;
}

export function baseOf(ref: string, commit: string, source: Base['source'], note?: string): Base {
  return { ref, commit, source, description: `${ref} (${[shortOid(commit), note].filter(Boolean).join(', ')})` };
}

/** Revisions such as `HEAD` mean what they mean where the user stands. */
function gitHere(repo: Repository): Git {
  return repo.here ? repo.git.at(repo.here.gitDir, repo.here.path) : repo.git;
}

export async function givenBase(repo: Repository, ref: string): Promise<Base> {
  const commit = await resolveCommit(gitHere(repo), ref).catch(() => undefined);
  if (commit && /^\w+$/.test(commit)) return baseOf(ref, commit, 'given');
  throw new HermesError('not-found', `The base "${ref}" is not a commit, branch or tag here. Nothing was created.`, {
    hint: 'Fetch it first, or name a remote branch in full, such as origin/NAME.',
  });
}

export async function defaultBase(
  { repo, settings, repoSettings }: Workspace,
  signal?: AbortSignal,
  mustBePushed = false,
): Promise<Base> {
  let why = 'worktree_sync is off';
  if (settings.worktreeSync) {
    const trunk = await findTrunk(repo, repoSettings?.trunk);
    why = remotesOf(repo).length === 0 ? 'there is no remote' : 'no remote trunk is known';
    if (trunk?.remote) {
      const ref = `${trunk.remote}/${trunk.branch}`;
      const fetch = await fetchTrunk(repo, { ...trunk, remote: trunk.remote }, { reuseFresh: true, signal });
      const commit = await resolveCommit(repo.git, trackingRef(trunk.remote, trunk.branch));
      // Otherwise the next lanes would conflict with those that have landed. The user's own later commits stay out.
      const landed =
        commit && trunk.localTip && !mustBePushed && (await newestUnpushedLanding(repo, trunk.localTip, commit));
      if (landed && (await isAncestor(repo.git, commit, landed)))
        return baseOf(trunk.branch, landed, 'landed', `landed here, and not yet on ${ref}`);
      if (fetch.state === 'failed') why = fetch.cause;
      if (commit && fetch.state === 'failed') return baseOf(ref, commit, 'cached', `cached: ${why}`);
      if (commit && fetch.state === 'fresh') return baseOf(ref, commit, 'fresh', 'fetched in the last 5 minutes');
      if (commit) return baseOf(ref, commit, 'fetched', 'fetched');
    }
  }
  const head = await resolveCommit(gitHere(repo), 'HEAD');
  if (head) return baseOf('HEAD', head, 'head', why);
  throw new HermesError('not-found', 'The repository has no commits yet, so a tree has nothing to start from.', {
    hint: 'Make a first commit, then try again.',
  });
}

export async function pullRequestBase({ repo, tell }: Workspace, number: number, signal?: AbortSignal): Promise<Base> {
  // In a fork's clone, pull requests live on upstream.
  const remotes = remotesOf(repo);
  const remote = remotes.includes('upstream') ? 'upstream' : remotes[0];
  if (!remote) throw new HermesError('not-found', `There is no remote to fetch pull request ${number} from.`);
  tell('progress', `Fetching pull request ${number} from ${remote}`);
  const landing = `refs/hermes/fetch/${randomHex(12)}`;
  const fetch = (ref: string): Promise<void> =>
    fetchRef(repo, remote, `${ref}:${landing}`, { timeoutMs: 120_000, signal });
  await fetch(`refs/pull/${number}/head`).catch((cause: unknown) =>
    fetch(`refs/merge-requests/${number}/head`).catch(() => {
      signal?.throwIfAborted();
      throw new HermesError('not-found', `Cannot get pull request ${number} from ${remote}: ${messageOf(cause)}.`, {
        cause,
      });
    }),
  );
  const { commit } = await givenBase(repo, landing);
  await changeRefs(repo.git, [{ delete: landing, oid: commit }]);
  return baseOf(`pull request ${number} of ${remote}`, commit, 'pull-request');
}

/** What the user has where they stand, or a fork's upstream has, that the new tree will not have, if anything. */
export async function describeLeftBehind(repo: Repository, base: Base): Promise<string | undefined> {
  const parts = await Promise.all([describeLocalWork(repo, base), describeUpstream(repo, base)]);
  return parts.filter(Boolean).join(' ') || undefined;
}

async function describeUpstream(repo: Repository, { ref, commit, source }: Base): Promise<string | undefined> {
  const remotes = remotesOf(repo);
  const own = remotes.find((remote) => ref.startsWith(`${remote}/`));
  if (!remotes.includes('upstream') || !own || own === 'upstream' || !['fetched', 'fresh', 'cached'].includes(source))
    return undefined;
  const branch = ref.slice(own.length + 1);
  if (source !== 'cached')
    await fetchTrunk(repo, { branch, remote: 'upstream' }, { reuseFresh: true, stamp: 'fetch-upstream' });
  const args = ['rev-list', '--count', '--ignore-missing', trackingRef('upstream', branch), `^${commit}`, '--'];
  const ahead = Number(await repo.git.line(args));
  if (ahead === 0) return undefined;
  return `upstream/${branch} is ${count(ahead, 'commit')} ahead of ${ref}. Pass --base upstream/${branch} to start from it.`;
}

async function describeLocalWork(repo: Repository, base: Base): Promise<string | undefined> {
  if (!repo.here || base.source === 'branch' || base.source === 'pull-request') return undefined;
  const git = gitHere(repo);
  const [commits, status] = await Promise.all([
    git.line(['rev-list', '--count', '--ignore-missing', 'HEAD', `^${base.commit}`, '--']).then(Number),
    readStatus(git, { untracked: 'normal' }),
  ]);
  const edits = status.changed.length + status.untracked.filter((file) => !file.startsWith('.worktrees')).length;
  const parts = [
    commits > 0 && `${count(commits, 'local commit')} on ${(await currentBranch(git)) ?? 'HEAD'}`,
    edits > 0 && `uncommitted edits to ${count(edits, 'path')}`,
  ].filter(Boolean);
  if (parts.length === 0) return undefined;
  return `Not in this tree: ${parts.join(' and ')}.${commits > 0 ? ' Pass --base HEAD to start from your commits.' : ''}`;
}
