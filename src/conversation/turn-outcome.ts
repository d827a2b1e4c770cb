/** What the sender of a prompt is told of its turn. */
import { completeUsage, noUsage } from '../agent/messages.js';
import { HermesError } from '../base/errors.js';
import type { Turn, TurnOutcome } from '../session/turns.js';

export function unanswered(session_id: string, status: TurnOutcome['status'], error?: string): TurnOutcome {
  return { status, answer: '', ...(error && { error }), steps: 0, usage: noUsage(), session_id };
}

/** What a sender who is waiting for `turn` should be told: its outcome, or `undefined` to wait on. Throws if it is stuck. */
export function outcomeOf(
  sessionId: string,
  turn: Pick<Turn, 'status' | 'result'>,
  blocked: boolean,
): TurnOutcome | undefined {
  const stored = turn.result && (JSON.parse(turn.result) as TurnOutcome);
  if (stored) return { ...stored, usage: completeUsage(stored.usage) };
  if (turn.status === 'cancelled' || turn.status === 'steered') return unanswered(sessionId, 'interrupted');
  if (turn.status === 'running' || (turn.status === 'queued' && !blocked)) return undefined;
  const message =
    turn.status === 'queued'
      ? 'An earlier turn of this session lost its process, and how far it got is unknown. Your prompt is queued behind it: do not send it again.'
      : 'The process that ran your prompt died, and how far it got is unknown. It will not be run again.';
  throw new HermesError('unknown-turn', message, {
    hint: `Look with \`hermes sessions show ${sessionId}\`, then release the queue with \`hermes sessions discard ${sessionId}\`.`,
  });
}
