/** What `hermes status` says of each lane: its record, with what git shows now. */

import type { Usage } from '../agent/messages.js';
import { firstFew, shellWord } from '../base/text.js';
import { type Look, lastLook, refreshLooks } from '../forge/looks.js';
import type { Workspace } from '../worktree/workspace.js';
import { type Conflicts, findConflicts } from './conflicts.js';
import { AT_ROUND_LIMIT } from './following.js';
import { UNRESOLVED } from './landing.js';
import { currentLanes, findLane, type KnownLane, type Overview, readOverview } from './overview.js';
import type { CheckResult, Diffstat, LaneRecord, LaneState, LaneStatus, Question } from './record.js';
import { endedVerified, hasPassedCheck, isBusy } from './record.js';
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
  /** The start of its first prompt, or its command. */
  task: string | null;
  /** What it is doing, or why it ended as it did. */
  activity: string | null;
  /** What it waits for `answerLane` to tell it. */
  question: Question | null;
  branch: string | null;
  path: string | null;
  head: string | null;
  session_id: string | null;
  /** Uncommitted work included. */
  diffstat: Diffstat | null;
  check: CheckResult | null;
  usage: Usage | null;
  cost_usd: number | null;
  /** Commits that it has and trunk lacks, and the other way round. */
  ahead: number | null;
  behind: number | null;
  /** It will get no further by itself. */
  needs_person: boolean;
  /** The command to run next. */
  next: string | null;
  /** The lanes, or trunk, that it would conflict with. */
  conflicts: string[];
  /** For a lane that went through a queue. */
  worker: string | null;
  pull_request: PullRequestInfo | null;
}

/** As it stood at `checked_at`. */
export interface PullRequestInfo extends Pick<Look, 'url' | 'state' | 'draft' | 'ci' | 'review'> {
  number: number;
  /** ISO 8601. `null` if the forge has not been asked yet. */
  checked_at: string | null;
}

export interface Findings extends Conflicts {
  surveyed: Map<string, Surveyed>;
  /** For each lane whose check had passed: when it ended, and whether it is verified. */
  verdicts: Map<string, { endedAt?: number; verified: boolean }>;
  /** By the number of the pull request. */
  looks: Map<number, Look | undefined>;
  errors: string[];
}

/** An attempt stands beside its rivals by design, and a subagent's branch is its parent's to merge. */
export const isCandidate = ({ record, head }: KnownLane): boolean =>
  record?.kind !== 'attempt' && record?.kind !== 'subagent' && !(record?.state === 'landed' && record.head === head);

/** To bring its tree back takes that back. */
export const isDismissed = ({ record, tree }: KnownLane): boolean => record?.is_dismissed === true && !tree;

/** With no `lanes`, all current ones. */
export function examineLanes(
  workspace: Workspace,
  overview: Overview,
  lanes?: readonly KnownLane[],
  mostMerges = Number.MAX_SAFE_INTEGER,
): Promise<Findings> {
  const { repo } = workspace;
  const chosen = lanes ?? currentLanes(overview);
  const verdictOn = (lane: KnownLane, found?: Surveyed): boolean =>
    hasPassedOnHead(lane) && (!lane.head || found?.commit === lane.head);
  return withSurvey(repo, overview, chosen, async (survey) => ({
    ...(await findConflicts(
      workspace,
      overview,
      {
        ...survey,
        lanes: survey.lanes.filter(({ lane }) => lanes || (isCandidate(lane) && !isDismissed(lane))),
      },
      mostMerges,
    )),
    surveyed: new Map(survey.lanes.map((one) => [one.lane.name, one])),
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
    looks: new Map(
      chosen.flatMap(({ record }) => (record?.pull ? [[record.pull.number, lastLook(repo, record.pull.number)]] : [])),
    ),
    errors: [...overview.damage.map(({ message }) => message), ...survey.errors],
  }));
}

/** Asks the forge, unless a follower does. */
export function refreshPullRequests(workspace: Workspace, overview: Overview, maxAgeMs?: number): Promise<void> {
  const numbers = currentLanes(overview).flatMap(({ record }) =>
    record?.pull && !record.following?.ended ? record.pull.number : [],
  );
  return refreshLooks(workspace, numbers, maxAgeMs);
}

function pullRequestOf({ pull }: LaneRecord, findings?: Findings): PullRequestInfo | undefined {
  if (!pull) return undefined;
  const { state = 'open', draft = false, ci = 'none', review = 'none', at } = findings?.looks.get(pull.number) ?? {};
  return {
    number: pull.number,
    url: pull.url,
    state,
    draft,
    ci,
    review,
    checked_at: at ? new Date(at).toISOString() : null,
  };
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
  if (record.question) return `asks: ${record.question.text.trim().split('\n', 1)[0]}`;
  if (record.following?.stuck && !isBusy(record.state)) return record.following.stuck;
  if (record.set_aside) return record.set_aside;
  if (verified || !head || !hasPassedCheck(record)) return record.reason ?? record.activity;
  if (head === record.head && record.leftovers) return `not committed: ${firstFew(Object.keys(record.leftovers))}`;
  return head === record.head ? 'its tree has files that are not committed' : 'it has changed since its check';
}

