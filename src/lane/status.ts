/** What `hermes status` says of each lane: its record, with what git shows now. */

import type { Usage } from '../agent/messages.js';
import { firstFew } from '../base/text.js';
import type { Workspace } from '../worktree/workspace.js';
import { type Conflicts, findConflicts } from './conflicts.js';
import { currentLanes, type KnownLane, type Overview } from './overview.js';
import type { CheckResult, Diffstat, LaneRecord, LaneState, LaneStatus } from './record.js';
import { endedVerified, hasPassedCheck } from './record.js';
import type { Surveyed } from './survey.js';
import { diffstatOf, withSurvey } from './survey.js';
import { hasPassedOnHead } from './verified.js';

export interface LaneInfo {
  name: string;
  state: LaneState;
  /** How it last ended. */
  status: LaneStatus | null;
  /** True only while its tree is clean, and a check has passed on exactly its head. */
  verified: boolean;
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
  /** For each lane whose check had passed: when it ended, and whether it is verified. */
  verdicts: Map<string, { endedAt?: number; verified: boolean }>;
  errors: string[];
}

/** An attempt stands beside its rivals by design, and a subagent's branch is its parent's to merge. */
const isCandidate = ({ record, head }: KnownLane): boolean =>
  record?.kind !== 'attempt' && record?.kind !== 'subagent' && !(record?.state === 'landed' && record.head === head);

/** With no `lanes`, all current ones. */
export function examineLanes({ repo }: Workspace, overview: Overview, lanes?: readonly KnownLane[]): Promise<Findings> {
  const chosen = lanes ?? currentLanes(overview);
  const verdictOn = (lane: KnownLane, found?: Surveyed): boolean =>
    hasPassedOnHead(lane) && (!lane.head || found?.commit === lane.head);
  return withSurvey(repo, overview, chosen, async (survey) => ({
    ...(await findConflicts(overview, {
      ...survey,
      lanes: survey.lanes.filter(({ lane }) => lanes || isCandidate(lane)),
    })),
    diffstats: new Map(survey.lanes.map(({ lane, changes }) => [lane.name, diffstatOf(changes)])),
    verdicts: new Map(
      chosen.map((lane) => [
        lane.name,
        {
          endedAt: lane.record?.ended_at,
          verified: verdictOn(
            lane,
            survey.lanes.find((one) => one.lane === lane),
          ),
        },
      ]),
    ),
    errors: [...overview.damage.map(({ message }) => message), ...survey.errors],
  }));
}

/** A live view has newer records than findings, so a lane that has ended since is taken as it ended. */
function isVerifiedBy(findings: Findings | undefined, record: LaneRecord): boolean {
  const verdict = findings?.verdicts.get(record.name);
  return verdict && verdict.endedAt === record.ended_at
    ? verdict.verified && hasPassedCheck(record)
    : endedVerified(record);
}

function activityOf({ record, head, pin }: KnownLane, verified: boolean): string | undefined {
  if (!record) return undefined;
  if (pin) return `its tree and branch are gone; \`hermes worktree restore ${record.tree}\` brings its commits back`;
  if (verified || !head || !hasPassedCheck(record)) return record.reason ?? record.activity;
  if (head === record.head && record.leftovers) return `not committed: ${firstFew(Object.keys(record.leftovers))}`;
  return head === record.head ? 'its tree has files that are not committed' : 'it has changed since its check';
}

export function describeLane(lane: KnownLane, findings?: Findings): LaneInfo {
  const { name, record, tree, branch, head } = lane;
  const verified = record !== undefined && isVerifiedBy(findings, record);
  const clashes = findings?.conflicts.filter(
    ({ lanes, with_trunk }) => lanes[0] === name || (lanes[1] === name && !with_trunk),
  );
  return {
    name,
    state: record?.state ?? 'idle',
    status: record?.status ?? null,
    verified,
    activity: activityOf(lane, verified) ?? null,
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
