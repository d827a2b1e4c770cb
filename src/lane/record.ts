/** What is known of a lane that git does not know, and how each event changes that. Nothing here touches the disk. */

import type * as z from 'zod/mini';
import { addUsage, noUsage, roundCost } from '../agent/messages.js';
import { describeEvent } from '../agent/progress.js';
import { DATA_BEGINS } from '../base/markup.js';
import { DEFAULT_BRANCH_PREFIX } from '../git/repository.js';
import type { EVENT, RECORD } from './shapes.js';

export type LaneRecord = z.output<typeof RECORD>;
export type LaneEvent = z.output<typeof EVENT>;
export type LaneSpec = NonNullable<LaneRecord['spec']>;
export type CheckResult = NonNullable<LaneRecord['check']>;
export type Diffstat = NonNullable<LaneRecord['diffstat']>;
export type Question = NonNullable<LaneRecord['question']>;
export type Pull = NonNullable<LaneRecord['pull']>;
export type Following = NonNullable<LaneRecord['following']>;
export type LaneStatus = NonNullable<LaneRecord['status']>;
/** `idle` is a tree in which nothing of ours has worked. */
export type LaneState = LaneRecord['state'] | 'idle';
/** With `is_quiet`, no work was done, so no hook hears of it. */
export type Ending = Omit<Extract<LaneEvent, { type: 'ended' }>, 'type'>;

export const isBusy = (state: LaneState): boolean => /^(queued|working|waiting-for-approval|checking)$/.test(state);

export const isGood = (status?: string): boolean => status === 'passed' || status === 'unchanged';

/** It is on a queue, and goes on without the process that sent it. */
export const isAway = ({ state, queue }: LaneRecord): boolean => isBusy(state) && queue !== undefined && !queue.is_back;

/** Of its recorded head. See `isVerified` for whether that still holds. */
export const hasPassedCheck = ({ status, check, checked_with }: LaneRecord): boolean =>
  isGood(status) && check?.passed === true && !checked_with;

/** Whether it was verified at the moment that it ended. */
export const endedVerified = (record: LaneRecord): boolean => hasPassedCheck(record) && !record.leftovers;

export const hasCommits = ({ head, base }: Pick<LaneRecord, 'head' | 'base'>): boolean =>
  Boolean(head) && head !== base?.commit;

/** The numbers of the issues that it is to resolve. */
export const issuesOf = ({ spec, issues = [] }: LaneRecord): number[] => [
  ...new Set([spec?.issue ?? [], issues.flatMap(({ number, closes }) => (closes ? number : []))].flat()),
];

export function newRecord(name: string, kind: LaneRecord['kind'], branchPrefix: string): LaneRecord {
  const blank = { needs: [], usage: noUsage(), duration_ms: 0, created_at: Date.now() };
  return { version: 1, name, kind, state: 'queued', tree: name, branch: branchPrefix + name, ...blank };
}

/** The `branch_prefix` under which the lane began. It keeps that, whatever the setting is now. */
export function branchPrefixOf({ branch, tree }: LaneRecord): string {
  return branch.endsWith(tree) && branch !== tree ? branch.slice(0, -tree.length) : DEFAULT_BRANCH_PREFIX;
}

const STATES: Record<LaneStatus, LaneRecord['state']> = {
  passed: 'done',
  unchanged: 'done',
  failed: 'failed',
  'timed-out': 'failed',
  cancelled: 'cancelled',
  skipped: 'skipped',
};

export const endedAs = ({ status, reason }: Ending): Partial<LaneRecord> => ({
  status,
  state: STATES[status],
  reason,
  activity: undefined,
  question: undefined,
});

const MAX_ANSWER = 20_000;
const MAX_TASK = 2000;
const UNENDED = { status: undefined, reason: undefined, question: undefined, is_dismissed: undefined };
const NOT_SET_ASIDE = { set_aside: undefined, landing_check: undefined };

/** A field that an event leaves out stays as it was, unless its case below says otherwise. */
export function applyEvent(record: LaneRecord, event: LaneEvent, at: number): LaneRecord {
  if (event.type === 'began') return event.record;
  const carried = Object.entries(event).filter(([key, value]) => value !== undefined && !OWN_KEYS.test(key));
  return { ...record, ...Object.fromEntries(carried), ...changeBy(event, record, at) };
}

