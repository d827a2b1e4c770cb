import * as z from 'zod/mini';
import { MAX_SPARES } from './limits.js';
import { amount, asBoolean, asNumber, flag, list, loose, positive, section, text, url } from './values.js';
import { type Parsed, parseYamlSettings, type Warn } from './yaml-settings.js';

const SPARES = `a whole number from 0 to ${MAX_SPARES}`;

const anyModel = {
  default: text,
  provider: text,
  base_url: url,
  api: text,
  context_length: positive,
  input_price: amount,
  cached_input_price: amount,
  output_price: amount,
};
const asModel = (value: unknown): unknown => (/string|number/.test(typeof value) ? { default: value } : value);
const otherModel = z.strictObject(
  { ...anyModel, model: text, key_variable: text },
  `a model's name, or a mapping with the keys model, key_variable, ${Object.keys(anyModel).slice(1).join(', ')}`,
);
const MOST_FALLBACKS = 10;
const model = {
  ...anyModel,
  fallback: loose(
    (value) => [value].flat().map(asModel),
    z.array(otherModel).check(z.maxLength(MOST_FALLBACKS, `at most ${MOST_FALLBACKS} models`)),
  ),
  auxiliary: loose(asModel, otherModel),
};
export type ModelValues = z.output<typeof otherModel>;
/** Its entries are checked one by one where they are used: a bad one must cost only itself. */
const entries = z.optional(z.unknown());
const agent = {
  max_turns: positive,
  reasoning_effort: text,
  personalities: entries,
  enabled_toolsets: list,
  disabled_toolsets: list,
};
const web = { backend: text, search_url: url, allow: list };
const browser = { path: text, sandbox: flag };
const curator = { enabled: flag, archive_after_days: amount };
const voice = {
  base_url: url,
  key_variable: text,
  stt_model: text,
  tts_model: text,
  tts_voice: text,
  record_key: text,
  record_command: text,
  play_command: text,
};
const skills = { auto_load: list, disabled: list, external_dirs: list, sources: list };
const memory = {
  memory_enabled: flag,
  user_profile_enabled: flag,
  memory_char_limit: positive,
  user_char_limit: positive,
  repo_char_limit: positive,
};
const asMode = (value: unknown): unknown =>
  ({ true: 'on', false: 'off' })[String(asBoolean(value))] ?? String(value).trim().toLowerCase();
const terminal = {
  timeout: positive,
  env_passthrough: list,
  sandbox: loose(asMode, z.enum(['auto', 'on', 'off'], 'auto, on or off')),
  network: flag,
  // Checked where it is used: one that we lack must stop agents, and nothing else.
  backend: text,
  image: text,
  docker_image: text,
  singularity_image: text,
  container_cpu: amount,
  container_memory: amount,
  container_processes: amount,
  ssh_host: text,
  ssh_user: text,
  ssh_port: positive,
  ssh_key: text,
  ssh_dir: text,
};
const toolSearch = { enabled: loose(asMode, z.enum(['auto', 'on', 'off'], 'auto, on or off')), threshold_pct: amount };
const tools = { tool_search: section(toolSearch, (value) => (typeof value === 'object' ? value : { enabled: value })) };
const statusBar = { fields: list };
/** A value that is not known means the default, since Hermes Agent has more of them. */
const display = {
  ...{ busy_input_mode: text, personality: text, interface: text, cli_layout: text, skin: text, tool_progress: text },
  ...{ compact: flag, show_reasoning: flag, bell_on_complete: flag, cli_multiline_shortcuts: flag },
  tool_preview_length: amount,
  status_bar: section(statusBar),
};
const forCompression = { model: text, provider: text, base_url: text };
const auxiliary = { compression: section(forCompression) };
const limits = { checks: positive, installs: positive, free_memory_mb: amount, free_disk_mb: amount };
const goals = { max_turns: positive };
const delegation = { max_children: positive, max_depth: positive };
const WORDS = 'a list: the program, then its arguments';
const words = z
  .array(
    z.pipe(
      z.transform((word: unknown) => (typeof word === 'object' ? word : String(word))),
      z.string('text, with "{prompt}" in quotes'),
    ),
    WORDS,
  )
  .check(z.minLength(1, WORDS));
