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
  'code_execution',
  'web',
  'browser',
] as const;
export type Toolset = (typeof TOOLSETS)[number];

/** These reach the network, so they are on only when asked for. */
const ON_REQUEST: readonly Toolset[] = ['web', 'browser'];

/** Reads a comma-separated list. An empty one gives an agent with no tools. */
export function parseToolsets(list: string): Toolset[] {
  const names = new Set(list.toLowerCase().match(/[^\s,]+/g));
  return [...names].map((name) => {
    const toolset = TOOLSETS.find((known) => known === name);
    if (toolset) return toolset;
    throw new HermesError('usage', `Unknown toolset "${printableLine(name)}". Choose from ${TOOLSETS.join(', ')}.`);
  });
}

export interface ToolsetChoice {
  /** Exactly these, in place of the usual ones. */
  only?: readonly Toolset[];
  /** Besides the usual ones. */
  enabled?: readonly string[];
  /** This wins over the other two. */
  disabled?: readonly string[];
}

export function chooseToolsets({ only, enabled = [], disabled = [] }: ToolsetChoice): Toolset[] {
  const usual = TOOLSETS.filter((name) => !ON_REQUEST.includes(name) || enabled.includes(name));
  return (only ?? usual).filter((name) => !disabled.includes(name));
}
