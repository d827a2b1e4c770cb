import * as z from 'zod/mini';
import { defineTool, described, type Tool } from './tool.js';

const MOST = 50;

export const sessionSearch: Tool = defineTool({
  name: 'session_search',
  toolset: 'session_search',
  needs: 'searchSessions',
  description:
    "Searches the full text of the user's conversations with you, earlier ones too. Every word must occur; " +
    '"quotes" make a phrase, and word* matches a beginning.',
  schema: z.object({
    query: z.string(),
    limit: described(z.optional(z.number()), `How many matches to show: 10 by default, ${MOST} at most.`),
  }),
  subject: 'query',
  run({ query, limit = 10 }, { searchSessions }) {
    const hits = searchSessions?.(query, Math.min(MOST, Math.max(1, Math.floor(limit)))) ?? [];
    return hits.length > 0 ? hits.map((hit) => JSON.stringify(hit)).join('\n') : 'No message matches.';
  },
});
