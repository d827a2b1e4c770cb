/** `hermes ui`: HTTP serves only the built page. All data and every action go over one WebSocket for each tab. */

import { once } from 'node:events';
import fs from 'node:fs';
import http from 'node:http';
import path from 'node:path';
import { gzipSync } from 'node:zlib';
import { WebSocketServer } from 'ws';
import { hasCode } from '../base/errors.js';
import { listen } from '../base/listen.js';
import { MB } from '../base/text.js';
import { Access, type Admission } from './access.js';
import { Board, type BoardOptions } from './board.js';
import { serveTab } from './connection.js';
import { Jobs } from './jobs.js';

export interface DashboardOptions extends BoardOptions {
  /** By default the usual one, or a free one if that is taken. */
  port?: number;
  /** The script that runs our command line. The built page is beside it. */
  cli: string;
  signal: AbortSignal;
  /** `oneTimeUrl` makes an address that works once. */
  onListening(url: string, oneTimeUrl: () => string): void | Promise<void>;
}

const [HOST, USUAL_PORT] = ['127.0.0.1', 8643];
const MAX_REQUEST_BYTES = 8 * MB;
const TYPES: Record<string, string> = {
  '.html': 'text/html',
  '.js': 'text/javascript',
  '.css': 'text/css',
  '.svg': 'image/svg+xml',
};
const REFUSALS: Partial<Record<Admission, [status: number, text: string]>> = {
  foreign: [403, 'The dashboard answers only its own page, at the address that `hermes ui` printed.'],
  unknown: [401, 'Open the address that `hermes ui` printed, with its token.'],
};

const headersFor = (port: number): Record<string, string> => ({
  'content-security-policy': [
    ...["default-src 'none'", "script-src 'self'", "style-src 'self'", "img-src 'self'"],
    `connect-src 'self' ws://${HOST}:${port} ws://localhost:${port}`,
    ...["base-uri 'none'", "form-action 'none'", "frame-ancestors 'none'", "require-trusted-types-for 'script'"],
  ].join('; '),
  'x-content-type-options': 'nosniff',
  'referrer-policy': 'no-referrer',
  'cross-origin-opener-policy': 'same-origin',
  'cross-origin-resource-policy': 'same-origin',
  'cache-control': 'no-store',
  'content-type': 'text/plain; charset=utf-8',
});

/** Read at the start, so that an upgrade meanwhile does not mix two versions. */
const readPage = (dir: string): Map<string, string> =>
  new Map(fs.readdirSync(dir).map((name) => [name, fs.readFileSync(path.join(dir, name), 'utf8')]));

function answer(
  request: http.IncomingMessage,
  response: http.ServerResponse,
  access: Access,
  files: Map<string, string>,
): void {
  const admission = access.admit(request);
  const name = request.url?.split('?')[0]?.slice(1) || 'index.html';
  const file = request.method === 'GET' || request.method === 'HEAD' ? files.get(name) : undefined;
  const [status, refusal] = REFUSALS[admission] ?? (file === undefined ? [404, 'There is no such page.'] : [200]);
  response.statusCode = status;
  if (file === undefined || refusal) {
    response.end(`${refusal}\n`);
    return;
  }
  const isWelcome = admission === 'token' && name === 'index.html';
  const body = isWelcome ? file.replace('name="key" content=""', `name="key" content="${access.key}"`) : file;
  const isPacked = /\bgzip\b/.test(String(request.headers['accept-encoding']));
  if (isWelcome) response.setHeader('set-cookie', access.setCookie);
  if (isPacked) response.setHeader('content-encoding', 'gzip');
  response
    .setHeader('content-type', `${TYPES[path.extname(name)]}; charset=utf-8`)
    .end(isPacked ? gzipSync(body) : body);
}

/** Returns when it has stopped, with the number of its operations that go on by themselves. */
export async function serveDashboard(options: DashboardOptions): Promise<number> {
  const { cli, signal } = options;
  const files = readPage(path.join(path.dirname(cli), 'ui'));
  const server = http.createServer();
  const { port } = await listen(server, HOST, options.port ?? USUAL_PORT).catch((error: Error) => {
    if (options.port !== undefined || !hasCode(error.cause, 'EADDRINUSE')) throw error;
    return listen(server, HOST, 0);
  });
  const [access, board, jobs] = [new Access(port), new Board(options), new Jobs(cli, options.common)];
  const sockets = new WebSocketServer({ noServer: true, maxPayload: MAX_REQUEST_BYTES });
  server.on('request', (request, response) => {
    for (const [name, value] of Object.entries(headersFor(port))) response.setHeader(name, value);
    answer(request, response, access, files);
  });
  server.on('upgrade', (request, socket, head) => {
    const admission = access.admit(request);
    socket.on('error', () => {});
    if (admission === 'key' || admission === 'token')
      sockets.handleUpgrade(request, socket, head, (tab) => serveTab(tab, { board, jobs, common: options.common }));
    else {
      const status = admission === 'foreign' ? 403 : 401;
      socket.end(`HTTP/1.1 ${status} ${http.STATUS_CODES[status]}\r\nconnection: close\r\ncontent-length: 0\r\n\r\n`);
    }
  });
  const urlWith = (token: string): string => `http://${HOST}:${port}/?token=${token}`;
  await options.onListening(urlWith(access.token), () => urlWith(access.oneTimeToken()));

  if (!signal.aborted) await once(signal, 'abort');
  server.close();
  server.closeAllConnections();
  for (const tab of sockets.clients) tab.terminate();
  await board.close();
  return jobs.leave();
}
