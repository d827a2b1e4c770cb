/** What the built-in agent is given, and what it gives back. */
import type { Environment } from '../process/environment.js';
import type { AgentEvent, Delta } from './events.js';
import type { AgentFlags } from './flags.js';
import type { Message, Usage } from './messages.js';
import type { RetryPolicy } from './model/retry.js';
import type { ModelConfig } from './model-config.js';
import type { Additions } from './prompt.js';
import type { Approve, Tool, ToolContext } from './tools/tool.js';
import type { Toolset } from './toolsets.js';

export interface AgentOptions
  extends Pick<AgentFlags, 'disabledToolsets' | 'skipContextFiles' | 'platform' | 'runBudgetSeconds'> {
  /** The folder that file tools may write in. */
  dir: string;
  /** Where commands start and relative paths begin. Defaults to `dir`. */
  cwd?: string;
  model: ModelConfig;
  /** The most model replies in one `send`. Defaults to 90. */
  maxTurns?: number;
  /** Defaults to all but `web` and `browser`. */
  toolsets?: readonly Toolset[];
  /** Addresses that are not public, and that `web` and `browser` may reach. */
  webAllow?: readonly string[];
  /** Added to the system prompt, and kept out of trajectories. */
  ephemeralSystemPrompt?: string;
  /** A file that gains the whole conversation after each `send`, as a line of ShareGPT JSON Lines. */
  trajectories?: string;
  /** Extra variables for its shell. */
  env?: Record<string, string>;
  /** Secret-looking variables that its shell gets anyway. */
  envPassthrough?: readonly string[];
  /** Further values to redact. */
  secrets?: readonly string[];
  terminalTimeoutSeconds?: number;
  /** Facts for the system prompt, such as the branch. */
  notes?: string;
  /** Runs dangerous commands without asking. */
  yolo?: boolean;
  /** Asks the user about a dangerous command. Without it, such a command is refused. */
  approve?: Approve;
  /** If this throws, the turn ends as `failed` and runs nothing more. */
  onEvent?: (event: AgentEvent) => void;
  retry?: Partial<RetryPolicy>;
}

export interface TurnResult {
  status: 'done' | 'empty' | 'max-turns' | 'failed' | 'interrupted';
  /** Empty unless the status is `done`. */
  answer: string;
  error?: string;
  /** Model replies completed. */
  steps: number;
  usage: Usage;
}

export interface Agent {
  /** Runs one turn. Call it again to continue the conversation. Model and tool failures are results, not errors. */
  send(
    prompt: string,
    options?: { signal?: AbortSignal /** Files. */; images?: readonly string[] },
  ): Promise<TurnResult>;
}

/** What a stored session adds to an agent. */
export interface SessionParts
  extends Pick<
    Partial<ToolContext>,
    | 'searchSessions'
    | 'delegate'
    | 'shell'
    | 'ask'
    | 'inbox'
    | 'onBackground'
    | 'viewSkill'
    | 'remember'
    | 'sendMessage'
    | 'listSkills'
    | 'manageSkill'
    | 'web'
    | 'browser'
    | 'imagesDir'
    | 'hide'
  > {
  /** In place of `yolo`, for a session in which that can change. */
  isYolo?(): boolean;
  /** Not redacted. */
  onDelta?(delta: Delta): void;
  history?: readonly Message[];
  /** The most characters of a context file. 0: none is read. */
  rulesChars?: number;
  warn?(message: string): void;
  /** Gives the system prompt. It may keep one that `build` made earlier. */
  system?(build: (additions: Additions) => string): string;
  /** Asked before each reply. */
  moreTools?(): readonly Tool[];
  /** The most tokens that those may take, given the model's context if that is known. More are deferred. */
  deferredOver?(context: number | undefined): number;
  /** What the model should read before a message of the user's, such as the skill that it names. */
  noteFor?(text: string): string | undefined;
  /** In place of this process's own. */
  environment?: Environment;
  /** Asked before each reply, with the sizes of the request and, if known, of the context. May give a shorter history. */
  compact?(
    history: Message[],
    size: { tokens: number; context?: number },
    signal: AbortSignal,
  ): Promise<Message[] | undefined>;
}
