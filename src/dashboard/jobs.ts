/** The operations that this dashboard has started. Each has a process of its own, so closing the dashboard stops none. */

import { EventEmitter } from 'node:events';
import { HermesError } from '../base/errors.js';
import { type OperationCall, type OperationReport, problemOf } from '../operation/messages.js';
import { type Operation, startOperation } from '../operation/start.js';
import type { BoardOptions } from './board.js';
import type { JobView } from './protocol.js';

const MOST_RUNNING = 32;
const KEPT_ENDED = 20;
const MOST_LINES = 50;

export class Jobs {
  readonly changes = new EventEmitter<{ change: [] }>().setMaxListeners(0);
  readonly #cli: string;
  readonly #common: BoardOptions['common'];
  readonly #running = new Map<number, Operation>();
  readonly #interrupted = new WeakSet<JobView>();
  #views: JobView[] = [];
  #lastId = 0;

  constructor(cli: string, common: BoardOptions['common']) {
    [this.#cli, this.#common] = [cli, common];
  }

  get views(): JobView[] {
    return this.#views;
  }

  /** A failure is shown with the job, unless it `isAwaited` and has not begun: then it is the caller's to show. */
  start(
    call: OperationCall,
    {
      isAwaited,
      text,
      ...about
    }: Pick<JobView, 'title'> & Partial<Pick<JobView, 'repo' | 'lanes' | 'session' | 'text'>> & { isAwaited?: boolean },
  ): Operation {
    if (this.#running.size >= MOST_RUNNING)
      throw new HermesError('busy', `${MOST_RUNNING} actions are under way. Wait for one to end.`, {
        hint: 'Many tasks can be started as one.',
      });
    const view: JobView = {
      ...{ id: ++this.#lastId, kind: call.kind, repo: null, lanes: [], session: null, ...about },
      ...{ state: 'running', progress: '', lines: [], question: null, text: null },
    };
    let hasBegun = false;
    const onReport = (report: OperationReport): void => {
      hasBegun ||= report.type === 'begun';
      if (report.type === 'begun') view.lanes = [...view.lanes, ...report.lanes];
      else if (report.type === 'waiting') view.text = (report.isWaiting && text) || null;
      else if (report.type === 'question') view.question = report.question;
      else if (report.type === 'notice' && report.notice.level !== 'warning') view.progress = report.notice.message;
      else if (report.type === 'notice' && view.lines.length < MOST_LINES) view.lines.push(report.notice.message);
      this.changes.emit('change');
    };
    const options = { ...this.#common, repo: about.repo ?? undefined, ask: true };
    const operation = startOperation(this.#cli, { ...call, options }, onReport);
    this.#running.set(view.id, operation);
    // How an earlier action on these lanes ended is old news now, unless it holds what the person wrote.
    const isOutdated = ({ state, repo, lanes, text: kept }: JobView): boolean =>
      state !== 'running' && !kept && repo === view.repo && lanes.some((name) => view.lanes.includes(name));
    this.#views = [...this.#views.filter((one) => !isOutdated(one)), view];
    this.changes.emit('change');
    operation.ended.then(
      ({ ok, lines }) =>
        this.#end(view, { state: ok ? 'done' : 'failed', text: null, lines: [...lines, ...view.lines] }),
      (error: unknown) => {
        const { message, hint = '' } =
          this.#interrupted.has(view) && view.text ? { message: 'It was not sent.' } : problemOf(error);
        if (isAwaited && !hasBegun) this.#views = this.#views.filter((one) => one !== view);
        this.#end(view, { state: 'failed', lines: [message, hint].filter(Boolean), text: text ?? null });
      },
    );
    return operation;
  }

  #end(view: JobView, ending: Partial<JobView>): void {
    Object.assign(view, ending, { progress: '', question: null });
    this.#running.delete(view.id);
    const ended = this.#views.filter(({ state }) => state !== 'running');
    const oldest = new Set(ended.filter((one) => one !== view).slice(0, 1 - KEPT_ENDED));
    this.#views = this.#views.filter((one) => !oldest.has(one));
    this.changes.emit('change');
  }

  running(id: number): Operation {
    const found = this.#running.get(id);
    if (found) return found;
    throw new HermesError('not-found', 'That has ended meanwhile.');
  }

  /** The follow-ups that wait for a lane's turn to end. Each gives its text back. */
  async withdrawFrom(repo: string, name: string): Promise<void> {
    const waiting = this.#views.filter(
      (one) => one.state === 'running' && one.text && one.repo === repo && one.lanes.includes(name),
    );
    await Promise.allSettled(waiting.map(({ id }) => this.interrupt(id).ended));
  }

  interrupt(id: number): Operation {
    const operation = this.running(id);
    this.#interrupted.add(this.#views.find((view) => view.id === id) as JobView);
    operation.interrupt();
    return operation;
  }

  /** For one that has ended, and whose result has been read. */
  forget(id: number): void {
    this.#views = this.#views.filter((view) => view.id !== id || view.state === 'running');
    this.changes.emit('change');
  }

  /** Returns how many go on. */
  leave(): number {
    for (const operation of this.#running.values()) operation.leave();
    return this.#running.size;
  }
}
