/** The flags that choose how the built-in agent works. Sessions, lanes and jobs each store some of them. */
import { HermesError } from '../base/errors.js';
import type { Isolation } from '../config/home.js';
import type { ModelOptions } from './model-config.js';
import { parseToolsets, type Toolset } from './toolsets.js';

export interface AgentFlags extends ModelOptions, Isolation {
  /** Skills to load into the system prompt. */
  skills?: readonly string[];
  /** Use no context file, memory or `skills.auto_load`. */
  ignoreRules?: boolean;
  maxTurns?: number;
  toolsets?: readonly Toolset[];
  /** They win over `toolsets`. */
  disabledToolsets?: readonly Toolset[];
  /** Neither read nor write notes. */
  skipMemory?: boolean;
  /** Use no AGENTS.md, SOUL.md or the like. */
  skipContextFiles?: boolean;
  /** Where its answers are read, such as `discord`, so that it writes for that. */
  platform?: string;
  /** Tell it its session's id. */
  passSessionId?: boolean;
  /** For each turn. At four fifths it is told to finish. */
  runBudgetSeconds?: number;
  yolo?: boolean;
  acceptHooks?: boolean;
}

export const isOn = (variable: string): true | undefined =>
  /^(1|true|yes|on)$/i.test(process.env[variable]?.trim() ?? '') || undefined;

/** Those that a job or a lane stores. */
export function extensionFlags(flags: AgentFlags): AgentFlags {
  const { skills, ignoreRules, ignoreUserConfig, safeMode } = flags;
  const { disabledToolsets, skipMemory, skipContextFiles, platform, passSessionId, runBudgetSeconds } = flags;
  parseToolsets(disabledToolsets?.join() ?? '');
  if (safeMode && skills?.length)
    throw new HermesError('usage', '--safe-mode loads no skill, so it takes no --skills.');
  return {
    skills,
    ignoreRules: ignoreRules || isOn('HERMES_IGNORE_RULES'),
    ignoreUserConfig,
    safeMode,
    ...{ disabledToolsets, skipMemory, skipContextFiles, platform, passSessionId, runBudgetSeconds },
  };
}
