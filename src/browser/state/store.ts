/** What the server has told this tab. Each change makes a new state, in which all that did not change is the same object. */

import { useEffect, useState } from 'preact/hooks';
import type { JobView, LaneView, RepoView, Update } from '../../dashboard/protocol.js';

export interface State {
  /** `refused`: the server is there, and does not know this tab. */
  link: 'opening' | 'open' | 'lost' | 'refused';
  /** How often it has been told all there is. Whatever was asked for earlier is then asked for again. */
  epoch: number;
  here: string | null;
  problem: string | null;
  repos: RepoView[];
  lanes: ReadonlyMap<string, LaneView>;
  jobs: JobView[];
  /** Requests of this tab that were refused. */
  refusals: string[];
}

let state: State = {
  link: 'opening',
  epoch: 0,
  here: null,
  problem: null,
  repos: [],
  lanes: new Map(),
  jobs: [],
  refusals: [],
};
const listeners = new Set<(state: State) => void>();

export const keyOf = ({ repo, name }: Pick<LaneView, 'repo' | 'name'>): string => `${repo}\0${name}`;

export function change(make: (state: State) => Partial<State>): void {
  state = { ...state, ...make(state) };
  for (const listener of listeners) listener(state);
}

export function afterUpdate({ repos, lanes, epoch }: State, update: Update): Partial<State> {
  switch (update.type) {
    case 'all': {
      const { here, problem } = update;
      return {
        link: 'open',
        epoch: epoch + 1,
        here,
        problem,
        repos: update.repos,
        lanes: new Map(update.lanes.map((lane) => [keyOf(lane), lane])),
      };
    }
    case 'lanes': {
      const next = new Map(lanes);
      for (const lane of update.changed) next.set(keyOf(lane), lane);
      for (const name of update.gone) next.delete(keyOf({ repo: update.repo, name }));
      return { lanes: next };
    }
    case 'repo': {
      const at = repos.findIndex(({ root }) => root === update.repo.root);
      return { repos: at < 0 ? [...repos, update.repo] : repos.with(at, update.repo) };
    }
    case 'repo-gone':
      return {
        repos: repos.filter(({ root }) => root !== update.root),
        lanes: new Map([...lanes].filter(([, { repo }]) => repo !== update.root)),
      };
    case 'jobs':
      return { jobs: update.jobs };
    default:
      return {};
  }
}

/** The component is drawn again only when `select` gives another value. */
export function useStore<T>(select: (state: State) => T): T {
  const [, setSelected] = useState(() => select(state));
  useEffect(() => {
    const listener = (now: State): void => setSelected(() => select(now));
    listeners.add(listener);
    listener(state);
    return () => listeners.delete(listener);
  });
  return select(state);
}
