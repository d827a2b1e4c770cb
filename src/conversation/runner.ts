/** Works through a session's turn queue. The gateway does this, and so does a one-shot run when there is none. */

import { setTimeout as sleep } from 'node:timers/promises';
import { addUsage, noUsage } from '../agent/messages.js';
import { messageOf } from '../base/errors.js';
import { checkpointTurn, noteUnrecordedTurn } from '../checkpoint/turns.js';
import { isPlatform } from '../config/platforms.js';
import { gitDirOf } from '../git/repository.js';
import type { Turn as LaneTurn } from '../lane/driver.js';
import { issuesFor } from '../lane/issues.js';
import { approveInLane, askInLane } from '../lane/questions.js';
import type { LaneRecord } from '../lane/record.js';
import { withLane } from '../lane/with-lane.js';
import { markRun } from '../process/leftovers.js';
import { keepSeen, ownerName } from '../session/owners.js';
import { standingOf } from '../session/standing.js';
import type { Session, SessionStore } from '../session/store.js';
import {
  addTurn,
  cancelTurn,
  claimTurn,
  endTurn,
  markLostTurns,
  openTurns,
  rewordTurn,
  steerTurn,
  type Turn,
  type TurnOutcome,
  turnByKey,
} from '../session/turns.js';
import { dropHold, putHold } from '../worktree/holds.js';
import type { SessionContext } from './context.js';
import { secretSourcesOf } from './context.js';
import { Conversation, type Listeners, type TerminalListeners } from './conversation.js';
import { type Delegation, delegateFrom } from './delegate.js';
import { fixedSettingsOf } from './fixed-settings.js';
import { outcomeOf, unanswered } from './turn-outcome.js';
import type { WorkingFolder } from './working-folder.js';

const WAIT_MS = 200;

/** Marks a running turn whose process has died, and stops what that turn had started. */
export async function settleLostTurns(store: SessionStore, thread: string): Promise<void> {
  for (const { marker } of await markLostTurns(store, thread)) if (marker) await markRun(marker).stopLeftovers();
}

/** Work that is waiting holds the session's tree, also while no process is alive to do it. */
export function holdForWaitingWork(store: SessionStore, { thread, tree, dir }: Session): void {
  const adminDir = tree === null ? undefined : gitDirOf(dir);
  if (!adminDir) return;
  const queued = openTurns(store, thread).some(({ status }) => status === 'queued');
  const what = queued ? 'queued turn' : standingOf(store, thread)[0]?.kind;
  if (what) putHold(adminDir, { id: `session-${thread}`, reason: `a ${what} of the session ${thread}` });
  else dropHold(adminDir, `session-${thread}`);
}

function kindOf(source: Session['source'], isOwnTree: boolean): LaneRecord['kind'] {
  if (!isOwnTree) return source === 'cron' ? 'job' : 'session';
  if (source === 'interactive' || isPlatform(source)) return 'session';
  return source === 'subagent' || source === 'background' ? source : 'task';
}

export class Runner {
  readonly conversation: Conversation;
  readonly #store: SessionStore;
  readonly #session: Session;
  readonly #folder: WorkingFolder;
  /** The queue holds a prompt less its secrets. The model gets it as it was written, if this process still has that. */
  readonly #asWritten = new Map<string, string>();

  readonly #delegation: Delegation | undefined;
  readonly #context: SessionContext;
  /** Of the lane, while a turn runs in one. */
  #laneTurn: LaneTurn | undefined;

