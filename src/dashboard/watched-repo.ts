/** One repository of the board. It turns what its watcher knows into views, and reports those that differ from the last. */

import { EventEmitter } from 'node:events';
import path from 'node:path';
import { type LaneWatcher, type WatchedLane, withWatcher } from '../api/watch.js';
import { HermesError, messageOf } from '../base/errors.js';
import { createHash } from '../base/hash.js';
import { pause } from '../base/pause.js';
import { readLandings } from '../land/progress.js';
import { type Notice, openWorkspace, type WorkspaceOptions } from '../worktree/workspace.js';
import { viewOf } from './lane-view.js';
import type { LaneView, RepoView, Update } from './protocol.js';

const RETRY_MS = 5000;
/** A landing's process may die, which changes no file. */
const TICK_MS = 1000;
const MOST_WARNINGS = 5;

export class WatchedRepo {
  view: RepoView;
  /** Its records have been read, or that has failed. */
  readonly loaded: Promise<void>;
  /** Some lane's log may have grown. */
  readonly changes = new EventEmitter<{ change: [] }>().setMaxListeners(0);
  readonly #report: (update: Update) => void;
  readonly #closed = new AbortController();
  readonly #running: Promise<void>;
  readonly #views = new Map<string, { from: WatchedLane; view: LaneView }>();
  readonly #warnings = new Set<string>();
  #watcher: LaneWatcher | undefined;
  #clashesFrom: LaneWatcher['conflicts'];

  constructor(root: string, common: WorkspaceOptions, report: (update: Update) => void) {
    this.#report = report;
    this.view = { root, name: path.basename(root), trunk: null, problems: [], clashes: null, landings: [] };
    let onLoaded = (): void => {};
    this.loaded = new Promise((resolve) => {
      onLoaded = resolve;
    });
    this.#running = this.#run(common, onLoaded);
  }

  get lanes(): LaneView[] {
    return [...this.#views.values()].map(({ view }) => view);
  }

  get watcher(): LaneWatcher {
    if (this.#watcher) return this.#watcher;
    throw new HermesError('failed', this.view.problems[0] ?? `${this.view.name} is still being read.`);
  }

  lane(name: string): WatchedLane {
    const found = this.#views.get(name)?.from;
    if (found) return found;
    throw new HermesError('not-found', `There is no lane "${name}".`);
  }

  close(): Promise<void> {
    this.#closed.abort();
    return this.#running;
  }

  async #run(common: WorkspaceOptions, onLoaded: () => void): Promise<void> {
    const { signal } = this.#closed;
    const onNotice = ({ level, message }: Notice): void => {
      if (level === 'warning' && this.#warnings.size < MOST_WARNINGS) this.#warnings.add(message);
    };
    const options = { asksForge: true, isEager: true, onChange: () => this.#refresh() };
    do {
      try {
        await withWatcher(
          await openWorkspace({ ...common, repo: this.view.root, onNotice }),
          options,
          async (watcher) => {
            this.#watcher = watcher;
            do {
              this.#refresh();
              onLoaded();
            } while (await pause(TICK_MS, signal));
          },
        );
      } catch (error) {
        this.#show({ problems: [messageOf(error)] });
      }
      this.#watcher = undefined;
      onLoaded();
    } while (await pause(RETRY_MS, signal));
  }

  #show(change: Partial<RepoView>): void {
    const [before, view] = [this.view, { ...this.view, ...change }];
    if (JSON.stringify(view) === JSON.stringify(before) || this.#closed.signal.aborted) return;
    this.view = view;
    this.#report({ type: 'repo', repo: view });
  }

  #refresh(): void {
    const watcher = this.#watcher;
    if (!watcher || this.#closed.signal.aborted) return;
    const [{ conflicts, problem, trunk, workspace }, { root }] = [watcher, this.view];
    const clashes =
      conflicts && conflicts !== this.#clashesFrom
        ? createHash('sha1')
            .update(JSON.stringify([conflicts.conflicts, conflicts.overlaps, conflicts.order]))
            .digest('hex')
        : this.view.clashes;
    this.#clashesFrom = conflicts;
    this.#show({
      trunk: trunk ?? null,
      clashes,
      problems: [problem ?? [], conflicts?.errors ?? [], ...this.#warnings].flat(),
    });
    readLandings(workspace.repo).then(
      (landings) => this.#show({ landings }),
      () => this.#show({ landings: [] }),
    );

    const [all, changed] = [watcher.lanes(), [] as LaneView[]];
    const gone = new Set(this.#views.keys());
    for (const from of all) {
      const before = this.#views.get(from.lane.name);
      gone.delete(from.lane.name);
      if (before?.from === from) continue;
      const view = viewOf(from, all, { root, trunk });
      this.#views.set(view.name, { from, view });
      if (JSON.stringify(view) !== JSON.stringify(before?.view)) changed.push(view);
    }
    for (const name of gone) this.#views.delete(name);
    if (changed.length + gone.size > 0) this.#report({ type: 'lanes', repo: root, changed, gone: [...gone] });
    this.changes.emit('change');
  }
}
