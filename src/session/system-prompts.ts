/** A conversation keeps its system prompt byte for byte, in whatever process it goes on, so that providers can cache it. */
import type { Sql } from './sql.js';

/** `basis` holds the few facts whose change does call for a new one. */
export function storedPrompt(sql: Sql, thread: string, basis: string): string | undefined {
  return sql.get<{ text: string }>('SELECT text FROM system_prompts WHERE thread = ? AND basis = ?', thread, basis)
    ?.text;
}

export const promptOfThread = (sql: Sql, thread: string): string | undefined =>
  sql.get<{ text: string }>('SELECT text FROM system_prompts WHERE thread = ?', thread)?.text;

export function storePrompt(sql: Sql, thread: string, basis: string, text: string): void {
  sql.run('INSERT OR REPLACE INTO system_prompts (thread, basis, text) VALUES (?, ?, ?)', thread, basis, text);
}

export function copyPrompt(sql: Sql, from: string, to: string): void {
  sql.run('INSERT INTO system_prompts SELECT ?, basis, text FROM system_prompts WHERE thread = ?', to, from);
}
