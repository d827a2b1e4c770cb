/**
 * Tells each chat how its turns go. An ending is read from the turn queue, and is put in the outbox in the transaction
 * that marks it as told. So it is told once, whichever process ran the turn and whenever the gateway died.
 */

import { settleLostTurns } from '../conversation/runner.js';
import type { GatewayEvent } from '../gateway/protocol.js';
import { describeNow } from '../lane/status.js';
import { describeFiles } from '../print/lane-view.js';
import {
  type ChatSession,
  chatSessionOf,
  currentSessionOf,
  isTurnOfChat,
  markTold,
  threadsWithUntoldTurns,
} from '../session/chats.js';
import { BUTTON_BYTES, bold, inSlot, type Outgoing, plain } from '../session/outbox.js';
import {
  discardUnknownTurn,
  lastTurnId,
  requeueUnheard,
  type Turn,
  type TurnOutcome,
  turnsAfter,
} from '../session/turns.js';
import { openWorkspace } from '../worktree/workspace.js';
import { TurnProgress } from './progress.js';
import type { ChatQuestions, OpenQuestion } from './questions.js';
import type { Shared } from './shared.js';

const GO_ON = { label: 'Go on', text: 'Go on from where you were cut off.' };
const NEXT_STEPS = { Diff: '/diff', Land: '/land', 'Pull request': '/pr' };
const QUOTED_CHARS = 100;

interface Followed {
  /** Looks at one session happen one after another. */
  looking: Promise<void>;
  isDue: boolean;
  question?: OpenQuestion;
  progress: Map<string, TurnProgress>;
  latest?: TurnProgress;
}

export class Replies {
  readonly #shared: Shared;
  readonly #questions: ChatQuestions;
  readonly #followed = new Map<string, Followed>();
  #lastTurn = -1;

  constructor(shared: Shared, questions: ChatQuestions) {
    [this.#shared, this.#questions] = [shared, questions];
  }

  hear(thread: string, event: GatewayEvent): void {
    if (event.event === 'agent') this.#followed.get(thread)?.latest?.hear(event.data);
    if (/^(agent|delta|figures)$/.test(event.event)) return;
    try {
      const chat = chatSessionOf(this.#shared.store, thread);
      if (!chat) return;
      if (event.event === 'notice' && event.notice.level === 'warning')
        this.#shared.say(
          chat,
          { spans: [plain(`⚠️ ${event.notice.message}`)] },
          `${thread}: ${event.notice.message.slice(0, 100)}`,
        );
      const followed = this.#lookSoon(thread);
      if (event.event === 'turn-start') this.#progressOf(followed, event.key);
    } catch (error) {
      this.#shared.log('warning', `Session ${thread}: ${this.#shared.explain(error)}`);
    }
  }

  lookAtAll(): void {
    this.#lastTurn = lastTurnId(this.#shared.store);
    for (const thread of threadsWithUntoldTurns(this.#shared.store)) this.#lookSoon(thread);
  }

  /** For progress, and for what other processes do. */
  look(): void {
    if (this.#lastTurn !== lastTurnId(this.#shared.store)) this.lookAtAll();
    for (const thread of this.#followed.keys()) this.#lookSoon(thread);
  }

  async ended(): Promise<void> {
    await Promise.all([...this.#followed.values()].map(({ looking }) => looking));
  }

  #lookSoon(thread: string): Followed {
    const followed: Followed = this.#followed.get(thread) ?? {
      looking: Promise.resolve(),
      isDue: false,
      progress: new Map(),
    };
    this.#followed.set(thread, followed);
    if (followed.isDue) return followed;
    followed.isDue = true;
    followed.looking = followed.looking.then(async () => {
      followed.isDue = false;
      const isOpen = await this.#tell(thread, followed).catch((error: unknown) => {
        this.#shared.log('warning', `The chat of session ${thread} has to wait: ${this.#shared.explain(error)}`);
      });
      if (!isOpen && !followed.isDue) this.#followed.delete(thread);
    });
    return followed;
  }

  #progressOf(followed: Followed, key: string): TurnProgress {
    followed.latest = followed.progress.get(key) ?? new TurnProgress();
    followed.progress.set(key, followed.latest);
    return followed.latest;
  }

  /** Whether a turn is still open. */
  async #tell(thread: string, followed: Followed): Promise<boolean> {
    const { store, sessions, say } = this.#shared;
    await settleLostTurns(store, thread);
    for (;;) {
      const chat = chatSessionOf(store, thread);
      const [turn] = chat ? turnsAfter(store, thread, chat.told) : [];
      const isOurs = chat && turn && isTurnOfChat(chat, turn.key);
      this.#showQuestion(followed, isOurs && turn.status === 'running' ? chat : undefined);
      if (!chat || !turn) return false;
      if (turn.status === 'running' && isOurs && !followed.question) {
        const tree = store.tipOf(thread)?.tree;
        const message = this.#progressOf(followed, turn.key).next(tree ? `Working in ${tree}` : 'Working');
        if (message) say(chat, message, `progress-${turn.key}-${thread}`);
      }
      if (turn.status === 'running' || turn.status === 'queued') return true;
      if (isOurs) await this.#tellEnd(chat, turn, followed);
      else markTold(store, thread, turn.id);
      if (isOurs && turn.status === 'unknown') sessions.wake();
    }
  }

  #laneOf(chat: ChatSession): string | undefined {
    const { store } = this.#shared;
    if (currentSessionOf(store, chat)?.thread === chat.thread) return undefined;
    return store.tipOf(chat.thread)?.tree ?? 'A background task';
  }

