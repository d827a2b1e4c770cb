/** A session in the gateway, from the side of a client that waits for its own prompts. */
import type { Listeners } from '../conversation/conversation.js';
import type { OpenSession } from '../conversation/open-session.js';
import { outcomeOf } from '../conversation/turn-outcome.js';
import type { LaneResult } from '../lifecycle/leave.js';
import { childEnvironment } from '../process/environment.js';
import type { TurnOutcome } from '../session/turns.js';
import type { WorkspaceOptions } from '../worktree/workspace.js';
import type { GatewayClient } from './client.js';
import type { Attachment, Parting, SessionState } from './protocol.js';

export interface Watching extends Listeners, Pick<WorkspaceOptions, 'onNotice'>, Pick<Attachment, 'isTerminal'> {
  /** In place of `approve`: it listens for questions itself. */
  answers?: boolean;
}

export class RemoteSession {
  readonly client: GatewayClient;
  state: SessionState;

  private constructor(client: GatewayClient, state: SessionState) {
    this.client = client;
    this.state = state;
  }

  static async attach(
    client: GatewayClient,
    { context, session }: OpenSession,
    watching: Watching,
    created?: Attachment['created'],
  ): Promise<RemoteSession> {
    const remote = new RemoteSession(client, {
      id: session.id,
      title: session.title,
      turns: [],
      standing: [],
      background: [],
    });
    let question: AbortController | undefined;
    let heard = false;
    void client.closed.then(() => question?.abort());
    client.listen((message) => {
      if (message.event === 'state') [remote.state, heard] = [message.state, true];
      else if (message.event === 'figures') remote.state = { ...remote.state, ...message.figures };
      else if (message.event === 'agent') watching.onEvent?.(message.data);
      else if (message.event === 'notice') watching.onNotice?.(message.notice);
      else if (message.event === 'question-over') question?.abort();
      else if (message.event === 'approval' && watching.approve) {
        question = new AbortController();
        const { signal } = question;
        const { id, command, reason } = message;
        // A question that was withdrawn, as when the terminal closes, stays open for another viewer.
        watching
          .approve({ command, reason }, signal)
          .then((approved) => !signal.aborted && client.request('answer', { id, approved }))
          .catch(() => {});
      }
    });
    const attachment = { thread: session.thread, model: context.model, environment: childEnvironment(), created };
    const state = await client.request('attach', {
      ...attachment,
      isTerminal: watching.isTerminal,
      canApprove: watching.answers ?? watching.approve !== undefined,
    });
    if (!heard) remote.state = state;
    return remote;
  }

  /** Settles at the next change of state, or when the connection ends. */
  changed(): Promise<void> {
    return new Promise((resolve) => {
      const stop = this.client.listen(({ event }) => {
        if (event !== 'state') return;
        stop();
        resolve();
      });
      void this.client.closed.then(resolve);
    });
  }

  /** Throws `GatewayLost` if the connection ends first. Asking again with the same key is then safe. */
  async ask(prompt: string, key: string, signal?: AbortSignal): Promise<TurnOutcome> {
    const stop = (): void => void this.client.request('stop', { key }).catch(() => {});
    signal?.addEventListener('abort', stop);
    try {
      for (;;) {
        const changed = this.changed();
        const turn = await this.client.request('submit', { prompt, key });
        const outcome = outcomeOf(this.state.id, turn, turn.blocked);
        if (outcome) return outcome;
        if (signal?.aborted) stop();
        await changed;
      }
    } finally {
      signal?.removeEventListener('abort', stop);
    }
  }

  /** `null` if the session stays open. */
  detach(parting: Parting = {}): Promise<LaneResult | null> {
    return this.client.request('detach', parting).finally(() => this.client.close());
  }
}
