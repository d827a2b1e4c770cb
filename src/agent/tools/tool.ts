import * as z from 'zod/mini';
import type { WebSettings } from '../../config/feature-settings.js';
import type { Environment } from '../../process/environment.js';
import type { Redact } from '../../process/secrets.js';
import type { Shell } from '../../process/shell.js';
import type { Inbox } from '../inbox.js';
import { isRecord } from '../messages.js';
import type { Toolset } from '../toolsets.js';
import type { AddressRules } from '../web/address-rules.js';
import type { AgentBrowser } from '../web/browser.js';
import type { NOTE_TARGETS } from './targets.js';

/** `signal` aborts when the turn is interrupted, and the question should then be withdrawn. */
export type Approve = (request: { command: string; reason: string }, signal: AbortSignal) => Promise<boolean>;

/** Puts a question to the user. `undefined` if nobody answers. */
export type AskUser = (
  question: { text: string; choices: string[] },
  signal: AbortSignal,
) => Promise<string | undefined>;

export interface NoteChange {
  action: 'add' | 'replace' | 'remove' | 'read';
  target: (typeof NOTE_TARGETS)[number];
  content?: string;
  old_text?: string;
}

export interface SkillChange {
  action: 'create' | 'patch' | 'write' | 'archive';
  name: string;
  description?: string;
  content?: string;
  old_text?: string;
  file_path?: string;
}

export interface ToolContext {
  /** Both are real paths. */
  dir: string;
  cwd: string;
  env: Environment;
  timeoutSeconds: number;
  startedAt: number;
  approve: Approve | 'always' | undefined;
  /** Tools apply it before they cut text, since half a secret could no longer be recognised. */
  redact: Redact;
  /** Also hides the secrets of the folder's own `.env`, which the model may see but not send away. */
  hide: Redact;
  /** The result goes to a script, so it is whole and has nothing added, or else it is an error. */
  isForScript?: boolean;
  searchSessions?: (query: string, limit: number) => object[];
  ask?: AskUser;
  /** A skill's instructions, or one of its files. */
  viewSkill?: (name: string, file?: string) => string;
  /** A line for each. */
  listSkills?: (query: string) => Promise<string[]>;
  /** Returns what was done. */
  manageSkill?: (change: SkillChange) => Promise<string>;
  /** `variables` hold the search service's key. */
  web: WebSettings & AddressRules & { variables: Environment };
  browser: AgentBrowser;
  imagesDir: string;
  /** The agent's tools, for a script. */
  nested?: { names: string[]; call(name: string, args: string): Promise<ToolResult> };
  /** Returns what was done. */
  remember?: (change: NoteChange) => Promise<string>;
  /** To a chat. Returns what was done. */
  sendMessage?: (message: string, target?: string) => Promise<string>;
  inbox?: Inbox;
  /** Told of a command that goes on while the agent does. */
  onBackground?: (command: string, ended: Promise<ToolResult>, stop: () => void) => void;
  /** Has a child agent do each task, and tells how each ended. */
  delegate?: (tasks: string[], signal: AbortSignal) => Promise<object[]>;
  /** `approved`: for a command that a person has allowed. */
  shell: (approved: boolean, signal?: AbortSignal) => Promise<Shell>;
}

export interface ToolResult {
  ok: boolean;
  output: string;
  exitCode?: number;
  problem?: string;
  diff?: string;
}

export interface Tool {
  name: string;
  toolset: Toolset;
  /** Without this, it is not offered. */
  needs?: keyof ToolContext;
  description: string;
  /** JSON Schema. */
  parameters: object;
  /** The argument that says what a call is about. */
  subject: string;
  /** Its `action` is shown before the subject. */
  showsAction?: boolean;
  /** For a result that is of no use unless it is whole. */
  mostChars?: number;
  /** Whatever it throws becomes a result that the model sees. */
  run(args: Record<string, unknown>, context: ToolContext, signal: AbortSignal): Promise<ToolResult>;
}

interface Definition<Schema extends z.ZodMiniObject>
  extends Pick<Tool, 'name' | 'toolset' | 'needs' | 'description' | 'mostChars' | 'showsAction'> {
  schema: Schema;
  subject: keyof z.output<Schema> & string;
  run(
    args: z.output<Schema>,
    context: ToolContext,
    signal: AbortSignal,
  ): Promise<ToolResult | string> | ToolResult | string;
}

export function defineTool<Schema extends z.ZodMiniObject>({ schema, run, ...rest }: Definition<Schema>): Tool {
  const { properties = {}, required } = z.toJSONSchema(schema, { io: 'input' });
  const typeOf = (key: string): unknown => {
    const property = properties[key];
    return isRecord(property) ? property.type : undefined;
  };
  return {
    ...rest,
    parameters: { type: 'object', properties, required },
    async run(args, context, signal) {
      const given = Object.entries(args).map(([key, value]) => [key, tidied(value, typeOf(key))]);
      const parsed = schema.safeParse(Object.fromEntries(given));
      if (!parsed.success) {
        const keys = parsed.error.issues.map(({ path }) => String(path[0]));
        const wanted = keys.map((key) => `"${key}" is missing or not a valid ${typeOf(key)}`);
        throw new Error(`${wanted.join('; ')}. The arguments of ${rest.name}: ${Object.keys(properties).join(', ')}.`);
      }
      const result = await run(parsed.data, context, signal);
      return typeof result === 'string' ? { ok: true, output: result } : result;
    },
  };
}

/** Models write null for "not given", and quote numbers and booleans. */
function tidied(value: unknown, type: unknown): unknown {
  if (typeof value !== 'string' || type === 'string') return value ?? undefined;
  if (type === 'array') return [value];
  if (/^(true|false)$/i.test(value)) return value.toLowerCase() === 'true';
  return value === '' ? undefined : Number(value);
}

export function described<Schema extends z.ZodMiniType>(schema: Schema, description: string): Schema {
  z.globalRegistry.add(schema, { description });
  return schema;
}