  #showQuestion(followed: Followed, chat: ChatSession | undefined): void {
    const live = chat && this.#shared.sessions.find(chat.thread);
    const asked = live?.question;
    if (followed.question?.id === asked?.id) return;
    if (followed.question) this.#questions.close(followed.question);
    followed.question = undefined;
    if (!chat || !live || !asked) return;
    const { id } = asked;
    followed.question = this.#questions.show({
      ...{ id, chat, lane: this.#laneOf(chat) },
      ...(asked.event === 'approval'
        ? { kind: 'approval', text: asked.command, reason: asked.reason, choices: [] }
        : { kind: 'question', text: asked.text, choices: asked.choices }),
      settle: (text) => live.answer(asked.event === 'approval' ? { id, approved: text === 'yes' } : { id, text }),
    });
  }

  async #tellEnd(chat: ChatSession, turn: Turn, followed: Followed): Promise<void> {
    const [{ store, say }, { thread }, lane] = [this.#shared, chat, this.#laneOf(chat)];
    const outcome = turn.result === null ? undefined : (JSON.parse(turn.result) as TurnOutcome);
    const work = outcome && (await this.#describeWork(thread));
    const slot = `progress-${turn.key}-${thread}`;
    store.atomically(() => {
      if (turn.status === 'unknown' && requeueUnheard(store, turn)) return;
      if (turn.status === 'unknown') discardUnknownTurn(store, thread);
      const summary = followed.progress.get(turn.key)?.summary;
      const word = outcome?.status === 'done' ? '✓ Done' : '✗ Ended early';
      if (inSlot(store, chat, slot)) say(chat, { spans: [plain(summary ? `${word}: ${summary}` : word)] }, slot);
      const { spans = [], ...message }: Outgoing = this.#describeEnd(turn, outcome) ?? {};
      if (spans.length > 0 || outcome)
        say(chat, {
          ...message,
          spans: [...(lane ? [bold(lane), plain('\n')] : []), ...spans],
          ...work,
          ...(message.buttons?.length && { buttons: lane ? [] : message.buttons }),
        });
      markTold(store, thread, turn.id);
    });
    followed.progress.delete(turn.key);
  }

  #describeEnd({ status, prompt }: Turn, outcome: TurnOutcome | undefined): Outgoing | undefined {
    if (outcome?.status === 'done') return { markdown: outcome.answer };
    const quoted = prompt.replace(/\s+/g, ' ').replace(new RegExp(`(?<=^.{${QUOTED_CHARS}}).+`, 'u'), '…');
    if (status === 'unknown' || (outcome?.status === 'interrupted' && this.#shared.stopping.aborted)) {
      const text = `The gateway ${outcome ? 'was stopped' : 'died'} during "${quoted}". What was done is kept, and it is not run again.`;
      return { spans: [plain(text)], buttons: [GO_ON] };
    }
    if (outcome?.status === 'interrupted') return { spans: [plain('Stopped.')] };
    const buttons = outcome?.steps ? [GO_ON] : [];
    return outcome && { spans: [plain(`✗ ${outcome.error ?? `The turn ended as ${outcome.status}.`}`)], buttons };
  }

  async #describeWork(thread: string): Promise<Outgoing | undefined> {
    const { store, home } = this.#shared;
    const { repo, tree } = store.tipOf(thread) ?? {};
    if (!repo || !tree) return undefined;
    const { diffstat } = await openWorkspace({ repo, home: home.root, profile: home.profile ?? undefined })
      .then((workspace) => describeNow(workspace, tree))
      .catch(() => ({ diffstat: null }));
    if (!diffstat?.files) return undefined;
    const buttons = Object.entries(NEXT_STEPS).map(([label, command]) => ({ label, text: `${command} ${tree}` }));
    return {
      footer: `${tree}: ${describeFiles(diffstat)}`,
      buttons: buttons.filter(({ text }) => Buffer.byteLength(text) <= BUTTON_BYTES),
    };
  }
}
