/** Runs `hermes pr follow` for each repository of `pull_requests.follow`, in a process of its own, as a sweep is. */
import path from 'node:path';
import { messageOf } from '../base/errors.js';
import { lstatIfAny } from '../base/files.js';
import { MINUTE_MS } from '../base/text.js';
import { envFile } from '../config/env-file.js';
import { type Home, withoutTilde } from '../config/home.js';
import { configFile, loadSettings } from '../config/settings.js';
import { childEnvironment } from '../process/environment.js';
import type { Log } from './log.js';

const RETRY_MS = 5 * MINUTE_MS;

interface Running {
  stop: AbortController;
  ended: Promise<void>;
  /** Of the settings that it started with. */
  stamp: string;
  endedAt?: number;
}

export class Followers {
  readonly #home: Home;
  readonly #cli: string;
  readonly #log: Log;
  readonly #running = new Map<string, Running>();
  #updating = Promise.resolve();
  #isStopped = false;

  constructor({ home, cli, log }: { home: Home; cli: string; log: Log }) {
    [this.#home, this.#cli, this.#log] = [home, cli, log];
  }

  /** Starts those that are missing, and starts again those whose settings have changed. */
  update(): void {
    this.#updating = this.#updating
      .then(() => this.#update())
      .catch((error: unknown) => this.#log('warning', `Pull requests are not followed: ${messageOf(error)}`));
  }

  async #update(): Promise<void> {
    const home = this.#home;
    const stamp = [configFile(home), envFile(home)].map((file) => lstatIfAny(file)?.mtimeMs).join();
    const listed = this.#isStopped ? [] : (await loadSettings(home, () => {})).pullRequests.follow;
    const wanted = new Set(listed.map((one) => path.resolve(home.dir, withoutTilde(one))));
    for (const [repo, one] of this.#running) {
      if (wanted.has(repo) && one.stamp === stamp && !(one.endedAt && Date.now() - one.endedAt > RETRY_MS)) continue;
      one.stop.abort();
      await one.ended;
      this.#running.delete(repo);
    }
    for (const repo of wanted) {
      if (this.#running.has(repo)) continue;
      const stop = new AbortController();
      const one: Running = {
        stop,
        stamp,
        ended: this.#follow(repo, stop.signal).then(() => {
          one.endedAt = Date.now();
        }),
      };
      this.#running.set(repo, one);
    }
  }

  async #follow(repo: string, cancelSignal: AbortSignal): Promise<void> {
    const { execa } = await import('execa');
    const args = [this.#cli, 'pr', 'follow', '--repo', repo, '--profile', this.#home.profile ?? 'default'];
    const env = { ...childEnvironment(), HERMES_HOME: this.#home.root };
    const how = { env, extendEnv: false, stdin: 'ignore', ipc: true, all: true, buffer: false, reject: false } as const;
    const child = execa(process.execPath, args, { ...how, cancelSignal, forceKillAfterDelay: 20_000 });
    for await (const line of child.iterable({ from: 'all' })) {
      const isProblem = /^(error|warning): /.test(line);
      if (!cancelSignal.aborted)
        this.#log(isProblem ? 'warning' : 'info', `${repo}: ${line.replace(/^(error|warning): /, '')}`);
    }
    await child;
  }

  stop(): Promise<void> {
    this.#isStopped = true;
    this.update();
    return this.#updating;
  }
}
