/** A model on loopback, whose replies a script decides. */
import { once } from 'node:events';
import http from 'node:http';
import type { AddressInfo } from 'node:net';
import { json } from 'node:stream/consumers';

export interface Asked {
  messages: { role: string; content: string }[];
  tools?: unknown;
}

/** A shell command, an answer, or a rate limit. */
export type Reply = { command: string } | { text: string } | { waitSeconds: number };

/** `statusOf` answers a GET, by its path. */
export async function serveModel(
  script: (asked: Asked) => Promise<Reply>,
  statusOf: (path: string) => number = () => 404,
): Promise<{ url: string; config: string; close(): void }> {
  const server = http.createServer(async (request, response) => {
    if (request.method === 'GET') return void response.writeHead(statusOf(request.url ?? '')).end();
    const asked = (await json(request).catch(() => undefined)) as Asked | undefined;
    if (!asked) return;
    const reply = await script(asked);
    if ('waitSeconds' in reply)
      return void response
        .writeHead(429, { 'retry-after': String(reply.waitSeconds) })
        .end('{"error":{"message":"Slow down"}}');
    const call = {
      index: 0,
      id: `c${asked.messages.length}`,
      function: { name: 'terminal', arguments: JSON.stringify(reply) },
    };
    const choice = {
      index: 0,
      delta: 'text' in reply ? { content: reply.text } : { tool_calls: [call] },
      finish_reason: 'stop',
    };
    response.writeHead(200, { 'content-type': 'text/event-stream' });
    response.end(`data: ${JSON.stringify({ choices: [choice] })}\n\ndata: [DONE]\n\n`);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  return {
    url,
    config: `model: {default: scripted, base_url: "${url}/v1"}\n`,
    close: () => server.close().closeAllConnections(),
  };
}
