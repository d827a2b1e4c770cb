/** Chooses the best of a lane's attempts, by the same rule here and on a worker. */
import { addUsage, noUsage } from '../agent/messages.js';
import type { LaneRecord, LaneStatus } from '../lane/record.js';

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

export const spentBy = (attempts: readonly Spent[]): Spent => ({
  usage: attempts.map(({ usage }) => usage).reduce(addUsage, noUsage()),
  duration_ms: Math.max(...attempts.map(({ duration_ms }) => duration_ms)),
});
