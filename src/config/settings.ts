import path from 'node:path';
import { readSettingsFile } from '../base/files.js';
import {
  type DisplaySettings,
  displaySettingsOf,
  SEARCH_BACKENDS,
  type VoiceSettings,
  voiceSettingsOf,
  type WebSettings,
  webSettingsOf,
} from './feature-settings.js';
import { checkProfileExists, type Home } from './home.js';
import { CONTEXT_FILE_CHARS } from './limits.js';
import type { ModelValues, parseConfig } from './schema.js';
import type { Warn } from './yaml-settings.js';

export type DependencyMode = 'link' | 'copy' | 'off';

export interface SweepSettings {
  idleHours: { auto: number; named: number };
  archiveDirty: boolean;
  archiveMaxFileMb: number;
  archiveRetentionDays: number;
  maxTotalGb: number;
  disposable: string[];
  spares: number;
  root?: string;
  dependencies: DependencyMode;
  branchPrefix?: string;
}

/** What Enter does while the agent works. */
export const BUSY_MODES = ['interrupt', 'queue', 'steer'] as const;
export type BusyMode = (typeof BUSY_MODES)[number];

export interface ModelSettings {
  name?: string;
  provider?: string;
  baseUrl?: string;
  api?: string;
  keyVariable?: string;
  contextLength?: number;
  inputPrice?: number;
  cachedInputPrice?: number;
  outputPrice?: number;
}

export interface Settings {
  model: ModelSettings & { fallback?: ModelSettings[]; auxiliary?: ModelSettings };
  busyMode: BusyMode;
  goalTurns: number;
  /** How many of each may run at once, and how much must be free for a lane to start. */
  limits: { checks: number; installs: number; freeMemoryMb: number; freeDiskMb: number };
  compression: { enabled: boolean; threshold: number };
  sessions: { terminalContinue: boolean; autoPrune: unknown; retentionDays: unknown; minIntervalHours: unknown };
  agent: { maxTurns: number; reasoning?: string; enabledToolsets: string[]; disabledToolsets: string[] };
  /** MCP servers' tools are deferred once their schemas take more than this share of the context. */
  toolSearchShare: number;
  web: WebSettings;
  display: DisplaySettings;
  voice: VoiceSettings;
  terminal: TerminalSettings;
  delegation: { maxChildren: number; maxDepth: number };
  /** The user's own agents, by their names in lower case. */
  agents: ReadonlyMap<string, Partial<Record<'command' | 'resume' | 'acp' | 'interactive', string[]>>>;
  contextFileChars: number;
  skills: {
    autoLoad: string[];
    disabled: string[];
    externalDirs: string[];
    sources: string[] /** 0: never. */;
    archiveAfterDays: number;
  };
  /** The most characters of each kind of notes. 0: it is off. */
  memory: { memory: number; user: number; repo: number };
  personality?: string;
  /** As they were written. See `readEntries`. */
  entries: Partial<
    Record<'personalities' | 'agent.personalities' | 'quick_commands' | 'mcp_servers' | 'hooks', unknown>
  >;
  pullRequests: PullRequestSettings;
  isSafeMode: boolean;
  worktree: boolean;
  worktreeSync: boolean;
  worktrees: SweepSettings;
  /** `FILE:LINE` by key, for a value that is checked only when it is used. */
  origins?: Record<string, string>;
}

export interface PullRequestSettings {
  /** The repositories whose pull requests the gateway follows. */
  follow: string[];
  /** An issue that gets it gets a lane. */
  label?: string;
  /** How many such lanes may be open. */
  maxLanes: number;
  /** Dollars: for each turn of such a lane, and for all of them in a day. */
  maxCost?: number;
  dailyCost: number;
  intervalSeconds: number;
  /** How many lanes work at once. */
  jobs: number;
}

export interface TerminalSettings {
  timeoutSeconds: number;
  envPassthrough: string[];
  sandbox: 'auto' | 'on' | 'off';
  hasNetwork: boolean;
  /** In lower case. It may be one that does not exist. */
  backend: string;
  image?: string;
  /** Of a container. 0: no limit. */
  limits: { cpus?: number; memoryMb?: number; processes?: number };
  ssh: { host?: string; user?: string; port?: number; key?: string; dir: string };
}

/** A repository's own settings, from `.hermes/worktrees.yaml`. */
export interface RepoSettings {
  setup: string[];
  /** Patterns of further files that `setup` reads. */
  setupInputs: string[];
  teardown: string[];
  check: string[];
  /** Whether our commits run the user's commit hooks. If it is not set, they do not, and we say so. */
  commitHooks?: boolean;
  trunk?: string;
  image?: string;
  dependencies?: DependencyMode;
  branchPrefix?: string;
}

