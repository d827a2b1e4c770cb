/**
 * Who may reach the dashboard. The address's token opens it, and is exchanged for a cookie and a key. A browser sends
 * a cookie to every port of a host, and so to the lanes' own servers, so that alone gets only the empty page. The key is
 * kept in the page's storage, which no other port can read, and the connection that carries all data needs both.
 */

import type { IncomingMessage } from 'node:http';
import { MINUTE_MS } from '../base/text.js';
import { isSameToken, newToken } from '../server/api-token.js';

/** `token` also entitles to the cookie and the key. */
export type Admission = 'foreign' | 'unknown' | 'cookie' | 'key' | 'token';

const ONE_TIME_MS = 2 * MINUTE_MS;

export class Access {
  readonly token = newToken();
  readonly key = newToken();
  readonly #cookie = newToken();
  readonly #port: number;
  #oneTime: { token: string; until: number } | undefined;

  constructor(port: number) {
    this.#port = port;
  }

  get setCookie(): string {
    return `${this.#cookieName}=${this.#cookie}; HttpOnly; SameSite=Strict; Path=/`;
  }

  get #cookieName(): string {
    return `hermes_ui_${this.#port}`;
  }

  /** For the browser's command line, which every user of the machine can read. */
  oneTimeToken(): string {
    this.#oneTime = { token: newToken(), until: Date.now() + ONE_TIME_MS };
    return this.#oneTime.token;
  }

  admit({ headers, url = '' }: IncomingMessage): Admission {
    const host = headers.host?.toLowerCase();
    const isOurs = ['127.0.0.1', 'localhost'].some((name) => host === new URL(`http://${name}:${this.#port}`).host);
    if (!isOurs || (headers.origin !== undefined && headers.origin !== `http://${host}`)) return 'foreign';
    const query = new URLSearchParams(/\?(.*)/.exec(url)?.[1]);
    if (this.#takes(query.get('token') ?? '')) return 'token';
    // An image, a script or a link on another page sends no Origin.
    if (/^(same|cross)-site$/.test(String(headers['sec-fetch-site']))) return 'foreign';
    const prefix = `${this.#cookieName}=`;
    const cookies = (headers.cookie ?? '').split(/; */).filter((one) => one.startsWith(prefix));
    if (!cookies.some((one) => isSameToken(one.slice(prefix.length), this.#cookie))) return 'unknown';
    return isSameToken(query.get('key') ?? '', this.key) ? 'key' : 'cookie';
  }

  #takes(given: string): boolean {
    if (!this.#oneTime || Date.now() > this.#oneTime.until || !isSameToken(given, this.#oneTime.token))
      return isSameToken(given, this.token);
    this.#oneTime = undefined;
    return true;
  }
}
