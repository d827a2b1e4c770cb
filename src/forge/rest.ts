/** Requests to a forge's REST API: conditional, paged, and within its rate limits. No URL that a reply names is used. */
import fs from 'node:fs';
import path from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { Octokit } from '@octokit/core';
import pLimit from 'p-limit';
import * as z from 'zod/mini';
import { messageOf } from '../base/errors.js';
import { lstatIfAny, namesIn, readJsonIfSound, writeAtomically } from '../base/files.js';
import { hashOnce } from '../base/hash.js';
import { fetchOutbound } from '../base/http.js';
import { DAY_MS, duration, MB, MINUTE_MS, printableLine } from '../base/text.js';
import { type Home, privateFolder } from '../config/home.js';
import { redactor } from '../process/secrets.js';
import { Allowance } from './allowance.js';
import { type ForgeAddress, ForgeError, tokenAdvice } from './forge.js';

type Query = Record<string, string | number | undefined>;
type Headers = Record<string, string | number | undefined>;

interface Reply {
  status: number;
  headers: Headers;
  data: unknown;
}

interface Cached {
  etag: string;
  data: unknown;
  hasNext: boolean;
}

const TIMEOUT_MS = 30_000;
const TRIES = 3;
/** A rate limit that ends later than this is an error, and whoever can wait tries again. */
const LONGEST_WAIT_MS = MINUTE_MS + 5000;
const MOST_PAGES = 100;
const MOST_LOG_BYTES = 8 * MB;
const CACHE_MS = 7 * DAY_MS;
/** GitHub asks for this much between two requests that change something. */
const WRITE_GAP_MS = 1000;

const [reads, writes] = [pLimit(4), pLimit(1)];
let lastWriteAt = 0;
const tidied = new Set<string>();

const digestOf = (text: string): string => hashOnce('sha256', Buffer.from(text)).slice(0, 24);

/** Once in each process. */
function dropOldReplies(folder: string): void {
  if (tidied.has(folder)) return;
  tidied.add(folder);
  for (const file of namesIn(folder).map((name) => path.join(folder, name)))
    if (Date.now() - (lstatIfAny(file)?.mtimeMs ?? 0) > CACHE_MS) fs.rmSync(file, { force: true });
}

export class Rest {
  readonly allowance: Allowance;
  readonly #address: ForgeAddress;
  readonly #octokit: Octokit;
  readonly #folder: string;
  readonly #signal: AbortSignal | undefined;

