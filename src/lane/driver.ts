/** What works in a lane. A new kind is one file that makes one of these: `withLane` does all the rest. */

import type { AgentEvent } from '../agent/events.js';
import type { TurnResult } from '../agent/options.js';
import type { OpenTree } from '../lifecycle/open-tree.js';
import type { Workspace } from '../worktree/workspace.js';
import type { LaneRecorder } from './recorder.js';

/** With no `steps`, nothing was done, so a new tree may go whatever `setup` wrote in it. */
export type Outcome = Pick<TurnResult, 'status' | 'error' | 'steps'> & Partial<Pick<TurnResult, 'answer'>>;

export interface Turn {
  workspace: Workspace;
  open: OpenTree;
  recorder: LaneRecorder;
  signal: AbortSignal;
  /** Logs and returns what to tell an agent. One that `remembers` the lane's task is told only what follows it. */
  prompt(remembers?: boolean): string;
  /** Records what an agent does, and holds it to its budget. */
  onEvent(event: AgentEvent): void;
}

export interface Driver<T extends Outcome = Outcome> {
  /** If not, it is never sent back after a failed check, and has no budget. */
  takesPrompts: boolean;
  /** One turn in the tree. A failure of the work is an outcome. */
  run(turn: Turn): Promise<T>;
  /** After its last turn, before the tree is judged. */
  close?(): Promise<void>;
}
