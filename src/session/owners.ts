/** A running turn or job names the process that runs it, so that any other can tell when that has died. */
import { MINUTE_MS } from '../base/text.js';
import { formatIdentity, liveness, ownIdentity, parseIdentity } from '../process/identity.js';
import type { Sql } from './sql.js';

type Table = 'turns' | 'job_runs';

export interface Owned {
  id: number;
  owner: string | null;
  seen_at: number | null;
}

const HEARTBEAT_MS = 15_000;
const SILENCE_MS = 2 * MINUTE_MS;

export const ownerName = async (): Promise<string> => formatIdentity(await ownIdentity());

/** For the sake of processes in other containers, which cannot see this one. Returns a function that stops it. */
export function keepSeen(sql: Sql, table: Table, id: number): () => void {
  const timer = setInterval(() => {
    try {
      sql.run(`UPDATE ${table} SET seen_at = ? WHERE id = ?`, Date.now(), id);
    } catch {
      // The next beat tries again.
    }
  }, HEARTBEAT_MS).unref();
  return () => clearInterval(timer);
}

/** Marks as `unknown` those of the running rows whose owner is gone, and returns them. */
export async function markLost<T extends Owned>(sql: Sql, table: Table, running: readonly T[]): Promise<T[]> {
  const lost: T[] = [];
  for (const row of running) {
    const owner = parseIdentity(row.owner ?? '');
    const state = owner ? await liveness(owner) : 'elsewhere';
    const gone = state === 'dead' || (state === 'elsewhere' && Date.now() - (row.seen_at ?? 0) > SILENCE_MS);
    if (gone && sql.run(`UPDATE ${table} SET status = 'unknown' WHERE id = ? AND status = 'running'`, row.id))
      lost.push(row);
  }
  return lost;
}
