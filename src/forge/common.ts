/** The part of GitHub's API that Gitea and Forgejo have copied. */
import * as z from 'zod/mini';
import { MINUTE_MS } from '../base/text.js';
import type { Home } from '../config/home.js';
import type { CiCheck, Comment, ForgeAddress, Issue, PullRequest, ReviewState, Thread } from './forge.js';
import { isRefusal } from './forge.js';
import { Rest } from './rest.js';

export const text = z.pipe(
  z.nullish(z.string()),
  z.transform((value) => value ?? ''),
);
/** An account that was deleted is `null`. */
export const login = z.pipe(
  z.nullish(z.object({ login: text })),
  z.transform((user) => user?.login ?? ''),
);
const commit = z.string().check(z.regex(/^[0-9a-f]{40,64}$/));

export const ISSUE = z.pipe(
  z.object({
    ...{ number: z.int(), html_url: text, title: text, body: text, user: login, state: text, updated_at: text },
    pull_request: z.optional(z.unknown()),
  }),
  z.transform(
    ({ number, html_url: url, title, body, user: author, state, updated_at, pull_request }): Issue => ({
      ...{ number, url, title, body, author, updatedAt: updated_at },
      ...{ isOpen: state === 'open', isPullRequest: Boolean(pull_request) },
    }),
  ),
);

export const PULL_REQUEST = z.pipe(
  z.object({
    ...{ number: z.int(), html_url: text, title: text, body: text, user: login, state: text },
    ...{ draft: z.nullish(z.boolean()), merged_at: text, merge_commit_sha: z.catch(z.optional(commit), undefined) },
    base: z.object({ ref: text }),
    head: z.object({ ref: text, sha: z.catch(commit, ''), repo: z.nullish(z.object({ full_name: text })) }),
  }),
  z.transform(
    ({ number, html_url: url, title, body, user: author, base, head, ...rest }): PullRequest => ({
      ...{ number, url, title, body, author, base: base.ref, isDraft: rest.draft ?? false },
      state: rest.state === 'open' ? 'open' : rest.merged_at ? 'merged' : 'closed',
      head: { branch: head.ref, commit: head.sha, repo: head.repo?.full_name },
      mergeCommit: rest.merged_at ? rest.merge_commit_sha : undefined,
    }),
  ),
);

export const SAID = { id: z.int(), user: login, body: text, author_association: z.optional(z.string()) };
const REVIEW = z.object({
  ...SAID,
  state: text,
  dismissed: z.optional(z.boolean()),
  comments_count: z.optional(z.int()),
});
export type Review = z.output<typeof REVIEW>;

export const commentOf = (
  kind: string,
  { id, user, body, author_association }: z.output<z.ZodMiniObject<typeof SAID>>,
): Comment => ({
  ...{ id: `${kind}-${id}`, author: user, body, association: author_association },
});

const STATUS = z.object({ context: text, state: text, status: text, description: text, target_url: text });
const VERDICTS: Record<string, ReviewState> = {
  APPROVED: 'approved',
  CHANGES_REQUESTED: 'changes-requested',
  REQUEST_CHANGES: 'changes-requested',
};
const PERMISSION_MS = 5 * MINUTE_MS;

export abstract class CommonForge {
  readonly address: ForgeAddress;
  protected readonly rest: Rest;
  readonly #writers = new Map<string, { at: number; canWrite: boolean }>();

  constructor(address: ForgeAddress, home: Home, signal?: AbortSignal) {
    [this.address, this.rest] = [address, new Rest(address, home, signal)];
  }

  protected abstract listComments<T>(route: string, item: z.ZodMiniType<T>): Promise<T[]>;
  protected abstract lineThreads(number: number, reviews: readonly Review[]): Promise<Thread[]>;
  /** For a token that may not ask about other people's permissions, as that of a fork's owner. */
  protected abstract seemsToWrite(who: Pick<Comment, 'author' | 'association'>): Promise<boolean>;

  spareRequests(): number {
    return this.rest.allowance.spare;
  }

  issue(number: number): Promise<Issue> {
    return this.rest.get(`/issues/${number}`, ISSUE);
  }

