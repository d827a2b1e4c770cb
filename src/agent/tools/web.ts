import * as z from 'zod/mini';
import { asData } from '../../base/markup.js';
import { keepImage } from '../images.js';
import { MAX_RESULT_CHARS } from './clip.js';
import { defineTool, described, type Tool } from './tool.js';

const MOST_RESULTS = 20;
const SHOWN_CHARS = MAX_RESULT_CHARS - 2000;

export const webSearch: Tool = defineTool({
  name: 'web_search',
  toolset: 'web',
  description: 'Searches the web. Gives the title, address and an excerpt of each result.',
  schema: z.object({ query: z.string().check(z.minLength(1)), limit: z.optional(z.number()) }),
  subject: 'query',
  async run({ query, limit = 8 }, { web, redact, hide }, signal) {
    const { search } = await import('../web/search.js');
    const results = await search(hide(query), Math.min(MOST_RESULTS, Math.max(1, Math.floor(limit))), web, signal);
    return results.length > 0 ? asData(redact(results.join('\n\n'))) : 'Nothing was found.';
  },
});

export const webExtract: Tool = defineTool({
  name: 'web_extract',
  toolset: 'web',
  description: "Gives a web page as Markdown. It runs none of the page's scripts.",
  schema: z.object({
    url: z.string(),
    offset: described(z.optional(z.number()), 'The character to start at, for the rest of a long page.'),
  }),
  subject: 'url',
  async run({ url, offset = 0 }, { web, redact, hide, imagesDir }, signal) {
    const [{ fetchPage, textOf }, { webAddress }] = await Promise.all([
      import('../web/extract.js'),
      import('../web/guard.js'),
    ]);
    const page = await fetchPage(webAddress(url, hide), web, signal);
    const image = page.type.startsWith('image/') && (await keepImage(imagesDir, page.bytes));
    const [text, start, ok] = [
      image || redact(textOf(page, redact)),
      Math.max(0, Math.floor(offset)),
      page.status < 400,
    ];
    const end = start + SHOWN_CHARS;
    const rest = end < text.length ? `\n[It has ${text.length} characters. Go on with offset ${end}.]` : '';
    const output = `${asData(`${page.url.slice(0, 500)}\n\n${text.slice(start, end).toWellFormed()}`)}${rest}`;
    return ok ? output : { ok, output: `HTTP ${page.status}.\n${output}`, problem: `HTTP ${page.status}` };
  },
});
