/** A session that the gateway has open: it holds the tree, works through the queue, and tells its viewers. */

import { HermesError, messageOf } from '../base/errors.js';
import { MINUTE_MS } from '../base/text.js';
import { isPlatform } from '../config/platforms.js';
import type { SessionContext } from '../conversation/context.js';
import type { TerminalListeners } from '../conversation/conversation.js';
import { belongsToLane, reconfigured } from '../conversation/fixed-settings.js';
import { holdForWaitingWork, Runner } from '../conversation/runner.js';
import type { WorkingFolder } from '../conversation/working-folder.js';
import type { LaneResult } from '../lifecycle/leave.js';
import { finishLeaving, type LeaveLater } from '../lifecycle/leave-later.js';
import { secretsOf } from '../process/secrets.js';
import { chatSessionOf, isTurnOfChat } from '../session/chats.js';
import { advanceStanding, clearStanding, queueStanding, setStanding, standingOf } from '../session/standing.js';
import type { Session } from '../session/store.js';
import { cancelTurn, discardUnknownTurn, moveTurn, openTurns, type Turn, turnByKey } from '../session/turns.js';
import type { Log } from './log.js';
import { Progress } from './progress.js';
import type { GatewayEvent, Params, Parting, Result, SessionState } from './protocol.js';
import { Questions } from './questions.js';
import { SHOWN_PROMPT, storedState } from './stored-state.js';

export interface Viewer {
  canApprove: boolean;
  send(event: GatewayEvent): void;
}

export interface LiveSessionParts {
  context: SessionContext;
  session: Session;
  folder: WorkingFolder;
  viewers: Set<Viewer>;
  /** It was created just now, and is forgotten if nothing is ever said in it. */
  isNew: boolean;
  log: Log;
  /** Called whenever there is nothing to run. */
  onRest(): void;
  /** Hears all that the viewers do, without being one. */
  onEvent(event: GatewayEvent): void;
}

/** How soon to look again while another process runs one of the session's turns. */
const OTHER_OWNER_MS = 500;

