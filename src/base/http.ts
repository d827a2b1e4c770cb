/** All outbound HTTP goes through here, since Node's own `fetch` ignores the proxy variables. */
import type { Dispatcher } from 'undici';
import { HermesError } from './errors.js';

const LOOPBACK = /^(localhost|.+\.localhost|127(\.\d+){3}|0\.0\.0\.0|\[::1?])$/;

export const isLoopback = (url: string | URL): boolean => LOOPBACK.test(new URL(url).hostname);

const dispatchers = new Map<string, Dispatcher>();

function proxyIn(name: string): string {
  const value = (process.env[name.toLowerCase()] || process.env[name])?.trim();
  const url = !value || value.includes('://') ? value : `http://${value}`;
  if (!url || (URL.canParse(url) && /^https?:/i.test(url))) return url ?? '';
  // It may hold a password, so it is not quoted.
  throw new HermesError('config', `${name} must be an http:// or https:// URL.`);
}

/** Empty if there is none. */
export const proxyFor = (scheme: 'http' | 'https'): string =>
  (scheme === 'https' && proxyIn('HTTPS_PROXY')) || proxyIn('HTTP_PROXY');

/** `fetch`, through `HTTPS_PROXY` or `HTTP_PROXY` unless `NO_PROXY` names the host. Loopback is always direct. */
export async function fetchOutbound(url: string | URL | Request, init?: RequestInit): Promise<Response> {
  if (isLoopback(url instanceof Request ? url.url : url)) return fetch(url, init);
  const proxies = { httpProxy: proxyIn('HTTP_PROXY'), httpsProxy: proxyIn('HTTPS_PROXY') };
  if (!proxies.httpProxy && !proxies.httpsProxy) return fetch(url, init);
  const undici = (await import('undici')).default;
  const key = JSON.stringify(proxies);
  // Many proxies allow a tunnel only to port 443.
  const dispatcher = dispatchers.get(key) ?? new undici.EnvHttpProxyAgent({ ...proxies, proxyTunnel: false });
  dispatchers.set(key, dispatcher);
  // The package does not know Node's own FormData.
  const form = init?.body instanceof FormData ? new Request(url, init) : undefined;
  const body = form && { headers: [...form.headers], body: await form.arrayBuffer() };
  return (undici.fetch as unknown as typeof fetch)(url, { ...init, ...body, dispatcher } as unknown as RequestInit);
}

/** `undefined` if the body is longer. */
export async function readAtMost(response: Response, mostBytes: number): Promise<Buffer | undefined> {
  const chunks: Uint8Array[] = [];
  let bytes = 0;
  for await (const chunk of response.body ?? []) {
    bytes += chunk.length;
    if (bytes > mostBytes) return undefined;
    chunks.push(chunk);
  }
  return Buffer.concat(chunks);
}
