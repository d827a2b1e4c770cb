import { join } from 'node:path';
import { buildSync } from 'esbuild';
import { type AgentOptions, createAgent } from '../../src/agent/agent.js';
import type { AgentEvent } from '../../src/agent/events.js';
import { partsOf } from '../fixtures/apis.js';
import { type ChatRequest, type Reply, scriptedModel } from '../fixtures/model.js';
import { scratch } from '../fixtures/scratch.js';

export const KEY = 'sk-scripted-0123456789abcdef';

export const modelAt = (baseUrl: string) => ({ provider: 'custom' as const, model: 'm', baseUrl, apiKey: KEY });

/** An agent whose model gives these replies in turn, and then answers "done". */
export async function agentWith(
  script: Reply[] | ((request: ChatRequest, n: number) => Reply | Promise<Reply>),
  { model: overrides, onEvent, server, ...options }: Partial<Omit<AgentOptions, 'model'>> & { model?: object } = {},
) {
  const model = await scriptedModel(Array.isArray(script) ? (_, n) => script[n] ?? { text: 'done' } : script, server);
  const dir = options.dir ?? scratch();
  const events: AgentEvent[] = [];
  const agent = createAgent({
    retry: { firstDelayMs: 1 },
    ...options,
    dir,
    model: { ...modelAt(model.url), ...overrides },
    onEvent: (event) => {
      events.push(event);
      onEvent?.(event);
    },
  });
  const parts = (n = -1) => partsOf(overrides?.api ?? 'chat', model.requests.at(n));
  const results = () => parts().flatMap(({ kind, text }) => (kind === 'result' ? text : []));
  return { agent, model, dir, events, results, parts };
}

/** Has an agent make these calls, and returns what its model was told of each. */
export async function useTools(options: Parameters<typeof agentWith>[1], ...calls: [string, unknown][]) {
  const { agent, results } = await agentWith([{ tools: calls.map(([name, args]) => ({ name, args })) }], options);
  await agent.send('go');
  return results();
}

/** Bundles a script that imports from `./src`, for a real process to run. */
export function bundled(contents: string, dir = scratch()): string {
  const outfile = join(dir, 'script.mjs');
  const root = join(import.meta.dirname, '../..');
  const js = `import { createRequire } from 'node:module'; const require = createRequire(import.meta.url);`;
  buildSync({
    stdin: { contents, resolveDir: root },
    bundle: true,
    platform: 'node',
    format: 'esm',
    outfile,
    banner: { js },
  });
  return outfile;
}