  constructor(context: SessionContext, session: Session, folder: WorkingFolder, listening: TerminalListeners) {
    const { approve, onEvent, ask, onDelta, onBackground } = listening;
    const listeners: Listeners = {
      approve:
        approve &&
        ((...asked) => (this.#laneTurn ? approveInLane(this.#laneTurn.recorder, approve) : approve)(...asked)),
      onEvent: (event) => {
        this.#laneTurn?.onEvent(event);
        onEvent?.(event);
      },
    };
    const [{ workspace, place }, fixed] = [folder, fixedSettingsOf(session)];
    this.#delegation = workspace && fixed && { context, workspace, fixed, listeners, children: 0, spent: noUsage() };
    const delegate = this.#delegation && delegateFrom(this.#delegation, place.dir);
    this.conversation = new Conversation(
      context,
      session.thread,
      { ...place, delegate },
      {
        ...listeners,
        ask: ask && ((...asked) => (this.#laneTurn ? askInLane(this.#laneTurn.recorder, ask) : ask)(...asked)),
        onDelta: (delta) => {
          this.#laneTurn?.recorder.onDelta(delta);
          onDelta?.(delta);
        },
        onBackground,
      },
    );
    this.#context = context;
    this.#store = context.store;
    this.#session = session;
    this.#folder = folder;
  }

  /** Once this returns, the prompt is stored. A `key` that is known gives its turn, and queues nothing. */
  async accept(prompt: string, key: string): Promise<Turn> {
    const stored = (await this.conversation.redactor())(prompt);
    const turn = addTurn(this.#store, this.#session.thread, key, stored);
    if (stored !== prompt && turn.status === 'queued') this.#asWritten.set(key, prompt);
    return turn;
  }

  /** Has the running turn read a queued prompt. If that turn ends first, the prompt runs as a turn of its own. */
  steer(queued: Turn, urgent: boolean, onRead: () => void): void {
    this.conversation.inbox.post(() => {
      const turn = steerTurn(this.#store, queued);
      if (!turn) return undefined;
      const prompt = this.#asWritten.get(turn.key) ?? turn.prompt;
      this.#asWritten.delete(turn.key);
      this.#laneTurn?.recorder.add({ type: 'told', text: prompt });
      onRead();
      return prompt;
    }, urgent);
  }

  /** False if it has started. */
  async reword(turn: Turn, prompt: string): Promise<boolean> {
    if (!rewordTurn(this.#store, turn, (await this.conversation.redactor())(prompt))) return false;
    this.#asWritten.set(turn.key, prompt);
    return true;
  }

  async claim(unless?: AbortSignal): Promise<Turn | undefined> {
    const { thread } = this.#session;
    await settleLostTurns(this.#store, thread);
    const owner = await ownerName();
    const turn = unless?.aborted ? undefined : claimTurn(this.#store, thread, owner, this.#folder.marker);
    this.conversation.save(() => holdForWaitingWork(this.#store, this.#session));
    return turn;
  }

  /** Runs a turn that this process has claimed. Never throws. */
  async run(turn: Turn, signal?: AbortSignal): Promise<TurnOutcome> {
    const stopHeartbeat = keepSeen(this.#store, 'turns', turn.id);
    const outcome = await this.#send(this.#asWritten.get(turn.key) ?? turn.prompt, signal).catch((error: unknown) =>
      unanswered(this.#session.id, 'failed', messageOf(error)),
    );
    stopHeartbeat();
    this.#asWritten.delete(turn.key);
    this.conversation.save(() => endTurn(this.#store, turn.id, outcome));
    return outcome;
  }

  async #send(prompt: string, signal?: AbortSignal): Promise<TurnOutcome> {
    const delegation = this.#delegation;
    if (delegation)
      Object.assign(delegation, { children: 0, spent: noUsage(), fixed: fixedSettingsOf(this.conversation.session) });
    const outcome = await this.#sendInLane(prompt, signal);
    return delegation?.children ? { ...outcome, usage: addUsage(outcome.usage, delegation.spent) } : outcome;
  }

  async #sendInLane(prompt: string, signal?: AbortSignal): Promise<TurnOutcome> {
    const [{ workspace, lane }, { id, thread, source }, { conversation }] = [this.#folder, this.#session, this];
    if (this.#folder.tree && !lane) return conversation.send(prompt, signal);
    if (!workspace || !lane) {
      const here = fixedSettingsOf(conversation.session)?.checkpoints ? workspace?.repo.here : undefined;
      if (workspace?.repo.here && !here) await noteUnrecordedTurn(workspace.repo, workspace.repo.here.gitDir);
      const notice = workspace && here && (await checkpointTurn(workspace, { path: here.path, adminDir: here.gitDir }));
      const isFirst = this.#store.lastMessageId(conversation.session.id) === 0;
      const text = prompt + (workspace ? await issuesFor(workspace, prompt, { isFirst, signal }) : '');
      return conversation.send(notice ? `${notice}\n\n${text}` : text, signal);
    }
    const run = (turn: LaneTurn): Promise<TurnOutcome> => {
      this.#laneTurn = turn;
      // A guest in a lane's tree does not take the place of that lane's agent.
      const isGuest = !lane.isOwn && !/^(session|job)$/.test(turn.recorder.record.kind);
      turn.recorder.openSession(isGuest ? undefined : thread, conversation.inbox);
      return conversation.send(turn.prompt(), turn.signal);
    };
    const [tree, secrets] = [{ ...lane, kind: kindOf(source, lane.isOwn) }, secretSourcesOf(this.#context)];
    const { outcome, ending } = await withLane(
      { workspace, tree, secrets, prompt, signal },
      { takesPrompts: true, run },
    );
    this.#laneTurn = undefined;
    return (
      outcome ??
      (ending.status === 'cancelled' ? unanswered(id, 'interrupted') : unanswered(id, 'failed', ending.reason))
    );
  }

  /** Queues a prompt and sees it through, running the turns before it unless another process does. */
  async ask(prompt: string, key: string, signal?: AbortSignal): Promise<TurnOutcome> {
    const { id, thread } = this.#session;
    const own = await this.accept(prompt, key);
    for (;;) {
      if (signal?.aborted) cancelTurn(this.#store, own);
      const now = turnByKey(this.#store, thread, key) ?? { status: 'cancelled' as const, result: null };
      const claimed = now.status === 'queued' ? await this.claim() : undefined;
      if (claimed) {
        const outcome = await this.run(claimed, signal);
        if (claimed.key === key) return outcome;
        continue;
      }
      await settleLostTurns(this.#store, thread);
      this.conversation.save(() => holdForWaitingWork(this.#store, this.#session));
      const [first] = openTurns(this.#store, thread);
      const outcome = outcomeOf(id, now, first?.status === 'unknown' && first.id < own.id);
      if (outcome) return outcome;
      if (signal?.aborted && now.status === 'running') return unanswered(id, 'interrupted');
      await sleep(WAIT_MS);
    }
  }
}
