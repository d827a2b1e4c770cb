/** Checks what a run asks for, and fills in each lane's defaults. An error names the line. */

import { agentNames, BUILT_IN } from '../agent/external/presets.js';
import { parseToolsets } from '../agent/toolsets.js';
import { HermesError, messageOf } from '../base/errors.js';
import { createHash } from '../base/hash.js';
import { didYouMean } from '../base/nearest.js';
import { DAY_MS, parseDollars, parseDuration } from '../base/text.js';
import type { Settings } from '../config/settings.js';
import { described, errorAt } from '../config/yaml-document.js';
import type { LaneSpec } from '../lane/record.js';
import type { Redact } from '../process/secrets.js';
import { inShell } from '../process/shell.js';
import { checkName } from '../worktree/names.js';

export const MAX_LANES = 1000;
const MAX_ATTEMPTS = 20;
const MAX_RETRIES = 100;
const MAX_TIMEOUT_MS = 21 * DAY_MS;

/** What any lane may set, and a run may set for all of them. */
export interface LaneDefaults {
  /** `hermes`, a preset, or one from the config. */
  agent?: string;
  model?: string;
  reasoning?: string;
  max_turns?: number;
  toolsets?: string | readonly string[];
  /** For the built-in agent's system prompt. */
  skills?: string | readonly string[];
  /** Shell commands, which must all pass. An empty list means none. */
  check?: string | readonly string[];
  /** How often a failed check goes back to the agent. */
  retries?: number;
  attempts?: number;
  /** Such as `20m`. */
  timeout?: string;
  max_tokens?: number;
  /** In dollars. */
  max_cost?: number;
  sparse?: string | readonly string[];
}

export interface LaneDefinition extends LaneDefaults {
  name?: string;
  prompt?: string;
  /** The number of an issue of the repository, which the agent is given, and its pull request closes. */
  issue?: number | string;
  /** A program and its arguments, or one line for the shell. */
  command?: string | readonly string[];
  needs?: string | readonly string[];
}

const SHARED_KEYS = [
  'agent',
  'model',
  'reasoning',
  'max_turns',
  'toolsets',
  'skills',
  'check',
  'retries',
  'attempts',
  'timeout',
  'max_tokens',
  'max_cost',
  'sparse',
];
export const LANE_KEYS = [...SHARED_KEYS, 'name', 'prompt', 'issue', 'command', 'needs'];

export const laneOfIssue = (issue: number): string => `issue-${issue}`;

export const tidyKey = (key: string): string => key.trim().toLowerCase().replaceAll('-', '_');

export interface Entry {
  values: Record<string, unknown>;
  line: number;
  /** By key. */
  lines: Record<string, number>;
}

export interface LaneSource {
  /** Without one, `line` counts the lanes. */
  file?: string;
  defaults?: Entry;
  lanes: Entry[];
}

export interface Planning {
  settings: Settings;
  redact: Redact;
  /** They win over the file's defaults, but not over a lane's own. */
  given: LaneDefaults;
  /** The lanes run elsewhere, where there may be agents that are unknown here. */
  isRemote?: boolean;
  /** For the built-in agent in every lane. */
  flags: LaneSpec['flags'];
}

type Refuse = (key: string | undefined, problem: string) => HermesError;

