/** A stranger gets a code, and may use the bot once its owner has approved that code. */
import { randomInt } from 'node:crypto';
import { HermesError } from '../base/errors.js';
import { HOUR_MS, MINUTE_MS, printableLine } from '../base/text.js';
import type { Platform, Target } from '../config/platforms.js';
import type { Sql } from './sql.js';

export interface Pairing extends Target {
  user_id: string;
  user_name: string;
  /** `null` once it is approved. */
  code: string | null;
  asked_at: number;
  approved_at: number | null;
}

/** Without 0, O, 1 and I. */
const ALPHABET = 'ABCDEFGHJKLMNPQRSTUVWXYZ23456789';
const CODE_LENGTH = 8;
export const CODE_LIFE_MS = HOUR_MS;
const ASK_EVERY_MS = 10 * MINUTE_MS;
const MOST_PENDING = 10;

function dropExpired(sql: Sql): void {
  sql.run('DELETE FROM pairings WHERE approved_at IS NULL AND asked_at < ?', Date.now() - CODE_LIFE_MS);
}

export function isPaired(sql: Sql, platform: Platform, user: string): boolean {
  const text = 'SELECT 1 FROM pairings WHERE platform = ? AND user_id = ? AND approved_at IS NOT NULL';
  return sql.get(text, platform, user) !== undefined;
}

/** `undefined` if this user has asked too lately, or too many are waiting. A code that is still good is given again. */
export function requestCode(
  sql: Sql,
  asker: Pick<Pairing, keyof Target | 'user_id' | 'user_name'>,
): string | undefined {
  dropExpired(sql);
  const pending = sql.all<Pairing & { told_at: number }>(
    'SELECT * FROM pairings WHERE platform = ? AND approved_at IS NULL',
    asker.platform,
  );
  const earlier = pending.find(({ user_id }) => user_id === asker.user_id);
  if (earlier ? Date.now() - earlier.told_at < ASK_EVERY_MS : pending.length >= MOST_PENDING) return undefined;
  const code =
    earlier?.code ?? Array.from({ length: CODE_LENGTH }, () => ALPHABET[randomInt(ALPHABET.length)]).join('');
  sql.run(
    `INSERT INTO pairings (platform, user_id, user_name, chat_id, code, asked_at, told_at)
     VALUES (@platform, @user_id, @user_name, @chat_id, @code, @now, @now) ON CONFLICT DO UPDATE SET told_at = @now`,
    { ...asker, user_name: printableLine(asker.user_name.slice(0, 64)), code, now: Date.now() },
  );
  return code;
}

export function allPairings(sql: Sql): Pairing[] {
  const text = 'SELECT * FROM pairings WHERE approved_at IS NOT NULL OR asked_at >= ? ORDER BY asked_at';
  return sql.all(text, Date.now() - CODE_LIFE_MS);
}

export function approveCode(sql: Sql, code: string, platform?: Platform): Pairing {
  dropExpired(sql);
  const approved = sql.get<Pairing>(
    `UPDATE pairings SET code = NULL, approved_at = ? WHERE code = ? AND platform = coalesce(?, platform) RETURNING *`,
    ...[Date.now(), code.trim().toUpperCase(), platform ?? null],
  );
  if (approved) return approved;
  throw new HermesError('not-found', `Nobody is waiting with the code "${code.slice(0, 20)}".`, {
    hint: 'A code is good for an hour. See `hermes pairing list`.',
  });
}

/** Also withdraws a code. */
export function revokePairing(sql: Sql, platform: Platform, user: string): Pairing | undefined {
  return sql.get('DELETE FROM pairings WHERE platform = ? AND user_id = ? RETURNING *', platform, user);
}
