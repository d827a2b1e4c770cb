/** Chat messages, from before they are acknowledged until they have been dealt with. Then only the id is kept. */
import type { Target } from '../config/platforms.js';
import type { Sql } from './sql.js';

export interface Attachment {
  name: string;
  /** In bytes, if the platform says. */
  size?: number;
  /** What its adapter needs to download it. */
  ref: string;
}

export interface ReceivedMessage extends Target {
  id: number;
  user_id: string;
  text: string;
  attachments: Attachment[];
  /** `started` is for a command, which is never run twice. */
  status: 'new' | 'started';
}

type Row = Omit<ReceivedMessage, 'attachments'> & { attachments: string };

const fromRow = (row: Row): ReceivedMessage => ({ ...row, attachments: JSON.parse(row.attachments) });

/** `undefined` if the platform has delivered it before. */
export function storeMessage(
  sql: Sql,
  message: Omit<ReceivedMessage, 'id' | 'status'> & { event_id: string },
): ReceivedMessage | undefined {
  const row = sql.get<Row>(
    `INSERT INTO inbox (platform, chat_id, event_id, user_id, text, attachments, received_at)
     VALUES (@platform, @chat_id, @event_id, @user_id, @text, @attachments, @now) ON CONFLICT DO NOTHING RETURNING *`,
    { ...message, attachments: JSON.stringify(message.attachments), now: Date.now() },
  );
  return row && fromRow(row);
}

export const unfinishedMessages = (sql: Sql): ReceivedMessage[] =>
  sql.all<Row>("SELECT * FROM inbox WHERE status != 'done' ORDER BY id").map(fromRow);

export function markStarted(sql: Sql, id: number): void {
  sql.run("UPDATE inbox SET status = 'started' WHERE id = ?", id);
}

export function markDone(sql: Sql, id: number): void {
  sql.run("UPDATE inbox SET status = 'done', text = '', attachments = '[]' WHERE id = ?", id);
}

export function forgetMessagesBefore(sql: Sql, time: number): void {
  sql.run("DELETE FROM inbox WHERE status = 'done' AND received_at < ?", time);
}