/** The command by which a person gets it going again, if it needs that. */
function remedyFor(lane: KnownLane, found: Surveyed | undefined, conflictsWithTrunk = false): string | undefined {
  const [{ record, pin }, name] = [lane, shellWord(lane.name)];
  if (pin) return `hermes worktree restore ${shellWord(record?.tree ?? lane.name)}`;
  // A subagent's question is its parent's too.
  if (record?.question && record.kind !== 'subagent') return `hermes answer ${name}`;
  if (!isCandidate(lane) || isDismissed(lane)) return undefined;
  if (record?.state === 'waiting-for-approval')
    return record.session ? `hermes -r ${record.session}` : `hermes logs ${name}`;
  if (record && isBusy(record.state)) return undefined;
  if (record?.following?.ended && record.head === record.pushed) return undefined;
  if (record?.following?.stuck) {
    const hasUnpushed = record.pull && lane.head && (found?.commit ?? lane.head) !== record.pushed;
    const isAtLimit = record.following.stuck === AT_ROUND_LIMIT;
    return (hasUnpushed || isAtLimit) && record.state !== 'failed' ? `hermes pr ${name}` : `hermes send ${name} "…"`;
  }
  if (record?.merged_at !== undefined) return `hermes sync ${name} --fix`;
  if (record?.state === 'cancelled' && record.run) return `hermes run --resume${record.run.flags ?? ''}`;
  if (record?.reason?.startsWith(UNRESOLVED)) return `hermes sync ${name} --fix`;
  if (record?.state === 'failed' || record?.state === 'cancelled')
    return record.spec?.command || record.kind === 'command' ? `hermes logs ${name}` : `hermes send ${name} "…"`;
  if (record?.set_aside) return record.spec?.command ? `hermes diff ${name}` : `hermes land ${name} --fix`;
  // The lane below it is the one to meet trunk.
  if (!conflictsWithTrunk || record?.pull?.stacked_on) return undefined;
  return adviceOnConflict(lane.name, record);
}

/** A lane that only ran a command has no agent to resolve it. */
export const adviceOnConflict = (name: string, record: LaneRecord | undefined): string =>
  record?.spec?.command ? `hermes diff ${shellWord(name)}` : `hermes sync ${shellWord(name)} --fix`;

function nextStepOf(lane: KnownLane, found: Surveyed | undefined): string | undefined {
  if (!found?.changes.length || !isCandidate(lane) || isDismissed(lane) || isBusy(lane.record?.state ?? 'idle'))
    return undefined;
  if (lane.record?.pull) return found.commit === lane.record.pushed ? undefined : `hermes pr ${shellWord(lane.name)}`;
  return `hermes land ${shellWord(lane.name)}${found.commit === lane.head ? '' : ' --commit'}`;
}

export function describeLane(lane: KnownLane, findings?: Findings): LaneInfo {
  const { name, record, tree, branch, head } = lane;
  const verified = record !== undefined && isVerifiedBy(findings, record);
  const clashes = findings?.conflicts.filter(
    ({ lanes, with_trunk }) => lanes[0] === name || (lanes[1] === name && !with_trunk),
  );
  const found = findings?.surveyed.get(name);
  const forPerson = remedyFor(
    lane,
    found,
    clashes?.some(({ with_trunk }) => with_trunk),
  );
  return {
    name,
    task: record?.spec?.prompt ?? record?.spec?.command?.at(-1) ?? record?.task ?? null,
    state: record?.state ?? 'idle',
    status: record?.status ?? null,
    verified,
    activity: activityOf(lane, verified) ?? null,
    question: record?.question ?? null,
    branch: head ? branch : null,
    path: tree?.path ?? null,
    head,
    session_id: record?.session ?? null,
    diffstat: found ? diffstatOf(found.changes) : (record?.diffstat ?? null),
    check: record?.check ?? null,
    usage: record?.usage ?? null,
    cost_usd: record?.usage.cost_usd ?? null,
    ahead: found?.ahead ?? null,
    behind: found?.behind ?? null,
    needs_person: forPerson !== undefined,
    next: forPerson ?? nextStepOf(lane, found) ?? null,
    worker: record?.worker ?? null,
    pull_request: (record && pullRequestOf(record, findings)) ?? null,
    conflicts: clashes?.map(({ lanes }) => (lanes[0] === name ? lanes[1] : lanes[0])) ?? [],
  };
}

export async function describeNow(workspace: Workspace, name: string): Promise<LaneInfo> {
  const overview = await readOverview(workspace);
  const lane = findLane(overview, name);
  return describeLane(lane, await examineLanes(workspace, overview, [lane]));
}
