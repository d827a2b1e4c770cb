/**
 * The turn queue. A prompt is `queued`, then `running`, then `ended`; or before it starts it is `cancelled`, or
 * `steered` into the turn before it. A running
 * turn whose process dies becomes `unknown`: it is never run again, and nothing behind it runs until it is `discarded`.
 */
import type { TurnResult } from '../agent/options.js';
import { markLost, type Owned } from './owners.js';
import type { Sql } from './sql.js';

export interface Turn extends Owned {
  thread: string;
  /** Chosen by whoever sent it, who may send it again without its being queued twice. */
  key: string;
  prompt: string;
  status: 'queued' | 'running' | 'unknown' | 'ended' | 'cancelled' | 'steered' | 'discarded';
  /** The token that marks the processes which it started. */
  marker: string | null;
  /** JSON: a `TurnOutcome`. */
  result: string | null;
}

export interface TurnOutcome extends TurnResult {
  session_id: string;
}

const OPEN = "status IN ('queued', 'running', 'unknown')";
const IS_QUEUED = "thread = ? AND key = ? AND status = 'queued'";

/** A queued turn is known by its key, since its id is its place and may change. */
type Named = Pick<Turn, 'thread' | 'key'>;

export function turnByKey(sql: Sql, thread: string, key: string): Turn | undefined {
  return sql.get('SELECT * FROM turns WHERE thread = ? AND key = ?', thread, key);
}

export function addTurn(sql: Sql, thread: string, key: string, prompt: string): Turn {
  const text = 'INSERT INTO turns (thread, key, prompt, created_at) VALUES (?, ?, ?, ?) ON CONFLICT DO NOTHING';
  sql.run(text, thread, key, prompt, Date.now());
  return turnByKey(sql, thread, key) as Turn;
}

/** In order. Only the first can be running or unknown. */
export function openTurns(sql: Sql, thread: string): Turn[] {
  return sql.all(`SELECT * FROM turns WHERE thread = ? AND ${OPEN} ORDER BY id`, thread);
}

/** Threads with a turn that is queued or running, or with a goal, loop or heartbeat. */
export function busyThreads(sql: Sql): string[] {
  const text = `SELECT thread FROM turns WHERE ${OPEN} AND status != 'unknown' UNION SELECT thread FROM standing_prompts`;
  return sql.all<{ thread: string }>(text).map(({ thread }) => thread);
}

/** Takes the first turn if it is free to run. */
export function claimTurn(sql: Sql, thread: string, owner: string, marker: string | null): Turn | undefined {
  return sql.atomically(() => {
    const next = sql.get<Turn>(`SELECT * FROM turns WHERE thread = ? AND ${OPEN} ORDER BY id LIMIT 1`, thread);
    if (next?.status !== 'queued') return undefined;
    const text = "UPDATE turns SET status = 'running', owner = ?, marker = ?, seen_at = ? WHERE id = ? RETURNING *";
    return sql.get<Turn>(text, owner, marker, Date.now(), next.id);
  });
}

export function endTurn(sql: Sql, id: number, outcome: TurnOutcome): void {
  sql.run("UPDATE turns SET status = 'ended', result = ? WHERE id = ?", JSON.stringify(outcome), id);
}

/** False if it has started. */
export function cancelTurn(sql: Sql, { thread, key }: Named): boolean {
  return sql.run(`UPDATE turns SET status = 'cancelled' WHERE ${IS_QUEUED}`, thread, key) > 0;
}

/** Takes it out of the queue, for the running turn to read. */
export function steerTurn(sql: Sql, { thread, key }: Named): Turn | undefined {
  return sql.get(`UPDATE turns SET status = 'steered' WHERE ${IS_QUEUED} RETURNING *`, thread, key);
}

export function rewordTurn(sql: Sql, { thread, key }: Named, prompt: string): boolean {
  return sql.run(`UPDATE turns SET prompt = ? WHERE ${IS_QUEUED}`, prompt, thread, key) > 0;
}

/** Puts it in the place of the turn with the key `to`, by dealing the queue's ids out anew. False if either has started. */
export function moveTurn(sql: Sql, { thread, key }: Named, to: string): boolean {
  return sql.atomically(() => {
    const queued = openTurns(sql, thread).filter(({ status }) => status === 'queued');
    const keys = queued.map((turn) => turn.key);
    const [from, place] = [keys.indexOf(key), keys.indexOf(to)];
    if (from < 0 || place < 0) return false;
    sql.run("UPDATE turns SET id = -id WHERE thread = ? AND status = 'queued'", thread);
    for (const [at, one] of keys.toSpliced(from, 1).toSpliced(place, 0, key).entries())
      sql.run(`UPDATE turns SET id = ? WHERE ${IS_QUEUED}`, queued[at]?.id ?? 0, thread, one);
    return true;
  });
}

export function discardUnknownTurn(sql: Sql, thread: string): Turn | undefined {
  return sql.get("UPDATE turns SET status = 'discarded' WHERE thread = ? AND status = 'unknown' RETURNING *", thread);
}

export const lastTurnId = (sql: Sql): number =>
  sql.get<{ id: number | null }>('SELECT max(id) AS id FROM turns')?.id ?? 0;

export function turnsAfter(sql: Sql, thread: string, id: number): Turn[] {
  return sql.all('SELECT * FROM turns WHERE thread = ? AND id > ? ORDER BY id', thread, id);
}

/**
 * Queues again the prompts that a dead process had taken but not yet put in the transcript, so that no model can have
 * heard them: the unknown turn's, and those that were steered into it. Returns whether the turn's own was one.
 */
export function requeueUnheard(sql: Sql, { thread, id }: Turn): boolean {
  return sql
    .all<Pick<Turn, 'id'>>(
      `UPDATE turns SET status = 'queued' WHERE thread = @thread AND id >= @id AND status IN ('unknown', 'steered')
         AND NOT EXISTS (
           SELECT 1 FROM messages JOIN sessions ON sessions.id = session_id
           WHERE sessions.thread = @thread AND role = 'user' AND messages.created_at >= turns.created_at
             AND instr(content, turns.prompt) > 0)
       RETURNING id`,
      { thread, id },
    )
    .some((turn) => turn.id === id);
}

export function markLostTurns(sql: Sql, thread: string): Promise<Turn[]> {
  return markLost(
    sql,
    'turns',
    openTurns(sql, thread).filter(({ status }) => status === 'running'),
  );
}
