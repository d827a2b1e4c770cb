/** `hermes serve`: the agent behind OpenAI's HTTP API. Each request is one session. */
import { createHash, randomBytes, timingSafeEqual } from 'node:crypto';
import { once } from 'node:events';
import http from 'node:http';
import type { AddressInfo } from 'node:net';
import { parseObject } from '../agent/messages.js';
import { HermesError, hasCode, messageOf } from '../base/errors.js';
import { decodeText } from '../base/files.js';
import { MB } from '../base/text.js';
import { Conversation } from '../conversation/conversation.js';
import type { SessionChoice } from '../conversation/open-session.js';
import { redactAll } from '../process/secrets.js';
import { type TaskResult, withSession, workHere } from '../task/task.js';
import { type Completion, detailsOf, MODELS, parseCompletion, Refusal, usageOf } from './completions.js';

export interface ApiOptions {
  host: string;
  port: number;
  token: string;
  /** What every request runs with. */
  agent: Omit<SessionChoice, 'signal'>;
  /** Stops it, and interrupts the requests that are under way. */
  signal: AbortSignal;
  onListening(url: string): void;
  onRequest(line: string): void;
}

const MAX_BODY_BYTES = 8 * MB;
const MAX_AT_ONCE = 32;
const KEEP_ALIVE_MS = 15_000;

/** Returns when it has stopped. */
export async function serveApi(options: ApiOptions): Promise<void> {
  const { host, port, signal } = options;
  const running = new Set<Promise<void>>();
  const server = http.createServer((request, response) => {
    const handled: Promise<void> = respond(request, response, options, running.size)
      .catch((error: unknown) => refuse(response, error))
      .finally(() => {
        running.delete(handled);
        options.onRequest(`${request.method} ${request.url?.split('?')[0]?.slice(0, 80)} ${response.statusCode}`);
      });
    running.add(handled);
  });
  await once(server.listen(port, host), 'listening').catch((cause: unknown) => {
    const why = hasCode(cause, 'EADDRINUSE') ? 'the port is in use' : messageOf(cause);
    throw new HermesError('failed', `Cannot listen on ${host}:${port}: ${why}.`, {
      hint: 'Choose another with --port.',
      cause,
    });
  });
  const bound = server.address() as AddressInfo;
  options.onListening(`http://${bound.family === 'IPv6' ? `[${bound.address}]` : bound.address}:${bound.port}/v1`);
  if (!signal.aborted) await once(signal, 'abort');
  server.close();
  server.closeAllConnections();
  await Promise.all(running);
}

function sendJson(
  response: http.ServerResponse,
  status: number,
  body: object,
  headers: http.OutgoingHttpHeaders = {},
): void {
  response.writeHead(status, { 'content-type': 'application/json', ...headers }).end(JSON.stringify(body));
}

/** A run that failed may have changed files, so clients are told not to repeat it by themselves. */
function refuse(response: http.ServerResponse, cause: unknown, hermes?: object): void {
  const isTheirs = cause instanceof HermesError && /^(usage|not-found|not-a-repository)$/.test(cause.code);
  const { status, code } =
    cause instanceof Refusal
      ? cause
      : isTheirs
        ? { status: 400, code: 'invalid_request' }
        : { status: 500, code: 'failed' };
  const error = {
    message: messageOf(cause),
    type: status < 500 ? 'invalid_request_error' : 'server_error',
    code,
    hermes,
  };
  if (response.headersSent) response.end(`data: ${JSON.stringify({ error })}\n\n`);
  else
    sendJson(
      response,
      status,
      { error },
      {
        'x-should-retry': `${status === 429}`,
        connection: 'close',
        ...(status === 401 && { 'www-authenticate': 'Bearer' }),
      },
    );
}

async function readBody(request: http.IncomingMessage): Promise<Record<string, unknown>> {
  const chunks: Buffer[] = [];
  let bytes = 0;
  // What is over the limit is read into nothing, up to a point, since a client that is still sending sees no answer.
  for await (const chunk of request.iterator({ destroyOnReturn: false }) as AsyncIterable<Buffer>) {
    bytes += chunk.length;
    if (bytes <= MAX_BODY_BYTES) chunks.push(chunk);
    else if (bytes > 4 * MAX_BODY_BYTES) break;
  }
  if (bytes > MAX_BODY_BYTES)
    throw new Refusal(413, 'too_large', `The request is larger than the limit of ${MAX_BODY_BYTES / MB} MB.`);
  const body = parseObject(decodeText(Buffer.concat(chunks)));
  if (!body) throw new Refusal(400, 'invalid_request', 'The request is not a JSON object.');
  return body;
}

