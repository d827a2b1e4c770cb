/** How much of a long turn's input a provider could serve from its prompt cache. */
import { once } from 'node:events';
import fs from 'node:fs';
import http from 'node:http';
import type { AddressInfo } from 'node:net';
import path from 'node:path';
import { json } from 'node:stream/consumers';
import { asStream, eventsOf, promptCache } from '../../test/fixtures/apis.js';
import type { Figure, FigureRow } from './gateway.js';
import { expectCount, type Lab } from './lab.js';

const STEPS = 30;
const TARGET = 85;

const WAYS = [
  { title: 'Messages', api: 'messages', flags: [], needsMarks: true },
  { title: 'Responses', api: 'responses', flags: [], needsMarks: false },
  { title: 'Chat completions', api: 'chat', flags: [], needsMarks: false },
  { title: 'Claude through OpenRouter', api: 'chat', flags: ['--provider', 'openrouter'], needsMarks: true },
];

/** Each step thinks, and reads another of this project's source files. */
async function measure(lab: Lab, { title, api, flags, needsMarks }: (typeof WAYS)[number]): Promise<Figure> {
  const source = path.join(process.env.HERMES_BIN ?? '', '../../src/worktree');
  const files = fs.readdirSync(source).filter((name) => name.endsWith('.ts'));
  const cache = promptCache(needsMarks);
  const sum = { steps: 0, size: 0, hit: 0 };
  const server = http.createServer(async (request, response) => {
    if (request.method !== 'POST') return void response.writeHead(404).end();
    const body = (await json(request)) as Parameters<typeof cache>[0];
    const { size, hit } = cache(body);
    Object.assign(sum, { steps: sum.steps + 1, size: sum.size + size, hit: sum.hit + hit });
    const tools =
      sum.steps < STEPS
        ? [{ name: 'read_file', args: { path: path.join(source, files[sum.steps % files.length] ?? '') } }]
        : [];
    const reply = {
      text: 'Next.',
      reasoning: 'I should read one more file. '.repeat(10),
      tools,
      usage: { input: Math.round(size / 4) },
    };
    response.end(asStream(eventsOf(api, body, reply as Parameters<typeof eventsOf>[2], sum.steps)));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}/v1`;
  await lab
    .hermes(lab.dir, ['--base-url', url, '--api', api, '-m', 'anthropic/scripted', ...flags, '-z', 'Read the code.'])
    .finally(() => server.close());
  expectCount('steps', sum.steps, STEPS);
  const share = (100 * sum.hit) / sum.size;
  return {
    work: `${title}: a turn of ${STEPS} steps`,
    measured: `${share.toFixed(1)}% of its input is in a cached prefix`,
    target: `≥ ${TARGET}%`,
    met: share >= TARGET,
  };
}

export const CACHE_ROW: FigureRow = {
  id: 'cache',
  async measure(lab) {
    const figures: Figure[] = [];
    for (const way of WAYS) figures.push(await measure(lab, way));
    return figures;
  },
};