/** Ignored paths that a build or an install makes again. */
const DISPOSABLE = `node_modules/ .venv/ venv/ __pycache__/ *.pyc *.egg-info/ .pytest_cache/ .mypy_cache/ .ruff_cache/
  .tox/ target/ dist/ build/ coverage/ .nyc_output/ .next/ .nuxt/ .svelte-kit/ .turbo/ .parcel-cache/ .gradle/
  .eslintcache *.tsbuildinfo .DS_Store .pnp.cjs .pnp.loader.mjs .pnp.data.json **/.yarn/install-state.gz
  **/.yarn/unplugged/ **/.yarn/cache/`.split(/\s+/);

/** The file that was not read may keep more than the defaults do, so all that it could keep is kept. */
const UNREAD: ReturnType<typeof parseConfig>['values'] = {
  sessions: { auto_prune: false },
  worktrees: { archive_dirty: false, disposable: [] },
};

export function configFile(home: Home): string {
  return path.join(home.dir, 'config.yaml');
}

/** Throws on a bad value, so that nothing runs on settings that the user did not mean. */
export async function loadSettings(home: Home, warn: Warn): Promise<Settings> {
  checkProfileExists(home);
  const file = configFile(home);
  const text = home.ignores ? undefined : readSettingsFile(file);
  const parsed = text === undefined ? undefined : (await import('./schema.js')).parseConfig(file, text, warn);
  const config = parsed?.values ?? (home.ignores ? UNREAD : {});
  const { model, agent, terminal, compression, sessions, skills, memory, worktrees, pull_requests: pulls } = config;
  const backend = terminal?.backend?.toLowerCase().replace(/^apptainer$/, 'singularity') || 'local';
  const [web, summariser, { enabled: defers = 'auto', threshold_pct = 10 } = {}] = [
    webSettingsOf(config),
    config.auxiliary?.compression,
    config.tools?.tool_search,
  ];
  const namesIn = (list: string[] = []): string[] =>
    list
      .join()
      .toLowerCase()
      .match(/[^\s,]+/g) ?? [];
  const notes = (isOn: boolean | undefined, chars: number): number => (isOn === false ? 0 : chars);
  return {
    model: {
      ...modelOf(model ?? {}),
      fallback: model?.fallback?.map(modelOf),
      auxiliary:
        (model?.auxiliary && modelOf(model.auxiliary)) ??
        (summariser?.model
          ? modelOf({ ...summariser, provider: summariser.provider?.replace(/^(auto|main)$/i, '') || undefined })
          : undefined),
    },
    busyMode: BUSY_MODES.find((mode) => mode === config.display?.busy_input_mode?.toLowerCase()) ?? 'interrupt',
    // Looked up only when wanted, since `node:os` is not otherwise loaded.
    get limits() {
      const cores = Math.max(2, process.getBuiltinModule('node:os').availableParallelism());
      const { checks = cores, installs = cores, free_memory_mb = 512, free_disk_mb = 1024 } = config.limits ?? {};
      return { checks, installs, freeMemoryMb: free_memory_mb, freeDiskMb: free_disk_mb };
    },
    goalTurns: config.goals?.max_turns ?? 20,
    compression: { enabled: compression?.enabled ?? true, threshold: compression?.threshold ?? 0.5 },
    sessions: {
      terminalContinue: config.session?.terminal_continue ?? true,
      autoPrune: sessions?.auto_prune ?? true,
      retentionDays: sessions?.retention_days ?? 90,
      minIntervalHours: sessions?.min_interval_hours ?? 24,
    },
    agent: {
      maxTurns: agent?.max_turns ?? 90,
      reasoning: agent?.reasoning_effort,
      enabledToolsets: [
        ...namesIn(agent?.enabled_toolsets),
        ...(SEARCH_BACKENDS.includes(web.backend ?? '') ? ['web'] : []),
      ],
      disabledToolsets: namesIn(agent?.disabled_toolsets),
    },
    toolSearchShare: { auto: threshold_pct / 100, on: 0, off: Number.POSITIVE_INFINITY }[defers],
    ...{ web, display: displaySettingsOf(config), voice: voiceSettingsOf(config) },
    terminal: {
      timeoutSeconds: terminal?.timeout ?? 180,
      envPassthrough: terminal?.env_passthrough ?? [],
      sandbox: terminal?.sandbox ?? 'auto',
      hasNetwork: terminal?.network ?? true,
      backend,
      image: terminal?.image ?? (backend === 'singularity' ? terminal?.singularity_image : terminal?.docker_image),
      limits: {
        cpus: terminal?.container_cpu,
        memoryMb: terminal?.container_memory,
        processes: terminal?.container_processes,
      },
      ssh: {
        ...{ host: terminal?.ssh_host, user: terminal?.ssh_user, port: terminal?.ssh_port, key: terminal?.ssh_key },
        dir: terminal?.ssh_dir ?? '.hermes-worktrees',
      },
    },
    delegation: { maxChildren: config.delegation?.max_children ?? 8, maxDepth: config.delegation?.max_depth ?? 1 },
    agents: new Map(Object.entries(config.agents ?? {}).map(([name, one]) => [name.toLowerCase(), one])),
    contextFileChars: config.context_file_max_chars ?? CONTEXT_FILE_CHARS,
    skills: {
      autoLoad: skills?.auto_load ?? [],
      disabled: skills?.disabled ?? [],
      externalDirs: skills?.external_dirs ?? [],
      sources: skills?.sources ?? [],
      archiveAfterDays: config.curator?.enabled === false ? 0 : (config.curator?.archive_after_days ?? 90),
    },
    memory: {
      memory: notes(memory?.memory_enabled, memory?.memory_char_limit ?? 8000),
      user: notes(memory?.user_profile_enabled, memory?.user_char_limit ?? 2000),
      repo: notes(memory?.memory_enabled, memory?.repo_char_limit ?? 8000),
    },
    personality: config.display?.personality,
    entries: {
      ...{ personalities: config.personalities, 'agent.personalities': agent?.personalities },
      ...{ quick_commands: config.quick_commands, mcp_servers: config.mcp_servers, hooks: config.hooks },
    },
    pullRequests: {
      ...{ follow: pulls?.follow ?? [], label: pulls?.label, maxLanes: pulls?.max_lanes ?? 10 },
      ...{ maxCost: pulls?.max_cost || undefined, dailyCost: pulls?.daily_cost ?? 20 },
      ...{ intervalSeconds: Math.min(pulls?.interval ?? 60, 1e6), jobs: pulls?.jobs ?? 4 },
    },
    isSafeMode: home.ignores === 'all',
    worktree: config.worktree ?? false,
    worktreeSync: config.worktree_sync ?? true,
    worktrees: {
      idleHours: { auto: worktrees?.idle_hours?.auto ?? 24, named: worktrees?.idle_hours?.named ?? 72 },
      archiveDirty: worktrees?.archive_dirty ?? true,
      archiveMaxFileMb: worktrees?.archive_max_file_mb ?? 50,
      archiveRetentionDays: worktrees?.archive_retention_days ?? 0,
      maxTotalGb: worktrees?.max_total_gb ?? 0,
      disposable: worktrees?.disposable ?? DISPOSABLE,
      spares: worktrees?.spares ?? 0,
      root: worktrees?.root,
      dependencies: worktrees?.dependencies ?? 'link',
      branchPrefix: worktrees?.branch_prefix,
    },
    origins: parsed?.origins,
  };
}

