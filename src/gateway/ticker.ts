/** The gateway's clock. It sleeps until the next job, and for a minute at most, since timers stand still while the machine sleeps. */
import { messageOf } from '../base/errors.js';
import { MINUTE_MS } from '../base/text.js';
import type { Home } from '../config/home.js';
import { nextJobAt, startDueJobs } from '../cron/run-job.js';
import { nextSweepAt } from '../cron/sweeps.js';
import { childEnvironment } from '../process/environment.js';
import type { SessionStore } from '../session/store.js';
import { Followers } from './followers.js';
import type { Log } from './log.js';
import type { Sessions } from './sessions.js';

const RETRY_SWEEP_MS = 10 * MINUTE_MS;

export interface TickerParts {
  home: Home;
  store: SessionStore;
  sessions: Sessions;
  /** The script that runs our command line. */
  cli: string;
  log: Log;
  onTick(): unknown;
}

export class Ticker {
  readonly #parts: TickerParts;
  readonly #stopping = new AbortController();
  readonly #jobs = new Set<Promise<void>>();
  readonly #followers: Followers;
  #timer: NodeJS.Timeout | undefined;
  #sweeping = false;
  #sweepFailedAt = 0;

  constructor(parts: TickerParts) {
    this.#parts = parts;
    this.#followers = new Followers(parts);
  }

  get runningJobs(): number {
    return this.#jobs.size;
  }

  async tick(): Promise<void> {
    const { home, store, sessions, log } = this.#parts;
    const { signal } = this.#stopping;
    if (signal.aborted) return;
    let wait = MINUTE_MS;
    try {
      sessions.wake();
      this.#followers.update();
      this.#parts.onTick();
      const mayRetry = Math.abs(Date.now() - this.#sweepFailedAt) > RETRY_SWEEP_MS;
      if (!this.#sweeping && mayRetry && nextSweepAt(store) <= Date.now()) void this.#sweep();
      for (const run of await startDueJobs(home, store, signal)) {
        const logged: Promise<void> = run
          .then(({ job, status, delivery_error, error = delivery_error }) =>
            log(error ? 'warning' : 'info', `Job ${job}: ${status}.${error ? ` ${error}` : ''}`),
          )
          .catch((error: unknown) => log('error', `A job's result could not be saved: ${messageOf(error)}`))
          .finally(() => this.#jobs.delete(logged));
        this.#jobs.add(logged);
      }
      wait = Math.min(wait, nextJobAt(store) - Date.now());
    } catch (error) {
      log('error', `The ticker failed, and will try again: ${messageOf(error)}`);
    }
    clearTimeout(this.#timer);
    if (!signal.aborted) this.#timer = setTimeout(() => this.tick(), Math.max(wait, 10));
  }

  /** In a process of its own: a sweep reads whole trees, which would stall the sessions and swell our memory. */
  async #sweep(): Promise<void> {
    const { home, store, cli, log } = this.#parts;
    this.#sweeping = true;
    try {
      const { execa } = await import('execa');
      const args = [cli, 'cron', 'tick', '--only', 'sweep', '--profile', home.profile ?? 'default'];
      const env = { ...childEnvironment(), HERMES_HOME: home.root };
      const how = {
        env,
        extendEnv: false,
        stdin: 'ignore',
        reject: false,
        cancelSignal: this.#stopping.signal,
      } as const;
      const { stdout, stderr } = await execa(process.execPath, args, {
        ...how,
        lines: true,
        forceKillAfterDelay: false,
      });
      for (const line of stdout) log('info', line);
      for (const line of stderr.filter((one) => /^(error|warning): /.test(one)))
        log('warning', line.replace(/^\w+: /, ''));
      if (nextSweepAt(store) <= Date.now()) this.#sweepFailedAt = Date.now();
    } catch (error) {
      this.#sweepFailedAt = Date.now();
      if (!this.#stopping.signal.aborted) log('error', `The sweep could not be started: ${messageOf(error)}`);
    }
    this.#sweeping = false;
  }

  async stop(): Promise<void> {
    this.#stopping.abort();
    clearTimeout(this.#timer);
    await Promise.all([...this.#jobs, this.#followers.stop()]);
  }
}
