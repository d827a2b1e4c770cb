/** The search services. Their addresses are the user's own choice, so the address rules do not apply. */
import { fetchOutbound, readAtMost } from '../../base/http.js';
import { MB } from '../../base/text.js';
import type { WebSettings } from '../../config/feature-settings.js';
import type { Environment } from '../../process/environment.js';
import { asFields, asRecords, asText, type Fields, parseObject } from '../messages.js';

const TIMEOUT_MS = 30_000;

interface Service {
  /** The variable that sets it up. */
  variable: string;
  request(query: string, count: number, value: string, base?: string): [url: string, init: RequestInit];
  results(body: Fields): unknown;
}

const withoutSlash = (url: string): string => url.replace(/\/+$/, '');

const SERVICES: Record<string, Service> = {
  searxng: {
    variable: 'SEARXNG_URL',
    request: (q, _, url) => [`${withoutSlash(url)}/search?${new URLSearchParams({ q, format: 'json' })}`, {}],
    results: (body) => body.results,
  },
  brave: {
    variable: 'BRAVE_SEARCH_API_KEY',
    request: (q, count, key, base = 'https://api.search.brave.com') => [
      `${withoutSlash(base)}/res/v1/web/search?${new URLSearchParams({ q, count: String(count) })}`,
      { headers: { accept: 'application/json', 'x-subscription-token': key } },
    ],
    results: (body) => asFields(body.web).results,
  },
  tavily: {
    variable: 'TAVILY_API_KEY',
    request: (query, max_results, key, base = 'https://api.tavily.com') => [
      `${withoutSlash(base)}/search`,
      {
        method: 'POST',
        headers: { 'content-type': 'application/json', authorization: `Bearer ${key}` },
        body: JSON.stringify({ query, max_results }),
      },
    ],
    results: (body) => body.results,
  },
};

export async function search(
  query: string,
  count: number,
  { backend, searchUrl, variables }: Pick<WebSettings, 'backend' | 'searchUrl'> & { variables: Environment },
  stop: AbortSignal,
): Promise<string[]> {
  const settingOf = (name: string): string | undefined =>
    (name === 'searxng' && backend === name && searchUrl) || variables[SERVICES[name]?.variable ?? '']?.trim();
  const name = backend ?? Object.keys(SERVICES).find(settingOf) ?? '';
  const [service, setting] = [SERVICES[name], settingOf(name)];
  if (!service || !setting) {
    const wanted = (service ? [service] : Object.values(SERVICES)).map(({ variable }) => variable).join(' or ');
    const unknown =
      backend && !service ? ` web.backend is "${backend}", which is none of ${Object.keys(SERVICES).join(', ')}.` : '';
    throw new Error(`No search service is set up.${unknown} The user can put ${wanted} in the profile's .env.`);
  }
  const [url, init] = service.request(query, count, setting, backend && searchUrl);
  const signal = AbortSignal.any([stop, AbortSignal.timeout(TIMEOUT_MS)]);
  const response = await fetchOutbound(url, { ...init, signal, redirect: 'error' });
  const body = parseObject(String(await readAtMost(response, 5 * MB)));
  if (!response.ok || !body) {
    const advice =
      name === 'searxng' && response.status === 403 ? ' Its settings.yml must list json under search.formats.' : '';
    throw new Error(`${name} answered ${response.status}${response.ok ? ', but not with JSON' : ''}.${advice}`);
  }
  return asRecords(service.results(body))
    .slice(0, count)
    .map(({ title, url, content, description = content }) =>
      [title, url, description].map((one) => asText(one).slice(0, 600)).join('\n'),
    );
}
