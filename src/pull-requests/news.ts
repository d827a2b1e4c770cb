/** What has happened to a lane's pull request that has not been acted on. It changes nothing. */
import type { CiCheck, Comment, Forge, PullRequest, Thread } from '../forge/forge.js';
import { unlessRefused } from '../forge/forge.js';
import { type Look, lookAt } from '../forge/looks.js';
import type { Repository } from '../git/repository.js';
import { type Following, issuesOf, type LaneRecord } from '../lane/record.js';

export interface News {
  /** Why the lane's work is over, if it is. */
  ended?: Following['ended'];
  pull?: PullRequest;
  look?: Look;
  failed: CiCheck[];
  /** Each with only the comments of people with write access. */
  threads: Thread[];
  /** What names each of those events in `Following.handled`. */
  keys: string[];
}

/** The token may be a reviewer's own, so it is this that tells our comments, and not their author. */
export const markOf = (id: string): string => `<!-- hermes: ${id} -->`;

const isOurs = ({ body }: Comment): boolean =>
  /^<!-- hermes: [\w.-]+ -->$/.test(body.trimEnd().split(/\r?\n/).at(-1) ?? '');

const ciKeyOf = (commit: string, { name }: CiCheck): string => `ci ${commit} ${name}`;

async function hasLostItsIssues(forge: Forge, record: LaneRecord): Promise<boolean> {
  // An issue that was closed before the lane read it is no reason to stop.
  const numbers = issuesOf(record).filter(
    (number) => record.issues?.find((one) => one.number === number)?.closes !== false,
  );
  for (const number of numbers)
    if ((await unlessRefused(forge.issue(number), undefined))?.isOpen !== false) return false;
  return numbers.length > 0;
}

async function openThreads(forge: Forge, pull: PullRequest, { pull: own, following }: LaneRecord): Promise<Thread[]> {
  const [handled, open] = [new Set(following?.handled), [] as Thread[]];
  const isNew = (comment: Comment): boolean => !isOurs(comment) && !handled.has(comment.id);
  // From a fork we have no write access there ourselves, but the branch is ours.
  const isHeard = async (comment: Comment): Promise<boolean> =>
    isOurs(comment) ? false : (comment.author === pull.author && !own?.is_adopted) || forge.canWrite(comment);
  for (const thread of await forge.threads(pull.number)) {
    if (thread.isResolved || !thread.comments.some(isNew)) continue;
    const comments: Comment[] = [];
    for (const comment of thread.comments) if (await isHeard(comment)) comments.push(comment);
    if (comments.some(isNew)) open.push({ ...thread, comments });
  }
  return open;
}

export async function readNews(repo: Repository, forge: Forge, record: LaneRecord): Promise<News> {
  const none = { failed: [], threads: [], keys: [] };
  const seen = record.pull && (await lookAt(repo, forge, record.pull.number));
  if (seen && seen.pull.state !== 'open') return { ...none, ...seen, ended: seen.pull.state };
  if (await hasLostItsIssues(forge, record)) return { ...none, ...seen, ended: 'issue-closed' };
  if (!seen) return none;
  const [{ pull, checks, look }, handled] = [seen, new Set(record.following?.handled)];
  // A forge learns of a push a moment later, and until then shows the CI of the commit before.
  const isCurrent = pull.head.commit === record.pushed;
  const failed = checks.filter(
    (one) => isCurrent && one.state === 'failed' && !handled.has(ciKeyOf(pull.head.commit, one)),
  );
  const threads = await openThreads(forge, pull, record);
  const keys = [
    ...failed.map((one) => ciKeyOf(pull.head.commit, one)),
    ...threads.flatMap(({ comments }) => comments.map(({ id }) => id)),
  ];
  return { pull, look, failed, threads, keys };
}
