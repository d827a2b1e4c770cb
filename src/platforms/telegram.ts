/** Telegram's Bot API, by long polling. Text goes with entities, so it has no markup to break. */
import type { Message, MessageEntity, Update, UserFromGetMe } from 'grammy/types';
import { Api, GrammyError, HttpError, InputFile } from 'grammy/web';
import { fetchOutbound } from '../base/http.js';
import type { Connection } from '../config/platforms.js';
import type { Span } from '../session/outbox.js';
import {
  type Adapter,
  type Incoming,
  isFinalStatus,
  type Part,
  piecesOf,
  REQUEST_TIMEOUT_MS,
  Refusal,
} from './adapter.js';

const POLL_SECONDS = 20;
/** Telegram drops the entities after the hundredth, so each is counted as this many characters. */
const ENTITY_SIZE = 42;
const MENTION_OR_COMMAND = /(@\w+|(?<![\w/<>:.])\/[a-z]\w*(?![\w/]))/i;
const ENTITY_TYPES = { bold: 'bold', code: 'code', block: 'pre' } as const;

/** Telegram finds these in any text but code. A tap on a command sends it, without the words after it. */
function withNothingActive(span: Span): Span[] {
  if (span.style === 'code' || span.style === 'block') return [span];
  return piecesOf(span.text, MENTION_OR_COMMAND).map(({ text, isMatch }) => ({
    text,
    style: isMatch ? 'code' : span.style,
  }));
}

function render({ spans, buttons }: Part): [string, Parameters<Api['editMessageText']>[3]] {
  const entities: MessageEntity[] = [];
  let text = '';
  for (const { style, language, text: piece } of spans.flatMap(withNothingActive)) {
    if (style !== 'plain')
      entities.push({
        type: ENTITY_TYPES[style],
        offset: text.length,
        length: piece.length,
        language,
      } as MessageEntity);
    text += piece;
  }
  const keys = buttons.map(({ label, text }) => ({ text: label, callback_data: text }));
  const reply_markup = {
    inline_keyboard:
      keys.length > 3 || buttons.some(({ label }) => label.length > 14) ? keys.map((key) => [key]) : [keys],
  };
  return [text, { entities, link_preview_options: { is_disabled: true }, ...(keys.length > 0 && { reply_markup }) }];
}

function chatOf({ chat, is_topic_message, message_thread_id }: Message): Incoming['chat'] {
  if (is_topic_message) return { id: `${chat.id}:${message_thread_id}`, type: 'thread', parent: String(chat.id) };
  return { id: String(chat.id), type: chat.type === 'private' ? 'private' : 'group' };
}

function placeOf(id: string): [string, { message_thread_id?: number }] {
  const [chat = '', thread] = id.split(':');
  return [chat, thread ? { message_thread_id: Number(thread) } : {}];
}

function incomingOf({ message, callback_query: press }: Update, me: UserFromGetMe): Incoming | undefined {
  const from = (press ?? message)?.from;
  // Whoever writes in the name of a group or a channel has no id of their own.
  if (!from || from.is_bot || message?.sender_chat) return undefined;
  const user = { id: String(from.id), name: from.username ? `@${from.username}` : from.first_name };
  if (press?.message && press.data)
    return { id: `press:${press.id}`, chat: chatOf(press.message as Message), user, text: press.data };
  if (!message) return undefined;
  const written = message.text ?? message.caption ?? '';
  const text = written.replace(new RegExp(`@${me.username}\\b`, 'gi'), '').trim();
  const { reply_to_message: parent } = message;
  const isReply = parent?.from?.id === me.id && !parent.forum_topic_created;
  if (message.chat.type !== 'private' && !isReply && text === written.trim()) return undefined;
  const { document, voice, audio, video, photo } = message;
  const file = document ?? voice ?? audio ?? video ?? photo?.at(-1);
  const name = document?.file_name ?? audio?.file_name ?? (voice ? 'voice.ogg' : photo ? 'photo.jpg' : 'file');
  return {
    ...{ id: `${message.chat.id}:${message.message_id}`, chat: chatOf(message), user },
    text: text.replace(/^\/start$/, '/help'),
    attachments: file ? [{ name, size: file.file_size, ref: file.file_id }] : [],
  };
}

/** grammY's own errors hide their cause, since that can hold the token. Ours are redacted before anyone sees them. */
function explain(error: unknown): never {
  if (error instanceof HttpError) throw error.error;
  if (!(error instanceof GrammyError)) throw error;
  const { error_code: status, description, parameters, method } = error;
  if (parameters.retry_after) throw new Refusal(description, 1000 * parameters.retry_after);
  if (status === 409) throw new Error(`Another program takes this bot's messages (${description}).`);
  if (status === 401 || (status === 404 && method === 'getMe')) throw new Error('Telegram refuses TELEGRAM_BOT_TOKEN.');
  throw isFinalStatus(status) ? new Refusal(description) : new Error(description);
}

export function openAdapter({ BOT_TOKEN, API_URL = 'https://api.telegram.org' }: Connection<'telegram'>): Adapter {
  const apiRoot = API_URL.replace(/\/+$/, '');
  const timeoutSeconds = POLL_SECONDS + REQUEST_TIMEOUT_MS / 1000;
  const api = new Api(BOT_TOKEN, { apiRoot, timeoutSeconds, fetch: fetchOutbound as never });
  let me: UserFromGetMe;
  return {
    limit: 4096,
    measure: (span) =>
      withNothingActive(span).reduce(
        (sum, { style, text }) => sum + text.length + (style === 'plain' ? 0 : ENTITY_SIZE),
        0,
      ),
    async identify() {
      me = await api.getMe().catch(explain);
      return `@${me.username}`;
    },
    async listen({ receive, onConnected, commands, signal }) {
      const menu = commands.map(({ name, does }) => ({ command: name, description: does.slice(0, 256) }));
      api.setMyCommands(menu).catch(() => {});
      // To ask with an offset is what acknowledges the updates before it.
      for (
        let [offset, timeout]: [number | undefined, number] = [undefined, 0];
        !signal.aborted;
        timeout = POLL_SECONDS
      ) {
        const wanted = { offset, timeout, allowed_updates: ['message', 'callback_query'] as const };
        const updates: Update[] = await api.getUpdates(wanted, signal as never).catch(explain);
        if (timeout === 0) onConnected();
        for (const update of updates) {
          const message = incomingOf(update, me);
          if (message) await receive(message);
          if (update.callback_query) api.answerCallbackQuery(update.callback_query.id).catch(() => {});
          offset = update.update_id + 1;
        }
      }
    },
    async send(id, part) {
      const [[chat, thread], [text, options]] = [placeOf(id), render(part)];
      return String((await api.sendMessage(chat, text, { ...options, ...thread }).catch(explain)).message_id);
    },
    async edit(id, message, part) {
      await api.editMessageText(placeOf(id)[0], Number(message), ...render(part)).catch(explain);
    },
    async sendFile(id, { name, text }) {
      const [chat, thread] = placeOf(id);
      await api.sendDocument(chat, new InputFile(Buffer.from(text), name), thread).catch(explain);
    },
    async download({ ref }, signal) {
      const { file_path } = await api.getFile(ref).catch(explain);
      return fetchOutbound(`${apiRoot}/file/bot${BOT_TOKEN}/${file_path}`, { signal });
    },
  };
}
