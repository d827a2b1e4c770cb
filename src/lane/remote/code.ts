/** Moves commits between machines, through the git remote. Nothing here forces a push. */
import { setTimeout as sleep } from 'node:timers/promises';
import { HermesError, messageOf } from '../../base/errors.js';
import { lookUp } from '../../git/objects.js';
import { HEADS } from '../../git/refs.js';
import { fetchRef, pushRef, remoteTips, TRANSFER } from '../../git/remote.js';
import type { Repository } from '../../git/repository.js';
import { linesOf } from '../../git/run.js';
import type { Base } from '../../worktree/base.js';

/**
 * Where a worker leaves a result that is not accepted yet. The name holds the commit, so no worker can replace
 * another's, and the job, so that clearing up after one lane never takes the same commit from another.
 */
export const parkedRef = (job: string, commit: string): string => `refs/hermes/results/${job}/${commit}`;

const PAUSES_MS = [500, 2000, 5000];

async function patiently<T>(work: () => Promise<T>, signal?: AbortSignal): Promise<T> {
  for (const pause of PAUSES_MS) {
    try {
      return await work();
    } catch {
      await sleep(pause, undefined, { signal });
    }
  }
  return work();
}

export async function obtain(
  repo: Repository,
  remote: string,
  commits: readonly string[],
  signal?: AbortSignal,
): Promise<void> {
  if (commits.length === 0) return;
  // A commit can be here before its files are, while another fetch is under way.
  const isWhole = await repo.git.text(['rev-list', '--objects', '--quiet', ...commits, '--not', '--all', '--']).then(
    () => true,
    () => false,
  );
  if (!isWhole) await fetchRef(repo, remote, [...new Set(commits)], { ...TRANSFER, signal });
}

export const obtainPatiently = (...args: Parameters<typeof obtain>): Promise<void> =>
  patiently(() => obtain(...args), args[3]);

export function park(
  repo: Repository,
  remote: string,
  job: string,
  commit: string,
  signal: AbortSignal,
): Promise<void> {
  return patiently(() => pushRef(repo, remote, `${commit}:${parkedRef(job, commit)}`, signal), signal);
}

export interface Publication {
  branch: string;
  commit: string;
  /** The job that parked it, if one did. */
  job?: string;
}

/**
 * Moves a parked commit to its branch. Doing that twice, or late, changes nothing. Returns why it could not be done,
 * and the commit then stays parked.
 */
export async function publish(
  repo: Repository,
  remote: string,
  { branch, commit, job }: Publication,
): Promise<string | undefined> {
  const push = (...refspecs: string[]): Promise<string> =>
    repo.git.text(['push', '--porcelain', '--no-follow-tags', '--', remote, ...refspecs], { ...TRANSFER, allow: [1] });
  try {
    await obtainPatiently(repo, remote, [commit]);
    const refusal = await patiently(async () => {
      const [, flag, why] = /^(.)\t\S+\t(.*)/m.exec(await push(`${commit}:${HEADS}${branch}`)) ?? [];
      // Two workers may be doing this at once, and one then finds the ref locked.
      if (!flag || (flag === '!' && !why?.startsWith('[rejected]'))) throw new Error(why ?? 'git push failed');
      return flag === '!' ? 'it holds other work' : undefined;
    });
    if (!refusal && job) await push(`:${parkedRef(job, commit)}`).catch(() => {});
    return refusal;
  } catch (error) {
    return messageOf(error);
  }
}

/** Throws unless a branch or tag of the remote holds the commit, since workers can get it nowhere else. */
export async function checkOnRemote(
  repo: Repository,
  remote: string,
  { commit, description }: Base,
  signal?: AbortSignal,
): Promise<void> {
  const tips = [...(await remoteTips(repo.git, remote, { tags: true }))];
  const isHeld = async (): Promise<boolean> => {
    const input = linesOf([commit, ...tips.map((tip) => `^${tip}`)]);
    return (await repo.git.line(['rev-list', '--max-count=1', '--ignore-missing', '--stdin'], { input })) === '';
  };
  if (await isHeld()) return;
  const known = await lookUp(repo.git, tips);
  const unknown = tips.filter((_, at) => !known[at]);
  for (let at = 0; at < unknown.length; at += 500) {
    await obtain(repo, remote, unknown.slice(at, at + 500), signal);
    if (await isHeld()) return;
  }
  throw new HermesError(
    'not-found',
    `The remote ${remote} lacks the base, ${description}, so no worker could get it. Nothing was submitted.`,
    {
      hint: 'Push it first, or choose another --base.',
    },
  );
}

export async function branchesOn(repo: Repository, remote: string, prefix: string): Promise<Set<string>> {
  const lines = await repo.git.lines(['ls-remote', '--heads', '--', remote, `${HEADS}${prefix}*`], {
    ...TRANSFER,
    timeoutMs: 30_000,
  });
  return new Set(lines.map((line) => line.slice(line.indexOf(HEADS) + HEADS.length + prefix.length)));
}
