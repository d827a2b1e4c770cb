/** One connection to a queue: its two BullMQ queues, and the few facts that are kept beside them. */

import { setTimeout as sleep } from 'node:timers/promises';
import { Queue } from 'bullmq';
import { Redis } from 'ioredis';
import { HermesError, messageOf } from '../base/errors.js';
import type { Spending } from '../lane/budget.js';
import { PASSWORD_VARIABLE } from '../process/environment.js';
import type { Address } from './address.js';
import { KEPT_SECONDS } from './jobs.js';

const CONNECT_MS = 3000;
const COMMAND_MS = 15_000;
export const PRESENCE_MS = 6000;
/** In place of a lane's name. */
export const WHOLE_ROUND = '*';

export class QueueConnection {
  readonly address: Address;
  readonly redis: Redis;
  /** Attempts, which take a worker's places. */
  readonly lanes: Queue;
  /** Results and gates, which must not wait behind those. */
  readonly results: Queue;

  private constructor(address: Address, redis: Redis) {
    const open = (kind: string): Queue =>
      new Queue(`hermes-${address.name}-${kind}`, { connection: redis }).on('error', () => {});
    [this.address, this.redis, this.lanes, this.results] = [address, redis, open('lanes'), open('results')];
  }

  /** Fails quickly. After that it connects again by itself: a worker's commands wait for that, and others' time out. */
  static async open(address: Address, isWorker = false): Promise<QueueConnection> {
    const { protocol, hostname, port, username, pathname } = new URL(address.url);
    const host = hostname.replace(/^\[|\]$/g, '');
    let isUp = false;
    const redis = new Redis({
      ...{
        host,
        port: Number(port || 6379),
        db: Number(pathname.slice(1)),
        username: decodeURIComponent(username) || undefined,
        password: address.password,
      },
      ...(/^(rediss|valkeys):$/.test(protocol) && { tls: { servername: /^[\d.]+$|:/.test(host) ? undefined : host } }),
      ...{
        lazyConnect: true,
        connectTimeout: CONNECT_MS,
        disconnectTimeout: 100,
        maxRetriesPerRequest: null,
        commandTimeout: isWorker ? undefined : COMMAND_MS,
      },
      retryStrategy: (tries) => (isUp ? Math.min(100 * tries, 1000) : null),
    });
    let problem: unknown;
    redis.on('error', (error) => {
      problem ??= error;
    });
    const late = sleep(CONNECT_MS, undefined, { ref: false }).then(() =>
      Promise.reject(new Error(`no answer in ${CONNECT_MS / 1000} s`)),
    );
    await Promise.race([redis.connect().then(() => redis.ping()), late]).catch((error: unknown) => {
      problem ??= error;
    });
    if (problem) {
      redis.disconnect();
      const why = (messageOf(problem) || String((problem as { code?: string }).code)).replace(/\.$/, '');
      throw new HermesError(
        'failed',
        `Cannot use the queue at ${address.url}: ${address.password ? why.replaceAll(address.password, '***') : why}.`,
        {
          hint: /NOAUTH|WRONGPASS/.test(why) ? `Give its password in --queue, or in ${PASSWORD_VARIABLE}.` : undefined,
        },
      );
    }
    isUp = true;
    return new QueueConnection(address, redis);
  }

  get isUp(): boolean {
    return this.redis.status === 'ready';
  }

  /** A server that is frozen keeps its connections up. */
  answersWithin(ms: number): Promise<boolean> {
    return Promise.race([this.redis.ping().then(Boolean, () => false), sleep(ms, false, { ref: false })]);
  }

  #key(...parts: string[]): string {
    return ['hermes', this.address.name, ...parts].join(':');
  }

  /** By the server's clock, so that the machines' own need not agree. */
  async #now(): Promise<number> {
    return 1000 * Number((await this.redis.time())[0]);
  }

  async announce(worker: string): Promise<void> {
    const [key, now] = [this.#key('workers'), await this.#now()];
    await this.redis
      .multi()
      .zremrangebyscore(key, 0, now)
      .zadd(key, now + PRESENCE_MS, worker)
      .pexpire(key, 2 * PRESENCE_MS)
      .exec();
  }

  async withdraw(worker: string): Promise<void> {
    await this.redis.zrem(this.#key('workers'), worker);
  }

  async workers(): Promise<string[]> {
    return this.redis.zrangebyscore(this.#key('workers'), await this.#now(), '+inf');
  }

  async stop(round: string, lane: string): Promise<void> {
    await this.redis.multi().hset(this.#key(round), `stop ${lane}`, 1).expire(this.#key(round), KEPT_SECONDS).exec();
  }

  /** Whether one of `lanes` has been stopped, or the whole round; and what the round has spent. */
  async standing(
    round: string,
    lanes: readonly string[],
  ): Promise<{ isStopped: boolean; isInterrupted: boolean; spent: Spending }> {
    const [tokens, cost, all, ...own] = await this.redis.hmget(
      this.#key(round),
      'spent',
      'cost',
      ...[WHOLE_ROUND, ...lanes].map((lane) => `stop ${lane}`),
    );
    return {
      isStopped: own.some(Boolean),
      isInterrupted: Boolean(all),
      spent: { tokens: Number(tokens), cost: Number(cost) },
    };
  }

  async spend(round: string, { tokens, cost }: Spending): Promise<void> {
    await this.redis
      .multi()
      .hincrby(this.#key(round), 'spent', Math.round(tokens))
      .hincrbyfloat(this.#key(round), 'cost', cost.toFixed(9))
      .expire(this.#key(round), KEPT_SECONDS)
      .exec();
  }

  close(): void {
    this.redis.disconnect();
  }
}
