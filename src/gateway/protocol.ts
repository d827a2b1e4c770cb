/**
 * What a client and the gateway say to each other, as JSON in WebSocket messages. It is private: both ends are the same
 * version, which `hello` checks. A connection views at most one session.
 */

import type { AgentEvent, Delta } from '../agent/events.js';
import type { ModelConfig } from '../agent/model-config.js';
import type { ErrorCode } from '../base/errors.js';
import type { BusyMode } from '../config/settings.js';
import type { LaneResult } from '../lifecycle/leave.js';
import type { Environment } from '../process/environment.js';
import type { Standing } from '../session/standing.js';
import type { Turn, TurnOutcome } from '../session/turns.js';
import type { Notice } from '../worktree/workspace.js';

export interface SessionState {
  /** The newest part's id. */
  id: string;
  title: string | null;
  /** Queued, running and unknown turns, in order, with the start of each prompt. */
  turns: Pick<Turn, 'id' | 'key' | 'status' | 'prompt'>[];
  standing: Standing[];
  /** Commands that were moved to the background, and still run. */
  background: { command: string; since: number }[];
  /** The size of the last request and its reply, as the provider counted it. */
  context?: number;
  /** When the running turn began, and what it has spent. */
  turn?: { since: number; tokens: number };
}

export type Question =
  { event: 'approval'; command: string; reason: string } | { event: 'question'; text: string; choices: string[] };

export interface Attachment {
  thread: string;
  /** A terminal lends these two. They stay in the gateway's memory, and are never stored. */
  model?: ModelConfig;
  environment?: Environment;
  canApprove: boolean;
  /** A person is at it, rather than a run that waits for one prompt. */
  isTerminal?: boolean;
  /** For a session that the client has just created. */
  created?: { setupMarker?: string };
}

export interface Parting {
  /** Should the session close, its tree is only let go of. */
  keepTree?: boolean;
  /** It is not forgotten even if nothing was said in it. */
  keepSession?: boolean;
}

export interface GatewayLoad {
  sessions: number;
  viewers: number;
  running_turns: number;
  running_jobs: number;
  memory_mb: number;
}

export interface Methods {
  hello(params: { version: string }): null;
  load(params: object): GatewayLoad;
  /** The database has changed: look again for jobs and turns that are due, and for chat platforms. */
  wake(params: object): null;
  viewers(params: { thread: string }): number;
  attach(params: Attachment): SessionState;
  /** The answer comes once the prompt is stored. A known `key` queues nothing, and tells how its turn stands. */
  submit(params: {
    prompt: string;
    key: string;
    mode?: BusyMode;
  }): Pick<Turn, 'status' | 'result'> & { blocked: boolean };
  /** The turn with that key, or the background command with that `since`, or else all that is running. */
  stop(params: { key?: string; background?: number }): null;
  /** Changes a queued prompt. False if it has started. */
  reword(params: { key: string; prompt: string }): boolean;
  /** Puts a queued prompt in another's place. False if either has started. */
  move(params: { key: string; to: string }): boolean;
  /** Takes a prompt out of the queue. False if it has started. */
  withdraw(params: { key: string }): boolean;
  answer(params: { id: string; approved?: boolean; text?: string }): null;
  /** Changes what the session was created with. The model only between turns. */
  configure(params: { model?: ModelConfig; yolo?: boolean; personality?: string }): null;
  /** Starts the session's MCP servers, if need be. */
  mcpTools(params: object): { name: string; description: string; parameters: object }[];
  /** False if there is too little to summarise. */
  compress(params: { keep?: number; focus?: string }): boolean;
  /** Whether there was an unknown turn. */
  discard(params: object): boolean;
  /** With no `text`, ends it. */
  stand(params: { kind: Standing['kind']; text?: string; everyMs?: number; turns?: number }): null;
  /** `null` if the session stays open, for other viewers or for its work. */
  detach(params: Parting): LaneResult | null;
}

export type Method = keyof Methods;
export type Params<M extends Method> = Parameters<Methods[M]>[0];
export type Result<M extends Method> = ReturnType<Methods[M]>;

export type GatewayEvent =
  | { event: 'state'; state: SessionState }
  | { event: 'turn-start'; key: string; prompt: string }
  | { event: 'agent'; data: AgentEvent }
  | { event: 'turn-end'; key: string; outcome: TurnOutcome }
  | { event: 'figures'; figures: Pick<SessionState, 'context' | 'turn'> }
  | { event: 'delta'; delta: Delta }
  | (Question & { id: string })
  /** Another viewer has answered, or the turn has ended. */
  | { event: 'question-over'; id: string }
  | { event: 'notice'; notice: Notice }
  | { event: 'stopping' };

export type Reply = { id: number } & (
  | { result: unknown }
  | { error: { code: ErrorCode; message: string; hint?: string } }
);

export const MAX_MESSAGE_BYTES = 64 * 1024 * 1024;
