/**
 * Discord, by its gateway and REST API. It has no acknowledgement: a session is resumed after the last event that was
 * stored, and once that is too late, the chats that we know are read from their last stored message on.
 */
import { once } from 'node:events';
import { DiscordAPIError, RateLimitError, REST, type RequestData } from '@discordjs/rest';
import { CloseCodes, type SessionInfo, WebSocketManager, WebSocketShardEvents } from '@discordjs/ws';
import type {
  APIChannel,
  APIMessage,
  APIMessageComponentInteraction,
  APIUser,
  GatewayDispatchPayload,
} from 'discord-api-types/v10';
import { hashOnce } from '../base/hash.js';
import { fetchOutbound } from '../base/http.js';
import type { Connection } from '../config/platforms.js';
import type { Span } from '../session/outbox.js';
import {
  type Adapter,
  type Incoming,
  isFinalStatus,
  type Listening,
  type Part,
  piecesOf,
  REQUEST_TIMEOUT_MS,
  Refusal,
  WEB_ADDRESS,
} from './adapter.js';

/** Messages in servers and direct ones. Those that address a bot have their text without a privileged intent. */
const INTENTS = (1 << 9) | (1 << 12);
const SUPPRESS_EMBEDS = 1 << 2;
const [DIRECT, THREADS] = [1, [10, 11, 12]];
/** An ordinary message, and a reply. */
const WRITTEN = [0, 19];
const [BUTTON_PRESS, UPDATE_LATER] = [3, 6];
const PAGE = 100;
/** In each chat, after a long outage. */
const MOST_PAGES = 10;

interface Remembered {
  session?: SessionInfo;
  /** The last message that was seen, in each chat in which the bot has been addressed. */
  last: Record<string, string>;
}

const escaped = (text: string): string =>
  text.replace(/[\\*_~`|<>#[\]@]|^ *-/gm, (found) => found.replace(/\S/, '\\$&'));

function markup({ style, text, language = '' }: Span): string {
  if (style === 'block') return `\`\`\`${language}\n${text.replace(/`(?=``)/g, '`\u200b')}\n\`\`\``;
  if (style === 'code' && !text.includes('`')) return `\`${text}\``;
  const written = piecesOf(text, WEB_ADDRESS)
    .map((piece) => (piece.isMatch ? `<${piece.text}>` : escaped(piece.text)))
    .join('');
  return style === 'bold' ? `**${written}**` : written;
}

function render({ spans, buttons }: Part): object {
  const keys = buttons.map(({ label, text }, at) => ({ type: 2, style: at ? 2 : 1, label, custom_id: text }));
  const rows = [keys.slice(0, 5), keys.slice(5)].filter((row) => row.length > 0);
  return {
    content: spans.map(markup).join(''),
    components: rows.map((components) => ({ type: 1, components })),
    allowed_mentions: { parse: [] },
    flags: SUPPRESS_EMBEDS,
  };
}

function explain(error: unknown): never {
  if (error instanceof RateLimitError) throw new Refusal('Discord asks for a pause.', error.retryAfter);
  if (!(error instanceof DiscordAPIError)) throw error;
  if (error.status === 401) throw new Error('Discord refuses DISCORD_BOT_TOKEN.');
  throw isFinalStatus(error.status) ? new Refusal(error.message) : error;
}

const userOf = ({ id, username }: APIUser): Incoming['user'] => ({ id, name: username });

const onceOnly = (key: string): object => ({
  nonce: hashOnce('sha256', Buffer.from(key)).slice(0, 25),
  enforce_nonce: true,
});

