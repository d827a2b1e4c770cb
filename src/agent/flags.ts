/** The flags that choose how the built-in agent works. Sessions, lanes and jobs each store some of them. */
import { HermesError } from '../base/errors.js';
import type { Isolation } from '../config/home.js';
import type { ModelOptions } from './model-config.js';
import type { Toolset } from './toolsets.js';

export interface AgentFlags extends ModelOptions, Isolation {
  /** Skills to load into the system prompt. */
  skills?: readonly string[];
  /** Use no context file, memory or `skills.auto_load`. */
  ignoreRules?: boolean;
  maxTurns?: number;
  toolsets?: readonly Toolset[];
  yolo?: boolean;
  acceptHooks?: boolean;
}

/** Those that a job or a lane stores. */
export function extensionFlags({ skills, ignoreRules, ignoreUserConfig, safeMode }: AgentFlags): AgentFlags {
  const isSet = /^(1|true|yes|on)$/i.test(process.env.HERMES_IGNORE_RULES?.trim() ?? '');
  if (safeMode && skills?.length)
    throw new HermesError('usage', '--safe-mode loads no skill, so it takes no --skills.');
  return { skills, ignoreRules: ignoreRules || isSet || undefined, ignoreUserConfig, safeMode };
}
