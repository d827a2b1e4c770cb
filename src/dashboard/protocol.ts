/** What the page and its server say to each other, as JSON in WebSocket messages. It is private: both are the same version. */

import type { LandingState } from '../land/progress.js';
import type { CheckResult, LaneEvent, LaneRecord, Question } from '../lane/record.js';
import type { LaneInfo } from '../lane/status.js';
import type { OperationKind, Problem } from '../operation/messages.js';

export type LaneGroup = 'you' | 'working' | 'ready' | 'done';

export interface LaneView extends Omit<LaneInfo, 'check' | 'usage'> {
  repo: string;
  group: LaneGroup;
  kind: LaneRecord['kind'] | null;
  agent: string | null;
  /** An action names this, and is refused if the lane has another by then. */
  version: string;
  /** Until then, its `version` may be one that it never had. */
  is_surveyed: boolean;
  /** It changes whenever the diff does. */
  files: string | null;
  created_at: number;
  ended_at: number | null;
  check: Omit<CheckResult, 'output'> | null;
  tokens: number;
  /** `conflicts` has only the first few. */
  conflict_count: number;
  /** Why it could not land, where its agent can mend that. */
  set_aside: string | null;
  /** The lane that it is an attempt of. */
  attempt_of: string | null;
  /** The name of its tree, which for a best-of-N lane is that of the attempt that stands for it. */
  tree: string;
}

export interface RepoView {
  root: string;
  name: string;
  trunk: string | null;
  problems: string[];
  /** It changes whenever the clashes do. `null` until they have been looked for. */
  clashes: string | null;
  landings: LandingState[];
}

/** An operation that this dashboard has started. */
export interface JobView {
  id: number;
  kind: OperationKind;
  title: string;
  repo: string | null;
  lanes: string[];
  session: string | null;
  state: 'running' | 'done' | 'failed';
  progress: string;
  lines: string[];
  question: Question | null;
  /** What the person had written, while it waits for another turn, or if it failed before any agent had that. */
  text: string | null;
}

export type LoggedEvent = LaneEvent & { at: number };

export type Update =
  | { type: 'repo'; repo: RepoView }
  | { type: 'lanes'; repo: string; changed: LaneView[]; gone: string[] }
  | { type: 'repo-gone'; root: string }
  /** It replaces all that was known. */
  | { type: 'all'; repos: RepoView[]; lanes: LaneView[]; problem: string | null; here: string | null }
  | { type: 'jobs'; jobs: JobView[] }
  /** For the `follow` with that `tag`. */
  | { type: 'log'; tag: number; events: LoggedEvent[] }
  | { type: 'alive' };

export type Reply = { type: 'reply'; id: number } & ({ result: unknown } | { problem: Problem });
