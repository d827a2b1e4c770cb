/** Reads the issues that a prompt mentions, for an agent that has no token to read them with. */
import { HermesError, messageOf } from '../base/errors.js';
import { asData } from '../base/markup.js';
import { count, withoutUrlCredentials } from '../base/text.js';
import type { Workspace } from '../worktree/workspace.js';
import { type Forge, ForgeError } from './forge.js';
import { connect, findForge, forgeAt, isRepoName, siteOf, whyNoForge } from './locate.js';
import { type Mention, saysMore } from './mentions.js';

/** An issue of the lane's own repository. */
export interface KnownIssue {
  number: number;
  title: string;
  /** The lane is to resolve it. */
  closes: boolean;
}

export interface Reading {
  /** Nothing else tells the agent what to do, so a prompt that is only an unread issue is an error. */
  isFirst: boolean;
  signal?: AbortSignal;
}

const [MOST_ISSUES, BODY_CHARS, COMMENT_CHARS, ALL_COMMENTS_CHARS] = [5, 30_000, 8000, 30_000];

const cut = (text: string, most: number): string =>
  (text.length > most ? `${text.slice(0, most).toWellFormed()}\n[The rest is cut.]` : text)
    .replaceAll('\r\n', '\n')
    .trim();

async function forgeOf(workspace: Workspace, { page, repo }: Mention, signal?: AbortSignal): Promise<Forge> {
  const site = page ? siteOf(page) : undefined;
  const found = site ? await forgeAt(workspace, site, signal) : await findForge(workspace, signal);
  if (!found) throw new Error(site ? `no token is set for ${site.host}` : whyNoForge(workspace));
  return repo && isRepoName(repo) ? connect(workspace, { ...found.address, repo }, signal) : found;
}

async function read(
  workspace: Workspace,
  mention: Mention,
  signal?: AbortSignal,
): Promise<{ text: string; known?: KnownIssue }> {
  const [forge, own] = [await forgeOf(workspace, mention, signal), await findForge(workspace)];
  const { number, title, body, author, url, isOpen, isPullRequest } = await forge.issue(mention.number);
  const all = (await forge.comments(number)).map((one) => `Comment by ${one.author}:\n${cut(one.body, COMMENT_CHARS)}`);
  const newest = [...all];
  for (let chars = all.join('').length; chars > ALL_COMMENTS_CHARS; ) chars -= newest.shift()?.length ?? chars;
  const text = [
    `${isPullRequest ? 'Pull request' : 'Issue'} #${number}: ${title}\n${url}\nBy ${author}, ${isOpen ? 'open' : 'closed'}`,
    cut(body, BODY_CHARS),
    newest.length < all.length && `[${count(all.length - newest.length, 'earlier comment')} left out.]`,
    ...newest,
  ];
  const isOwn =
    own?.address.api === forge.address.api && own.address.repo.toLowerCase() === forge.address.repo.toLowerCase();
  return {
    text: text.filter(Boolean).join('\n\n'),
    known: isOwn ? { number, title, closes: mention.isTask && isOpen && !isPullRequest } : undefined,
  };
}

/** Gives what to add to the prompt, which may be nothing. */
export async function readMentioned(
  workspace: Workspace,
  prompt: string,
  mentions: readonly Mention[],
  { isFirst, signal }: Reading,
): Promise<{ data: string; issues: KnownIssue[] }> {
  const [texts, issues] = [[] as string[], [] as KnownIssue[]];
  const chosen = mentions.toSorted((one, other) => Number(other.isTask) - Number(one.isTask)).slice(0, MOST_ISSUES);
  if (chosen.length < mentions.length)
    workspace.tell('warning', `Only ${MOST_ISSUES} of the prompt's ${mentions.length} issues are read.`);
  for (const mention of chosen) {
    try {
      const { text, known } = await read(workspace, mention, signal);
      texts.push(text);
      if (known) issues.push(known);
    } catch (error) {
      signal?.throwIfAborted();
      const problem = `Cannot read ${withoutUrlCredentials(mention.text)}: ${messageOf(error).replace(/\.$/, '')}.`;
      if (isFirst && !saysMore(prompt)) {
        const message = `${problem} The prompt says nothing more, so no model was asked.`;
        throw error instanceof ForgeError ? new ForgeError(message, error) : new HermesError('failed', message);
      }
      workspace.tell('warning', `${problem} The agent goes on without it.`);
    }
  }
  return { data: texts.length > 0 ? `\n\n${asData(texts.join('\n\n---\n\n'))}` : '', issues };
}
