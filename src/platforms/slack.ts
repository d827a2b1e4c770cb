/** Slack, by Socket Mode. Text goes as rich text blocks, in which nothing is parsed. */
import { once } from 'node:events';
import { SocketModeClient } from '@slack/socket-mode';
import {
  type KnownBlock,
  type Logger,
  LogLevel,
  type RichTextBlockElement,
  type RichTextElement,
  WebAPIPlatformError,
  WebAPIRateLimitedError,
  WebAPIRequestError,
  WebClient,
} from '@slack/web-api';
import { fetchOutbound } from '../base/http.js';
import type { Connection } from '../config/platforms.js';
import type { Span } from '../session/outbox.js';
import {
  type Adapter,
  type Incoming,
  type Part,
  piecesOf,
  REQUEST_TIMEOUT_MS,
  Refusal,
  WEB_ADDRESS,
} from './adapter.js';

interface Posted {
  type: string;
  subtype?: string;
  channel: string;
  channel_type?: string;
  ts: string;
  thread_ts?: string;
  user?: string;
  bot_id?: string;
  text?: string;
  files?: { name?: string; size?: number; url_private_download?: string }[];
}

type Envelope = { envelope_id: string; ack(): Promise<void> } & (
  | { type: 'events_api'; body: { event?: Posted } }
  | {
      type: 'interactive';
      body: {
        user: { id: string; username?: string };
        channel?: { id: string };
        message?: Pick<Posted, 'ts' | 'thread_ts'>;
        actions?: { value?: string; action_ts: string }[];
      };
    }
  | {
      type: 'slash_commands';
      body: Record<'command' | 'text' | 'channel_id' | 'user_id' | 'user_name' | 'trigger_id', string>;
    }
);

const BAD_TOKEN = /^(invalid_auth|not_authed|account_inactive|token_(revoked|expired)|not_allowed_token_type)$/;
const PASSING = /^(ratelimited|rate_limited|internal_error|fatal_error|service_unavailable|request_timeout)$/;
const NOTIFICATION_CHARS = 150;
const ignore = (): void => {};
const SILENT: Logger = {
  ...{ debug: ignore, info: ignore, warn: ignore, error: ignore, setLevel: ignore, setName: ignore },
  getLevel: () => LogLevel.ERROR,
};

function elementsOf({ style, text }: Span): RichTextElement[] {
  if (style === 'code') return [{ type: 'text', text, style: { code: true } }];
  return piecesOf(text, WEB_ADDRESS).map((piece) => ({
    ...(piece.isMatch && URL.canParse(piece.text)
      ? { type: 'link', url: piece.text }
      : { type: 'text', text: piece.text }),
    ...(style === 'bold' && { style: { bold: true } }),
  }));
}

function render({ spans, buttons }: Part): { text: string; blocks: KnownBlock[]; parse: 'none' } {
  const elements: RichTextBlockElement[] = [];
  for (const span of spans) {
    const last = elements.at(-1);
    if (span.style === 'block')
      elements.push({ type: 'rich_text_preformatted', elements: [{ type: 'text', text: span.text }] });
    else if (last?.type === 'rich_text_section') last.elements.push(...elementsOf(span));
    else elements.push({ type: 'rich_text_section', elements: elementsOf(span) });
  }
  const actions = buttons.map(({ label, text: value }, at) => {
    return { type: 'button', action_id: `button-${at}`, value, text: { type: 'plain_text', text: label } } as const;
  });
  const start = spans
    .map(({ text }) => text)
    .join('')
    .slice(0, NOTIFICATION_CHARS);
  return {
    text: start.toWellFormed().replaceAll('&', '&amp;').replaceAll('<', '&lt;').replaceAll('>', '&gt;'),
    blocks: [
      { type: 'rich_text', elements },
      ...(actions.length > 0 ? [{ type: 'actions', elements: actions } as const] : []),
    ],
    parse: 'none',
  };
}

/** As it was typed. Slack wraps what looks like an address, and escapes three characters. */
function typed(text: string, me: string): string {
  return text
    .replace(new RegExp(`<@${me}(\\|[^>]*)?>`, 'g'), '')
    .replace(/<((?:https?|mailto):[^|>]*)(?:\|([^>]*))?>/g, (_, url: string, label?: string) =>
      label && !url.endsWith(label) ? `${label} (${url})` : (label ?? url),
    )
    .replaceAll('&lt;', '<')
    .replaceAll('&gt;', '>')
    .replaceAll('&amp;', '&')
    .trim();
}

function chatOf(channel: string, { ts, thread_ts }: Partial<Posted> = {}): Incoming['chat'] {
  if (thread_ts && thread_ts !== ts) return { id: `${channel}:${thread_ts}`, type: 'thread', parent: channel };
  return { id: channel, type: channel.startsWith('D') ? 'private' : 'group' };
}

