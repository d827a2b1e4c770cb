/** Two tools that stand in for many, whose schemas would fill the context. The list stays the same, so it stays cached. */
import * as z from 'zod/mini';
import { firstFew } from '../../base/text.js';
import { estimateTokens } from '../history.js';
import { asFields, parseObject } from '../messages.js';
import { defineTool, type Tool } from './tool.js';

const MOST_FOUND = 5;
const MOST_NAMED = 60;

const schemaOf = ({ name, description, parameters }: Tool): object => ({ name, description, parameters });

export const tokensOf = (tools: readonly Tool[]): number => estimateTokens(tools.map(schemaOf));

function bestFor(query: string, tools: readonly Tool[]): Tool[] {
  const words = query.toLowerCase().match(/[\p{L}\p{N}]{2,}/gu) ?? [];
  const weightOf = (word: string): number =>
    1 / tools.filter((tool) => `${tool.name} ${tool.description}`.toLowerCase().includes(word)).length;
  const weights = words.map(weightOf);
  const scoreOf = ({ name, description }: Tool): number =>
    words.reduce(
      (sum, word, at) =>
        sum +
        (name.toLowerCase().includes(word)
          ? 3 * (weights[at] ?? 0)
          : description.toLowerCase().includes(word)
            ? (weights[at] ?? 0)
            : 0),
      query.includes(name) ? 100 : 0,
    );
  const scored = tools.map((tool) => ({ tool, score: scoreOf(tool) })).filter(({ score }) => score > 0);
  return scored
    .sort((a, b) => b.score - a.score)
    .slice(0, MOST_FOUND)
    .map(({ tool }) => tool);
}

export function standInsFor(tools: readonly Tool[]): Tool[] {
  const names = firstFew(
    tools.map(({ name }) => name),
    MOST_NAMED,
  );
  const search = defineTool({
    name: 'tool_search',
    toolset: 'mcp',
    description: `Finds more tools by a few words or by name, and gives their arguments. There are: ${names}.`,
    schema: z.object({ query: z.string() }),
    subject: 'query',
    run: ({ query }) =>
      bestFor(query, tools)
        .map((tool) => JSON.stringify(schemaOf(tool)))
        .join('\n') || 'No tool matches. Try other words.',
  });
  const call: Tool = {
    name: 'tool_call',
    toolset: 'mcp',
    description: 'Calls a tool that tool_search has found.',
    parameters: {
      type: 'object',
      properties: { name: { type: 'string' }, arguments: { type: 'string', description: 'A JSON object.' } },
      required: ['name'],
    },
    subject: 'name',
    async run({ name, arguments: given = {} }, context, signal) {
      const [tool, args] = [
        tools.find((one) => one.name === name),
        typeof given === 'string' ? parseObject(given || '{}') : asFields(given),
      ];
      if (!tool) throw new Error(`There is no tool named "${name}". Find it with tool_search.`);
      if (!args) throw new Error('"arguments" is not a valid JSON object, so nothing was run.');
      return tool.run(args, context, signal);
    },
  };
  return [search, call];
}
