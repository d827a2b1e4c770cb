/**
 * Prompts that a session gives itself whenever its queue is empty:
 * a `goal` turn after turn, a `loop` at an interval, and a `heartbeat` once it has been idle for an interval.
 */
import { randomHex } from '../base/files.js';
import type { Sql } from './sql.js';
import { addTurn, openTurns, type Turn, type TurnOutcome } from './turns.js';

export const STANDING_KINDS = ['goal', 'loop', 'heartbeat'] as const;

export interface Standing {
  kind: (typeof STANDING_KINDS)[number];
  text: string;
  every_ms: number;
  next_at: number;
  turns_left: number | null;
}

const GOAL_DONE = 'GOAL_COMPLETE';

export function standingOf(sql: Sql, thread: string): Standing[] {
  return sql.all(
    'SELECT kind, text, every_ms, next_at, turns_left FROM standing_prompts WHERE thread = ? ORDER BY next_at',
    thread,
  );
}

export function setStanding(
  sql: Sql,
  thread: string,
  kind: Standing['kind'],
  text: string,
  { everyMs = 0, turns = 20 },
): void {
  const first = Date.now() + (kind === 'heartbeat' ? everyMs : 0);
  const values = [thread, kind, text, everyMs, first, kind === 'goal' ? turns : null];
  sql.run('INSERT OR REPLACE INTO standing_prompts VALUES (?, ?, ?, ?, ?, ?)', ...values);
}

export function clearStanding(sql: Sql, thread: string, kind: Standing['kind']): boolean {
  return sql.run('DELETE FROM standing_prompts WHERE thread = ? AND kind = ?', thread, kind) > 0;
}

/** Queues one that is due, if nothing else is queued. */
export function queueStanding(sql: Sql, thread: string): Turn | undefined {
  return sql.atomically(() => {
    const due = standingOf(sql, thread).find(({ next_at }) => next_at <= Date.now());
    if (!due || openTurns(sql, thread).length > 0) return undefined;
    const text = 'UPDATE standing_prompts SET next_at = ?, turns_left = turns_left - 1 WHERE thread = ? AND kind = ?';
    sql.run(text, Date.now() + due.every_ms, thread, due.kind);
    const goal = `Work towards this goal. Once it is met and checked, end your answer with the line ${GOAL_DONE}.\n\n`;
    return addTurn(sql, thread, `${due.kind}-${randomHex(12)}`, (due.kind === 'goal' ? goal : '') + due.text);
  });
}

/** Call after each turn. Returns why the goal has ended, if it has. */
export function advanceStanding(sql: Sql, { thread, key }: Turn, { status, answer }: TurnOutcome): string | undefined {
  sql.run(
    "UPDATE standing_prompts SET next_at = ? + every_ms WHERE thread = ? AND kind = 'heartbeat'",
    Date.now(),
    thread,
  );
  const goal = key.startsWith('goal-') ? standingOf(sql, thread).find(({ kind }) => kind === 'goal') : undefined;
  if (!goal) return undefined;
  let why: string | undefined;
  if (answer.trimEnd().split('\n').at(-1)?.includes(GOAL_DONE)) why = 'The goal is met.';
  else if (status === 'failed') why = 'The goal was dropped, because its turn failed.';
  else if (Number(goal.turns_left) <= 0) why = 'The goal was dropped: it has had all its turns.';
  if (why) clearStanding(sql, thread, 'goal');
  return why;
}
