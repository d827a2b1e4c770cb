/** A lane as the dashboard lists it: what `hermes status` says, and the group that it belongs in. */

import type { WatchedLane } from '../api/watch.js';
import { isAttemptOf } from '../batch/pick.js';
import { isBusy } from '../lane/record.js';
import { isCandidate, isDismissed } from '../lane/status.js';
import { versionOf } from '../lane/version.js';
import type { LaneGroup, LaneView } from './protocol.js';

const NAMED_CONFLICTS = 5;

function groupOf({ lane, info, isCurrent }: WatchedLane): LaneGroup {
  if (!isCurrent) return 'done';
  if (info.needs_person) return 'you';
  if (isBusy(info.state)) return 'working';
  const isOver = isDismissed(lane) || (lane.record?.following?.ended && lane.record.head === lane.record.pushed);
  return isCandidate(lane) && !isOver && lane.head && info.diffstat?.files ? 'ready' : 'done';
}

export function viewOf(
  watched: WatchedLane,
  all: readonly WatchedLane[],
  repo: { root: string; trunk?: string },
): LaneView {
  const [{ lane, files }, { usage, check, conflicts, ...info }] = [watched, watched.info];
  const { record } = lane;
  const group = groupOf(watched);
  const whole =
    record?.kind === 'attempt' ? all.find((one) => one.lane.record && isAttemptOf(one.lane.record, record)) : undefined;
  const withTrunk =
    conflicts.includes(repo.trunk ?? '') && !record?.pull?.stacked_on ? `it conflicts with ${repo.trunk}` : null;
  return {
    ...info,
    repo: repo.root,
    group,
    kind: record?.kind ?? null,
    agent:
      record?.spec?.command || record?.kind === 'command'
        ? (record.agent ?? null)
        : (record?.spec?.agent ?? record?.agent ?? null),
    version: versionOf(lane, files),
    is_surveyed: watched.isSurveyed,
    files: files ?? lane.head,
    created_at: record?.created_at ?? 0,
    ended_at: record?.ended_at ?? null,
    check: check && { command: check.command, passed: check.passed, exit_code: check.exit_code },
    tokens: usage?.total_tokens ?? 0,
    conflicts: conflicts.slice(0, NAMED_CONFLICTS),
    conflict_count: conflicts.length,
    set_aside: group === 'you' && !isBusy(info.state) ? (record?.set_aside ?? withTrunk) : null,
    attempt_of: whole?.lane.name ?? null,
    tree: record?.tree ?? lane.name,
  };
}
