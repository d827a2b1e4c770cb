import type { Workspace } from '../../worktree/workspace.js';
import type { AgentFlags } from '../frozen.js';
import type { Line } from './line.js';

/** One worker, and what its owner allows. */
export interface Post {
  workspace: Workspace;
  line: Line;
  name: string;
  flags: AgentFlags;
  allowCommands: boolean;
  leaseMs: number;
  /** Gives up the running lanes, for another worker to take. */
  abandon: AbortSignal;
  /** One line for whoever runs the worker. */
  say(message: string): void;
}