export class LiveSession {
  readonly #parts: LiveSessionParts;
  readonly #runner: Runner;
  readonly #questions = new Questions(
    (event) => this.#broadcast(event),
    () => this.isInChat,
  );
  readonly #progress = new Progress((event) => this.#broadcast(event));
  /** Each with what stops it. */
  readonly #background = new Map<SessionState['background'][number], () => void>();
  #compressing: AbortController | undefined;
  readonly #closing = new AbortController();
  #current: { turn: Turn; interrupt: AbortController } | undefined;
  #working: Promise<void> | undefined;
  #titled = false;
  /** A terminal has attached to a lane's session. However that leaves, the tree is not its to remove. */
  #keepsTree = false;
  #lookAgain = false;
  #timer: NodeJS.Timeout | undefined;

  constructor(parts: LiveSessionParts) {
    this.#parts = parts;
    const { context, session, folder, viewers } = parts;
    const canAsk = (): boolean =>
      [...viewers].some(({ canApprove }) => canApprove) ||
      (viewers.size === 0 && session.source === 'interactive') ||
      this.isInChat;
    const ask: TerminalListeners['ask'] = async (question, signal) =>
      canAsk() ? (await this.#questions.ask({ event: 'question', ...question }, signal)).text : undefined;
    this.#runner = new Runner(context, session, folder, {
      onEvent: (data) => this.#progress.onEvent(data),
      onDelta: (delta) => this.#progress.onDelta(delta),
      approve: async (request, signal) =>
        canAsk() && (await this.#questions.ask({ event: 'approval', ...request }, signal)).approved === true,
      ask: this.#hasPerson ? ask : undefined,
      onBackground: (...job) => void this.#follow(...job),
    });
  }

  async #follow(command: string, ended: Promise<string>, stop: () => void): Promise<void> {
    const entry = { command: command.slice(0, SHOWN_PROMPT), since: Date.now() };
    this.#background.set(entry, stop);
    this.#tell();
    const how = await ended;
    this.#background.delete(entry);
    this.#broadcast({
      event: 'notice',
      notice: { level: 'info', message: `Ended in the background (${how}): ${entry.command}` },
    });
    if (!this.#closing.signal.aborted) this.work();
  }

  /** A chat follows the running turn. */
  get isInChat(): boolean {
    const chat = chatSessionOf(this.#parts.context.store, this.#parts.session.thread);
    return chat !== undefined && isTurnOfChat(chat, this.#current?.turn.key ?? '');
  }

  /** A person began it, at a terminal or in a chat. */
  get #hasPerson(): boolean {
    return this.#parts.session.source === 'interactive' || isPlatform(this.#parts.session.source);
  }

  #tell(): void {
    this.#broadcast({ event: 'state', state: this.state });
  }

  get viewers(): ReadonlySet<Viewer> {
    return this.#parts.viewers;
  }

  get isRunning(): boolean {
    return this.#current !== undefined;
  }

  /** Nobody is looking, and nothing can be done. */
  get isIdle(): boolean {
    const { context, session, viewers } = this.#parts;
    if (viewers.size > 0 || this.#current || this.#compressing || this.#background.size > 0) return false;
    const turns = openTurns(context.store, session.thread);
    if (turns[0]?.status === 'unknown') return true;
    return !turns.some(({ status }) => status === 'queued') && standingOf(context.store, session.thread).length === 0;
  }

  get state(): SessionState {
    const { context, session } = this.#parts;
    return {
      ...storedState(context.store, session),
      background: [...this.#background.keys()],
      ...this.#progress.figures,
    };
  }

  get question(): Questions['open'] {
    return this.#questions.open;
  }

  #broadcast(event: GatewayEvent): void {
    for (const viewer of this.#parts.viewers) viewer.send(event);
    this.#parts.onEvent(event);
  }

  /** The first terminal to attach gives the agent's shell its environment, and the model its key. */
  admit(viewer: Viewer, { model, environment, isTerminal, created }: Params<'attach'>): void {
    const { context, session, viewers } = this.#parts;
    this.#keepsTree ||= isTerminal === true && !created && belongsToLane(session);
    if (model && environment) {
      if (!context.environment)
        Object.assign(context, { environment }, model.model === context.model.model && { model });
      context.secrets = [...new Set([...context.secrets, model.apiKey, ...secretsOf(environment)])];
    }
    viewers.add(viewer);
    for (const event of [...this.#progress.underWay, this.#questions.open]) if (event) viewer.send(event);
  }

  dismiss(viewer: Viewer): void {
    this.#parts.viewers.delete(viewer);
  }

  async submit({ prompt, key, mode = 'queue' }: Params<'submit'>): Promise<Result<'submit'>> {
    const { context, session } = this.#parts;
    if (!context.store.tipOf(session.thread)) throw new HermesError('not-found', 'This session has been deleted.');
    const known = turnByKey(context.store, session.thread, key);
    const turn = known ?? (await this.#runner.accept(prompt, key));
    if (!known && this.#current && mode !== 'queue') this.#runner.steer(turn, mode === 'interrupt', () => this.#tell());
    if (!known) this.#changed();
    const [first] = openTurns(context.store, session.thread);
    return { status: turn.status, result: turn.result, blocked: first?.status === 'unknown' };
  }

  stop({ key, background }: Params<'stop'>): void {
    if (background !== undefined) {
      for (const [{ since }, stop] of this.#background) if (since === background) stop();
      return;
    }
    const { context, session } = this.#parts;
    if (key === undefined) {
      // Or the goal would start its next turn at once.
      clearStanding(context.store, session.thread, 'goal');
      this.#stopAll();
    } else if (!this.withdraw({ key }) && key === this.#current?.turn.key) this.#current.interrupt.abort();
  }

  withdraw({ key }: Params<'withdraw'>): boolean {
    const { context, session } = this.#parts;
    const done = cancelTurn(context.store, { thread: session.thread, key });
    if (done) this.#changed();
    return done;
  }

  move({ key, to }: Params<'move'>): boolean {
    const done = moveTurn(this.#parts.context.store, { thread: this.#parts.session.thread, key }, to);
    this.#tell();
    return done;
  }

  #stopAll(): void {
    for (const one of [this.#current?.interrupt, this.#compressing]) one?.abort();
    for (const stop of this.#background.values()) stop();
  }

  answer(params: Params<'answer'>): void {
    this.#questions.answer(params);
  }

  async reword({ key, prompt }: Params<'reword'>): Promise<boolean> {
    const turn = turnByKey(this.#parts.context.store, this.#parts.session.thread, key);
    const done = turn !== undefined && (await this.#runner.reword(turn, prompt));
    this.#tell();
    return done;
  }

  #refuseUnlessAtRest(): void {
    if (this.#compressing || this.state.turns.some(({ status }) => status !== 'unknown')) {
      throw new HermesError('busy', 'That has to wait until the turn has ended.');
    }
  }

  configure({ model, yolo, personality }: Params<'configure'>): void {
    const { context } = this.#parts;
    if (model || personality) this.#refuseUnlessAtRest();
    context.store.saveSession(reconfigured(this.#runner.conversation.session, { model, yolo, personality }));
    if (model) context.model = model;
    this.#tell();
  }

  async mcpTools(): Promise<Result<'mcpTools'>> {
    const tools = await this.#runner.conversation.startServers(this.#closing.signal);
    return tools.map(({ name, description, parameters }) => ({ name, description, parameters }));
  }

  async compress(how: Params<'compress'>): Promise<boolean> {
    this.#refuseUnlessAtRest();
    this.#compressing = new AbortController();
    try {
      const done = await this.#runner.conversation.compress(this.#compressing.signal, how);
      if (done) this.#progress.figures.context = undefined;
      return done;
    } finally {
      this.#compressing = undefined;
      if (!this.#closing.signal.aborted) this.#changed();
    }
  }

  discard(): boolean {
    const discarded = discardUnknownTurn(this.#parts.context.store, this.#parts.session.thread);
    this.#changed();
    return discarded !== undefined;
  }

  async stand({ kind, text, everyMs, turns }: Params<'stand'>): Promise<void> {
    const { context, session } = this.#parts;
    if (text === undefined) clearStanding(context.store, session.thread, kind);
    else
      setStanding(context.store, session.thread, kind, (await this.#runner.conversation.redactor())(text), {
        everyMs,
        turns,
      });
    this.#changed();
  }

  #changed(): void {
    holdForWaitingWork(this.#parts.context.store, this.#parts.session);
    this.#tell();
    this.work();
  }

  /** Runs whatever can be run. */
  work(): void {
    this.#lookAgain = true;
    this.#working ??= this.#drain().finally(() => {
      this.#working = undefined;
      if (this.#closing.signal.aborted) return;
      if (this.#lookAgain) this.work();
      else this.#parts.onRest();
    });
  }

  async #drain(): Promise<void> {
    const { context, session, log } = this.#parts;
    let wakeAt = Number.POSITIVE_INFINITY;
    try {
      this.#lookAgain = false;
      while (!this.#closing.signal.aborted && !this.#compressing) {
        this.#lookAgain = false;
        queueStanding(context.store, session.thread);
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
    const { context, session, log } = this.#parts;
    const interrupt = new AbortController();
    this.#current = { turn, interrupt };
    this.#progress.begin();
    this.#tell();
    this.#broadcast({ event: 'turn-start', key: turn.key, prompt: turn.prompt });
    const outcome = await this.#runner.run(turn, interrupt.signal);
    this.#current = undefined;
    this.#progress.end();
    log('info', `Session ${session.thread}: turn ${turn.id} ended as ${outcome.status}.`);
    this.#broadcast({ event: 'turn-end', key: turn.key, outcome });
    const message = advanceStanding(context.store, turn, outcome);
    if (message) this.#broadcast({ event: 'notice', notice: { level: 'info', message } });
    if (outcome.status === 'done' && this.#hasPerson && !this.#titled) {
      this.#titled = true;
      void this.#runner.conversation
        .improveTitle(turn.prompt, outcome.answer)
        .then(() => this.#closing.signal.aborted || this.#tell());
    }
    this.#tell();
  }

  /** Interrupts the running turn, if any. What is queued stays queued. */
  async close({ keepTree, keepSession }: Parting): Promise<LaneResult> {
    const { context, session, folder, isNew } = this.#parts;
    this.#closing.abort();
    this.#stopAll();
    await this.#working;
    await this.#runner.conversation.close();
    clearTimeout(this.#timer);
    const now = context.store.tipOf(session.thread);
    const isEmpty = now?.titled_by === null && openTurns(context.store, session.thread).length === 0;
    if (isNew && isEmpty && !keepSession) context.store.deleteThread(session.thread);
    holdForWaitingWork(context.store, session);
    // If that fails, or the gateway ends first, the tree is left to a sweep.
    const later: LeaveLater = (workspace, name) => void finishLeaving(workspace, name).catch(() => {});
    return folder.end(keepTree || this.#keepsTree, session.source === 'interactive' ? later : undefined);
  }
}
