/** A run's result, and the same as JUnit XML and as Markdown. */

import pLimit from 'p-limit';
import type { Usage } from '../agent/messages.js';
import { addUsage, noUsage } from '../agent/messages.js';
import { describeSpending } from '../agent/progress.js';
import { exists } from '../base/files.js';
import { escapeMarkup, fenced, inline } from '../base/markup.js';
import { dollars, printable, printableLine } from '../base/text.js';
import type { Repository } from '../git/repository.js';
import { treePath } from '../git/trees-dirs.js';
import type { Landing } from '../lane/landing.js';
import { readOverview } from '../lane/overview.js';
import {
  type CheckResult,
  type Diffstat,
  hasCommits,
  isBusy,
  isGood,
  type LaneRecord,
  type LaneStatus,
} from '../lane/record.js';
import { describeLane } from '../lane/status.js';
import { isVerified } from '../lane/verified.js';
import type { Base } from '../worktree/base.js';
import type { Workspace } from '../worktree/workspace.js';

export interface LaneReport {
  name: string;
  /** `running` only for a remote lane whose submitter has not waited for it. */
  status: LaneStatus | 'running';
  /** True only while its tree is clean, and a check has passed on exactly its head. */
  verified: boolean;
  /** Why it did not pass. */
  reason: string | null;
  /** These two are `null` if it has no tree, as when it changed nothing. */
  branch: string | null;
  path: string | null;
  head: string | null;
  /** The built-in agent's session. */
  session_id: string | null;
  duration_s: number;
  usage: Usage;
  check: CheckResult | null;
  retries: number;
  diffstat: Diffstat | null;
  answer: string | null;
  /** Best first. Empty unless it had several. */
  attempts: LaneReport[];
  /** The ref, if it was archived unfinished. */
  archive: string | null;
  pushed: boolean;
  pull_request: string | null;
  /** The machine's name and the process that ran it, if it went through a queue. */
  worker: string | null;
}

export interface RunReport {
  repo: string;
  base: Base | null;
  /** Every lane passed or was unchanged, and there are no `errors`. */
  ok: boolean;
  lanes: LaneReport[];
  /** Of all its lanes. */
  usage: Usage;
  /** With `land`: what became of each lane that this run tried to land. */
  landings?: Landing[];
  /** The lanes that trunk has, also from before the run was resumed. */
  landed: string[];
  /** The lanes that get no further by themselves, each with the command to run. */
  needs_person: { name: string; reason: string; next: string }[];
  /** What went wrong in pushing, archiving, saving or landing. */
  errors: string[];
}

export interface EndedClaim {
  record: LaneRecord;
  /** Best first. */
  attempts: LaneRecord[];
}

/** The stored record knows of a landing, but a full disk may have kept the lane's end out of it. */
export const newerRecord = (own: LaneRecord, stored: LaneRecord | undefined): LaneRecord =>
  !stored || (isBusy(stored.state) && !isBusy(own.state)) ? own : stored;

/** A lane that is still running counts as good if the run `isDetached`. */
export async function reportRun(
  workspace: Workspace,
  ended: readonly EndedClaim[],
  errors: string[],
  isDetached = false,
): Promise<RunReport> {
  const { repo } = workspace;
  const { lanes: known } = await readOverview(workspace);
  const names = new Set(ended.flatMap(({ record, attempts }) => [record, ...attempts].map(({ name }) => name)));
  const ofRun = known.filter(({ name }) => names.has(name));
  const verdicts = await pLimit(4).map(ofRun, (lane) => isVerified(repo, lane));
  const verified = new Set(ofRun.filter((_, at) => verdicts[at]).map(({ name }) => name));
  const lanes = ended.map((one) => reportLane(repo, one, verified));
  const own = ended.flatMap(({ record }) => {
    const lane = ofRun.find(({ name }) => name === record.name);
    return lane ? describeLane({ ...lane, record: newerRecord(record, lane.record) }) : [];
  });
  return {
    repo: repo.root,
    base: ended[0]?.record.run?.base ?? null,
    ok: errors.length === 0 && lanes.every(({ status }) => isGood(status) || (status === 'running' && isDetached)),
    lanes,
    usage: lanes.map(({ usage }) => usage).reduce(addUsage, noUsage()),
    landed: own.filter(({ state }) => state === 'landed').map(({ name }) => name),
    needs_person: own.flatMap(({ name, needs_person, activity, state, next }) =>
      needs_person && next ? { name, reason: activity ?? state, next } : [],
    ),
    errors,
  };
}

