/** What a session's fixed settings and the config together mean for its agent. */

import { closest, distance } from 'fastest-levenshtein';
import type { AgentFlags } from '../agent/flags.js';
import { hintFor } from '../agent/platform-hints.js';
import { chooseToolsets, TOOLSETS, type Toolset } from '../agent/toolsets.js';
import { HermesError } from '../base/errors.js';
import { isPlatform } from '../config/platforms.js';
import type { Settings } from '../config/settings.js';
import type { Session } from '../session/store.js';
import { type FixedSettings, fixedSettingsOf } from './fixed-settings.js';

/** Hermes Agent has toolsets that we lack, so only a near miss is refused. */
function refuseTypos(names: readonly string[]): void {
  for (const name of names) {
    const meant = closest(name, TOOLSETS);
    if (meant !== name && distance(name, meant) <= Math.min(2, meant.length / 4) && !name.startsWith('mcp-'))
      throw new HermesError(
        'config',
        `agent.disabled_toolsets has "${name}", which is no toolset. Did you mean ${meant}?`,
      );
  }
}

export function toolsetsOf(session: Session, { agent }: Settings): Toolset[] {
  refuseTypos(agent.disabledToolsets);
  const { toolsets: only, disabled_toolsets = [], ignore_rules, skip_memory } = fixedSettingsOf(session) ?? {};
  const disabled = [
    ...agent.disabledToolsets,
    ...disabled_toolsets,
    ...(ignore_rules || skip_memory ? ['memory'] : []),
  ];
  return chooseToolsets({ only, enabled: agent.enabledToolsets, disabled });
}

/** Further lines for the end of the system prompt. */
export function factsFor(session: Session): string[] {
  const { pass_session_id, platform = isPlatform(session.source) ? session.source : undefined } =
    fixedSettingsOf(session) ?? {};
  return [pass_session_id ? `Session ID: ${session.thread}` : [], platform ? hintFor(platform) : []].flat();
}

/** For a new session that is to work as this one does. */
export const flagsLike = (fixed: FixedSettings): AgentFlags => ({
  ...{ yolo: fixed.yolo, toolsets: fixed.toolsets, disabledToolsets: fixed.disabled_toolsets, skills: fixed.skills },
  ...{ maxTurns: fixed.max_turns, runBudgetSeconds: fixed.run_budget_s, passSessionId: fixed.pass_session_id },
  ...{ ignoreRules: fixed.ignore_rules, ignoreUserConfig: fixed.ignore_user_config, safeMode: fixed.safe_mode },
  ...{ skipMemory: fixed.skip_memory, skipContextFiles: fixed.skip_context_files, platform: fixed.platform },
});
