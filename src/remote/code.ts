/** Moves commits between machines, through the git remote. Nothing here forces a push. */
import { setTimeout as sleep } from 'node:timers/promises';
import { HermesError, messageOf } from '../base/errors.js';
import { lookUp } from '../git/objects.js';
import { HEADS } from '../git/refs.js';
import { fetchRef, pushRef, remoteTips, TRANSFER } from '../git/remote.js';
import type { Repository } from '../git/repository.js';
import { linesOf } from '../git/run.js';
import type { Base } from '../worktree/base.js';

/**
 * Where a worker leaves a result that is not accepted yet. The name holds the commit, so no worker can replace
 * another's, and the job, so that clearing up after one lane never takes the same commit from another.
 */
export const parkedRef = (job: string, commit: string): string => `refs/hermes/results/${job}/${commit}`;

const PAUSES_MS = [500, 2000, 5000];
/** Five minutes more, for finished work that has only to reach the remote. */
const OUTAGE_PAUSES_MS = [...PAUSES_MS, ...Array.from({ length: 30 }, () => 10_000)];

/** The remote answered, and said no. */
class Refused extends Error {}

/** With `unless`, a remote that does not answer is waited for much longer, until that aborts. */
async function patiently<T>(work: () => Promise<T>, signal?: AbortSignal, unless?: AbortSignal): Promise<T> {
  for (let tries = 0; ; tries++) {
    try {
      return await work();
    } catch (error) {
      const isOutage = unless && !unless.aborted && !(error instanceof Refused);
      const pause = (isOutage ? OUTAGE_PAUSES_MS : PAUSES_MS)[tries];
      if (pause === undefined) throw error;
      await sleep(pause, undefined, { signal });
    }
  }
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

/** Of what `obtain` threw: the remote has no such commit. */
export const isGone = (error: unknown): boolean =>
  /not our ref|unadvertised object|couldn't find remote ref/.test(messageOf(error));

export const obtainPatiently = (...args: Parameters<typeof obtain>): Promise<void> =>
  patiently(() => obtain(...args), args[3]);

/** `signal` gives up at once, and `hurry` after a few seconds. */
export function park(
  repo: Repository,
  remote: string,
  { job, commit }: { job: string; commit: string },
  { signal, hurry }: { signal: AbortSignal; hurry: AbortSignal },
): Promise<void> {
  const push = (): Promise<void> =>
    pushRef(repo, remote, `${commit}:${parkedRef(job, commit)}`, signal).catch((error: unknown) => {
      throw /rejected\]|failed to push some refs/.test(messageOf(error)) ? new Refused(messageOf(error)) : error;
    });
  return patiently(push, signal, hurry);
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
  hurry: AbortSignal,
): Promise<string | undefined> {
  const push = (...refspecs: string[]): Promise<string> =>
    repo.git.text(['push', '--porcelain', '--no-follow-tags', '--', remote, ...refspecs], { ...TRANSFER, allow: [1] });
  try {
    const refusal = await patiently(
      async () => {
        await obtain(repo, remote, [commit]).catch((error: unknown) => {
          throw isGone(error) ? new Refused(messageOf(error)) : error;
        });
        const [, flag, why] = /^(.)\t\S+\t(.*)/m.exec(await push(`${commit}:${HEADS}${branch}`)) ?? [];
        // Two workers may be doing this at once, and one then finds the ref locked.
        if (!flag || (flag === '!' && !why?.startsWith('[rejected]'))) throw new Refused(why ?? 'git push failed');
        return flag === '!' ? 'it holds other work' : undefined;
      },
      undefined,
      hurry,
    );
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
  { commit, description }: Pick<Base, 'commit' | 'description'>,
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
    `The remote ${remote} lacks ${description}, so no worker could get it. Nothing was submitted.`,
    { hint: 'Push it first.' },
  );
}

/** Their commits, by their names less the prefix. */
export async function branchesOn(repo: Repository, remote: string, prefix: string): Promise<Map<string, string>> {
  const lines = await repo.git.lines(['ls-remote', '--heads', '--', remote, `${HEADS}${prefix}*`], {
    ...TRANSFER,
    timeoutMs: 30_000,
  });
  return new Map(
    lines
      .map((line) => line.split('\t'))
      .map(([commit = '', ref = '']) => [ref.slice((HEADS + prefix).length), commit]),
  );
}

/** Deletes all that the jobs of these rounds have parked, such as a merge of needs, or the commit of a worker that lost its lease. */
export async function unpark(repo: Repository, remote: string, rounds: readonly string[]): Promise<void> {
  const lines = await repo.git.lines(
    ['ls-remote', '--', remote, ...rounds.map((round) => parkedRef(`${round}-*`, '*'))],
    TRANSFER,
  );
  const refspecs = lines.map((line) => `:${line.split('\t')[1]}`);
  if (refspecs.length > 0) await repo.git.text(['push', '--quiet', '--', remote, ...refspecs], TRANSFER);
}
