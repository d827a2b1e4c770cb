/** A session that the gateway has open: it holds the tree, works through the queue, and tells its viewers. */
import { secretsOf } from '../agent/secrets.js';
import { HermesError, messageOf } from '../base/errors.js';
import { MINUTE_MS } from '../base/text.js';
import type { Cast } from '../lane/cast.js';
import type { LaneResult } from '../lane/leave.js';
import { holdForWaitingWork, Runner } from '../lane/runner.js';
import type { Seat } from '../lane/seat.js';
import { advanceStanding, clearStanding, queueStanding, setStanding, standingOf } from '../session/standing.js';
import type { Session } from '../session/store.js';
import { cancelTurn, discardUnknownTurn, openTurns, type Turn, turnByKey } from '../session/turns.js';
import { Approvals } from './approvals.js';
import type { Log } from './log.js';
import type { GatewayEvent, Params, Result, SessionState } from './protocol.js';

export interface Viewer {
  canApprove: boolean;
  send(event: GatewayEvent): void;
}

export interface Surroundings {
  cast: Cast;
  session: Session;
  seat: Seat;
  viewers: Set<Viewer>;
  /** It was created just now, and is forgotten if nothing is ever said in it. */
  isNew: boolean;
  log: Log;
  /** Called whenever there is nothing to run. */
  onRest(): void;
}

/** How soon to look again while another process runs one of the session's turns. */
const OTHER_OWNER_MS = 500;
const SHOWN_PROMPT = 200;

export class LiveSession {
  readonly #around: Surroundings;
  readonly #runner: Runner;
  readonly #approvals = new Approvals((event) => this.#broadcast(event));
  readonly #closing = new AbortController();
  #current: { turn: Turn; interrupt: AbortController } | undefined;
  #working: Promise<void> | undefined;
  #titled = false;
  #lookAgain = false;
  #timer: NodeJS.Timeout | undefined;

