import * as z from 'zod/mini';
import { MAX_SPARES } from './limits.js';
import { type Parsed, parseYamlSettings, type Warn } from './yaml-settings.js';

/** A value as people type it, brought to its type before it is checked. An empty value means the default. */
function loose<T extends z.ZodMiniType>(tidy: (value: unknown) => unknown, schema: T) {
  const tidied = z.transform((value: unknown) => (value === null || value === '' ? undefined : tidy(value)));
  return z.optional(z.pipe(tidied, z.optional(schema) as z.ZodMiniType<z.output<T> | undefined, unknown>));
}

const asNumber = (value: unknown): unknown =>
  typeof value === 'string' && /^\s*[+-]?(\d+\.?\d*|\.\d+)\s*$/.test(value) ? Number(value) : value;

function asBoolean(value: unknown): unknown {
  const word = typeof value === 'object' ? '' : String(value).trim();
  if (/^(true|yes|on|1)$/i.test(word)) return true;
  return /^(false|no|off|0)$/i.test(word) ? false : value;
}

const asText = (value: unknown): unknown => (typeof value === 'object' ? value : String(value).trim());
const asList = (value: unknown): unknown => (Array.isArray(value) ? value : [value]).map(asText);

/** More hours than this would be past the last date that can be written. */
const MAX_AMOUNT = 1e9;
const AMOUNT = 'a number, 0 or more';
const POSITIVE = 'a whole number, 1 or more';
const SPARES = `a whole number from 0 to ${MAX_SPARES}`;
const amount = loose(asNumber, z.number(AMOUNT).check(z.gte(0, AMOUNT), z.lte(MAX_AMOUNT, `at most ${MAX_AMOUNT}`)));
const positive = loose(asNumber, z.int(POSITIVE).check(z.gte(1, POSITIVE)));
const flag = loose(asBoolean, z.boolean('true or false'));
const text = loose(asText, z.string('text'));
const list = loose(asList, z.array(z.string('text')));
const url = loose(asText, z.url({ protocol: /^https?$/, error: 'an http:// or https:// URL' }));

function section<T extends z.core.$ZodLooseShape>(shape: T, tidy = (value: unknown): unknown => value) {
  return loose(tidy, z.object(shape, `a mapping with the keys ${Object.keys(shape).join(', ')}`));
}

const model = {
  default: text,
  provider: text,
  base_url: url,
  context_length: positive,
  input_price: amount,
  output_price: amount,
};
const agent = { max_turns: positive, reasoning_effort: text };
const asMode = (value: unknown): unknown =>
  ({ true: 'on', false: 'off' })[String(asBoolean(value))] ?? String(value).trim().toLowerCase();
const terminal = {
  timeout: positive,
  env_passthrough: list,
  sandbox: loose(asMode, z.enum(['auto', 'on', 'off'], 'auto, on or off')),
};
const display = { busy_input_mode: text };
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
const ownAgent = z.object(
  { command: words, interactive: z.optional(words) },
  'a mapping with the keys command and interactive',
);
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
const worktrees = {
  idle_hours: section(idleHours),
  archive_dirty: flag,
  archive_max_file_mb: amount,
  archive_retention_days: amount,
  max_total_gb: amount,
  disposable: list,
  spares: loose(asNumber, z.int(SPARES).check(z.gte(0, SPARES), z.lte(MAX_SPARES, SPARES))),
};
const config = {
  model: section(model, (value) => (/string|number/.test(typeof value) ? { default: value } : value)),
  agent: section(agent),
  agents: loose((value) => value, z.record(z.string(), ownAgent, 'a mapping of names to agents')),
  terminal: section(terminal),
  delegation: section(delegation),
  display: section(display),
  goals: section(goals),
  compression: section(compression),
  session: section(session),
  sessions: section(sessions),
  worktree: flag,
  worktree_sync: flag,
  worktrees: section(worktrees),
};
const configSchema = z.object(config, 'a mapping of settings');

const repoConfig = { setup: list, setup_inputs: list, teardown: list, check: list, trunk: text };
const repoSchema = z.object(repoConfig, 'a mapping of settings');

export function parseConfig(file: string, source: string, warn: Warn): Parsed<z.output<typeof configSchema>> {
  const sections = {
    '': config,
    model,
    agent,
    terminal,
    delegation,
    display,
    goals,
    compression,
    session,
    sessions,
    worktrees,
    'worktrees.idle_hours': idleHours,
  };
  return parseYamlSettings({ file, source, schema: configSchema, sections, warn });
}

export function parseRepoConfig(file: string, source: string, warn: Warn): z.output<typeof repoSchema> {
  return parseYamlSettings({ file, source, schema: repoSchema, sections: { '': repoConfig }, warn }).values;
}