  constructor(address: ForgeAddress, home: Home, signal?: AbortSignal) {
    const { api, token } = address;
    [this.#address, this.#signal] = [address, signal];
    this.#folder = path.join(privateFolder(home.dir, 'cache'), 'forge', digestOf(`${api} ${token}`));
    fs.mkdirSync(this.#folder, { recursive: true, mode: 0o700 });
    dropOldReplies(this.#folder);
    this.allowance = new Allowance(path.join(this.#folder, 'allowance.json'));
    const log = { debug() {}, info() {}, warn() {}, error() {} };
    this.#octokit = new Octokit({
      baseUrl: api,
      auth: token,
      userAgent: 'hermes-worktrees',
      log,
      request: { fetch: fetchOutbound },
    });
  }

  async #sendOnce(method: string, route: string, options: object, isStream: boolean): Promise<Reply> {
    const signal = AbortSignal.any([AbortSignal.timeout(TIMEOUT_MS), ...(this.#signal ? [this.#signal] : [])]);
    const url = `/repos/${this.#address.repo}${route}`;
    try {
      return await this.#octokit.request({
        method,
        url,
        ...options,
        request: { signal, parseSuccessResponseBody: !isStream },
      });
    } catch (error) {
      this.#signal?.throwIfAborted();
      return (error as { response?: Reply }).response ?? { status: 0, headers: {}, data: messageOf(error) };
    }
  }

  /** A request that changes something is repeated only after a rate limit, since otherwise it may have been carried out. */
  async #send(method: string, route: string, options: object, isStream = false): Promise<Reply> {
    const host = new URL(this.#address.api).host;
    for (let tries = 1; ; tries++) {
      const { waitMs } = this.allowance;
      if (waitMs > LONGEST_WAIT_MS || (waitMs > 0 && tries > TRIES))
        throw new ForgeError(`The rate limit of ${host} is reached, for another ${duration(waitMs)}.`, {
          isPassing: true,
        });
      if (waitMs > 0) await sleep(waitMs, undefined, { signal: this.#signal });
      const reply = await this.#sendOnce(method, route, options, isStream);
      const { status, headers, data } = reply;
      const said = status >= 400 || status === 0 ? this.#messageIn(data) : '';
      const isLimited = this.allowance.note(status, headers, said);
      if (status > 0 && status < 400) return reply;
      const isPassing = isLimited || status === 0 || status >= 500;
      if (!isPassing || tries >= TRIES || (method !== 'GET' && !isLimited))
        throw new ForgeError(this.#describe(host, status, said), { status, isPassing });
      if (!isLimited) await sleep(250 * tries, undefined, { signal: this.#signal });
    }
  }

  #messageIn(data: unknown): string {
    const { message, errors } = (data ?? {}) as { message?: unknown; errors?: { message?: unknown }[] };
    const parts =
      typeof data === 'string' ? [data] : [message, ...[errors ?? []].flat().map((one) => one?.message ?? one)];
    const text = parts.filter((part) => typeof part === 'string' && !part.trimStart().startsWith('<')).join(': ');
    return printableLine(redactor([this.#address.token ?? ''])(text))
      .trim()
      .slice(0, 300)
      .replace(/\.$/, '');
  }

  #describe(host: string, status: number, said: string): string {
    const { token, repo } = this.#address;
    if (status === 0) return `Cannot reach ${host}: ${said}.`;
    if (status === 401 || (!token && status < 500))
      return `${host} ${token ? 'refuses the token' : `answers ${status} with no token`}. ${tokenAdvice(this.#address)}.`;
    if (status === 404) return `${host} has no such thing in ${repo}, or the token may not see it.`;
    return `${host} answers ${status}${said && `: ${said}`}.`;
  }

  #parse<T>(schema: z.ZodMiniType<T>, data: unknown, route: string): T {
    const result = schema.safeParse(data);
    if (result.success) return result.data;
    const where = result.error.issues[0]?.path.join('.') || 'its body';
    throw new ForgeError(`${this.#address.api} gave an answer to ${route} that cannot be read, at ${where}.`, {});
  }

  async #read(route: string, query: Query): Promise<Omit<Cached, 'etag'>> {
    const file = path.join(this.#folder, digestOf(JSON.stringify([this.#address.repo, route, query])));
    const cached = readJsonIfSound<Cached>(file);
    const conditional = cached ? { 'if-none-match': cached.etag } : {};
    const { status, headers, data } = await reads(() => this.#send('GET', route, { ...query, headers: conditional }));
    if (status === 304 && cached) return cached;
    const read = { data, hasNext: String(headers.link).includes('rel="next"') };
    if (headers.etag) writeAtomically(file, JSON.stringify({ ...read, etag: headers.etag }), { mode: 0o600 });
    return read;
  }

  /** `route` is below the repository's own. */
  async get<T>(route: string, schema: z.ZodMiniType<T>, query: Query = {}): Promise<T> {
    return this.#parse(schema, (await this.#read(route, query)).data, route);
  }

  /** Every page. `key` is where a page has its items, if it is not a list itself. */
  async list<T>(route: string, item: z.ZodMiniType<T>, query: Query = {}, key?: string): Promise<T[]> {
    const [sizeName, size] = this.#address.kind === 'github' ? ['per_page', 100] : ['limit', 50];
    const all: T[] = [];
    for (let page = 1; page <= MOST_PAGES; page++) {
      const { data, hasNext } = await this.#read(route, { ...query, [sizeName]: size, page });
      const items = this.#parse(z.array(item), (key ? (data as Record<string, unknown>)?.[key] : data) ?? [], route);
      all.push(...items);
      // A full page that has not changed says nothing of whether one now follows it.
      if (items.length === 0 || (!hasNext && items.length !== size)) return all;
    }
    throw new ForgeError(`${route} of ${this.#address.repo} has more than ${MOST_PAGES} pages.`, {});
  }

  /** Its end, if it is long. A redirect to another host is followed without the token. */
  async log(route: string): Promise<string> {
    const { data } = await reads(() => this.#send('GET', route, {}, true));
    const chunks: Uint8Array[] = [];
    let bytes = 0;
    for await (const chunk of (data ?? []) as AsyncIterable<Uint8Array>) {
      bytes += chunks[chunks.push(chunk) - 1]?.length ?? 0;
      while (bytes > MOST_LOG_BYTES && chunks.length > 1) bytes -= chunks.shift()?.length ?? 0;
    }
    return Buffer.concat(chunks).toString();
  }

  write<T>(method: 'POST' | 'PATCH', route: string, data: object, schema: z.ZodMiniType<T>): Promise<T> {
    return writes(async () => {
      if (this.#address.kind === 'github') await sleep(Math.max(0, lastWriteAt + WRITE_GAP_MS - performance.now()));
      const reply = await this.#send(method, route, { data }).finally(() => (lastWriteAt = performance.now()));
      return this.#parse(schema, reply.data, route);
    });
  }
}
