/** What is to be said in chats. Any process may add to it, and the gateway sends it, in order within each chat. */
import type { Platform, Target } from '../config/platforms.js';
import { type Redact, redactAll } from '../process/secrets.js';
import type { Sql } from './sql.js';

/** Its text is never markup. A `block` is code on lines of its own. */
export interface Span {
  style: 'plain' | 'bold' | 'code' | 'block';
  text: string;
  language?: string;
}

/** Telegram's limit for a button's `text`. */
export const BUTTON_BYTES = 64;

/** To press it is to send its `text`. */
export interface Button {
  label: string;
  text: string;
}

/** Its parts are shown in this order. */
export interface Outgoing {
  spans?: Span[];
  markdown?: string;
  /** One short line. Only this and the buttons can be changed in a message that had to be split. */
  footer?: string;
  buttons?: Button[];
  file?: { name: string; text: string };
}

export const plain = (text: string): Span => ({ style: 'plain', text });
export const bold = (text: string): Span => ({ style: 'bold', text });
export const block = (text: string): Span => ({ style: 'block', text });

export interface WaitingMessage extends Target {
  id: number;
  slot: string | null;
  /** JSON: an `Outgoing`. */
  body: string;
  sent_parts: number;
  /** The platform's, for the last part of its text. */
  message_id: string | null;
  attempts: number;
  created_at: number;
}

/** A message with the `slot` of an earlier one in that chat replaces it, also after it was sent. */
export function post(sql: Sql, { platform, chat_id }: Target, message: Outgoing, redact: Redact, slot?: string): void {
  sql.run(
    `INSERT INTO outbox (platform, chat_id, slot, body, created_at) VALUES (@platform, @chat_id, @slot, @body, @now)
     ON CONFLICT DO UPDATE SET body = @body, status = 'waiting' WHERE body != @body`,
    { platform, chat_id, slot: slot ?? null, body: JSON.stringify(redactAll(message, redact)), now: Date.now() },
  );
}

export const inSlot = (sql: Sql, chat: Target, slot: string): WaitingMessage | undefined =>
  sql.get('SELECT * FROM outbox WHERE platform = @platform AND chat_id = @chat_id AND slot = @slot', { ...chat, slot });

/** The first message of each chat, unless that has to wait. */
export function dueMessages(sql: Sql, platform: Platform): WaitingMessage[] {
  return sql.all(
    `SELECT * FROM outbox WHERE next_at <= ?
       AND id IN (SELECT min(id) FROM outbox WHERE status = 'waiting' AND platform = ? GROUP BY chat_id)`,
    ...[Date.now(), platform],
  );
}

export function notePartSent(sql: Sql, { id, sent_parts, message_id }: WaitingMessage): void {
  sql.run('UPDATE outbox SET sent_parts = ?, message_id = ?, attempts = 0 WHERE id = ?', sent_parts, message_id, id);
}

/** One that was replaced while it was being sent stays waiting. */
export function markSent(sql: Sql, { id, slot, body }: WaitingMessage): void {
  if (slot === null) sql.run('DELETE FROM outbox WHERE id = ?', id);
  else sql.run("UPDATE outbox SET status = 'sent', attempts = 0, error = NULL WHERE id = ? AND body = ?", id, body);
}

/** With no time to try again, it has failed for good. It is still kept. */
export function markUnsent(sql: Sql, id: number, error: string, retryAt?: number): void {
  const text = 'UPDATE outbox SET status = ?, error = ?, next_at = ?, attempts = attempts + 1 WHERE id = ?';
  sql.run(text, retryAt === undefined ? 'failed' : 'waiting', error, retryAt ?? 0, id);
}

export interface OutboxState {
  waiting: number;
  /** The platform refused them for good. */
  failed: number;
  last_error: string | null;
}

export function outboxState(sql: Sql, platform: Platform): OutboxState {
  return sql.get(
    `SELECT total(status = 'waiting') AS waiting, total(status = 'failed') AS failed,
       (SELECT error FROM outbox WHERE platform = @platform AND error IS NOT NULL ORDER BY id DESC LIMIT 1) AS last_error
     FROM outbox WHERE platform = @platform`,
    { platform },
  ) as OutboxState;
}

export function forgetSentBefore(sql: Sql, time: number): void {
  sql.run("DELETE FROM outbox WHERE status != 'waiting' AND created_at < ?", time);
}
