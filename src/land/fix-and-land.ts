/** `--fix`: the order in which the lanes that were set aside go back to their agents, and into the queue again. */
import { messageOf } from '../base/errors.js';
import type { Drivers } from '../drivers/drivers.js';
import { hasLanded, type Landing } from '../lane/landing.js';
import type { KnownLane } from '../lane/overview.js';
import { type Fixing, handBack } from './fix.js';
import type { Queue } from './queue.js';

const MOST_AT_ONCE = 4;

export const isMendable = ({ status }: Landing): boolean => status === 'conflict' || status === 'check-failed';

/** Agents mostly wait, so several may fix at once. But of two that conflict in one file, the second has to meet the first one's result. */
export const mayFixBeside = (others: readonly Landing[], { files }: Landing): boolean =>
  others.length < MOST_AT_ONCE && !others.some((other) => other.files.some((file) => files.includes(file)));

export const afterFailedFix = (stopped: Landing, failure: string): Landing => ({
  ...stopped,
  reason: `${stopped.reason}; the fix failed: ${failure}`,
});

/** Takes the fix over, so that the landing need not wait for it. */
export type StartFix = (lane: KnownLane, stopped: Landing, fixing: Fixing) => void;

interface Round extends Pick<Fixing, 'trunk' | 'isUnattended' | 'signal'> {
  drivers: Drivers;
  queue: Queue;
  /** Each lane's latest, which the queue keeps up to date. */
  results: ReadonlyMap<KnownLane, Landing>;
  /** Gains the lanes whose fix has passed. */
  fixed: Set<KnownLane>;
  onLanding(lane: KnownLane, landing: Landing): void;
  startFix?: StartFix;
}

export async function fixAndLand(
  lanes: readonly KnownLane[],
  { drivers, queue, results, fixed, onLanding, startFix, ...common }: Round,
): Promise<void> {
  const resultOf = (lane: KnownLane): Landing => results.get(lane) as Landing;
  const needsFix = (lane: KnownLane): boolean => isMendable(resultOf(lane));
  /** Whether the lane is now ready to land. */
  const fix = async (lane: KnownLane): Promise<boolean> => {
    const stopped = resultOf(lane);
    const failure = await queue.sideFor(lane).then(
      (side) => {
        const fixing = { ...common, side, checks: queue.checksFor(lane), failed: stopped.check ?? undefined };
        return startFix ? void startFix(lane, stopped, fixing) : handBack(drivers, lane, fixing);
      },
      (error: unknown) => drivers.redact(messageOf(error)),
    );
    if (failure) onLanding(lane, afterFailedFix(stopped, failure));
    else if (!startFix) fixed.add(lane);
    return !failure && !startFix;
  };

  const [waiting, tried] = [[...lanes], new Set<KnownLane>()];
  for (let lane = waiting.shift(); lane && !common.signal.aborted; lane = waiting.shift()) {
    if (tried.has(lane) || hasLanded(resultOf(lane)) || ((queue.redTrunk || startFix) && !needsFix(lane))) continue;
    // One that waited for a lane which has since been mended may land as it is.
    if (!needsFix(lane)) await queue.land([lane]);
    if (!needsFix(lane)) continue;
    const group = [lane];
    for (const other of fixed.has(lane) ? [] : waiting)
      if (
        needsFix(other) &&
        !tried.has(other) &&
        !fixed.has(other) &&
        !group.includes(other) &&
        mayFixBeside(group.map(resultOf), resultOf(other))
      )
        group.push(other);
    for (const one of group) tried.add(one);
    const passed = await Promise.all(group.map(fix));
    const mended = group.filter((_, at) => passed[at]);
    await queue.land(mended);
    // What now stops one of them may be another's work, which it has not seen. It gets one more turn, alone.
    const again = mended.some((one) => hasLanded(resultOf(one))) ? mended.filter(needsFix) : [];
    for (const one of again) tried.delete(one);
    waiting.unshift(...again);
  }
}
