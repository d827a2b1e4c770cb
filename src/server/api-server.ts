/** `hermes serve`: the agent behind OpenAI's HTTP API. Each request is one session. */

import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import http from 'node:http';
import { getRequestListener, type HttpBindings } from '@hono/node-server';
import { type Context, Hono } from 'hono';
import { type SSEStreamingApi, streamSSE } from 'hono/streaming';
import { parseObject } from '../agent/messages.js';
import { HermesError, messageOf } from '../base/errors.js';
import { decodeText } from '../base/files.js';
import { listen } from '../base/listen.js';
import { MB } from '../base/text.js';
import { redactorOfSession } from '../conversation/context.js';
import type { SessionChoice } from '../conversation/open-session.js';
import { redactAll } from '../process/secrets.js';
import { type TaskResult, withSession, workHere } from '../task/task.js';
import { isSameToken } from './api-token.js';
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

type Env = { Bindings: HttpBindings };

const MAX_BODY_BYTES = 8 * MB;
const MAX_AT_ONCE = 32;
const KEEP_ALIVE_MS = 15_000;

/** Returns when it has stopped. */
export async function serveApi(options: ApiOptions): Promise<void> {
  const { host, port, signal } = options;
  const running = new Set<Promise<unknown>>();
  const respond = getRequestListener(routes(options, running).fetch, {
    hostname: 'localhost',
    overrideGlobalObjects: false,
  });
  const server = http.createServer(async (request, response) => {
    await respond(request, response);
    options.onRequest(`${request.method} ${request.url?.split('?')[0]?.slice(0, 80)} ${response.statusCode}`);
  });
  const bound = await listen(server, host, port);
  options.onListening(`http://${bound.family === 'IPv6' ? `[${bound.address}]` : bound.address}:${bound.port}/v1`);
  if (!signal.aborted) await once(signal, 'abort');
  server.close();
  server.closeAllConnections();
  await Promise.allSettled(running);
}

function routes(options: ApiOptions, running: Set<Promise<unknown>>): Hono<Env> {
  const models = Object.keys(MODELS).map((id) => ({ id, object: 'model', created: 0, owned_by: 'hermes-worktrees' }));
  const app = new Hono<Env>({ strict: false }).use(async (c, next) => {
    const given = /^bearer +(.+)$/i.exec(c.req.header('authorization') ?? '')?.[1] ?? '';
    if (!isSameToken(given, options.token)) {
      throw new Refusal(401, 'invalid_api_key', 'The bearer token is missing or wrong.');
    }
    return c.req.method === 'HEAD' ? c.notFound() : next();
  });
  for (const model of models) app.get(`/v1/models/${model.id}`, (c) => c.json(model));
  return app
    .get('/v1/models', (c) => c.json({ object: 'list', data: models }))
    .post('/v1/chat/completions', (c) => {
      if (running.size >= MAX_AT_ONCE) throw new Refusal(429, 'busy', `${MAX_AT_ONCE} requests are under way already.`);
      // A stream's response is sent as soon as its turn starts, and the work goes on.
      return new Promise<Response>((send, fail) => {
        const work = complete(c, options, send)
          .catch(fail)
          .finally(() => running.delete(work));
        running.add(work);
      });
    })
    .notFound((c) =>
      refuse(new Refusal(404, 'unknown_route', 'The routes are GET /v1/models and POST /v1/chat/completions.'), c),
    )
    .onError(refuse);
}

function errorOf(cause: unknown): { status: Refusal['status']; error: object } {
  const isTheirs = cause instanceof HermesError && /^(usage|not-found|not-a-repository)$/.test(cause.code);
  const { status, code, hermes } =
    cause instanceof Refusal ? cause : new Refusal(isTheirs ? 400 : 500, isTheirs ? 'invalid_request' : 'failed', '');
  const type = status < 500 ? 'invalid_request_error' : 'server_error';
  return { status, error: { message: messageOf(cause), type, code, hermes } };
}

/** A run that failed may have changed files, so clients are told not to repeat it by themselves. */
function refuse(cause: unknown, c: Context<Env>): Response {
  const { status, error } = errorOf(cause);
  if (status === 401) c.header('www-authenticate', 'Bearer');
  return c.json({ error }, status, { 'x-should-retry': `${status === 429}`, connection: 'close' });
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

async function complete(c: Context<Env>, options: ApiOptions, send: (response: Response) => void): Promise<void> {
  const completion = parseCompletion(await readBody(c.env.incoming));
  const gone = new AbortController();
  c.env.outgoing.once('close', () => gone.abort());
  const envelope = {
    id: `chatcmpl-${randomBytes(12).toString('hex')}`,
    created: Math.floor(Date.now() / 1000),
    model: completion.model,
  };
  const turn = run(completion, options, gone.signal, () => completion.stream && send(streamSSE(c, stream))).then(
    (result) => {
      const hermes = detailsOf(result);
      if (result.status !== 'done' && result.status !== 'max-turns') {
        throw new Refusal(502, result.status, result.error ?? 'The turn was interrupted.', hermes);
      }
      const finish_reason = result.status === 'done' ? 'stop' : 'length';
      return { content: result.answer, finish_reason, usage: usageOf(result), hermes };
    },
  );

  async function stream(events: SSEStreamingApi): Promise<void> {
    const chunk = (fields: object): Promise<void> =>
      events.writeSSE({ data: JSON.stringify({ ...envelope, object: 'chat.completion.chunk', ...fields }) });
    const delta = (fields: object, finish_reason: string | null = null): object => ({
      choices: [{ index: 0, delta: fields, finish_reason }],
    });
    await chunk(delta({ role: 'assistant', content: '' }));
    const keepAlive = setInterval(() => events.write(': working\n\n'), KEEP_ALIVE_MS);
    try {
      const { content, finish_reason, usage, hermes } = await turn.finally(() => clearInterval(keepAlive));
      await chunk(delta({ content }));
      await chunk({ ...delta({}, finish_reason), hermes });
      if (completion.streamUsage) await chunk({ choices: [], usage });
      await events.writeSSE({ data: '[DONE]' });
    } catch (cause) {
      await events.writeSSE({ data: JSON.stringify({ error: errorOf(cause).error }) });
    }
  }

  const { content, finish_reason, usage, hermes } = await turn;
  const choices = [{ index: 0, message: { role: 'assistant', content }, finish_reason }];
  if (!completion.stream) send(c.json({ ...envelope, object: 'chat.completion', choices, usage, hermes }));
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
      const hide = await redactorOfSession(context, session.dir);
      // The client sends the whole conversation each time, and a search should find each message once.
      for (const message of history)
        context.store.appendMessage(session.id, redactAll(message, hide), { carried: true });
      onStart();
      return ask(prompt, 'request');
    });
  });
}