const OWN_AGENT = 'a mapping with either acp, or command and perhaps resume; both may have interactive';
const ownAgent = z
  .object(
    { command: z.optional(words), resume: z.optional(words), acp: z.optional(words), interactive: z.optional(words) },
    OWN_AGENT,
  )
  .check(z.refine(({ command, resume, acp }) => (acp ? !command && !resume : command !== undefined), OWN_AGENT));
const SHARE = 'a number above 0, up to 1';
const compression = {
  enabled: flag,
  threshold: loose(asNumber, z.number(SHARE).check(z.gt(0, SHARE), z.lte(1, SHARE))),
};
const session = { terminal_continue: flag };
/** Checked where they are used: a bad one must stop the pruning of sessions, and nothing else. */
const sessions = {
  auto_prune: loose(asBoolean, z.unknown()),
  retention_days: loose(asNumber, z.unknown()),
  min_interval_hours: loose(asNumber, z.unknown()),
};
const idleHours = { auto: amount, named: amount };
/** A repository may set these, and the user's config gives their defaults. */
const forTrees = {
  dependencies: loose(asMode, z.enum(['link', 'copy', 'off'], 'link, copy or off')),
  branch_prefix: text,
};
const worktrees = {
  ...forTrees,
  root: text,
  idle_hours: section(idleHours),
  archive_dirty: flag,
  archive_max_file_mb: amount,
  archive_retention_days: amount,
  max_total_gb: amount,
  disposable: list,
  spares: loose(asNumber, z.int(SPARES).check(z.gte(0, SPARES), z.lte(MAX_SPARES, SPARES))),
};
const pullRequests = {
  follow: list,
  label: text,
  max_lanes: positive,
  max_cost: amount,
  daily_cost: amount,
  interval: positive,
  jobs: positive,
};
const config = {
  model: section(model, asModel),
  agent: section(agent),
  agents: loose((value) => value, z.record(z.string(), ownAgent, 'a mapping of names to agents')),
  terminal: section(terminal),
  delegation: section(delegation),
  display: section(display),
  ...{ web: section(web), browser: section(browser), tools: section(tools), curator: section(curator) },
  ...{ voice: section(voice), auxiliary: section(auxiliary) },
  goals: section(goals),
  limits: section(limits),
  compression: section(compression),
  session: section(session),
  sessions: section(sessions),
  context_file_max_chars: positive,
  skills: section(skills),
  memory: section(memory),
  personalities: entries,
  quick_commands: entries,
  mcp_servers: entries,
  hooks: entries,
  pull_requests: section(pullRequests),
  worktree: flag,
  worktree_sync: flag,
  worktrees: section(worktrees),
};
const configSchema = z.object(config, 'a mapping of settings');

/** Nothing else of `terminal`, so that a repository cannot weaken what the user has set. */
const repoTerminal = { image: text };
const repoConfig = {
  setup: list,
  setup_inputs: list,
  teardown: list,
  check: list,
  commit_hooks: flag,
  trunk: text,
  terminal: section(repoTerminal),
  ...forTrees,
};
const repoSchema = z.object(repoConfig, 'a mapping of settings');

export function parseConfig(file: string, source: string, warn: Warn): Parsed<z.output<typeof configSchema>> {
  const sections = {
    '': config,
    model,
    agent,
    terminal,
    delegation,
    ...{
      display,
      'display.status_bar': statusBar,
      web,
      browser,
      tools,
      'tools.tool_search': toolSearch,
      curator,
      voice,
    },
    ...{ auxiliary, 'auxiliary.compression': forCompression },
    goals,
    limits,
    compression,
    session,
    sessions,
    skills,
    memory,
    pull_requests: pullRequests,
    worktrees,
    'worktrees.idle_hours': idleHours,
  };
  return parseYamlSettings({ file, source, schema: configSchema, sections, warn });
}

export function parseRepoConfig(file: string, source: string, warn: Warn): z.output<typeof repoSchema> {
  return parseYamlSettings({
    file,
    source,
    schema: repoSchema,
    sections: { '': repoConfig, terminal: repoTerminal },
    whyIgnored: (key) => (key.startsWith('terminal.') ? 'A repository can set only terminal.image.' : undefined),
    warn,
  }).values;
}
