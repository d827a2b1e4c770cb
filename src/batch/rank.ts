/** Chooses the best of a lane's attempts, by the same rule here and on a worker. */
import { addUsage, noUsage } from '../agent/messages.js';
import type { LaneEvent, LaneRecord, LaneStatus } from '../lane/record.js';

type Ranked = Pick<LaneRecord, 'status' | 'diffstat'>;
type Spent = Pick<LaneRecord, 'usage' | 'duration_ms'>;

const RANKS: LaneStatus[] = ['passed', 'unchanged', 'failed', 'timed-out', 'cancelled', 'skipped'];

/** By its check, then by the size of its diff. An attempt that changed nothing comes after those that did. */
export function byMerit(a: Ranked, b: Ranked): number {
  const rank = ({ status = 'skipped' }: Ranked): number => RANKS.indexOf(status);
  const lines = ({ diffstat }: Ranked): number =>
    diffstat?.files ? diffstat.added + diffstat.deleted : Number.MAX_SAFE_INTEGER;
  return rank(a) - rank(b) || lines(a) - lines(b) || (a.diffstat?.files ?? 0) - (b.diffstat?.files ?? 0);
}

/** The event by which `best` comes to stand for its lane. */
export function rankedEvent(
  best: LaneRecord,
  ranked: readonly Pick<LaneRecord, 'name'>[],
): Omit<Extract<LaneEvent, { type: 'attempts-ranked' }>, keyof Spent> {
  const { base, tree, tree_id, branch, head, session, answer, check, diffstat } = best;
  const { leftovers, agent_session, agent_totals, issues } = best;
  return {
    ...{ type: 'attempts-ranked', attempts: ranked.map(({ name }) => name) },
    ...{ base, tree, tree_id, branch, head, session, answer, check, diffstat },
    ...{ leftovers, agent_session, agent_totals, issues },
  };
}

export const spentBy = (attempts: readonly Spent[]): Spent => ({
  usage: attempts.map(({ usage }) => usage).reduce(addUsage, noUsage()),
  duration_ms: Math.max(...attempts.map(({ duration_ms }) => duration_ms)),
});