const OWN_KEYS = /^(type|at|text|action|marker|is_pending|is_logged|took_ms|is_quiet)$/;

function changeBy(event: LaneEvent, record: LaneRecord, at: number): Partial<LaneRecord> {
  const movedTo = (head?: string): Partial<LaneRecord> =>
    head !== record.head && record.check?.passed ? { head, check: undefined } : { head };
  switch (event.type) {
    case 'queued': {
      const isRetry = record.state === 'failed' && !event.queue;
      const again = isRetry && { retried: 0, phase: record.phase === 'check' ? ('agent' as const) : record.phase };
      return { ...UNENDED, ...again, state: 'queued', is_unpriced: undefined };
    }
    case 'started':
      return { ...UNENDED, ...NOT_SET_ASIDE, state: 'working', phase: record.phase ?? 'setup', archive: undefined };
    case 'opened':
      return { markers: [...(record.markers ?? []), ...(event.marker ? [event.marker] : [])] };
    case 'turn-started':
      return { state: 'working', phase: 'agent' };
    case 'session-opened':
      return { steerable: true };
    case 'doing':
      return { activity: event.text };
    case 'spent': {
      const { cost_usd } = event.usage;
      const known_cost = roundCost((record.usage.cost_usd ?? record.known_cost ?? 0) + (cost_usd ?? 0));
      return { usage: addUsage(record.usage, event.usage), known_cost, is_unpriced: cost_usd === null };
    }
    case 'approval':
      return { state: event.is_pending ? 'waiting-for-approval' : 'working', question: event.question };
    case 'answered':
      return { answer: event.text.slice(0, MAX_ANSWER) };
    case 'committed':
      return movedTo(event.head);
    case 'check-started':
      return { state: 'checking', phase: 'check', is_unlisted: true, checked_with: event.checked_with };
    case 'check-dropped':
      return { check: undefined };
    case 'told':
      return { task: record.task ?? (event.text.split(DATA_BEGINS)[0] ?? '').trim().slice(0, MAX_TASK) };
    case 'leftovers-listed':
      return { leftovers: event.leftovers, is_unlisted: undefined };
    case 'retried':
      return { retried: (record.retried ?? 0) + 1, phase: 'agent' };
    case 'taken-back':
      return { ...UNENDED, state: 'queued', retried: 0, phase: record.phase ?? 'agent', is_unpriced: undefined };
    case 'merging':
      return { merged_at: event.merged_at };
    case 'attempts-ranked': {
      const { head, diffstat, check, answer, session, leftovers, agent_session, agent_totals } = event;
      return { ...NOT_SET_ASIDE, head, diffstat, check, answer, session, leftovers, agent_session, agent_totals };
    }
    case 'undelivered':
      return { head: event.head, diffstat: event.diffstat, check: event.check };
    case 'worker-returned':
      return { head: event.head, check: event.check, pushed: event.pushed, phase: event.phase };
    case 'ended': {
      const duration_ms = record.duration_ms + (event.took_ms ?? 0);
      const unowned = { owner: undefined, steerable: undefined, markers: undefined };
      return { ...endedAs(event), ...unowned, duration_ms, ended_at: at };
    }
    case 'branch-moved':
      // With no commit left, it starts afresh.
      return event.head
        ? { ...movedTo(event.head), pushed: event.pushed }
        : { head: undefined, pushed: undefined, diffstat: undefined, check: undefined, phase: undefined };
    case 'outdated':
      return { ...endedAs({ status: 'cancelled', reason: 'it has changed since its check' }), phase: 'check' };
    case 'landed':
      return { ...movedTo(event.head), ...NOT_SET_ASIDE, state: 'landed', status: 'passed', reason: undefined };
    case 'dismissed':
      return { is_dismissed: true };
    case 'queue-changed':
      return { owner: event.owner };
    case 'served':
      return { served: event.served };
    default:
      return {};
  }
}

/** What `hermes logs` shows of an event. */
export function textOf(event: LaneEvent): string {
  if (event.type === 'ended') return `[${event.status}${event.reason ? `: ${event.reason}` : ''}]\n`;
  if (event.type === 'acted') return describeEvent(event.action, true);
  if (event.type === 'told') return `${event.text.replace(/^/gm, '> ')}\n`;
  return event.type === 'answered' && !event.is_logged ? `${event.text}\n` : event.type === 'printed' ? event.text : '';
}
