/** A lane's log while this process works on the lane. It also hears when someone asks the lane to stop, or sends it a message. */

import fs from 'node:fs';
import path from 'node:path';
import type { AgentEvent, Delta } from '../agent/events.js';
import type { Inbox } from '../agent/inbox.js';
import { namesIn } from '../base/files.js';
import { MB, MINUTE_MS } from '../base/text.js';
import { lineReader } from '../process/lines.js';
import { keepFresh } from '../process/mutex.js';
import { laneFiles, requestsFolder } from '../worktree/lane-files.js';
import type { Ending, LaneEvent, LaneRecord } from './record.js';
import { LaneLog } from './write-log.js';

const POLL_MS = 250;
const MAX_LOG_BYTES = 20 * MB;
const ECHOED_CHARS = 200;
const MAX_ACTIVITY = 200;

const recording = new Set<LaneRecorder>();
let timer: NodeJS.Timeout | undefined;

/** One timer serves all the lanes of a process. */
function poll(): void {
  const asked = new Map<string, string[]>();
  for (const recorder of recording) {
    const folder = requestsFolder(recorder.workspace.repo);
    if (!asked.has(folder)) asked.set(folder, quietly(() => namesIn(folder)) ?? []);
    for (const file of asked.get(folder)?.sort() ?? []) {
      if (file === recorder.record.name) recorder.stop();
      else if (file.startsWith(`${recorder.record.name},`) && !file.endsWith('.tmp'))
        quietly(() => recorder.readMessage(path.join(folder, file)));
    }
    recorder.saveProgress();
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

/** Redacted before it is cut, since half a secret could no longer be recognised. */
export const activityLine = (text: string, redact: LaneLog['redact']): string | undefined =>
  redact(text).trim().split('\n', 1)[0]?.slice(0, MAX_ACTIVITY);

/** What a log keeps of an agent's event. A prompt and a tool's call and result each have an event of their own. */
function keptOf(event: AgentEvent): AgentEvent | undefined {
  if (event.type === 'step' || event.type === 'usage') return undefined;
  // Its start has the whole of it, which may be a long script.
  if (event.type === 'tool-end') return { ...event, subject: event.subject.slice(0, ECHOED_CHARS).toWellFormed() };
  if (event.type !== 'message') return event;
  if (event.message.role !== 'assistant') return undefined;
  const { role, content, reasoning, tool_calls } = event.message;
  return { type: 'message', message: { role, content, reasoning, tool_calls: tool_calls && [] } };
}

export class Stopped extends Error {}

/** Until it is opened, it keeps its record only in memory. */
export class LaneRecorder extends LaneLog {
  onState: ((record: LaneRecord) => void) | undefined;
  readonly #stopped = new AbortController();
  #stopHeartbeat: (() => void) | undefined;
  #activity: string | undefined;
  #draft = '';
  #logged = 0;
  #hasGap = false;
  #lastLogged = '';
  #inbox: Inbox | undefined;

  /** Throws if the log cannot be written. */
  override open(): this {
    super.open();
    this.#forgetStop();
    this.#stopHeartbeat = keepFresh(laneFiles(this.workspace.repo, this.record.name).events, MINUTE_MS);
    recording.add(this);
    timer ??= setInterval(poll, POLL_MS).unref();
    return this;
  }

  /** Aborts on `hermes stop`. */
  get signal(): AbortSignal {
    return this.#stopped.signal;
  }

  stop(): void {
    this.#stopped.abort(new Stopped('it was stopped'));
  }

  override add(...events: LaneEvent[]): void {
    const before = this.record.state;
    super.add(...events);
    if (this.record.state !== before) this.onState?.(this.record);
  }

  /** After a write that failed, the next one states the whole record again. */
  protected override write(...given: [readonly LaneEvent[], number, boolean]): void {
    if (!recording.has(this)) return;
    try {
      if (this.#hasGap) this.restate(this.record);
      else super.write(...given);
      this.#hasGap = false;
    } catch {
      this.#hasGap = true;
    }
  }

  /** Messages for the lane go to this inbox. */
  openSession(session: string | undefined, inbox: Inbox): void {
    this.#inbox = inbox;
    this.add({ type: 'session-opened', session });
  }

  readMessage(file: string): void {
    if (!this.#inbox || this.record.state === 'checking') return;
    const text = fs.readFileSync(file, 'utf8');
    fs.unlinkSync(file);
    this.add({ type: 'told', text });
    this.#inbox.post(() => text);
  }

  #forgetStop(): void {
    quietly(() => fs.rmSync(path.join(requestsFolder(this.workspace.repo), this.record.name), { force: true }));
  }

  /** It changes too often for each to be an event, so only the latest is saved. */
  doing(text: string): void {
    if (text.trim()) this.#activity = text;
  }

  saveProgress(): void {
    if (this.#draft) this.#addOutput({ type: 'drafted', text: this.#draft }, this.#draft.length);
    this.#draft = '';
    const text = this.#activity && activityLine(this.#activity, this.redact);
    this.#activity = undefined;
    if (text && text !== this.record.activity) this.add({ type: 'doing', text });
  }

  log(lines: string): void {
    if (this.#addOutput({ type: 'printed', text: `${lines.replace(/\n$/, '')}\n` }, lines.length))
      this.#lastLogged = lines;
  }

  /** False once the log is full. */
  #addOutput(event: LaneEvent, size: number): boolean {
    if (this.#logged > MAX_LOG_BYTES) return false;
    this.#logged += size;
    this.add(event);
    if (this.#logged > MAX_LOG_BYTES)
      this.add({ type: 'printed', text: `[The rest is left out: a log takes ${MAX_LOG_BYTES / MB} MB.]\n` });
    return true;
  }

  /** All that a plain program prints is its answer, and is in the log already. */
  answer(text: string): void {
    const is_logged = this.#lastLogged.trim() !== '' && text.trimEnd().endsWith(this.#lastLogged.trimEnd());
    this.add({ type: 'answered', text, is_logged });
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
    if (event.type === 'usage') this.add({ type: 'spent', usage: event.usage });
    else if (event.type === 'tool-start')
      this.doing(event.name === 'terminal' ? event.subject : `${event.name} ${event.subject}`);
    else if (event.type === 'retry') this.doing(event.reason);
    else if (event.type === 'tool-end' || (event.type === 'step' && event.step === 1)) this.doing('asking the model');
    const action = keptOf(event);
    if (!action) return;
    if (action.type === 'message' || action.type === 'retry') this.#draft = '';
    if (action.type !== 'message') this.#lastLogged = '';
    this.#addOutput({ type: 'acted', action }, JSON.stringify(action).length);
  }

  /** The pieces of a reply are saved together, a few times a second. */
  onDelta({ kind, text }: Delta): void {
    if (kind === 'text') this.#draft += text;
  }

  end(ending: Ending): LaneRecord {
    this.add({ ...ending, type: 'ended' });
    this.close();
    return this.record;
  }

  close(): void {
    if (!recording.delete(this)) return;
    this.#stopHeartbeat?.();
    this.#forgetStop();
    if (recording.size > 0) return;
    clearInterval(timer);
    timer = undefined;
  }
}
