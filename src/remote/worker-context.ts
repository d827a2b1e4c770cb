import type { AgentFlags } from '../agent/flags.js';
import type { Workspace } from '../worktree/workspace.js';
import type { QueueConnection } from './connection.js';

/** One worker, and what its owner allows. */
export interface WorkerContext {
  workspace: Workspace;
  connection: QueueConnection;
  name: string;
  flags: AgentFlags;
  allowCommands: boolean;
  leaseMs: number;
  /** Gives up the running lanes, for another worker to take. */
  abandon: AbortSignal;
  /** One line for whoever runs the worker. */
  say(message: string): void;
}
