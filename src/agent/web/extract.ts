/** One page, as Markdown. */
import { NodeHtmlMarkdown } from 'node-html-markdown';
import undici from 'undici';
import { messageOf } from '../../base/errors.js';
import { readAtMost } from '../../base/http.js';
import { MB, size } from '../../base/text.js';
import type { Redact } from '../../process/secrets.js';
import type { AddressRules } from './address-rules.js';
import { openGuard, problemWith } from './guard.js';

const MOST_BYTES = 5 * MB;
const TIMEOUT_SECONDS = 30;
const LEFT_OUT = ['script', 'style', 'noscript', 'template', 'svg', 'nav', 'footer', 'head', 'iframe', 'select'];

export interface Page {
  /** After redirects. */
  url: string;
  status: number;
  type: string;
  bytes: Buffer;
}

export async function fetchPage(url: URL, rules: AddressRules, stop: AbortSignal): Promise<Page> {
  const guard = await openGuard(rules);
  const [dispatcher, timeout] = [new undici.ProxyAgent(guard.url), AbortSignal.timeout(1000 * TIMEOUT_SECONDS)];
  try {
    const headers = { accept: 'text/markdown, text/html;q=0.9, */*;q=0.5', 'user-agent': 'hermes-worktrees' };
    const response = await undici.fetch(url, { dispatcher, headers, signal: AbortSignal.any([stop, timeout]) });
    const problem = problemWith(response.status, new URL(response.url).host);
    if (problem) throw new Error(problem);
    const bytes = await readAtMost(response as unknown as Response, MOST_BYTES);
    if (!bytes) throw new Error(`It is over the limit of ${size(MOST_BYTES)}.`);
    return { url: response.url, status: response.status, type: response.headers.get('content-type') ?? '', bytes };
  } catch (error) {
    if (timeout.aborted) throw new Error(`${url.host} did not finish within ${TIMEOUT_SECONDS} s.`);
    const cause = error instanceof TypeError && error.cause ? error.cause : undefined;
    const isTunnel = /Proxy|cancelled/i.test(messageOf(cause));
    throw new Error(
      guard.takeProblems()[0] ??
        (cause ? `Cannot reach ${url.host}${isTunnel ? '' : `: ${messageOf(cause)}`}.` : messageOf(error)),
    );
  } finally {
    await Promise.all([dispatcher.destroy(), guard.close()]);
  }
}

export function textOf({ type, bytes }: Page, redact: Redact): string {
  const declared = /charset=["']?([\w-]+)/i.exec(`${type} ${bytes.toString('latin1', 0, 1024)}`)?.[1];
  // Now, since Markdown's escapes would disguise a secret.
  const text = redact(new TextDecoder(declared).decode(bytes));
  if (/pdf|zip/.test(type) || text.slice(0, 8000).includes('\0'))
    throw new Error(`It is ${type || 'binary'}, not text. Download it with the terminal, if you need it.`);
  if (!/html/i.test(type)) return text;
  const title = /<title[^>]{0,200}>([^<]{1,300})</i.exec(text)?.[1]?.trim();
  const [start, end] = [text.search(/<main[\s>]/i), text.toLowerCase().lastIndexOf('</main>')];
  const html = start >= 0 && end > start ? text.slice(start, end) : text.replace(/^\s*<!doctype[^>]*>/i, '');
  const options = { ignore: LEFT_OUT, bulletMarker: '-', keepDataImages: false };
  const body = NodeHtmlMarkdown.translate(html.replace(/<title[^>]{0,200}>[^<]*<\/title>/i, ''), options);
  return [title, body || '[It has no text. If its scripts write that, it takes a browser.]']
    .filter(Boolean)
    .join('\n\n');
}