async function respond(
  request: http.IncomingMessage,
  response: http.ServerResponse,
  options: ApiOptions,
  others: number,
): Promise<void> {
  const digest = (text: string): Buffer => createHash('sha256').update(text).digest();
  const given = /^bearer +(.+)$/i.exec(request.headers.authorization ?? '')?.[1] ?? '';
  if (!timingSafeEqual(digest(given), digest(options.token))) {
    throw new Refusal(401, 'invalid_api_key', 'The bearer token is missing or wrong.');
  }
  const route = `${request.method} ${request.url?.replace(/\/?(\?.*)?$/, '')}`;
  const models = Object.keys(MODELS).map((id) => ({ id, object: 'model', created: 0, owned_by: 'hermes-worktrees' }));
  const model = models.find(({ id }) => route === `GET /v1/models/${id}`);
  if (model || route === 'GET /v1/models') return sendJson(response, 200, model ?? { object: 'list', data: models });
  if (route !== 'POST /v1/chat/completions') {
    throw new Refusal(404, 'unknown_route', 'The routes are GET /v1/models and POST /v1/chat/completions.');
  }
  if (others >= MAX_AT_ONCE) throw new Refusal(429, 'busy', `${MAX_AT_ONCE} requests are under way already.`);
  const completion = parseCompletion(await readBody(request));

  const gone = new AbortController();
  response.once('close', () => gone.abort());
  const envelope = {
    id: `chatcmpl-${randomBytes(12).toString('hex')}`,
    created: Math.floor(Date.now() / 1000),
    model: completion.model,
  };
  const event = (fields: object): boolean =>
    response.write(`data: ${JSON.stringify({ ...envelope, object: 'chat.completion.chunk', ...fields })}\n\n`);
  const delta = (fields: object, finish_reason: string | null = null): object => ({
    choices: [{ index: 0, delta: fields, finish_reason }],
  });
  let keepAlive: NodeJS.Timeout | undefined;
  const begin = (): void => {
    if (!completion.stream) return;
    response.writeHead(200, { 'content-type': 'text/event-stream', 'cache-control': 'no-cache' });
    event(delta({ role: 'assistant', content: '' }));
    keepAlive = setInterval(() => response.write(': working\n\n'), KEEP_ALIVE_MS);
  };
  const result = await run(completion, options, gone.signal, begin).finally(() => clearInterval(keepAlive));

  const hermes = detailsOf(result);
  if (result.status !== 'done' && result.status !== 'max-turns') {
    return refuse(response, new Refusal(502, result.status, result.error ?? 'The turn was interrupted.'), hermes);
  }
  const finish_reason = result.status === 'done' ? 'stop' : 'length';
  if (!completion.stream) {
    const choices = [{ index: 0, message: { role: 'assistant', content: result.answer }, finish_reason }];
    return sendJson(response, 200, { ...envelope, object: 'chat.completion', choices, usage: usageOf(result), hermes });
  }
  event(delta({ content: result.answer }));
  event({ ...delta({}, finish_reason), hermes });
  if (completion.streamUsage) event({ choices: [], usage: usageOf(result) });
  response.end('data: [DONE]\n\n');
}

function run(
  completion: Completion,
  { agent, token }: ApiOptions,
  signal: AbortSignal,
  onStart: () => void,
): Promise<TaskResult> {
  const { prompt, worktree, base, history, instructions } = completion;
  const options = { ...agent, prompt, worktree, base, signal };
  return withSession(options, { source: 'api' }, async (open) => {
    const { context, session, folder } = open;
    context.secrets.push(token);
    if (folder && instructions)
      folder.place.notes = `${folder.place.notes ?? ''}\n\n# The caller's instructions\n${instructions}`;
    return workHere(open, options, async (ask) => {
      const hide = await new Conversation(context, session.thread, { dir: session.dir }, {}).redactor();
      // The client sends the whole conversation each time, and a search should find each message once.
      for (const message of history)
        context.store.appendMessage(session.id, redactAll(message, hide), { carried: true });
      onStart();
      return ask(prompt, 'request');
    });
  });
}
