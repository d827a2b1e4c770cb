import type { Message, Usage } from './messages.js';

/** All that an agent reports. Known secrets are redacted; control characters are not. */
export type AgentEvent =
  | { type: 'message'; message: Message }
  /** The model is being asked for reply number `step` of this turn. */
  | { type: 'step'; step: number }
  /** What one reply cost. `cost` is `usage.cost_usd`, where that is known. `isAside`: it was a summary, and no part of the conversation. */
  | { type: 'usage'; usage: Usage; cost?: number; isAside?: boolean }
  /** `subject` is the command, path or pattern. */
  | { type: 'tool-start'; id: string; name: string; subject: string }
  | {
      type: 'tool-end';
      id: string;
      name: string;
      subject: string;
      ok: boolean;
      /** What the model is told. */
      output: string;
      exitCode?: number;
      /** Why it failed, in a line, where no exit code says so. */
      problem?: string;
      /** What an edit changed, as the hunks of a unified diff. */
      diff?: string;
      durationMs: number;
    }
  | { type: 'retry'; attempt: number; delayMs: number; reason: string }
  | { type: 'notice'; text: string };

/** A piece of a reply that is still being written. */
export interface Delta {
  kind: 'text' | 'reasoning';
  text: string;
}
