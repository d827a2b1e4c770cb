import type { AgentEvent, Delta } from '../agent/events.js';
import type { GatewayEvent, SessionState } from './protocol.js';

/** Passes on what the agent does, and keeps enough of it for a viewer who comes in the middle. */
export class Progress {
  readonly figures: Pick<SessionState, 'context' | 'turn'> = {};
  readonly #broadcast: (event: GatewayEvent) => void;
  #draft = '';
  #tool: AgentEvent | undefined;

  constructor(broadcast: (event: GatewayEvent) => void) {
    this.#broadcast = broadcast;
  }

  get underWay(): GatewayEvent[] {
    if (this.#tool) return [{ event: 'agent', data: this.#tool }];
    return this.#draft ? [{ event: 'delta', delta: { kind: 'text', text: this.#draft } }] : [];
  }

  begin(): void {
    this.figures.turn = { since: Date.now(), tokens: 0 };
  }

  end(): void {
    [this.figures.turn, this.#draft, this.#tool] = [undefined, '', undefined];
  }

  onDelta(delta: Delta): void {
    if (delta.kind === 'text') this.#draft += delta.text;
    if (delta.text) this.#broadcast({ event: 'delta', delta });
  }

  onEvent(data: AgentEvent): void {
    if (data.type === 'message' || data.type === 'retry') this.#draft = '';
    if (data.type === 'tool-start' || data.type === 'tool-end')
      this.#tool = data.type === 'tool-start' ? data : undefined;
    this.#broadcast({ event: 'agent', data });
    if (data.type !== 'usage') return;
    if (this.figures.turn) this.figures.turn.tokens += data.usage.total_tokens;
    // While a tool runs, what is spent is a subagent's.
    if (!this.#tool && !data.isAside) this.figures.context = data.usage.total_tokens || undefined;
    this.#broadcast({ event: 'figures', figures: this.figures });
  }
}
