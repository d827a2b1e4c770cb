/** Gitea, and Forgejo, which has the same API for all but the logs of jobs. */
import * as z from 'zod/mini';
import { CommonForge, commentOf, ISSUE, login, PULL_REQUEST, type Review, SAID, text } from './common.js';
import type { CiCheck, Comment, Forge, Issue, NewPullRequest, PullRequest, Thread } from './forge.js';
import { unlessRefused } from './forge.js';
import { failingPartOf } from './job-log.js';

const LINE_COMMENT = z.object({
  ...{ ...SAID, path: text, diff_hunk: text, resolver: login },
  ...{ position: z.int(), original_position: z.int() },
});
const EVENT = z.object({
  id: z.int(),
  type: text,
  user: login,
  body: text,
  label: z.nullish(z.object({ name: text })),
});
const JOB = z.object({ id: z.int(), name: text, conclusion: text });

export class Gitea extends CommonForge implements Forge {
  /** It gives all of them at once, whatever page is asked for. */
  protected listComments<T>(route: string, item: z.ZodMiniType<T>): Promise<T[]> {
    return this.rest.get(route, z.array(item));
  }

  protected async seemsToWrite({ author }: Pick<Comment, 'author'>): Promise<boolean> {
    return (await this.rest.get('/assignees', z.array(login))).includes(author);
  }

  async labelling(number: number, label: string): Promise<{ id: string; author: string } | undefined> {
    // The body is 1 where the label was added, and empty where it was removed.
    const last = (await this.rest.list(`/issues/${number}/timeline`, EVENT)).findLast(
      (one) => one.type === 'label' && one.body === '1' && one.label?.name.toLowerCase() === label.toLowerCase(),
    );
    return last && { id: String(last.id), author: last.user };
  }

  changedSince(since: string | undefined): Promise<Issue[]> {
    return since
      ? this.rest.list('/issues', ISSUE, { state: 'all', since })
      : this.rest.get('/issues', z.array(ISSUE), { state: 'all', limit: 50 });
  }

  async findOpen(head: string): Promise<PullRequest | undefined> {
    const [branch, owner = this.address.repo.split('/')[0]] = head.split(':').reverse();
    return (await this.rest.list('/pulls', PULL_REQUEST, { state: 'open' })).find(
      (one) => one.head.branch === branch && one.head.repo?.toLowerCase().startsWith(`${owner?.toLowerCase()}/`),
    );
  }

  /** It tells a draft by its title. */
  async open({ head, base, title, body, isDraft }: NewPullRequest): Promise<PullRequest> {
    const request = {
      head,
      base: base ?? (await this.defaultBranch()),
      title: isDraft ? `WIP: ${title}` : title,
      body,
    };
    return this.rest.write('POST', '/pulls', request, PULL_REQUEST);
  }

  async checks(commit: string): Promise<CiCheck[]> {
    return (await this.statuses(commit)).map((check) => ({
      ...check,
      explain: async () =>
        [await check.explain(), await unlessRefused(this.#logOf(commit, check.name), '')].join('\n').trim(),
    }));
  }

  /** The status of one of its own jobs is named `WORKFLOW / JOB (EVENT)`. */
  async #logOf(commit: string, status: string): Promise<string> {
    if (!/ \/ .+ \(\w+\)$/.test(status)) return '';
    for (const run of await this.rest.list(
      '/actions/runs',
      z.object({ id: z.int() }),
      { head_sha: commit },
      'workflow_runs',
    )) {
      const jobs = await this.rest.list(`/actions/runs/${run.id}/jobs`, JOB, {}, 'jobs');
      const job = jobs.find(({ name, conclusion }) => conclusion === 'failure' && status.includes(` / ${name} (`));
      if (job) return failingPartOf(await this.rest.log(`/actions/jobs/${job.id}/logs`));
    }
    return '';
  }

  /** A thread is all the comments on one line. */
  protected async lineThreads(number: number, reviews: readonly Review[]): Promise<Thread[]> {
    const all: z.output<typeof LINE_COMMENT>[] = [];
    for (const { id, comments_count } of reviews)
      if (comments_count !== 0)
        all.push(...(await this.rest.get(`/pulls/${number}/reviews/${id}/comments`, z.array(LINE_COMMENT))));
    const threads = new Map<string, Thread>();
    for (const one of all.sort((a, b) => a.id - b.id)) {
      const line = {
        path: one.path,
        number: one.position || one.original_position,
        isOld: !one.position,
        hunk: one.diff_hunk,
      };
      const key = JSON.stringify([line.path, line.number, line.isOld]);
      const thread = threads.get(key) ?? { comments: [], line, isResolved: one.resolver !== '' };
      threads.set(key, thread);
      thread.comments.push(commentOf('line', one));
    }
    return [...threads.values()];
  }

  async reply(number: number, body: string, thread?: Thread): Promise<void> {
    if (!thread?.line) return this.comment(number, body);
    const { path, number: line, isOld } = thread.line;
    const comments = [{ path, body, [isOld ? 'old_position' : 'new_position']: line }];
    await this.rest.write('POST', `/pulls/${number}/reviews`, { event: 'COMMENT', comments }, z.unknown());
  }
}
