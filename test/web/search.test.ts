import { text } from 'node:stream/consumers';
import { expect, test } from 'vitest';
import { runTask } from '../../src/index.ts';
import { calls, resultsOf, useCallingModel } from '../fixtures/extensions.ts';
import { startSite } from '../fixtures/own-network.ts';
import { scratch, write, writeConfig } from '../fixtures/scratch.ts';

const KEY = 'dummy-search-key-0123456789';
const hit = (n) => ({ title: `Title ${n}`, url: `https://example.org/${n}` });
const json = (response, body) => response.writeHead(body ? 200 : 401).end(JSON.stringify(body || {}));

/** Each as its documentation has it. */
const SERVICES = {
  '/search': async (response, url, request) => {
    const isTavily = request.method === 'POST';
    const query = isTavily ? JSON.parse(await text(request)).query : url.searchParams.get('q');
    const isValid = isTavily
      ? request.headers.authorization === `Bearer ${KEY}`
      : url.searchParams.get('format') === 'json';
    json(response, isValid && { results: [1, 2, 3].map((n) => ({ ...hit(n), content: query })) });
  },
  '/res/v1/web/search': (response, url, { headers }) => {
    const results = [1, 2, 3].map((n) => ({ ...hit(n), description: url.searchParams.get('q') }));
    json(response, headers['x-subscription-token'] === KEY && { web: { results } });
  },
};

async function search(options) {
  await useCallingModel();
  return resultsOf(
    await runTask({ dir: scratch(), prompt: calls(['web_search', { query: 'a & b?', limit: 2 }]), ...options }),
  )[0];
}

test.each(['searxng', 'brave', 'tavily'])('searches with %s, which turns the toolset on', async (backend) => {
  writeConfig(`web:\n  backend: ${backend}\n  search_url: ${(await startSite(SERVICES)).url}\n`);
  write(process.env.HERMES_HOME, { '.env': `BRAVE_SEARCH_API_KEY=${KEY}\nTAVILY_API_KEY=${KEY}\n` });
  const result = await search();
  expect(result).toContain('Title 1\nhttps://example.org/1\na & b?\n\nTitle 2\n');
  expect(result).not.toContain('Title 3');
});

test('says what to set up, and what SearXNG needs', async () => {
  expect(await search()).toContain('There is no tool named "web_search"');
  expect(await search({ toolsets: ['web'] })).toContain('SEARXNG_URL or BRAVE_SEARCH_API_KEY or TAVILY_API_KEY');
  const site = await startSite({ '/search': (response) => response.writeHead(403).end('Forbidden') });
  write(process.env.HERMES_HOME, { '.env': `SEARXNG_URL=${site.url}/\n` });
  expect(await search({ toolsets: ['web'] })).toContain('must list json under search.formats');
});
