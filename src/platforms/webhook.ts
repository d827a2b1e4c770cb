/** For any other platform: JSON over HTTP, signed in both directions as the Standard Webhooks specification says. */
import { once } from 'node:events';
import type { Server } from 'node:http';
import { createAdaptorServer } from '@hono/node-server';
import { Hono } from 'hono';
import { bodyLimit } from 'hono/body-limit';
import { Webhook } from 'standardwebhooks';
import * as z from 'zod/mini';
import { HermesError, messageOf } from '../base/errors.js';
import { hashOnce } from '../base/hash.js';
import { fetchOutbound } from '../base/http.js';
import { listen } from '../base/listen.js';
import { MB } from '../base/text.js';
import type { Connection } from '../config/platforms.js';
import { CHAT_TYPES } from '../session/chats.js';
import { type Adapter, isFinalStatus, type Listening, type Part, REQUEST_TIMEOUT_MS, Refusal } from './adapter.js';

const MOST_BODY_BYTES = 8 * MB;
const SHORTEST_SECRET = 24;

const id = z.pipe(
  z.union([z.string().check(z.regex(/^[^\s,\p{C}]{1,200}$/u)), z.int()]),
  z.transform((given) => String(given)),
);

const MESSAGE = z.object({
  chat_id: id,
  chat_type: z._default(z.enum(CHAT_TYPES), 'private'),
  user_id: id,
  user_name: z.optional(z.string()),
  text: z.string(),
  addressed: z.optional(z.boolean()),
  attachments: z._default(z.array(z.object({ name: z.string(), data: z.base64() })), []),
});

function routes(signer: Webhook, receive: Listening['receive']): Hono {
  const app = new Hono();
  app.onError((_, context) => context.json({ error: 'It could not be stored. Send it again.' }, 503));
  const limited = bodyLimit({
    maxSize: MOST_BODY_BYTES,
    onError: (context) => context.json({ error: `A body may have ${MOST_BODY_BYTES / MB} MB.` }, 413),
  });
  return app.post('/messages', limited, async (context) => {
    const [bytes, headers] = [Buffer.from(await context.req.arrayBuffer()), context.req.header()];
    let json: unknown;
    try {
      json = signer.verify(bytes, headers);
    } catch (error) {
      return context.json({ error: messageOf(error) }, error instanceof SyntaxError ? 400 : 401);
    }
    const { data, error } = MESSAGE.safeParse(json);
    if (!data)
      return context.json({ error: `${error.issues[0]?.path.join('.') || 'The body'} is missing or not valid.` }, 400);
    if (data.addressed ?? data.chat_type === 'private')
      await receive({
        ...{
          id: headers['webhook-id'] ?? '',
          chat: { id: data.chat_id, type: data.chat_type },
          text: data.text.trim(),
        },
        user: { id: data.user_id, name: data.user_name ?? data.user_id },
        attachments: data.attachments.map(({ name, data: ref }) => ({ name, ref })),
      });
    return context.json({ ok: true }, 202);
  });
}

function signerOf(secret: string): Webhook {
  if (secret.length < SHORTEST_SECRET)
    throw new HermesError('config', `WEBHOOK_SECRET needs at least ${SHORTEST_SECRET} characters.`);
  const key = secret.startsWith('whsec_') ? Buffer.from(secret.slice(6), 'base64') : Buffer.from(secret);
  return new Webhook(key, { format: 'raw' });
}

const render = ({ spans, buttons }: Part): object => ({ text: spans.map(({ text }) => text).join(''), spans, buttons });

export function openAdapter({ SECRET, REPLY_URL, HOST = '127.0.0.1', PORT = '8644' }: Connection<'webhook'>): Adapter {
  const signer = signerOf(SECRET);
  if (!/^[1-9]\d*$/.test(PORT) || Number(PORT) > 65_535)
    throw new HermesError('config', 'WEBHOOK_PORT must be a number from 1 to 65535.');

  async function deliver(key: string, payload: object): Promise<void> {
    const [body, now] = [JSON.stringify(payload), new Date()];
    const headers = {
      'content-type': 'application/json',
      'webhook-id': key,
      'webhook-timestamp': String(Math.floor(now.getTime() / 1000)),
      'webhook-signature': signer.sign(key, now, body),
    };
    const signal = AbortSignal.timeout(REQUEST_TIMEOUT_MS);
    const response = await fetchOutbound(REPLY_URL, { method: 'POST', headers, body, signal, redirect: 'manual' });
    await response.body?.cancel();
    if (response.ok) return;
    const [problem, wait] = [
      `WEBHOOK_REPLY_URL answered ${response.status}.`,
      Number(response.headers.get('retry-after')),
    ];
    if (wait > 0) throw new Refusal(problem, 1000 * wait);
    throw isFinalStatus(response.status) ? new Refusal(problem) : new Error(problem);
  }

  return {
    limit: 16_000,
    measure: ({ text }) => text.length,
    identify: async () => `http://${HOST}:${PORT}/messages`,
    async listen({ receive, onConnected, signal }) {
      const server = createAdaptorServer({
        fetch: routes(signer, receive).fetch,
        overrideGlobalObjects: false,
      }) as Server;
      await listen(server, HOST, Number(PORT), 'WEBHOOK_PORT');
      onConnected();
      if (!signal.aborted) await once(signal, 'abort');
      server.close();
      server.closeAllConnections();
    },
    async send(chat_id, part, key) {
      await deliver(key, { type: 'message', chat_id, message_id: key, ...render(part) });
      return key;
    },
    edit(chat_id, message_id, part) {
      const key = `${message_id}-${hashOnce('sha256', Buffer.from(JSON.stringify(part))).slice(0, 12)}`;
      return deliver(key, { type: 'edit', chat_id, message_id, ...render(part) });
    },
    sendFile: (chat_id, file, key) => deliver(key, { type: 'file', chat_id, ...file }),
    download: async ({ ref }) => new Response(Buffer.from(ref, 'base64')),
  };
}