export const REPO_SETTINGS = '.hermes/worktrees.yaml';

/** `undefined` when the checkout has no such file. */
export async function loadRepoSettings(checkout: string, warn: Warn): Promise<RepoSettings | undefined> {
  const file = path.join(checkout, REPO_SETTINGS);
  const text = readSettingsFile(file);
  return text === undefined ? undefined : parseRepoSettings(file, text, warn);
}

export async function parseRepoSettings(file: string, text: string, warn: Warn): Promise<RepoSettings> {
  const {
    setup = [],
    setup_inputs = [],
    teardown = [],
    check = [],
    trunk,
    dependencies,
    branch_prefix,
    commit_hooks: commitHooks,
    terminal,
  } = (await import('./schema.js')).parseRepoConfig(file, text, warn);
  return {
    setup,
    setupInputs: setup_inputs,
    teardown,
    check,
    commitHooks,
    trunk,
    dependencies,
    branchPrefix: branch_prefix,
    image: terminal?.image,
  };
}

function modelOf(values: ModelValues): ModelSettings {
  return {
    ...{ name: values.model ?? values.default, provider: values.provider, baseUrl: values.base_url, api: values.api },
    ...{ keyVariable: values.key_variable, contextLength: values.context_length },
    ...{
      inputPrice: values.input_price,
      cachedInputPrice: values.cached_input_price,
      outputPrice: values.output_price,
    },
  };
}
