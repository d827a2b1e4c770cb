/** Watches the lanes of all the profile's repositories while some tab is open, and tells the tabs what has changed. */

import { EventEmitter } from 'node:events';
import { HermesError, messageOf } from '../base/errors.js';
import { exists } from '../base/files.js';
import { pause } from '../base/pause.js';
import { resolveHome } from '../config/home.js';
import { knownRepositories } from '../worktree/known-repos.js';
import type { Update } from './protocol.js';
import { WatchedRepo } from './watched-repo.js';

export interface BoardOptions {
  /** What every call of the library gets. */
  common: { profile?: string; acceptHooks?: boolean };
  /** The repository in which it was started, which need not be a known one yet. */
  here?: string;
}

const LIST_EVERY_MS = 1000;
/** So that a reload finds all as it was. */
const LINGER_MS = 30_000;

export class Board {
  readonly #options: BoardOptions;
  readonly #tabs = new EventEmitter<{ update: [Update] }>().setMaxListeners(0);
  readonly #repos = new Map<string, WatchedRepo>();
  readonly #closed = new AbortController();
  #watching: Promise<void> | undefined;
  #problem: string | null = null;

  constructor(options: BoardOptions) {
    this.#options = options;
  }

  /** The listener is told all that there is, and then each change. Returns the function that ends this. */
  subscribe(listener: (update: Update) => void): () => void {
    this.#tabs.on('update', listener);
    this.#list();
    this.#watching ??= this.#watch();
    // One slow repository does not hold up the rest.
    const loaded = Promise.all([...this.#repos.values()].map((repo) => repo.loaded));
    void Promise.race([loaded, pause(LIST_EVERY_MS, this.#closed.signal)]).then(() => listener(this.#all()));
    return () => this.#tabs.off('update', listener);
  }

  /** Only a repository that is shown can be acted on. */
  repo(root: string): WatchedRepo {
    const found = this.#repos.get(root);
    if (found) return found;
    throw new HermesError('not-found', `${root} is not one of this profile's repositories.`);
  }

  async close(): Promise<void> {
    this.#closed.abort();
    await this.#watching;
  }

  #all(): Update {
    const repos = [...this.#repos.values()];
    return {
      ...{ type: 'all', problem: this.#problem, here: this.#options.here ?? null },
      repos: repos.map(({ view }) => view),
      lanes: repos.flatMap(({ lanes }) => lanes),
    };
  }

  #list(): void {
    const { common, here } = this.#options;
    const roots = new Set(here ? [here] : []);
    try {
      for (const root of knownRepositories(resolveHome(common))) roots.add(root);
      this.#problem = null;
    } catch (error) {
      this.#problem = messageOf(error);
    }
    const present = [...roots].filter(exists);
    for (const root of present.filter((one) => !this.#repos.has(one)))
      this.#repos.set(root, new WatchedRepo(root, common, (update) => this.#tabs.emit('update', update)));
    for (const [root, repo] of this.#repos) {
      if (present.includes(root)) continue;
      this.#repos.delete(root);
      void repo.close();
      this.#tabs.emit('update', { type: 'repo-gone', root });
    }
  }

  async #watch(): Promise<void> {
    for (
      let seenAt = Date.now();
      (await pause(LIST_EVERY_MS, this.#closed.signal)) && Date.now() - seenAt < LINGER_MS;
    ) {
      if (this.#tabs.listenerCount('update') > 0) seenAt = Date.now();
      this.#list();
    }
    if (this.#tabs.listenerCount('update') > 0 && !this.#closed.signal.aborted) return this.#watch();
    const closing = [...this.#repos.values()].map((repo) => repo.close());
    this.#repos.clear();
    this.#watching = undefined;
    await Promise.all(closing);
  }
}
