/** `hermes pick`: a person overrules the ranking of a lane's attempts. Every attempt keeps its tree and its branch. */

import { HermesError } from '../base/errors.js';
import { isAtWork } from '../follow-up/continue.js';
import { findLane, type KnownLane, type Overview, readOverview } from '../lane/overview.js';
import { isBusy, type LaneRecord } from '../lane/record.js';
import { addEvents } from '../lane/write-log.js';
import { type Workspace, withLock } from '../worktree/workspace.js';
import { rankedEvent } from './rank.js';

/** Its attempts are known by their place in the run, since they are ranked only once all have ended. */
export const isAttemptOf = (lane: LaneRecord, { kind, run }: LaneRecord): boolean =>
  lane.kind === 'batch' && kind === 'attempt' && run?.id === lane.run?.id && run?.position === lane.run?.position;

async function whyNot(
  workspace: Workspace,
  { lanes }: Overview,
  lane: LaneRecord,
  attempt: KnownLane,
): Promise<string | undefined> {
  if (lane.state === 'landed') return `${lane.name} has landed`;
  if (isBusy(lane.state) || (await isAtWork(workspace.repo, attempt))) return `${lane.name} is still working`;
  if (lane.pushed) return `${lane.name} has been pushed`;
  if (!attempt.head) return 'it has no tree and no branch';
  const built = lanes.find(
    ({ record }) => record?.base && record.run?.id === lane.run?.id && record.needs.includes(lane.name),
  );
  return built && `${built.name} is built on ${lane.tree}`;
}

/** Returns the name of the attempt's lane. */
export function pick(workspace: Workspace, name: string): Promise<string> {
  return withLock(workspace.repo, 'lanes', async () => {
    const overview = await readOverview(workspace);
    const attempt = findLane(overview, name);
    const chosen = attempt.record;
    const lane = chosen && overview.lanes.find(({ record }) => record && isAttemptOf(record, chosen))?.record;
    if (!chosen || !lane) throw new HermesError('usage', `${name} is not an attempt. Those are named like login.2.`);
    if (lane.tree === chosen.tree) return lane.name;
    const refusal = await whyNot(workspace, overview, lane, attempt);
    if (refusal) throw new HermesError('failed', `Cannot pick ${name}: ${refusal}.`);
    const ranked = [
      chosen,
      ...(lane.attempts ?? []).filter((one) => one !== chosen.name).map((one) => ({ name: one })),
    ];
    const { usage, duration_ms } = lane;
    addEvents(
      workspace,
      lane,
      { ...rankedEvent(chosen, ranked), usage, duration_ms },
      { type: 'printed', text: `[picked ${chosen.name}]\n` },
      { type: 'ended', status: chosen.status ?? 'failed', reason: chosen.reason, is_quiet: true },
    );
    return lane.name;
  });
}
