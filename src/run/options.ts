/** What `hermes run` can be given. */

import type { AgentFlags } from '../agent/flags.js';
import type { AfterLaneOptions } from '../batch/after-lane.js';
import type { LaneFormat } from '../batch/lane-file.js';
import type { LaneDefaults, LaneDefinition } from '../batch/plan.js';
import type { DriverOptions } from '../drivers/drivers.js';
import type { Landing } from '../lane/landing.js';
import type { LaneState } from '../lane/record.js';
import type { WorkspaceOptions } from '../worktree/workspace.js';

export interface RunLanesOptions
  extends WorkspaceOptions,
    DriverOptions,
    AfterLaneOptions,
    Pick<
      AgentFlags,
      | 'ignoreRules'
      | 'ignoreUserConfig'
      | 'safeMode'
      | 'disabledToolsets'
      | 'skipMemory'
      | 'skipContextFiles'
      | 'platform'
      | 'passSessionId'
      | 'runBudgetSeconds'
    > {
  /** A file that gains the conversations of the built-in agent afterwards, as ShareGPT JSON Lines. */
  trajectories?: string;
  /** A string is a prompt. Give this or `file`, unless the newest run is to be resumed. */
  lanes?: readonly (string | LaneDefinition)[];
  /** The text of a lane file, and its name for errors. */
  file?: { name: string; text: string; format?: LaneFormat };
  /** A label. Each open issue with it gets a lane, unless it has one. */
  issues?: string;
  /** They win over the file's defaults, but not over a lane's own. */
  defaults?: LaneDefaults;
  /** How many at once. Defaults to 4. */
  jobs?: number;
  base?: string;
  provider?: string;
  baseUrl?: string;
  api?: string;
  yolo?: boolean;
  /** Land lanes as they pass. `push` then pushes trunk, and no lane's branch. */
  land?: boolean;
  /** With `land`: hand a lane that conflicts or fails on trunk back to its agent. */
  fix?: boolean;
  onLanding?: (landing: Landing) => void;
  resume?: boolean;
  /** With `resume`: also continue the lanes that failed. */
  retryFailed?: boolean;
  /** `index` counts from 1. */
  shard?: { index: number; count: number };
  /** Budgets for the whole run. The time is such as `2h`. */
  totalTokens?: number;
  /** In dollars. */
  totalCost?: number;
  totalTime?: string;
  /** With `queue`: the name that its workers were given, if any. */
  queueName?: string;
  /** With `queue`: return once the lanes are on it. A lane that has not ended is reported as `running`. */
  detach?: boolean;
  /** Asked after `signal` has aborted: whether to leave remote lanes running, rather than stop them. */
  shouldDetach?: () => boolean;
  onLane?: (change: { name: string; state: LaneState; reason: string | null }) => void;
}