  async comments(number: number): Promise<Comment[]> {
    return (await this.listComments(`/issues/${number}/comments`, z.object(SAID))).map((one) =>
      commentOf('comment', one),
    );
  }

  async labelledIssues(label: string): Promise<Issue[]> {
    const labelled = z.object({
      labels: z.array(
        z.union([
          z.string(),
          z.pipe(
            z.object({ name: text }),
            z.transform(({ name }) => name),
          ),
        ]),
      ),
    });
    const all = await this.rest.list('/issues', z.intersection(ISSUE, labelled), { state: 'open', labels: label });
    // Gitea answers a label that does not exist with every issue.
    return all
      .filter(
        ({ isPullRequest, labels }) =>
          !isPullRequest && labels.some((one) => one.toLowerCase() === label.toLowerCase()),
      )
      .sort((one, other) => one.number - other.number);
  }

  pullRequest(number: number): Promise<PullRequest> {
    return this.rest.get(`/pulls/${number}`, PULL_REQUEST);
  }

  async edit(number: number, change: object): Promise<void> {
    await this.rest.write('PATCH', `/pulls/${number}`, change, z.unknown());
  }

  protected async defaultBranch(): Promise<string> {
    return (await this.rest.get('', z.object({ default_branch: text }))).default_branch;
  }

  /** The page that one links to is on any host, and is not read. */
  protected async statuses(of: string): Promise<CiCheck[]> {
    return (await this.rest.list(`/commits/${of}/status`, STATUS, {}, 'statuses')).map(
      ({ context: name, state, status, description, target_url }) => ({
        name,
        state: /^(failure|error)$/.test(state || status)
          ? 'failed'
          : (state || status) === 'pending'
            ? 'pending'
            : 'passed',
        explain: async () => [description, target_url].filter(Boolean).join('\n'),
      }),
    );
  }

  async #reviews(number: number): Promise<Review[]> {
    const all = await this.rest.list(`/pulls/${number}/reviews`, REVIEW);
    return all.filter(({ state }) => state !== 'PENDING' && state !== 'REQUEST_REVIEW');
  }

  async reviewState(number: number): Promise<ReviewState> {
    const reviews = await this.#reviews(number);
    const verdicts = reviews.filter(({ state }) => state in VERDICTS || state === 'DISMISSED');
    const last = [
      ...new Map(
        verdicts.map(({ user, state, dismissed }) => [user, dismissed ? undefined : VERDICTS[state]]),
      ).values(),
    ];
    return (
      (['changes-requested', 'approved'] as const).find((one) => last.includes(one)) ??
      (reviews.length > 0 ? 'commented' : 'none')
    );
  }

  async threads(number: number): Promise<Thread[]> {
    const [comments, reviews] = [await this.comments(number), await this.#reviews(number)];
    const summaries = reviews.filter(
      ({ state, body, dismissed }) => body.trim() && !dismissed && !/^(APPROVED|DISMISSED)$/.test(state),
    );
    return [
      ...[...summaries.map((one) => commentOf('review', one)), ...comments].map((one) => ({ comments: [one] })),
      ...(reviews.length > 0 ? await this.lineThreads(number, reviews) : []),
    ];
  }

  protected async comment(number: number, body: string): Promise<void> {
    await this.rest.write('POST', `/issues/${number}/comments`, { body }, z.unknown());
  }

  async canWrite(who: Pick<Comment, 'author' | 'association'>): Promise<boolean> {
    const known = this.#writers.get(who.author);
    if (known && Date.now() - known.at < PERMISSION_MS) return known.canWrite;
    if (!/^\w[\w.-]*(\[bot])?$/.test(who.author)) return false;
    const route = `/collaborators/${encodeURIComponent(who.author)}/permission`;
    const canWrite = await this.rest.get(route, z.object({ permission: text })).then(
      ({ permission }) => /^(write|admin|owner)$/.test(permission),
      (error: unknown) => {
        if (!isRefusal(error, 403, 404)) throw error;
        return isRefusal(error, 403) && this.seemsToWrite(who);
      },
    );
    this.#writers.set(who.author, { at: Date.now(), canWrite });
    return canWrite;
  }
}
