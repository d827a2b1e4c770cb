/** Counts for people to read, made without loading a conversation. */

import type { TokenCounts } from '../agent/messages.js';
import type { Settings } from '../config/settings.js';
import type { Session, SessionStore } from './store.js';

export interface Totals extends TokenCounts {
  cost: number | null;
  started_at: number;
}

/** Over all its parts. */
export function totalsOf(store: SessionStore, thread: string): Totals {
  return store.get(
    `SELECT total(input_tokens) AS input_tokens, total(output_tokens) AS output_tokens, total(total_tokens) AS total_tokens,
       total(cached_tokens) AS cached_tokens, sum(cost) AS cost, min(started_at) AS started_at FROM sessions WHERE thread = ?`,
    thread,
  ) as Totals;
}

export type Makeup = Record<'user' | 'assistant' | 'tool', { messages: number; tokens: number }>;

/** The tokens are estimates, at four bytes each. */
export function makeupOf(store: SessionStore, id: string): Makeup {
  const rows = store.all<{ role: keyof Makeup; messages: number; bytes: number }>(
    `SELECT role, count(*) AS messages, total(octet_length(content)) + total(octet_length(tool_calls)) AS bytes
     FROM messages WHERE session_id = ? GROUP BY role`,
    id,
  );
  const of = (role: keyof Makeup): Makeup['user'] => {
    const { messages = 0, bytes = 0 } = rows.find((row) => row.role === role) ?? {};
    return { messages, tokens: Math.ceil(bytes / 4) };
  };
  return { user: of('user'), assistant: of('assistant'), tool: of('tool') };
}

/** What the user has typed in any interactive session, oldest first. */
export function recentPrompts(store: SessionStore): string[] {
  const rows = store.all<{ prompt: string }>(
    `SELECT prompt FROM (SELECT * FROM turns ORDER BY id DESC LIMIT 1000) t JOIN sessions s ON s.id = t.thread
     WHERE source = 'interactive' AND key NOT LIKE '%-%' AND octet_length(prompt) < 10000 ORDER BY t.id DESC LIMIT 100`,
  );
  return rows.map(({ prompt }) => prompt).reverse();
}

const DEFAULT_CONTEXT = 128_000;

const contextKey = ({ provider, model }: Pick<Session, 'provider' | 'model'>): string => `context ${provider} ${model}`;

/** In tokens: the setting, or what a turn last learnt of the session's model. */
export function contextOf(store: SessionStore, session: Session, { model }: Settings): number {
  return model.contextLength ?? store.recall<number>(contextKey(session)) ?? DEFAULT_CONTEXT;
}

export function rememberContext(store: SessionStore, session: Session, tokens: number): void {
  if (store.recall(contextKey(session)) !== tokens) store.remember(contextKey(session), tokens);
}
