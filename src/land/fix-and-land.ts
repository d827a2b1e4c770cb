/** `--fix`: the order in which the lanes that were set aside go back to their agents, and into the queue again. */
import type { Drivers } from '../drivers/drivers.js';
import { hasLanded, type Landing } from '../lane/landing.js';
import type { KnownLane } from '../lane/overview.js';
import { type Fixing, handBack } from './fix.js';
import type { Queue } from './queue.js';

const MOST_AT_ONCE = 4;

interface Round extends Pick<Fixing, 'trunk' | 'isUnattended' | 'signal'> {
  drivers: Drivers;
  queue: Queue;
  /** Each lane's latest, which the queue keeps up to date. */
  results: ReadonlyMap<KnownLane, Landing>;
  /** Gains the lanes whose fix has passed. */
  fixed: Set<KnownLane>;
  onLanding(lane: KnownLane, landing: Landing): void;
}

/**
 * Agents mostly wait, so lanes that conflict in different files are fixed at the same time. Two that conflict in the same
 * file go one after the other, since the second has to meet the first one's result.
 */
export async function fixAndLand(
  lanes: readonly KnownLane[],
  { drivers, queue, results, fixed, onLanding, ...fixing }: Round,
): Promise<void> {
  const resultOf = (lane: KnownLane): Landing => results.get(lane) as Landing;
  const isMendable = (lane: KnownLane): boolean => /^(conflict|check-failed)$/.test(resultOf(lane).status);
  const tried = new Set<KnownLane>();
  const fix = async (lane: KnownLane): Promise<KnownLane[]> => {
    const stopped = resultOf(lane);
    const failure = await handBack(drivers, queue, lane, { ...fixing, failed: stopped.check ?? undefined });
    if (failure) onLanding(lane, { ...stopped, reason: `${stopped.reason}; the fix failed: ${failure}` });
    else fixed.add(lane);
    return failure ? [] : [lane];
  };
  const mayJoin = (group: readonly KnownLane[], other: KnownLane): boolean =>
    isMendable(other) &&
    !tried.has(other) &&
    !fixed.has(other) &&
    group.every((one) => one !== other && !resultOf(one).files.some((file) => resultOf(other).files.includes(file)));

  const waiting = [...lanes];
  for (let lane = waiting.shift(); lane && !fixing.signal.aborted; lane = waiting.shift()) {
    if (tried.has(lane) || hasLanded(resultOf(lane)) || (queue.redTrunk && !isMendable(lane))) continue;
    // One that waited for a lane which has since been mended may land as it is.
    if (!isMendable(lane)) await queue.land([lane]);
    if (!isMendable(lane)) continue;
    const group = [lane];
    for (const other of fixed.has(lane) ? [] : waiting)
      if (group.length < MOST_AT_ONCE && mayJoin(group, other)) group.push(other);
    for (const one of group) tried.add(one);
    const mended = (await Promise.all(group.map(fix))).flat();
    await queue.land(mended);
    // What now stops one of them may be another's work, which it has not seen. It gets one more turn, alone.
    const again = mended.some((one) => hasLanded(resultOf(one))) ? mended.filter(isMendable) : [];
    for (const one of again) tried.delete(one);
    waiting.unshift(...again);
  }
}
