/** What is to be done in a lane's tree, and what that is done with. */

import type { AgentEvent } from '../agent/events.js';
import type { CheckoutPlace } from '../checkpoint/capture.js';
import type { Spender } from './budget.js';
import type { Turn } from './driver.js';
import type { LaneSpec } from './record.js';

export interface Work
  extends Partial<Pick<LaneSpec, 'prompt' | 'check' | 'retries' | 'timeout_ms' | 'max_tokens' | 'max_cost'>> {
  /** What to tell an agent that has worked on the prompt before. */
  followUp?: string;
  /** An agent that remembers its prompt still gets that one's issues as they are now, with its first follow-up. */
  rereadsIssues?: boolean;
  /** The subject of the commit. Without one, what the driver leaves uncommitted stays so. */
  commitAs?: string;
  /** The whole message of that commit, if it is not to be made from the subject. */
  messageFor?(tree: CheckoutPlace): Promise<string | undefined>;
  /** The message of the commit that ends a merge. */
  mergeMessage?: string;
  /** What was done to the tree since the agent's last turn. */
  notice?: string;
  onEvent?(event: AgentEvent): void;
  /** The driver had finished, so only the commit and the check are left. */
  checkOnly?: boolean;
  /** For a merge that the caller began: says what is wrong with its resolution, if anything. */
  unresolved?(): Promise<string | undefined>;
  /** Asked before the model is. Throws once the whole run has spent what it may. */
  checkBudget?(own: Spender): void;
  signal?: AbortSignal;
}

export type Job = Omit<Work, 'signal'> &
  Omit<Turn, 'prompt' | 'onEvent'> & {
    /** Stops the clock of its `timeout_ms`, until the function that it returns is called. */
    pauseClock?(): () => void;
  };
