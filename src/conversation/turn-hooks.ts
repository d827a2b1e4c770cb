/** Tells the user's hooks what one session does. */
import type { AgentEvent } from '../agent/events.js';
import type { HookEvents } from '../hooks/events.js';
import { fire } from '../hooks/fire.js';
import type { Firing } from '../hooks/firing.js';
import type { Session } from '../session/store.js';
import type { TurnOutcome } from '../session/turns.js';
import type { SessionContext } from './context.js';

/** All that it is given is redacted already. */
export class TurnHooks {
  readonly #from: Firing;
  #about: HookEvents['session:end'] | undefined;
  #replies = 0;

  constructor({ home, settings, warn }: SessionContext) {
    this.#from = { home, settings, tell: (_, message) => warn(message) };
  }

  begin({ thread, source, repo, tree, cwd }: Session, resumed: boolean, message: string): void {
    const about = { session_id: thread, platform: source, repo, tree, cwd };
    if (!this.#about) fire(this.#from, 'session:start', { ...about, resumed });
    [this.#about, this.#replies] = [about, 0];
    fire(this.#from, 'agent:start', { ...about, message });
  }

  hear(event: AgentEvent): void {
    if (!this.#about || event.type !== 'message' || event.message.role !== 'assistant') return;
    const tool_names = event.message.tool_calls?.map(({ name }) => name) ?? [];
    fire(this.#from, 'agent:step', { ...this.#about, iteration: ++this.#replies, tool_names });
  }

  end({ status, answer, error, steps, usage }: TurnOutcome): void {
    if (this.#about)
      fire(this.#from, 'agent:end', { ...this.#about, status, response: answer, error: error ?? null, steps, usage });
  }

  close(): void {
    if (this.#about) fire(this.#from, 'session:end', this.#about);
    this.#about = undefined;
  }
}
