/** How a pull request stood when we last looked. This is a cache, so `status` can show it with no forge at hand. */
import fs from 'node:fs';
import path from 'node:path';
import { HermesError } from '../base/errors.js';
import { readJsonIfSound, writeAtomically } from '../base/files.js';
import type { Repository } from '../git/repository.js';
import { isHeld, withMutex } from '../process/mutex.js';
import type { Workspace } from '../worktree/workspace.js';
import type { CiCheck, Forge, PullRequest, ReviewState } from './forge.js';

export interface Look {
  url: string;
  state: PullRequest['state'];
  draft: boolean;
  /** The head that `ci` is of. */
  commit: string;
  ci: CiCheck['state'] | 'none';
  review: ReviewState;
  /** Unix milliseconds. */
  at: number;
}

const lookFile = (repo: Repository, number: number): string =>
  path.join(repo.stateDir, 'pull-requests', `${number}.json`);

export const lastLook = (repo: Repository, number: number): Look | undefined => readJsonIfSound(lookFile(repo, number));

const ciStateOf = (checks: readonly CiCheck[]): Look['ci'] =>
  (['failed', 'pending', 'passed'] as const).find((state) => checks.some((one) => one.state === state)) ?? 'none';

export async function lookAt(
  repo: Repository,
  forge: Forge,
  number: number,
): Promise<{ pull: PullRequest; checks: CiCheck[]; look: Look }> {
  const pull = await forge.pullRequest(number);
  const { url, state, isDraft: draft, head } = pull;
  const [checks, review] = await Promise.all([head.commit ? forge.checks(head.commit) : [], forge.reviewState(number)]);
  const look = { url, state, draft, commit: head.commit, ci: ciStateOf(checks), review, at: Date.now() };
  fs.mkdirSync(path.dirname(lookFile(repo, number)), { recursive: true });
  writeAtomically(lookFile(repo, number), JSON.stringify(look));
  return { pull, checks, look };
}

const followLock = (repo: Repository): string => path.join(repo.stateDir, 'locks', 'follow');

/** One process follows all of a repository's pull requests, and keeps these up to date. */
export async function whileFollowing(repo: Repository, work: () => Promise<void>): Promise<void> {
  if (await isHeld(followLock(repo)))
    throw new HermesError('busy', `Another process follows the pull requests of ${repo.root} already.`, {
      hint: 'It may be the gateway. See `hermes status`.',
    });
  return withMutex(followLock(repo), work, 0);
}

const REFRESH_MS = 2500;

/** For `status`. It takes a moment at most, and throws nothing: the last looks will do. */
export async function refreshLooks(workspace: Workspace, numbers: readonly number[], maxAgeMs = 0): Promise<void> {
  const { repo } = workspace;
  const stale = numbers
    .map((number) => ({ number, ...lastLook(repo, number) }))
    .filter(({ state, at = 0 }) => state !== 'merged' && Date.now() - at >= maxAgeMs)
    .sort((one, other) => (one.at ?? 0) - (other.at ?? 0));
  if (stale.length === 0 || (await isHeld(followLock(repo)))) return;
  const { findForge } = await import('./locate.js');
  const forge = await findForge(workspace, AbortSignal.timeout(REFRESH_MS)).catch(() => undefined);
  const work = async (): Promise<void> => {
    for (let next = stale.shift(); next && forge?.address.token && forge.spareRequests() > 0; next = stale.shift())
      await lookAt(repo, forge, next.number);
  };
  await Promise.allSettled([work(), work(), work()]);
}
