import path from 'node:path';
import { messageOf } from '../base/errors.js';
import { lstatIfAny, readIfAny, readJsonIfSound, writeAtomically } from '../base/files.js';
import { MINUTE_MS } from '../base/text.js';
import { withMutex } from '../process/mutex.js';
import { branchHead, HEADS } from './refs.js';
import { gitDirOf, mainGit, type Repository } from './repository.js';
import { Git, type GitOptions } from './run.js';
import { treesDirOf } from './trees-dirs.js';
import { type Trunk, trackingRef } from './trunk.js';

export const NETWORK: GitOptions = { timeoutMs: 5000, env: { SSH_ASKPASS_REQUIRE: 'never' } };
const FRESH_MS = 5 * MINUTE_MS;

export type FetchOutcome = { state: 'fetched' | 'fresh' } | { state: 'failed'; cause: string };

interface FetchStamp {
  ref: string;
  at: number;
  cause?: string;
}

/** Fetches one ref and nothing else: no tags, no submodules, no `FETCH_HEAD`, and no deeper than the clone is. */
export async function fetchRef(
  repo: Repository,
  remote: string,
  refspec: string | readonly string[],
  options = NETWORK,
): Promise<void> {
  const flags = ['--quiet', '--no-tags', '--no-prune', '--no-write-fetch-head', '--no-recurse-submodules', '--refmap='];
  const fetch = (): Promise<string> =>
    repo.git.text(['fetch', ...flags, '--no-auto-maintenance', '--', remote, ...[refspec].flat()], options);
  // Git trips over a worktree that another git is registering just then.
  await fetch().catch((error: unknown) => {
    if (/\bworktrees\/[^/]+\/(HEAD|commondir)/.test(messageOf(error))) return fetch();
    throw error;
  });
}

/**
 * Updates the remote-tracking ref of trunk. Whoever waited while another process fetched takes that outcome, so
 * simultaneous launches fetch once. Each remote needs a `stamp` of its own.
 */
export async function fetchTrunk(
  repo: Repository,
  trunk: Trunk & { remote: string },
  { reuseFresh, signal, stamp = 'fetch' }: { reuseFresh: boolean; signal?: AbortSignal; stamp?: string },
): Promise<FetchOutcome> {
  const asked = Date.now();
  const ref = trackingRef(trunk.remote, trunk.branch);
  const stampFile = path.join(repo.stateDir, `${stamp}.json`);
  const earlier = (): FetchOutcome | undefined => {
    const stamp = readJsonIfSound<FetchStamp>(stampFile);
    if (stamp?.ref !== ref || stamp.at > Date.now()) return undefined;
    if (stamp.at >= asked) return stamp.cause ? { state: 'failed', cause: stamp.cause } : { state: 'fetched' };
    return reuseFresh && !stamp.cause && isFresh(stamp.at) ? { state: 'fresh' } : undefined;
  };
  if (reuseFresh && userJustFetched(repo, trunk)) return { state: 'fresh' };
  return (
    earlier() ??
    withMutex(path.join(repo.stateDir, 'locks', stamp), async () => {
      const shared = earlier();
      if (shared) return shared;
      const refspec = `+${HEADS}${trunk.branch}:${ref}`;
      const cause = await fetchRef(repo, trunk.remote, refspec, { ...NETWORK, signal }).catch(messageOf);
      signal?.throwIfAborted();
      writeAtomically(stampFile, JSON.stringify({ ref, at: Date.now(), cause: cause || undefined }));
      return cause ? { state: 'failed', cause } : { state: 'fetched' };
    })
  );
}

function isFresh(at: number): boolean {
  return Math.abs(Date.now() - at) < FRESH_MS;
}

function userJustFetched(repo: Repository, trunk: Trunk): boolean {
  const file = path.join(repo.commonDir, 'FETCH_HEAD');
  if (!isFresh(lstatIfAny(file)?.mtimeMs ?? 0)) return false;
  const lines = readIfAny(file)?.split('\n') ?? [];
  return lines.some((line) => line.startsWith(`${trunk.remoteTip}\t`) && line.includes(`branch '${trunk.branch}' of `));
}

export const TRANSFER: GitOptions = { ...NETWORK, timeoutMs: 30 * MINUTE_MS };

/** If the branch `local` is at that commit, it is named instead, since a `pre-push` hook may decide by the name. */
export async function pushCommit(
  repo: Repository,
  remote: string,
  commit: string,
  branch: string,
  local = branch,
  replacing?: string,
): Promise<void> {
  const source = (await branchHead(repo.git, local)) === commit ? HEADS + local : commit;
  return pushRef(repo, remote, `${source}:${HEADS}${branch}`, undefined, replacing && `${HEADS}${branch}:${replacing}`);
}

/** It forces only with a `lease`, which names a ref and the commit that it must still be at. The user's `pre-push` hook runs, as LFS uploads its files in that. */
export async function pushRef(
  repo: Repository,
  remote: string,
  refspec: string,
  signal?: AbortSignal,
  lease?: string,
): Promise<void> {
  // The hook is that of the user's checkout, and never one that an agent could have written in a tree.
  const isOwn = repo.here && !treesDirOf(repo, repo.here.path);
  const { main } = repo;
  const where = (isOwn && repo.here?.path) || (main && gitDirOf(main.path) === main.gitDir && main.path);
  // Naming the git directory would put it in the hook's environment, where a test suite's own git commands would use it.
  const git = where ? new Git(where) : (mainGit(repo) ?? repo.git);
  const flags = ['--quiet', '--no-follow-tags', ...(lease ? [`--force-with-lease=${lease}`] : [])];
  await git.text(['push', ...flags, '--', remote, refspec], { ...TRANSFER, signal, hooks: true });
}

/** The objects at the tips of the remote's branches, and perhaps tags, as it tells them now. */
export async function remoteTips(git: Git, remote: string, { tags = false } = {}): Promise<Set<string>> {
  const lines = await git.lines(['ls-remote', '--heads', ...(tags ? ['--tags'] : []), '--', remote], NETWORK);
  return new Set(lines.map((line) => line.slice(0, line.indexOf('\t'))));
}