/** Each key that is set, as its type. */
function readValues(
  values: Record<string, unknown>,
  keys: readonly string[],
  { settings, isRemote }: Planning,
  refuse: Refuse,
) {
  const stray = Object.keys(values).find((key) => !keys.includes(key));
  if (stray !== undefined) {
    const help = LANE_KEYS.includes(stray)
      ? ' It belongs in a lane.'
      : didYouMean(stray, [...keys, 'lanes']) || ` The keys: ${keys.join(', ')}.`;
    throw refuse(stray, `unknown key ${described(stray)}.${help}`);
  }
  const read = <T>(key: string, wanted: string, as: (value: unknown) => T | undefined): T | undefined => {
    const value = values[key] ?? undefined;
    const result = value === undefined ? undefined : as(value);
    if (value !== undefined && result === undefined)
      throw refuse(key, `${key} must be ${wanted}, not ${described(value)}.`);
    return result;
  };
  const asWord = (value: unknown): string | undefined =>
    typeof value === 'object' || String(value).includes('\0') ? undefined : String(value);
  const asText = (value: unknown): string | undefined => (asWord(value)?.trim() ? asWord(value) : undefined);
  const asList =
    (as: typeof asText) =>
    (value: unknown): string[] | undefined => {
      const items = [value].flat().map(as);
      return items.every((item) => item !== undefined) ? items : undefined;
    };
  const text = (key: string): string | undefined => read(key, 'some text', asText)?.trim();
  const list = (key: string): string[] | undefined => read(key, 'text, or a list of texts', asList(asText));
  const whole = (key: string, least: number, most: number): number | undefined =>
    read(key, `a whole number from ${least} to ${most}`, (value) => {
      const number = /^\d+$/.test(asWord(value)?.trim() ?? '') ? Number(value) : Number.NaN;
      return number >= least && number <= most ? number : undefined;
    });
  const agents = agentNames(settings);
  const toolsets = (): LaneSpec['flags']['toolsets'] => {
    const names = list('toolsets');
    try {
      return names && parseToolsets(names.join());
    } catch (error) {
      throw refuse('toolsets', messageOf(error));
    }
  };
  const found = {
    name: text('name'),
    prompt: read('prompt', 'some text', asText),
    issue: read(
      'issue',
      "an issue's number",
      (value) => Number(/^#?([1-9]\d{0,8})$/.exec(asWord(value)?.trim() ?? '')?.[1]) || undefined,
    ),
    command: read('command', 'a list: the program, then its arguments', (value) => {
      if (!Array.isArray(value)) return asText(value) === undefined ? undefined : inShell(String(value));
      return asText(value[0] ?? '') === undefined ? undefined : asList(asWord)(value);
    }),
    needs: list('needs')?.flatMap((one) => one.split(/[\s,]+/).filter(Boolean)),
    agent: read('agent', `one of ${agents.join(', ')}`, (value) =>
      isRemote
        ? asText(value)?.trim().toLowerCase()
        : agents.find((name) => name === asWord(value)?.trim().toLowerCase()),
    ),
    model: text('model'),
    reasoning: text('reasoning'),
    maxTurns: whole('max_turns', 1, 1e6),
    toolsets: toolsets(),
    skills: list('skills')?.flatMap((one) => one.split(/[\s,]+/).filter(Boolean)),
    check: list('check'),
    retries: whole('retries', 0, MAX_RETRIES),
    attempts: whole('attempts', 1, MAX_ATTEMPTS),
    timeout_ms: read('timeout', 'a time such as 90s, 20m or 2h, up to 3 weeks', (value) => {
      const ms = parseDuration(asWord(value)?.trim() ?? '');
      return ms && ms <= MAX_TIMEOUT_MS ? ms : undefined;
    }),
    max_tokens: whole('max_tokens', 1, 1e12),
    max_cost: read('max_cost', 'dollars, more than 0', (value) => parseDollars(asWord(value)?.trim() ?? '')),
    sparse: list('sparse'),
  };
  return Object.fromEntries(Object.entries(found).filter(([, value]) => value !== undefined)) as Partial<typeof found>;
}

/** The same task always gets the same name, so that `--resume` and `--shard` agree on it. */
function madeUpName(task: string): string {
  const words = task
    .slice(0, 200)
    .normalize('NFKD')
    .replace(/\p{M}/gu, '')
    .toLowerCase()
    .match(/[a-z0-9]+/g) ?? ['lane'];
  return `${words.slice(0, 4).join('-').slice(0, 30).replace(/-$/, '')}-${createHash('sha1').update(task).digest('hex').slice(0, 4)}`;
}

export const attemptNames = (name: string, { attempts }: LaneSpec): string[] =>
  attempts > 1 ? Array.from({ length: attempts }, (_, at) => `${name}.${at + 1}`) : [];

export function planLanes({ file, defaults, lanes }: LaneSource, planning: Planning): LaneSpec[] {
  const { redact, given, flags } = planning;
  const refuser =
    (entry: Entry): Refuse =>
    (key, problem) => {
      const line = key !== undefined && Object.hasOwn(entry.lines, key) ? (entry.lines[key] ?? 1) : entry.line;
      return file === undefined
        ? new HermesError('usage', redact(`Lane ${line}: ${problem}`))
        : errorAt(file, line, redact(problem));
    };
  const fromFile = defaults && readValues(defaults.values, SHARED_KEYS, planning, refuser(defaults));
  const fromFlags = readValues({ ...given }, SHARED_KEYS, planning, (_, problem) => new HermesError('usage', problem));
  const surplus = lanes[MAX_LANES];
  if (surplus) throw refuser(surplus)(undefined, `a run has at most ${MAX_LANES} lanes.`);
  if (lanes.length === 0)
    throw new HermesError('usage', `There are no lanes${file === undefined ? '' : ` in ${file}`}.`);

  // Some file systems, and so some repositories' branches, do not tell letter case.
  const taken = new Map<string, number>();
  const planned = lanes.map((entry) => {
    const refuse = refuser(entry);
    const own = readValues(entry.values, LANE_KEYS, planning, refuse);
    const shared = { ...fromFile, ...fromFlags };
    const { issue, command, agent = BUILT_IN, needs = [], ...rest } = { ...shared, ...own };
    const name = own.name ?? (issue ? laneOfIssue(issue) : undefined);
    const prompt = issue ? [own.prompt, `Fix issue #${issue}`].filter(Boolean).join('\n\n') : own.prompt;
    if (issue && command) throw refuse('issue', 'a lane with a command has no agent to read an issue.');
    if (!prompt === !command) throw refuse('command', 'a lane needs a prompt or a command, and not both.');
    if (command && own.agent) throw refuse('agent', 'a lane with a command has no agent.');
    // The default model is that of the default agent.
    const model = agent === (shared.agent ?? BUILT_IN) ? rest.model : own.model;
    const {
      reasoning,
      maxTurns,
      toolsets,
      skills,
      check = [],
      retries = 1,
      attempts = 1,
      timeout_ms,
      max_tokens,
      max_cost,
      sparse,
    } = rest;
    const stem =
      name ?? madeUpName(redact(prompt ?? command?.slice(Array.isArray(entry.values.command) ? 0 : 2).join(' ') ?? ''));
    let key = stem;
    for (let n = 2; !name && taken.has(key); n++) key = `${stem}-${n}`;
    const spec: LaneSpec = {
      ...{
        key,
        named: name !== undefined,
        prompt,
        issue,
        command,
        agent,
        needs: [...new Set(needs)],
        check,
        retries,
        attempts,
      },
      ...{
        timeout_ms,
        max_tokens,
        max_cost,
        sparse,
        flags: { ...flags, model, reasoning, maxTurns, toolsets, skills },
      },
      ...(rest.check === undefined && { repository_check: true }),
    };
    for (const one of [key, ...attemptNames(key, spec)]) {
      try {
        checkName(one);
      } catch (error) {
        throw refuse('name', messageOf(error).replace(' Nothing was created.', ''));
      }
      const other = taken.get(one.toLowerCase());
      if (other !== undefined)
        throw refuse(
          'name',
          `the name ${one} is taken by ${file === undefined ? 'lane' : 'the lane on line'} ${other}.`,
        );
      taken.set(one.toLowerCase(), entry.line);
    }
    return { spec, refuse };
  });
  checkNeeds(planned);
  return planned.map(({ spec }) => spec);
}

function checkNeeds(planned: readonly { spec: LaneSpec; refuse: Refuse }[]): void {
  const byKey = new Map(planned.map((one) => [one.spec.key, one]));
  const sound = new Set<string>();
  const visit = ({ spec, refuse }: (typeof planned)[number], trail: string[]): void => {
    if (sound.has(spec.key)) return;
    trail.push(spec.key);
    for (const need of spec.needs) {
      const next = byKey.get(need);
      if (!next)
        throw refuse(
          'needs',
          `${spec.key} needs ${need}, and there is no such lane.${didYouMean(need, [...byKey.keys()])}`,
        );
      if (trail.includes(need))
        throw refuse('needs', `the needs form a cycle: ${describeCycle(trail.slice(trail.indexOf(need)))}`);
      visit(next, trail);
    }
    sound.add(trail.pop() ?? '');
  };
  for (const one of planned) visit(one, []);
}

function describeCycle(names: readonly string[]): string {
  const chain =
    names.length > 5
      ? `${names[0]} needs ${names[1]}, and so on through ${names.length - 3} more lanes, until ${names.at(-1)} needs ${names[0]}`
      : [...names, names[0]].join(' needs ');
  return `${chain}. Take one of these needs out.`;
}
