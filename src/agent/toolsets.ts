import { HermesError } from '../base/errors.js';
import { printableLine } from '../base/text.js';

export const TOOLSETS = [
  'terminal',
  'file',
  'session_search',
  'delegation',
  'clarify',
  'skills',
  'memory',
  'mcp',
  'messaging',
] as const;
export type Toolset = (typeof TOOLSETS)[number];

/** Reads a comma-separated list. An empty one gives an agent with no tools. */
export function parseToolsets(list: string): Toolset[] {
  const names = new Set(list.toLowerCase().match(/[^\s,]+/g));
  return [...names].map((name) => {
    const toolset = TOOLSETS.find((known) => known === name);
    if (toolset) return toolset;
    throw new HermesError('usage', `Unknown toolset "${printableLine(name)}". Choose from ${TOOLSETS.join(', ')}.`);
  });
}
