/** What we need of a host of issues and pull requests. A new kind implements this, and `locate.ts` learns to find it. */
import { HermesError } from '../base/errors.js';

export interface ForgeAddress {
  kind: 'github' | 'gitea';
  /** The API's base URL, which is the only place that `token` goes to. */
  api: string;
  token?: string;
  /** `OWNER/NAME`. */
  repo: string;
}

export const tokenAdvice = ({ kind }: ForgeAddress): string =>
  kind === 'github' ? 'Set GH_TOKEN, or run `gh auth login`' : 'Set GITEA_TOKEN';

export interface Issue {
  number: number;
  url: string;
  title: string;
  body: string;
  author: string;
  isOpen: boolean;
  isPullRequest: boolean;
  /** By the forge's clock, in ISO 8601. */
  updatedAt: string;
}

export interface Comment {
  /** No two of one pull request are alike, whatever their kind. */
  id: string;
  author: string;
  body: string;
  /** The forge's word for how the author stands to the repository. */
  association?: string;
}

/** The comments on one line of a diff, or a single comment or review with no line. */
export interface Thread {
  comments: Comment[];
  line?: { path: string; number?: number; isOld: boolean; hunk: string };
  isResolved?: boolean;
}

export interface PullRequest {
  number: number;
  url: string;
  title: string;
  body: string;
  author: string;
  state: 'open' | 'merged' | 'closed';
  isDraft: boolean;
  base: string;
  /** `repo` is unknown if that has been deleted. */
  head: { branch: string; commit: string; repo?: string };
  mergeCommit?: string;
}

export interface NewPullRequest {
  /** A branch, or from a fork `OWNER:branch`. */
  head: string;
  /** Without one, the repository's default branch. */
  base?: string;
  title: string;
  body: string;
  isDraft: boolean;
}

export interface CiCheck {
  name: string;
  state: 'pending' | 'passed' | 'failed';
  /** All that can be had of why it failed. */
  explain(): Promise<string>;
}

export type ReviewState = 'none' | 'commented' | 'approved' | 'changes-requested';

/** What `gh` can do for us too. */
export interface PullRequestOpener {
  findOpen(head: string): Promise<Pick<PullRequest, 'number' | 'url' | 'body' | 'base'> | undefined>;
  open(request: NewPullRequest): Promise<Pick<PullRequest, 'number' | 'url' | 'body' | 'base'>>;
  edit(number: number, change: Partial<Pick<PullRequest, 'title' | 'body' | 'base'>>): Promise<void>;
}

export interface Forge extends PullRequestOpener {
  readonly address: ForgeAddress;
  /** How many more requests a look for news may spend in this hour. */
  spareRequests(): number;
  issue(number: number): Promise<Issue>;
  comments(number: number): Promise<Comment[]>;
  /** The open ones, without pull requests, oldest first. */
  labelledIssues(label: string): Promise<Issue[]>;
  /** Who gave it that label last. */
  labelling(number: number, label: string): Promise<{ id: string; author: string } | undefined>;
  /** Issues and pull requests. Without a time, at least the newest. */
  changedSince(time: string | undefined): Promise<Issue[]>;
  pullRequest(number: number): Promise<PullRequest>;
  checks(commit: string): Promise<CiCheck[]>;
  reviewState(number: number): Promise<ReviewState>;
  /** All that has been said on a pull request, but for the text of an approval. */
  threads(number: number): Promise<Thread[]>;
  /** Without a thread on a line, it is a comment on the whole. */
  reply(number: number, body: string, thread?: Thread): Promise<void>;
  canWrite(who: Pick<Comment, 'author' | 'association'>): Promise<boolean>;
}

export class ForgeError extends HermesError {
  /** Of the reply, if there was one. */
  readonly status: number | undefined;
  /** An outage or a rate limit, after which the same request may succeed. */
  readonly isPassing: boolean;

  constructor(message: string, { status, isPassing = false }: { status?: number; isPassing?: boolean }) {
    super(status === 404 ? 'not-found' : 'failed', message);
    [this.status, this.isPassing] = [status, isPassing];
  }
}

export const isRefusal = (error: unknown, ...statuses: number[]): boolean =>
  error instanceof ForgeError && !error.isPassing && statuses.includes(error.status ?? 0);

/** For a detail that the token may not see, or that this version of the forge lacks. */
export function unlessRefused<T>(reading: Promise<T>, instead: T): Promise<T> {
  return reading.catch((error: unknown) => {
    if (!isRefusal(error, 403, 404, 410)) throw error;
    return instead;
  });
}