export function openAdapter({ BOT_TOKEN, API_URL = 'https://discord.com/api' }: Connection<'discord'>): Adapter {
  const rest = new REST({
    ...{
      api: API_URL.replace(/\/+$/, ''),
      timeout: REQUEST_TIMEOUT_MS,
      retries: 0,
      makeRequest: fetchOutbound as never,
    },
    // The outbox waits, so that one chat does not hold up the others.
    rejectOnRateLimit: ({ method }) => method.toUpperCase() !== 'GET',
  });
  // It forgets its token after a 401.
  const call = <T>(method: 'get' | 'post' | 'patch', route: `/${string}`, data?: RequestData): Promise<T> =>
    rest.setToken(BOT_TOKEN)[method](route, data).catch(explain) as Promise<T>;
  const chats = new Map<string, Incoming['chat']>();
  let me = '';

  async function chatOf(id: string): Promise<Incoming['chat']> {
    const known = chats.get(id);
    if (known) return known;
    const channel = await call<APIChannel & { parent_id?: string }>('get', `/channels/${id}`);
    const chat: Incoming['chat'] = THREADS.includes(channel.type)
      ? { id, type: 'thread', parent: channel.parent_id }
      : { id, type: channel.type === DIRECT ? 'private' : 'group' };
    chats.set(id, chat);
    return chat;
  }

  async function take(message: APIMessage, isDirect: boolean, kept: Remembered, { receive }: Listening): Promise<void> {
    const { id, channel_id, author, content, mentions, attachments, type } = message;
    const isForUs = !author.bot && WRITTEN.includes(type) && (isDirect || mentions.some((one) => one.id === me));
    if (isForUs)
      await receive({
        ...{ id, chat: await chatOf(channel_id), user: userOf(author) },
        text: content.replace(new RegExp(`<@!?${me}>`, 'g'), '').trim(),
        attachments: attachments.map(({ filename, size, url }) => ({ name: filename, size, ref: url })),
      });
    if (isForUs || kept.last[channel_id]) kept.last[channel_id] = id;
  }

  async function catchUp(channel: string, kept: Remembered, listening: Listening): Promise<void> {
    const isDirect = (await chatOf(channel)).type === 'private';
    for (let pages = 0, found = PAGE; found === PAGE && pages < MOST_PAGES; pages++) {
      const query = new URLSearchParams({ after: kept.last[channel] ?? '', limit: String(PAGE) });
      const newestFirst = await call<APIMessage[]>('get', `/channels/${channel}/messages`, { query });
      for (const message of newestFirst.toReversed()) await take(message, isDirect, kept, listening);
      found = newestFirst.length;
    }
  }

  async function hear(
    { t: kind, d: data }: GatewayDispatchPayload,
    kept: Remembered,
    listening: Listening,
  ): Promise<void> {
    if (kind === 'MESSAGE_CREATE') await take(data, data.guild_id === undefined, kept, listening);
    if (kind === 'INTERACTION_CREATE' && data.type === BUTTON_PRESS) {
      const { id, token, channel, member, user, data: button } = data as APIMessageComponentInteraction;
      const presser = userOf((member?.user ?? user) as APIUser);
      await listening.receive({ id, chat: await chatOf(channel.id), user: presser, text: button.custom_id });
      call('post', `/interactions/${id}/${token}/callback`, { body: { type: UPDATE_LATER }, auth: false }).catch(
        () => {},
      );
    }
    for (const channel of kind === 'READY' ? Object.keys(kept.last) : [])
      await catchUp(channel, kept, listening).catch((error: unknown) => {
        if (!(error instanceof Refusal)) throw error;
        delete kept.last[channel];
      });
  }

  async function listen(listening: Listening): Promise<void> {
    const { memory, signal, onConnected } = listening;
    const kept = memory.read<Remembered>() ?? { last: {} };
    const ended = new AbortController();
    const over = AbortSignal.any([signal, ended.signal]);
    let [session, stored, isOpen] = [kept.session ?? null, Promise.resolve(), false];
    const manager = new WebSocketManager({
      ...{ token: BOT_TOKEN, intents: INTENTS, rest: rest.setToken(BOT_TOKEN), shardCount: 1 },
      // The library asks this before it connects again, which it would do twice a second for ever.
      retrieveSessionInfo: () => (over.aborted ? new Promise(() => {}) : session),
      updateSessionInfo(_, next) {
        session = next;
      },
    });
    // With this code, Discord keeps the session. A socket that is still opening cannot be closed safely.
    const close = (): unknown => isOpen && over.aborted && manager.destroy({ code: CloseCodes.Resuming });
    manager.on(WebSocketShardEvents.Hello, () => {
      isOpen = true;
      setImmediate(close);
    });
    manager.on(WebSocketShardEvents.Closed, () => {
      isOpen = false;
    });
    manager.on(WebSocketShardEvents.Error, (error) => ended.abort(error));
    manager.on(WebSocketShardEvents.SocketError, (error) => {
      // Its address may be what fails. A new session finds what was missed.
      memory.write({ last: kept.last });
      ended.abort(error);
    });
    manager.on(WebSocketShardEvents.Dispatch, (payload) => {
      const after = session && { ...session, sequence: payload.s };
      stored = stored.then(async () => {
        await hear(payload, kept, listening).catch((error: unknown) => {
          // A chat that has been deleted since.
          if (!(error instanceof Refusal)) throw error;
        });
        memory.write({ ...kept, session: after });
        if (payload.t === 'READY' || payload.t === 'RESUMED') onConnected();
      });
      stored.catch((error: unknown) => ended.abort(error));
    });
    manager.connect().catch((error: unknown) => ended.abort(error));
    if (!over.aborted) await once(over, 'abort');
    close();
    await stored;
    if (!signal.aborted) explain(ended.signal.reason);
  }

  return {
    limit: 2000,
    measure: (span) => markup(span).length,
    async identify() {
      const { id, username } = await call<APIUser>('get', '/users/@me');
      me = id;
      return `@${username}`;
    },
    listen,
    async send(chat, part, key) {
      const body = { ...render(part), ...onceOnly(key) };
      return (await call<APIMessage>('post', `/channels/${chat}/messages`, { body })).id;
    },
    edit: (chat, id, part) => call('patch', `/channels/${chat}/messages/${id}`, { body: render(part) }),
    sendFile: (chat, { name, text }, key) =>
      call('post', `/channels/${chat}/messages`, { body: onceOnly(key), files: [{ name, data: Buffer.from(text) }] }),
    download: ({ ref }, signal) => fetchOutbound(ref, { signal }),
  };
}
