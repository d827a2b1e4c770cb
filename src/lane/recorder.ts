/** Keeps one lane's record and log while this process works on it, and hears when someone asks it to stop. */

import fs from 'node:fs';
import path from 'node:path';
import type { AgentEvent } from '../agent/events.js';
import type { Inbox } from '../agent/inbox.js';
import { addUsage } from '../agent/messages.js';
import { agentProgress } from '../agent/progress.js';
import type { Approve } from '../agent/tools/tool.js';
import { namesIn } from '../base/files.js';
import { MB, MINUTE_MS, printable } from '../base/text.js';
import type { Repository } from '../git/repository.js';
import { lineReader } from '../process/lines.js';
import { keepFresh } from '../process/mutex.js';
import { type Redact, redactAll } from '../process/secrets.js';
import { type LaneRecord, logFileOf, recordFile, requestsFolder, writeRecord } from './record.js';

const BEAT_MS = 250;
const MAX_LOG_BYTES = 20 * MB;
const MAX_ACTIVITY = 200;
const MAX_ANSWER = 20_000;

const open = new Set<LaneRecorder>();
let timer: NodeJS.Timeout | undefined;

/** One timer serves all the lanes of a process. */
function beat(): void {
  const asked = new Map<string, string[]>();
  for (const recorder of open) {
    const folder = requestsFolder(recorder.repo);
    if (!asked.has(folder)) asked.set(folder, quietly(() => namesIn(folder)) ?? []);
    for (const file of asked.get(folder)?.sort() ?? []) {
      if (file === recorder.record.name) recorder.stop();
      else if (file.startsWith(`${recorder.record.name},`))
        quietly(() => recorder.readMessage(path.join(folder, file)));
    }
    recorder.flush();
  }
}

/** A full disk should cost the log, not the work. */
function quietly<T>(work: () => T): T | undefined {
  try {
    return work();
  } catch {
    return undefined;
  }
}

export class Stopped extends Error {}

export class LaneRecorder {
  readonly repo: Repository;
  record: LaneRecord;
  redact: Redact;
  readonly #onState: ((record: LaneRecord) => void) | undefined;
  readonly #stopped = new AbortController();
  readonly #stopHeartbeat: () => void;
  readonly #progress = agentProgress({ verbose: true, write: (text) => this.log(text) });
  #unsaved = false;
  #logged = 0;
  #inbox: Inbox | undefined;

  /** `record.owner` names this process. Throws if the record cannot be written. */
  constructor(repo: Repository, record: LaneRecord, redact: Redact, onState?: (record: LaneRecord) => void) {
    this.repo = repo;
    this.record = record;
    this.redact = redact;
    this.#onState = onState;
    this.#forgetStop();
    this.#write();
    this.#stopHeartbeat = keepFresh(recordFile(repo, record.name), MINUTE_MS);
    open.add(this);
    timer ??= setInterval(beat, BEAT_MS).unref();
  }

  /** Aborts on `hermes stop`. */
  get signal(): AbortSignal {
    return this.#stopped.signal;
  }

  stop(): void {
    this.#stopped.abort(new Stopped('it was stopped'));
  }

  steerInto(inbox: Inbox): void {
    this.#inbox = inbox;
    this.note({ steerable: true });
  }

  readMessage(file: string): void {
    if (!this.#inbox || this.record.state === 'checking') return;
    const text = fs.readFileSync(file, 'utf8');
    fs.unlinkSync(file);
    this.log(text.replace(/^/gm, '> '));
    this.#inbox.post(() => text);
  }

  #forgetStop(): void {
    quietly(() => fs.rmSync(path.join(requestsFolder(this.repo), this.record.name), { force: true }));
  }

  /** Written at once. */
  update(change: Partial<LaneRecord>): void {
    const before = this.record.state;
    this.note(change);
    this.flush();
    if (this.record.state !== before) this.#onState?.(this.record);
  }

  /** Written at the next beat. */
  note(change: Partial<LaneRecord>): void {
    this.record = { ...this.record, ...change };
    // Before they are cut, since half a secret could no longer be recognised.
    if (change.answer) this.record.answer = this.redact(change.answer).slice(0, MAX_ANSWER);
    if (change.activity) this.record.activity = this.redact(change.activity).slice(0, MAX_ACTIVITY);
    if (change.reason) this.record.reason = this.redact(change.reason);
    this.#unsaved = true;
  }

  #write(): void {
    const { spec } = this.record;
    writeRecord(this.repo, { ...this.record, spec: spec && redactAll(spec, this.redact) });
  }

  flush(): void {
    if (!this.#unsaved) return;
    quietly(() => {
      this.#write();
      this.#unsaved = false;
    });
  }

  doing(text: string): void {
    if (text.trim()) this.note({ activity: text.trim().split('\n', 1)[0] });
  }

  log(lines: string): void {
    if (this.#logged > MAX_LOG_BYTES) return;
    this.#logged += lines.length;
    const cut = this.#logged > MAX_LOG_BYTES ? `[The rest is left out: a log takes ${MAX_LOG_BYTES / MB} MB.]\n` : '';
    const text = `${printable(this.redact(lines)).replace(/\n$/, '')}\n${cut}`;
    quietly(() => fs.appendFileSync(logFileOf(this.repo, this.record.name), text, { mode: 0o600 }));
  }

  /** For a program's output, which comes in pieces. */
  output(): ReturnType<typeof lineReader> {
    const lines: string[] = [];
    const reader = lineReader((line) => lines.push(line));
    const drain = (): void => {
      if (lines.length === 0) return;
      this.doing(lines.at(-1) ?? '');
      this.log(`${lines.splice(0).join('\n')}\n`);
    };
    return {
      add(text) {
        reader.add(text);
        drain();
      },
      end() {
        reader.end();
        drain();
      },
    };
  }

  onEvent(event: AgentEvent): void {
    if (event.type === 'usage') this.note({ usage: addUsage(this.record.usage, event.usage) });
    else if (event.type === 'tool-start')
      this.doing(event.name === 'terminal' ? event.subject : `${event.name} ${event.subject}`);
    else if (event.type === 'retry') this.doing(event.reason);
    else if (event.type === 'tool-end' || (event.type === 'step' && event.step === 1)) this.doing('asking the model');
    if (event.type !== 'step') this.#progress(event);
  }

  async whileAsking(approve: Approve, ...[request, signal]: Parameters<Approve>): Promise<boolean> {
    this.update({ state: 'waiting-for-approval' });
    return approve(request, signal).finally(
      () => this.record.state === 'waiting-for-approval' && this.update({ state: 'working' }),
    );
  }

  close(change: Partial<LaneRecord>): LaneRecord {
    if (!open.delete(this)) return this.record;
    if (open.size === 0) {
      clearInterval(timer);
      timer = undefined;
    }
    this.#stopHeartbeat();
    this.#forgetStop();
    if (change.status) this.log(`[${change.status}${change.reason ? `: ${change.reason}` : ''}]`);
    this.update({ ...change, ended_at: Date.now(), owner: undefined, steerable: undefined, markers: undefined });
    return this.record;
  }
}
