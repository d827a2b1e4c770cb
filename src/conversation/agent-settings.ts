/** What a session's fixed settings and the config together mean for its agent. */
import type { AgentFlags } from '../agent/flags.js';
import { hintFor } from '../agent/platform-hints.js';
import { chooseToolsets, type Toolset } from '../agent/toolsets.js';
import { isPlatform } from '../config/platforms.js';
import type { Settings } from '../config/settings.js';
import type { Session } from '../session/store.js';
import { type FixedSettings, fixedSettingsOf } from './fixed-settings.js';

export function toolsetsOf(session: Session, { agent }: Settings): Toolset[] {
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
