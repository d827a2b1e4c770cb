/** What a session fixes when it is created. A later flag may repeat a value, but not change it. */
import { type AgentFlags, extensionFlags } from '../agent/flags.js';
import { type ModelConfig, type ModelOptions, resolveModel, withoutApiPath } from '../agent/model-config.js';
import type { Toolset } from '../agent/toolsets.js';
import { HermesError } from '../base/errors.js';
import { type Home, isolated } from '../config/home.js';
import { loadSettings, type Settings } from '../config/settings.js';
import type { Session } from '../session/store.js';
import type { Base } from '../worktree/base.js';

/** Stored as JSON in `sessions.settings`. It holds no key, and no query string, which may be one. */
export interface FixedSettings {
  base_url: string;
  /** No flag named that URL, so the key that it was given was the configured endpoint's. */
  was_configured?: boolean;
  needs_key: boolean;
  reasoning?: string;
  /** If a flag chose it. Otherwise it follows the config and the host. */
  api?: string;
  max_turns?: number;
  toolsets?: readonly Toolset[];
  disabled_toolsets?: readonly Toolset[];
  skip_memory?: boolean;
  skip_context_files?: boolean;
  platform?: string;
  pass_session_id?: boolean;
  run_budget_s?: number;
  yolo: boolean;
  accept_hooks: boolean;
  /** Loaded into the system prompt. */
  skills?: readonly string[];
  ignore_rules?: boolean;
  ignore_user_config?: boolean;
  safe_mode?: boolean;
  /** Chosen with `/personality`, in place of the config's. */
  personality?: string;
  /** Its turns get checkpoints although it has no tree. */
  checkpoints?: boolean;
  /** Of the tree that it works in. */
  tree_id?: string;
  /** The tree was made for it, and so is cleaned up after it. */
  own_tree?: { base: Base; sparse?: readonly string[] };
}