  constructor(around: Surroundings) {
    this.#around = around;
    const { cast, session, seat, viewers } = around;
    this.#runner = new Runner(cast, session, seat, {
      onEvent: (data) => this.#broadcast({ event: 'agent', data }),
      approve: async (request, signal) => {
        const someoneMayReturn = viewers.size === 0 && session.source === 'interactive';
        const someoneIsHere = [...viewers].some(({ canApprove }) => canApprove);
        return (someoneIsHere || someoneMayReturn) && this.#approvals.ask(request, signal);
      },
    });
  }

  get viewers(): ReadonlySet<Viewer> {
    return this.#around.viewers;
  }

  get isRunning(): boolean {
    return this.#current !== undefined;
  }

  /** Nobody is looking, and nothing can be done. */
  get isIdle(): boolean {
    const { cast, session, viewers } = this.#around;
    if (viewers.size > 0 || this.#current) return false;
    const turns = openTurns(cast.store, session.thread);
    if (turns[0]?.status === 'unknown') return true;
    return !turns.some(({ status }) => status === 'queued') && standingOf(cast.store, session.thread).length === 0;
  }

  get state(): SessionState {
    const { cast, session } = this.#around;
    const { id, title } = cast.store.tipOf(session.thread) ?? session;
    const turns = openTurns(cast.store, session.thread).map(({ id, key, status, prompt }) => {
      return { id, key, status, prompt: prompt.slice(0, SHOWN_PROMPT) };
    });
    return { id, title, turns, standing: standingOf(cast.store, session.thread) };
  }

  #broadcast(event: GatewayEvent): void {
    for (const viewer of this.#around.viewers) viewer.send(event);
  }

  /** The first terminal to attach gives the agent's shell its environment, and the model its key. */
  admit(viewer: Viewer, { model, environment }: Params<'attach'>): void {
    const { cast, viewers } = this.#around;
    if (!cast.environment) Object.assign(cast, { model, environment });
    cast.secrets = [...new Set([...cast.secrets, model.apiKey, ...secretsOf(environment)])];
    viewers.add(viewer);
    const { question } = this.#approvals;
    if (question) viewer.send(question);
  }

  dismiss(viewer: Viewer): void {
    this.#around.viewers.delete(viewer);
  }

  async submit({ prompt, key }: Params<'submit'>): Promise<Result<'submit'>> {
    const { cast, session } = this.#around;
    if (!cast.store.tipOf(session.thread)) throw new HermesError('not-found', 'This session has been deleted.');
    const known = turnByKey(cast.store, session.thread, key);
    const turn = known ?? (await this.#runner.accept(prompt, key));
    if (!known) this.#changed();
    const [first] = openTurns(cast.store, session.thread);
    return { status: turn.status, result: turn.result, blocked: first?.status === 'unknown' };
  }

  stop({ key }: Params<'stop'>): void {
    const { cast, session } = this.#around;
    const turn = key === undefined ? undefined : turnByKey(cast.store, session.thread, key);
    if (turn && cancelTurn(cast.store, turn.id)) this.#changed();
    else if (key === undefined || key === this.#current?.turn.key) {
      // Or the goal would start its next turn at once.
      if (key === undefined) clearStanding(cast.store, session.thread, 'goal');
      this.#current?.interrupt.abort();
    }
  }

  answer({ id, approved }: Params<'answer'>): void {
    this.#approvals.answer(id, approved === true);
  }

  discard(): boolean {
    const discarded = discardUnknownTurn(this.#around.cast.store, this.#around.session.thread);
    this.#changed();
    return discarded !== undefined;
  }

  async stand({ kind, text, everyMs }: Params<'stand'>): Promise<void> {
    const { cast, session } = this.#around;
    if (text === undefined) clearStanding(cast.store, session.thread, kind);
    else setStanding(cast.store, session.thread, kind, (await this.#runner.conversation.redactor())(text), everyMs);
    this.#changed();
  }

  #changed(): void {
    holdForWaitingWork(this.#around.cast.store, this.#around.session);
    this.#broadcast({ event: 'state', state: this.state });
    this.work();
  }

  /** Runs whatever can be run. */
  work(): void {
    this.#lookAgain = true;
    this.#working ??= this.#drain().finally(() => {
      this.#working = undefined;
      if (this.#closing.signal.aborted) return;
      if (this.#lookAgain) this.work();
      else this.#around.onRest();
    });
  }

  async #drain(): Promise<void> {
    const { cast, session, log } = this.#around;
    let wakeAt = Number.POSITIVE_INFINITY;
    try {
      while (!this.#closing.signal.aborted) {
        this.#lookAgain = false;
        queueStanding(cast.store, session.thread);
        const turn = await this.#runner.claim(this.#closing.signal);
        if (!turn) break;
        await this.#run(turn);
      }
      const { state } = this;
      this.#broadcast({ event: 'state', state });
      if (state.turns[0]?.status === 'running') wakeAt = Date.now() + OTHER_OWNER_MS;
      else if (state.turns.length === 0) wakeAt = state.standing[0]?.next_at ?? wakeAt;
    } catch (error) {
      // The ticker tries again.
      this.#lookAgain = false;
      log('error', `Session ${session.thread}: ${messageOf(error)}`);
    }
    clearTimeout(this.#timer);
    if (wakeAt - Date.now() < 2 * MINUTE_MS) this.#timer = setTimeout(() => this.work(), wakeAt - Date.now());
  }

  async #run(turn: Turn): Promise<void> {
    const { cast, session, log } = this.#around;
    const interrupt = new AbortController();
    this.#current = { turn, interrupt };
    this.#broadcast({ event: 'turn-start', key: turn.key, prompt: turn.prompt });
    const outcome = await this.#runner.run(turn, interrupt.signal);
    this.#current = undefined;
    log('info', `Session ${session.thread}: turn ${turn.id} ended as ${outcome.status}.`);
    this.#broadcast({ event: 'turn-end', key: turn.key, outcome });
    const message = advanceStanding(cast.store, turn, outcome);
    if (message) this.#broadcast({ event: 'notice', notice: { level: 'info', message } });
    if (outcome.status === 'done' && session.source === 'interactive' && !this.#titled) {
      this.#titled = true;
      void this.#runner.conversation.improveTitle(turn.prompt, outcome.answer);
    }
    this.#broadcast({ event: 'state', state: this.state });
  }

  /** Interrupts the running turn, if any. What is queued stays queued. With `keep`, so does the tree. */
  async close(keep: boolean): Promise<LaneResult> {
    const { cast, session, seat, isNew } = this.#around;
    this.#closing.abort();
    this.#current?.interrupt.abort();
    await this.#working;
    clearTimeout(this.#timer);
    const now = cast.store.tipOf(session.thread);
    const isEmpty = now?.titled_by === null && openTurns(cast.store, session.thread).length === 0;
    if (isNew && isEmpty && !keep) cast.store.deleteThread(session.thread);
    holdForWaitingWork(cast.store, session);
    return seat.end(keep);
  }
}
