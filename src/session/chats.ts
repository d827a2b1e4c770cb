/** The chats of the messaging platforms, and the sessions whose replies go to them. */

import type { Target } from '../config/platforms.js';
import type { BusyMode } from '../config/settings.js';
import type { Sql } from './sql.js';

export const CHAT_TYPES = ['private', 'group', 'thread'] as const;

export interface ChatAddress extends Target {
  /** A thread's id is part of its `chat_id`. */
  chat_type: (typeof CHAT_TYPES)[number];
}

export interface StoredChat extends ChatAddress {
  repo: string | null;
  busy_mode: BusyMode | null;
}

/**
 * A chat's messages go to its newest session that is `own` or `handed` over from a terminal. One that is `aside` is a
 * background task or an earlier conversation: it gets no message, but the chat still hears of its turns.
 */
export interface ChatSession extends Target {
  thread: string;
  role: 'own' | 'handed' | 'aside';
  /** The id of the last turn whose end the chat has been told of. */
  told: number;
}

const sessionKey = ({ platform, chat_type, chat_id }: ChatAddress): string =>
  `agent:main:${platform}:${chat_type}:${chat_id}`;

const IS_CHAT = 'platform = @platform AND chat_id = @chat_id';

export const findChat = (sql: Sql, chat: Target): StoredChat | undefined =>
  sql.get(`SELECT * FROM chats WHERE ${IS_CHAT}`, chat);

/** A new thread starts with the repository of the chat that it is in. */
export function noteChat(sql: Sql, chat: ChatAddress, parent?: string): void {
  sql.run(
    `INSERT INTO chats (platform, chat_id, chat_type, repo)
     VALUES (@platform, @chat_id, @chat_type, (SELECT repo FROM chats WHERE platform = @platform AND chat_id = @parent))
     ON CONFLICT DO UPDATE SET chat_type = @chat_type`,
    { ...chat, parent: parent ?? null },
  );
}

export function saveChat(sql: Sql, chat: StoredChat): void {
  sql.run(`UPDATE chats SET repo = @repo, busy_mode = @busy_mode WHERE ${IS_CHAT}`, chat);
}

export const currentSessionOf = (sql: Sql, chat: Target): ChatSession | undefined =>
  sql.get(`SELECT * FROM chat_sessions WHERE ${IS_CHAT} AND role != 'aside' ORDER BY id DESC LIMIT 1`, chat);

export const chatSessionOf = (sql: Sql, thread: string): ChatSession | undefined =>
  sql.get('SELECT * FROM chat_sessions WHERE thread = ?', thread);

export const sessionsOf = (sql: Sql, chat: Target): ChatSession[] =>
  sql.all(`SELECT * FROM chat_sessions WHERE ${IS_CHAT}`, chat);

/** Of the turn that a message of the inbox becomes. */
export const keyOfMessage = (id: number): string => `chat-${id}`;

/** A chat hears of its own prompts, goals and loops, and not of what is sent from elsewhere, unless it was handed the session. */
export const isTurnOfChat = ({ role }: ChatSession, key: string): boolean =>
  role === 'handed' || /^(chat|goal|loop|heartbeat)-/.test(key);

/** `null` unless the session is in a chat. */
export function sessionKeyOf(sql: Sql, thread: string): string | null {
  const text = 'SELECT * FROM chat_sessions JOIN chats USING (platform, chat_id) WHERE thread = ?';
  const chat = sql.get<ChatAddress>(text, thread);
  return chat ? sessionKey(chat) : null;
}

/** The chat hears of the turns that are open now, and of all later ones. */
export function joinChat(sql: Sql, chat: Target, thread: string, role: ChatSession['role']): void {
  sql.atomically(() => {
    sql.run("INSERT OR IGNORE INTO chats (platform, chat_id, chat_type) VALUES (@platform, @chat_id, 'private')", chat);
    sql.run(
      `INSERT OR REPLACE INTO chat_sessions (platform, chat_id, thread, role, told)
       SELECT @platform, @chat_id, @thread, @role,
         coalesce(min(id) FILTER (WHERE status IN ('queued', 'running', 'unknown')) - 1, max(id), 0)
       FROM turns WHERE thread = @thread`,
      { ...chat, thread, role },
    );
  });
}

/** Ends a hand-off, after which the chat is back in the conversation that it had before. */
export const takeBack = (sql: Sql, thread: string): Target | undefined =>
  sql.get("DELETE FROM chat_sessions WHERE thread = ? AND role = 'handed' RETURNING platform, chat_id", thread);

/** The chat's next message starts a new session. */
export function setSessionsAside(sql: Sql, chat: Target): void {
  sql.run(`UPDATE chat_sessions SET role = 'aside' WHERE ${IS_CHAT} AND role != 'aside'`, chat);
}

export function returnTo(sql: Sql, thread: string): void {
  sql.run("UPDATE chat_sessions SET role = 'own' WHERE thread = ?", thread);
}

export function markTold(sql: Sql, thread: string, turn: number): void {
  sql.run('UPDATE chat_sessions SET told = ? WHERE thread = ?', turn, thread);
}

export function threadsWithUntoldTurns(sql: Sql): string[] {
  const text = `SELECT thread FROM chat_sessions AS c
    WHERE EXISTS (SELECT 1 FROM turns WHERE thread = c.thread AND id > c.told)`;
  return sql.all<{ thread: string }>(text).map(({ thread }) => thread);
}

export function hasTurnWithKey(sql: Sql, chat: Target, key: string): boolean {
  const text = `SELECT 1 FROM chat_sessions JOIN turns USING (thread) WHERE ${IS_CHAT} AND key = @key`;
  return sql.get(text, { ...chat, key }) !== undefined;
}