const withoutQuery = (url: string): string => withoutApiPath(url.trim().replace(/[?#].*/, ''));

/** A session that began without the user's config goes on without it. */
export function settingsOf(
  fixed: FixedSettings | undefined,
  home: Home,
  settings: Settings,
): Promise<Settings> | Settings {
  if (!fixed?.ignore_user_config) return settings;
  return loadSettings(isolated(home, { ignoreUserConfig: true, safeMode: fixed.safe_mode }), () => {});
}

export function fixSettings(model: ModelConfig, flags: AgentFlags): FixedSettings {
  const { skills, ignoreRules, ignoreUserConfig, safeMode } = extensionFlags(flags);
  return {
    ...{
      skills,
      ignore_rules: ignoreRules || safeMode,
      ignore_user_config: ignoreUserConfig || safeMode,
      safe_mode: safeMode,
    },
    base_url: withoutQuery(model.baseUrl),
    was_configured: flags.baseUrl === undefined || undefined,
    needs_key: model.apiKey !== '',
    reasoning: model.reasoning,
    api: flags.api,
    max_turns: flags.maxTurns,
    toolsets: flags.toolsets,
    ...{
      disabled_toolsets: flags.disabledToolsets,
      skip_memory: flags.skipMemory,
      skip_context_files: flags.skipContextFiles,
    },
    ...{ platform: flags.platform, pass_session_id: flags.passSessionId, run_budget_s: flags.runBudgetSeconds },
    yolo: flags.yolo ?? false,
    accept_hooks: flags.acceptHooks ?? false,
  };
}

export function fixedSettingsOf({ settings }: Session): FixedSettings | undefined {
  return settings === null ? undefined : (JSON.parse(settings) as FixedSettings);
}

/** Its tree was made for a lane that began elsewhere than at a terminal, so a terminal only ever attaches to it. */
export const belongsToLane = (session: Session): boolean =>
  session.source !== 'interactive' && fixedSettingsOf(session)?.own_tree !== undefined;

/** With what the user has changed from inside it. */
export function reconfigured(
  session: Session,
  { model, yolo, personality }: { model?: ModelConfig; yolo?: boolean; personality?: string },
): Session {
  const { base_url, needs_key, reasoning } = model
    ? fixSettings(model, {})
    : (fixedSettingsOf(session) as FixedSettings);
  const fixed = {
    ...fixedSettingsOf(session),
    base_url,
    needs_key,
    reasoning,
    ...(base_url !== fixedSettingsOf(session)?.base_url && { api: undefined, was_configured: undefined }),
    ...(yolo !== undefined && { yolo }),
    ...(personality && { personality }),
  };
  return {
    ...session,
    model: model?.model ?? session.model,
    provider: model?.provider ?? session.provider,
    settings: JSON.stringify(fixed),
  };
}

export function refuseChanges(session: Session, fixed: FixedSettings, flags: AgentFlags): void {
  const sorted = (names?: readonly string[]): string | undefined => names?.toSorted().join();
  const pairs: [flag: string, given: unknown, fixed: unknown][] = [
    ['--model', flags.model?.trim(), session.model],
    ['--provider', flags.provider?.trim().toLowerCase(), session.provider],
    ['--base-url', flags.baseUrl && withoutQuery(flags.baseUrl), fixed.base_url],
    ['--reasoning', flags.reasoning?.trim().toLowerCase(), fixed.reasoning],
    ['--max-turns', flags.maxTurns, fixed.max_turns],
    ['--toolsets', sorted(flags.toolsets), sorted(fixed.toolsets)],
    ['disabledToolsets', sorted(flags.disabledToolsets), sorted(fixed.disabled_toolsets)],
    ['skipMemory', flags.skipMemory, fixed.skip_memory ?? false],
    ['skipContextFiles', flags.skipContextFiles, fixed.skip_context_files ?? false],
    ['--pass-session-id', flags.passSessionId, fixed.pass_session_id ?? false],
    ['--run-budget', flags.runBudgetSeconds, fixed.run_budget_s],
    ['--skills', sorted(flags.skills), sorted(fixed.skills)],
    ['--safe-mode', flags.safeMode, fixed.safe_mode ?? false],
    ['--ignore-user-config', flags.ignoreUserConfig, fixed.ignore_user_config ?? false],
    ['--ignore-rules', flags.ignoreRules, fixed.ignore_rules ?? false],
    ['--yolo', flags.yolo, fixed.yolo],
    ['--accept-hooks', flags.acceptHooks, fixed.accept_hooks],
  ];
  const [flag, , stored] = pairs.find(([, given, value]) => given !== undefined && given !== value) ?? [];
  if (!flag) return;
  const was =
    typeof stored === 'string' || typeof stored === 'number'
      ? `with ${flag} ${stored}`
      : `${stored ? 'with' : 'without'} ${flag}`;
  throw new HermesError('usage', `The session ${session.id} runs ${was}, and a flag cannot change that.`, {
    hint: 'Leave the flag out. In an interactive session, /model, /reasoning and /yolo change those.',
  });
}

/** The session's own model, with the key as it is now. */
export function fixedModel(
  session: Session,
  fixed: FixedSettings,
  { apiKey, baseUrl, api = fixed.api }: ModelOptions,
  { settings, variables }: { settings: Settings; variables: Record<string, string> },
): ModelConfig {
  const urls = [baseUrl, process.env.OPENAI_BASE_URL, variables.OPENAI_BASE_URL, settings.model.baseUrl];
  const url = urls.find((one) => one && withoutQuery(one) === fixed.base_url) ?? fixed.base_url;
  const options = {
    provider: session.provider,
    model: session.model,
    baseUrl: url,
    reasoning: fixed.reasoning,
    apiKey,
    api,
  };
  const model = resolveModel(options, { ...settings, agent: { ...settings.agent, reasoning: undefined } }, variables);
  // All custom endpoints share their key variables, so after a move those hold another server's key.
  const origins = urls.flatMap((one) => (one && URL.canParse(one) ? new URL(one).origin : []));
  const hasMoved =
    fixed.was_configured && model.provider === 'custom' && origins.length > 0 && !origins.includes(new URL(url).origin);
  if (hasMoved && !apiKey) model.apiKey = '';
  if (model.apiKey || !fixed.needs_key) return model;
  throw new HermesError(
    'config',
    `The session ${session.id} was created with an API key, and none is set now${hasMoved ? ` for ${fixed.base_url}` : ''}.`,
    {
      hint: hasMoved ? 'Pass --api-key.' : 'Pass --api-key, or save the key with `hermes setup`.',
    },
  );
}
