/** The one writer of lanes' logs. Events are only ever appended, so two processes cannot undo each other's. */

import fs from 'node:fs';
import { lstatIfAny, writeAtomically } from '../base/files.js';
import { printable } from '../base/text.js';
import { fire } from '../hooks/fire.js';
import { type Redact, redactAll } from '../process/secrets.js';
import { laneFiles, lanesFolder } from '../worktree/lane-files.js';
import type { Workspace } from '../worktree/workspace.js';
import { foldLog } from './read-log.js';
import { applyEvent, endedVerified, type LaneEvent, type LaneRecord, textOf } from './record.js';

/** A reader never has much more than this to go through. */
const SUMMARY_EVERY_BYTES = 32 * 1024;

export class LaneLog {
  readonly workspace: Workspace;
  /** Kept up to date in place. */
  readonly record: LaneRecord;
  redact: Redact;
  #unsummed = 0;

  constructor(workspace: Workspace, record: LaneRecord, redact: Redact = (text) => text) {
    [this.workspace, this.record, this.redact] = [workspace, record, redact];
  }

  /** Before the first `add`. The log gets the whole record if the lane is new, or if the log does not bear it out. */
  open(): this {
    const { record } = this;
    const { repo } = this.workspace;
    const { record: stored, logBytes, damage } = foldLog(repo, record.name);
    const isKnown = stored?.created_at === record.created_at;
    if (!isKnown || damage || logBytes !== this.#size()) this.restate(isKnown ? stored : record);
    return this;
  }

  /** It starts on a new line, in case the last one was cut short. */
  protected restate(whole: LaneRecord): void {
    const record = this.#withoutSecrets(whole);
    fs.mkdirSync(lanesFolder(this.workspace.repo), { recursive: true });
    this.#append(`${this.#size() > 0 ? '\n' : ''}${JSON.stringify({ at: Date.now(), type: 'began', record })}\n`);
    this.#summarize(record, this.#size());
  }

  #size(): number {
    return lstatIfAny(laneFiles(this.workspace.repo, this.record.name).events)?.size ?? 0;
  }

  add(...given: LaneEvent[]): void {
    const [at, events] = [Date.now(), given.map((event) => this.#withoutSecrets(event))];
    const before = this.record.state;
    for (const event of events) Object.assign(this.record, applyEvent(this.record, event, at));
    this.write(events, at, this.record.state !== before);
    if (events.some((event) => event.type === 'ended' && !event.is_quiet)) announceEnd(this.workspace, this.record);
  }

  protected write(events: readonly LaneEvent[], at: number, isNewState: boolean): void {
    // First, so that whoever sees that the lane has ended has all of its text.
    const text = events.map(textOf).join('');
    if (text)
      fs.appendFileSync(laneFiles(this.workspace.repo, this.record.name).text, printable(text), { mode: 0o600 });
    this.#append(events.map((event) => `${JSON.stringify({ at, ...event })}\n`).join(''));
    if (!isNewState && this.#unsummed < SUMMARY_EVERY_BYTES && this.record.owner !== undefined) return;
    const { record, logBytes } = foldLog(this.workspace.repo, this.record.name);
    if (record) this.#summarize(record, logBytes);
  }

  #append(lines: string): void {
    fs.appendFileSync(laneFiles(this.workspace.repo, this.record.name).events, lines, { mode: 0o600 });
    this.#unsummed += lines.length;
  }

  #summarize(record: LaneRecord, log_bytes: number | undefined): void {
    const { summary } = laneFiles(this.workspace.repo, record.name);
    writeAtomically(summary, JSON.stringify({ ...record, log_bytes }), { mode: 0o600 });
    this.#unsummed = 0;
  }

  #withoutSecrets<T extends LaneEvent | LaneRecord>(event: T): T {
    const { redact } = this;
    return {
      ...event,
      ...('text' in event && event.text && { text: redact(event.text) }),
      ...('action' in event && { action: redactAll(event.action, redact) }),
      ...('question' in event && event.question && { question: redactAll(event.question, redact) }),
      ...('task' in event && event.task && { task: redact(event.task) }),
      ...('reason' in event && event.reason && { reason: redact(event.reason) }),
      ...('spec' in event && event.spec && { spec: redactAll(event.spec, redact) }),
    };
  }
}

/** For a lane that this process is not working on. */
export function addEvents(workspace: Workspace, record: LaneRecord, ...events: LaneEvent[]): void {
  new LaneLog(workspace, record).open().add(...events);
}

/** An attempt is only part of a lane, and an interactive session goes on after its turn. */
export function announceEnd(workspace: Workspace, record: LaneRecord): void {
  const { name, kind, status = 'failed', reason = null, branch, head = null, usage, diffstat = null } = record;
  if (kind === 'attempt' || kind === 'session') return;
  fire(workspace, 'lane:end', {
    ...{ repo: workspace.repo.root, name, kind, status, reason, branch, head, usage, diffstat },
    ...{ session_id: record.session ?? null, duration_s: record.duration_ms / 1000, answer: record.answer || null },
    verified: endedVerified(record),
  });
}
