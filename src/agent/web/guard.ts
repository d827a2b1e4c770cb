/** A proxy on loopback that applies the address rules to every connection, and so to each redirect, frame and socket. */
import type { LookupFunction } from 'node:net';
import { type PrepareRequestFunction, RequestError, Server } from 'proxy-chain';
import { messageOf } from '../../base/errors.js';
import { proxyFor } from '../../base/http.js';
import type { Redact } from '../../process/secrets.js';
import { AddressRefused, type AddressRules, admit } from './address-rules.js';

export interface Guard {
  url: string;
  /** Why connections were not made, since this was last asked. With `hosts`, only to those. */
  takeProblems(hosts?: ReadonlySet<string>): string[];
  close(): Promise<void>;
}

const KEPT_PROBLEMS = 20;
/** The proxy's own statuses are those from 590 up, and it leaves this one free. */
const NOT_ADMITTED = 591;

/** If it was the proxy that answered, and not the page. */
export const problemWith = (status: number, host: string): string | undefined =>
  status >= 590 ? `Cannot reach ${host}.` : undefined;

export async function openGuard(rules: AddressRules): Promise<Guard> {
  const problems = new Map<string, string>();
  const prepareRequestFunction: PrepareRequestFunction = async ({ hostname, port: given, isHttp }) => {
    const port = Number(given) || (isHttp ? 80 : 443);
    const upstreamProxyUrl = proxyFor(port === 443 ? 'https' : 'http');
    try {
      const { addresses, isPublic } = await admit(hostname, port, rules);
      if (isPublic && upstreamProxyUrl) return { upstreamProxyUrl };
      const dnsLookup: LookupFunction = (_, { all }, done) =>
        all ? done(null, addresses) : done(null, addresses[0]?.address ?? '', addresses[0]?.family);
      return { dnsLookup: dnsLookup as never };
    } catch (error) {
      // Behind a proxy, only that may know the world's names.
      if (upstreamProxyUrl && !(error instanceof AddressRefused)) return { upstreamProxyUrl };
      const problem =
        error instanceof AddressRefused ? error.message : `${hostname} was not found (${messageOf(error)}).`;
      if (problems.size < KEPT_PROBLEMS) problems.set(problem, hostname);
      throw new RequestError(problem, NOT_ADMITTED);
    }
  };
  const server = new Server({ host: '127.0.0.1', port: 0, prepareRequestFunction });
  await server.listen();
  return {
    url: `http://127.0.0.1:${server.port}`,
    takeProblems(hosts) {
      const taken = [...problems].flatMap(([problem, host]) =>
        hosts?.has(host.replace(/^\[|]$/g, '')) === false ? [] : problem,
      );
      problems.clear();
      return taken;
    },
    close: () => server.close(true),
  };
}

/** Throws unless it is for the web, and carries no secret away. */
export function webAddress(given: string, redact: Redact): URL {
  const text = /^[a-z][a-z\d+.-]*:(?!\d)/i.test(given.trim())
    ? given
    : `${/^[^/]*:\d/.test(given) ? 'http' : 'https'}://${given.trim()}`;
  if (!URL.canParse(text) || !/^https?:$/.test(new URL(text).protocol))
    throw new Error('Give an http:// or https:// address.');
  if (redact(given) !== given) throw new Error('Refused: the address holds a secret.');
  return new URL(text);
}