function incomingOf(envelope: Envelope, me: string): Incoming | undefined {
  if (envelope.type === 'slash_commands') {
    const { command, text, channel_id, user_id: id, user_name: name, trigger_id } = envelope.body;
    const line = command === '/hermes' ? `/${text.trim().replace(/^\//, '') || 'help'}` : `${command} ${text}`;
    return { id: trigger_id, chat: chatOf(channel_id), user: { id, name }, text: typed(line, me) };
  }
  if (envelope.type === 'interactive') {
    const { user, channel, message, actions: [action] = [] } = envelope.body;
    if (!channel || !action?.value) return undefined;
    const who = { id: user.id, name: user.username ?? user.id };
    return { id: `${user.id}:${action.action_ts}`, chat: chatOf(channel.id, message), user: who, text: action.value };
  }
  const posted = envelope.body?.event;
  if (!posted?.user || posted.bot_id || !/^(file_share|thread_broadcast|)$/.test(posted.subtype ?? ''))
    return undefined;
  const { type, channel, channel_type, ts, user, text = '', files = [] } = posted;
  if (type !== 'app_mention' && !(type === 'message' && channel_type === 'im')) return undefined;
  return {
    ...{ id: `${channel}:${ts}`, chat: chatOf(channel, posted), user: { id: user, name: user }, text: typed(text, me) },
    attachments: files.map(({ name = 'file', size, url_private_download: ref = '' }) => ({ name, size, ref })),
  };
}

function explain(error: unknown, token = 'SLACK_BOT_TOKEN'): never {
  if (error instanceof WebAPIRateLimitedError) throw new Refusal('Slack asks for a pause.', 1000 * error.retryAfter);
  if (error instanceof WebAPIRequestError) throw error.original;
  if (!(error instanceof WebAPIPlatformError)) throw error ?? new Error('Slack closed the connection.');
  const { error: code } = error.data;
  if (BAD_TOKEN.test(code)) throw new Error(`Slack refuses ${token} (${code}).`);
  throw PASSING.test(code) ? new Error(`Slack says ${code}.`) : new Refusal(`Slack says ${code}.`);
}

export function openAdapter({ BOT_TOKEN, APP_TOKEN, API_URL = 'https://slack.com/api' }: Connection<'slack'>): Adapter {
  const clientOptions = {
    ...{ slackApiUrl: API_URL, fetch: fetchOutbound, timeout: REQUEST_TIMEOUT_MS },
    ...{ retryConfig: { retries: 0 }, rejectRateLimitedCalls: true },
  };
  const web = new WebClient(BOT_TOKEN, { ...clientOptions, logger: SILENT });
  let me = '';
  const placeOf = async (id: string): Promise<{ channel: string; thread_ts?: string }> => {
    const [channel = '', thread_ts] = id.split(':');
    if (!/^[UW]/.test(channel)) return { channel, thread_ts };
    return { channel: (await web.conversations.open({ users: channel }).catch(explain)).channel?.id ?? channel };
  };
  return {
    limit: 3500,
    measure: ({ text }) => text.length,
    async identify() {
      const { user_id = '', user } = await web.auth.test().catch(explain);
      me = user_id;
      return `@${user}`;
    },
    async listen({ receive, onConnected, signal }) {
      const options = { appToken: APP_TOKEN, autoReconnectEnabled: false, logger: SILENT, clientPingTimeout: 20_000 };
      const socket = new SocketModeClient({ ...options, clientOptions });
      const ended = new AbortController();
      const over = AbortSignal.any([signal, ended.signal]);
      let stored = Promise.resolve();
      socket.on('slack_event', (envelope: Envelope) => {
        stored = stored.then(async () => {
          const message = incomingOf(envelope, me);
          if (message) await receive(message);
          await envelope.ack().catch(ignore);
        });
        stored.catch(() => ended.abort());
      });
      socket.on('disconnected', () => ended.abort());
      const disconnect = (): void => void socket.disconnect();
      signal.addEventListener('abort', disconnect);
      try {
        await socket.start().catch((error: unknown) => explain(error, 'SLACK_APP_TOKEN'));
        onConnected();
        if (!over.aborted) await once(over, 'abort');
        await stored;
      } finally {
        signal.removeEventListener('abort', disconnect);
        disconnect();
      }
    },
    async send(id, part) {
      const message = {
        ...(await placeOf(id)),
        ...render(part),
        mrkdwn: false,
        unfurl_links: false,
        unfurl_media: false,
      };
      return (await web.chat.postMessage(message).catch(explain)).ts ?? '';
    },
    async edit(id, ts, part) {
      await web.chat.update({ channel: (await placeOf(id)).channel, ts, ...render(part) }).catch(explain);
    },
    async sendFile(id, { name, text }) {
      const { channel: channel_id, thread_ts } = await placeOf(id);
      const file = { channel_id, filename: name, file: Buffer.from(text) };
      await web.filesUploadV2(thread_ts ? { ...file, thread_ts } : file).catch(explain);
    },
    async download({ ref }, signal) {
      const origin = URL.canParse(ref) ? new URL(ref).origin : '';
      // The token goes to no other host.
      if (origin !== 'https://files.slack.com' && origin !== new URL(API_URL).origin)
        throw new Error('Slack does not hold it');
      return fetchOutbound(ref, { headers: { authorization: `Bearer ${BOT_TOKEN}` }, signal });
    },
  };
}
