/** The limits that servers put on a list of tools, whichever API they speak. */
import { isRecord } from '../messages.js';
import type { Conversation } from './apis/api.js';

export const MOST_TOOLS = 128;

/** As `Api.optional`. llama.cpp turns each schema into a grammar, and cannot do that for most patterns. */
export const OPTIONAL_IN_TOOLS = {
  'many-tools': /tools.{0,80}(array too long|array_above_max_length|\b128\b)|\b128\b.{0,40}(tools|functions)/i,
  patterns: /pattern must start|schema conversion failed|(parse|generate|initialize) (grammar|parser)/i,
};

/** Our own come first, so it is MCP servers' tools that are left out. */
export function fitTools(tools: Conversation['tools'], refused: ReadonlySet<string>): Conversation['tools'] {
  const few = refused.has('many-tools') ? tools.slice(0, MOST_TOOLS) : tools;
  return refused.has('patterns')
    ? few.map((tool) => ({ ...tool, parameters: withoutPatterns(tool.parameters) as object }))
    : few;
}

/** An argument that is called `pattern` is an object, and stays. */
function withoutPatterns(schema: unknown): unknown {
  if (Array.isArray(schema)) return schema.map(withoutPatterns);
  if (!isRecord(schema)) return schema;
  const kept = Object.entries(schema).filter(([key, value]) => key !== 'pattern' || typeof value !== 'string');
  return Object.fromEntries(kept.map(([key, value]) => [key, withoutPatterns(value)]));
}
