/** Which lanes a landing takes, and in what order. */

import { messageOf } from '../base/errors.js';
import { count, shellWord } from '../base/text.js';
import type { Drivers } from '../drivers/drivers.js';
import { commitNow } from '../follow-up/actions.js';
import { warnOfArchives } from '../lane/archived.js';
import type { KnownLane, Overview } from '../lane/overview.js';
import { findLane, needsOf, readOverview } from '../lane/overview.js';
import { isGood } from '../lane/record.js';
import { examineLanes } from '../lane/status.js';
import { readUnsavedWork } from '../lane/uncommitted.js';
import { subjectOf } from '../lifecycle/commit-work.js';
import type { Workspace } from '../worktree/workspace.js';

type Wanted = readonly string[] | 'all';

const isTask = ({ record }: KnownLane): boolean => /^(batch|task|background)$/.test(record?.kind ?? '');

/** Returns what went wrong. A lane whose work stays uncommitted is then set aside. */
export async function commitFirst(
  drivers: Drivers,
  { lanes: wanted, signal }: { lanes: Wanted; signal?: AbortSignal },
): Promise<string[]> {
  const [{ workspace }, errors] = [drivers, [] as string[]];
  const overview = await readOverview(workspace);
  const lanes =
    wanted === 'all'
      ? overview.lanes.filter((lane) => isTask(lane) && isGood(lane.record?.status))
      : wanted.map((name) => findLane(overview, name));
  for (const lane of lanes) {
    if (!lane.tree || (await readUnsavedWork(workspace.repo, lane.record, lane.tree)).length === 0) continue;
    await commitNow(drivers, lane, { signal }).then(
      ({ message }) => message && workspace.tell('info', `Committed in ${lane.name}: ${subjectOf(message)}`),
      (error: unknown) => errors.push(drivers.redact(messageOf(error))),
    );
  }
  return errors;
}

/** The order is only a suggestion, so it is not worth a trial merge of every pair among hundreds of lanes. */
const MERGES_PER_LANE = 10;

const isWaiting = ({ record }: KnownLane): boolean =>
  record?.state !== 'landed' &&
  !record?.following?.ended &&
  (record?.status === 'passed' || record?.merged_at !== undefined);

/** One whose tree we have removed may have been given up. */
const isKept = ({ record, tree, head, pin }: KnownLane): boolean =>
  tree !== undefined || pin !== undefined || (record?.queue !== undefined && head !== null);

const hasPassed = (lane: KnownLane): boolean => isWaiting(lane) && isKept(lane);

/** Each after the lanes that it needs, which are added if they have passed. */
export async function chooseLanes(workspace: Workspace, overview: Overview, wanted: Wanted): Promise<KnownLane[]> {
  let lanes =
    wanted === 'all'
      ? overview.lanes.filter((lane) => hasPassed(lane) && isTask(lane))
      : wanted.map((name) => findLane(overview, name));
  if (wanted === 'all') {
    const { order } = await examineLanes(workspace, overview, lanes, MERGES_PER_LANE * lanes.length);
    lanes = lanes.toSorted((a, b) => order.indexOf(a.name) - order.indexOf(b.name));
    const treeless = overview.lanes.filter((lane) => isTask(lane) && isWaiting(lane) && !isKept(lane) && lane.head);
    if (treeless.length > 0)
      workspace.tell(
        'info',
        `Passed over ${count(treeless.length, 'lane')} whose tree has been removed. To land by name: hermes land ${treeless.map(({ name }) => shellWord(name)).join(' ')}`,
      );
  }
  if (wanted !== 'all') await warnOfArchives(workspace, lanes);
  const [seen, ordered] = [new Set<KnownLane>(), [] as KnownLane[]];
  const add = (lane: KnownLane): void => {
    if (seen.has(lane)) return;
    seen.add(lane);
    for (const need of needsOf(overview, lane)) if (hasPassed(need) || lanes.includes(need)) add(need);
    ordered.push(lane);
  };
  lanes.forEach(add);
  return ordered;
}
