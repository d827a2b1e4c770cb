import type { Usage } from '../agent/messages.js';
import type { Workspace } from '../worktree/workspace.js';
import { type Conflicts, findConflicts } from './conflicts.js';
import { currentLanes, type KnownLane, type Overview } from './overview.js';
import type { CheckResult, Diffstat, LaneState, LaneStatus } from './record.js';
import { diffstatOf, withSurvey } from './survey.js';

export interface LaneInfo {
  name: string;
  state: LaneState;
  /** How it last ended. */
  status: LaneStatus | null;
  /** What it is doing, or why it ended as it did. */
  activity: string | null;
  branch: string | null;
  path: string | null;
  head: string | null;
  session_id: string | null;
  /** Uncommitted work included. */
  diffstat: Diffstat | null;
  check: CheckResult | null;
  usage: Usage | null;
  /** The lanes, or trunk, that it would conflict with. */
  conflicts: string[];
  /** For a lane that went through a queue. */
  worker: string | null;
}

export interface Findings extends Conflicts {
  diffstats: Map<string, Diffstat>;
  errors: string[];
}

/** An attempt stands beside its rivals by design, and a subagent's branch is its parent's to merge. */
const isCandidate = ({ record, head }: KnownLane): boolean =>
  record?.kind !== 'attempt' && record?.kind !== 'subagent' && !(record?.state === 'landed' && record.head === head);

/** With no `lanes`, all current ones. */
export function examineLanes({ repo }: Workspace, overview: Overview, lanes?: readonly KnownLane[]): Promise<Findings> {
  return withSurvey(repo, overview, lanes ?? currentLanes(overview), async (survey) => ({
    ...(await findConflicts(overview, {
      ...survey,
      lanes: survey.lanes.filter(({ lane }) => lanes || isCandidate(lane)),
    })),
    diffstats: new Map(survey.lanes.map(({ lane, changes }) => [lane.name, diffstatOf(changes)])),
    errors: survey.errors,
  }));
}

export function describeLane({ name, record, tree, branch, head }: KnownLane, findings?: Findings): LaneInfo {
  const clashes = findings?.conflicts.filter(
    ({ lanes, with_trunk }) => lanes[0] === name || (lanes[1] === name && !with_trunk),
  );
  return {
    name,
    state: record?.state ?? 'idle',
    status: record?.status ?? null,
    activity: record?.reason ?? record?.activity ?? null,
    branch: head ? branch : null,
    path: tree?.path ?? null,
    head,
    session_id: record?.session ?? null,
    diffstat: findings?.diffstats.get(name) ?? record?.diffstat ?? null,
    check: record?.check ?? null,
    usage: record?.usage ?? null,
    worker: record?.worker ?? null,
    conflicts: clashes?.map(({ lanes }) => (lanes[0] === name ? lanes[1] : lanes[0])) ?? [],
  };
}
