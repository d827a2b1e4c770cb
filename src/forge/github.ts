/** GitHub, and GitHub Enterprise. */
import * as z from 'zod/mini';
import { CommonForge, commentOf, ISSUE, login, PULL_REQUEST, SAID, text } from './common.js';
import type { CiCheck, Comment, Forge, Issue, NewPullRequest, PullRequest, Thread } from './forge.js';
import { unlessRefused } from './forge.js';
import { failingPartOf } from './job-log.js';

const CHECK_RUN = z.object({
  ...{ id: z.int(), name: text, conclusion: text, html_url: text, app: z.nullish(z.object({ slug: text })) },
  output: z.object({ title: text, summary: text, text, annotations_count: z.nullish(z.int()) }),
});
const ANNOTATION = z.object({ path: text, start_line: z.nullish(z.int()), annotation_level: text, message: text });
const LINE_COMMENT = z.object({
  ...{ ...SAID, path: text, diff_hunk: text, side: text },
  ...{ in_reply_to_id: z.nullish(z.int()), line: z.nullish(z.int()), original_line: z.nullish(z.int()) },
});
const EVENT = z.object({
  id: z.nullish(z.int()),
  event: text,
  actor: login,
  label: z.nullish(z.object({ name: text })),
});

export class GitHub extends CommonForge implements Forge {
  protected listComments<T>(route: string, item: z.ZodMiniType<T>): Promise<T[]> {
    return this.rest.list(route, item);
  }

  protected async seemsToWrite({ association = '' }: Pick<Comment, 'association'>): Promise<boolean> {
    return /^(OWNER|MEMBER|COLLABORATOR)$/.test(association);
  }

  async labelling(number: number, label: string): Promise<{ id: string; author: string } | undefined> {
    const last = (await this.rest.list(`/issues/${number}/events`, EVENT)).findLast(
      (one) => one.event === 'labeled' && one.label?.name.toLowerCase() === label.toLowerCase(),
    );
    return last && { id: String(last.id), author: last.actor };
  }

  changedSince(since: string | undefined): Promise<Issue[]> {
    const query = { state: 'all', sort: 'updated', direction: 'desc' };
    return since
      ? this.rest.list('/issues', ISSUE, { ...query, since })
      : this.rest.get('/issues', z.array(ISSUE), { ...query, per_page: 1 });
  }

  async findOpen(head: string): Promise<PullRequest | undefined> {
    const whole = head.includes(':') ? head : `${this.address.repo.split('/')[0]}:${head}`;
    return (await this.rest.list('/pulls', PULL_REQUEST, { state: 'open', head: whole }))[0];
  }

  async open({ head, base, title, body, isDraft }: NewPullRequest): Promise<PullRequest> {
    const request = { head, base: base ?? (await this.defaultBranch()), title, body, draft: isDraft };
    return this.rest.write('POST', '/pulls', request, PULL_REQUEST);
  }

  async checks(commit: string): Promise<CiCheck[]> {
    const runs = await unlessRefused(this.rest.list(`/commits/${commit}/check-runs`, CHECK_RUN, {}, 'check_runs'), []);
    const ofRuns = runs.map(
      (run): CiCheck => ({
        name: run.name,
        state: /^(failure|timed_out|startup_failure)$/.test(run.conclusion)
          ? 'failed'
          : /^(success|neutral|skipped)$/.test(run.conclusion)
            ? 'passed'
            : 'pending',
        explain: () => this.#explain(run),
      }),
    );
    return [...ofRuns, ...(await unlessRefused(this.statuses(commit), []))];
  }

  /** A job of GitHub Actions has the id of its check run. */
  async #explain({ id, app, output, html_url }: z.output<typeof CHECK_RUN>): Promise<string> {
    const log =
      app?.slug === 'github-actions' ? await unlessRefused(this.rest.log(`/actions/jobs/${id}/logs`), '') : '';
    const notes = output.annotations_count
      ? await unlessRefused(this.rest.list(`/check-runs/${id}/annotations`, ANNOTATION), [])
      : [];
    const failures = notes
      .filter(({ annotation_level }) => annotation_level === 'failure')
      .map(({ path, start_line, message }) => `${path}:${start_line}: ${message}`);
    return [html_url, output.title, output.summary, output.text, ...failures, failingPartOf(log)]
      .filter(Boolean)
      .join('\n');
  }

  /** The REST API does not tell which of them are resolved. */
  protected async lineThreads(number: number): Promise<Thread[]> {
    const threads = new Map<number, Thread>();
    for (const one of await this.rest.list(`/pulls/${number}/comments`, LINE_COMMENT)) {
      const line = {
        path: one.path,
        number: one.line ?? one.original_line ?? undefined,
        isOld: one.side === 'LEFT',
        hunk: one.diff_hunk,
      };
      const thread = threads.get(one.in_reply_to_id ?? one.id) ?? { comments: [], line };
      threads.set(one.in_reply_to_id ?? one.id, thread);
      thread.comments.push(commentOf('line', one));
    }
    return [...threads.values()];
  }

  async reply(number: number, body: string, thread?: Thread): Promise<void> {
    if (!thread?.line) return this.comment(number, body);
    const first = thread.comments[0]?.id.replace('line-', '');
    await this.rest.write('POST', `/pulls/${number}/comments/${first}/replies`, { body }, z.unknown());
  }
}
