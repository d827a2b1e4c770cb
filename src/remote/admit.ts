/** Decides what of a submitted lane this worker will run. Its keys, endpoint and approvals are never the submitter's to set. */

import { BUILT_IN } from '../agent/external/presets.js';
import { extensionFlags } from '../agent/flags.js';
import type { RepoSettings } from '../config/settings.js';
import type { LaneSpec } from '../lane/record.js';
import { isApproved } from '../worktree/hooks.js';
import type { AttemptJob } from './jobs.js';
import type { WorkerContext } from './worker-context.js';

/** What it has that needs `--allow-commands`, if anything. `ofBase` are the settings in the run's base commit. */
export function forbiddenIn(
  { workspace, allowCommands }: WorkerContext,
  { spec }: AttemptJob,
  ofBase: RepoSettings | undefined,
): string | undefined {
  if (allowCommands) return undefined;
  if (spec.command) return 'a command';
  const commands = spec.check;
  const isOwn = workspace.acceptHooks && JSON.stringify(commands) === JSON.stringify(ofBase?.check.filter(Boolean));
  return commands.length === 0 || isOwn || isApproved(workspace, { kind: 'check', commands }) ? undefined : 'a check';
}

/** A lane may choose its model, and narrow what the worker allows. */
export function specFor({ flags: own }: WorkerContext, { name, spec }: AttemptJob): LaneSpec {
  const { provider, baseUrl, api, yolo, acceptHooks } = own;
  const {
    model = spec.agent === BUILT_IN ? own.model : undefined,
    reasoning = own.reasoning,
    skills = own.skills,
    ...asked
  } = spec.flags;
  const turns = [asked.maxTurns, own.maxTurns].filter((one) => one !== undefined);
  const flags = {
    ...{ provider, baseUrl, api, yolo, acceptHooks, model, reasoning },
    ...extensionFlags({ ...own, skills, ignoreRules: own.ignoreRules || asked.ignoreRules }),
    maxTurns: turns.length > 0 ? Math.min(...turns) : undefined,
    toolsets: asked.toolsets?.filter((one) => own.toolsets?.includes(one) ?? true) ?? own.toolsets,
  };
  return { ...spec, key: name, named: false, needs: [], attempts: 1, flags };
}