function reportLane(repo: Repository, { record, attempts }: EndedClaim, verified: ReadonlySet<string>): LaneReport {
  const tree = record.base && exists(treePath(repo, record.tree)) ? treePath(repo, record.tree) : null;
  const hasBranch = tree || (record.state !== 'landed' && hasCommits(record));
  return {
    ...{
      name: record.name,
      status: record.status ?? (record.queue ? 'running' : 'cancelled'),
      verified: verified.has(record.name),
      reason: record.reason ?? null,
    },
    ...{
      branch: hasBranch ? record.branch : null,
      path: tree,
      head: record.head ?? null,
      session_id: record.session ?? null,
    },
    ...{ duration_s: Math.round(record.duration_ms / 10) / 100, usage: record.usage, check: record.check ?? null },
    ...{ retries: record.retried ?? 0, diffstat: record.diffstat ?? null, answer: record.answer || null },
    attempts: attempts.map((one) => reportLane(repo, { record: one, attempts: [] }, verified)),
    archive: record.archive ?? null,
    pushed: record.pushed !== undefined && record.pushed === record.head,
    pull_request: record.pull_request ?? null,
    worker: record.worker ?? null,
  };
}

export const describeDiff = (diffstat: Diffstat | null): string =>
  diffstat?.files ? `${diffstat.files} +${diffstat.added} -${diffstat.deleted}` : '';

/** `3 passed, 1 failed` */
export function tally(lanes: readonly { status: string }[]): string {
  const statuses = lanes.map(({ status }) => status);
  return (
    [...new Set(statuses)].map((status) => `${statuses.filter((one) => one === status).length} ${status}`).join(', ') ||
    'no lanes'
  );
}

/** XML allows no control character, not even as a reference. */
const xml = (text: string): string => escapeMarkup(printable(text.toWellFormed()).replace(/[\ufffe\uffff]/g, '\ufffd'));

export function asJUnit({ lanes }: RunReport): string {
  const kindOf = ({ status }: LaneReport): string =>
    isGood(status)
      ? ''
      : status === 'skipped' || status === 'running'
        ? 'skipped'
        : status === 'cancelled'
          ? 'error'
          : 'failure';
  const cases = lanes.map((lane) => {
    const [kind, details] = [kindOf(lane), lane.check?.passed === false ? lane.check.output : ''];
    const problem =
      kind && `<${kind} message="${xml(printableLine(lane.reason ?? lane.status))}">${xml(details)}</${kind}>`;
    const answer = lane.answer ? `<system-out>${xml(lane.answer)}</system-out>` : '';
    return `    <testcase classname="hermes" name="${xml(lane.name)}" time="${lane.duration_s}">${problem}${answer}</testcase>\n`;
  });
  const amount = (kind: string): number => lanes.filter((lane) => kindOf(lane) === kind).length;
  const time = lanes.reduce((sum, { duration_s }) => sum + duration_s, 0).toFixed(2);
  const totals = `tests="${lanes.length}" failures="${amount('failure')}" errors="${amount('error')}" skipped="${amount('skipped')}" time="${time}"`;
  return `<?xml version="1.0" encoding="UTF-8"?>\n<testsuites>\n  <testsuite name="hermes" ${totals}>\n${cases.join('')}  </testsuite>\n</testsuites>\n`;
}

/** GitHub takes 1 MiB for a step. */
const DETAILED_LANES = 50;

export function asMarkdown({ lanes, usage, errors }: RunReport): string {
  const row = (cells: readonly string[]): string => `| ${cells.join(' | ')} |`;
  const rows = lanes.map((lane) => {
    const link = /^https?:\/\/[\w./:-]+$/.test(lane.pull_request ?? '')
      ? `<${lane.pull_request}>`
      : inline(lane.branch ?? '');
    const check = lane.check ? (lane.verified ? 'passed' : lane.check.passed ? 'unverified' : 'failed') : '';
    return row([
      inline(lane.name),
      lane.status,
      describeDiff(lane.diffstat),
      check,
      `${lane.usage.total_tokens}${lane.usage.cost_usd === null ? '' : ` (${dollars(lane.usage.cost_usd)})`}`,
      `${lane.duration_s} s`,
      link,
    ]);
  });
  const table = [
    row(['Lane', 'Status', 'Files, lines', 'Check', 'Tokens', 'Time', 'Work']),
    `|${'---|'.repeat(7)}`,
    ...rows,
  ];
  const details = lanes
    .filter(({ status }) => !isGood(status))
    .slice(0, DETAILED_LANES)
    .map(
      ({ name, reason, check }) =>
        `### ${inline(name)}\n\n${fenced(printable([reason, check?.passed === false && check.output].filter(Boolean).join('\n\n')))}`,
    );
  const problems = errors.length > 0 ? [`### Errors\n\n${fenced(printable(errors.join('\n')))}`] : [];
  return `${[`## Lanes: ${tally(lanes)}`, table.join('\n'), ...describeSpending(usage), ...details, ...problems].join('\n\n')}\n`;
}
