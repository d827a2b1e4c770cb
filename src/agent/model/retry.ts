import { setTimeout as sleep } from 'node:timers/promises';
import type { AgentEvent } from '../events.js';
import type { Conversation } from './apis/api.js';
import type { ModelClient, Reply } from './client.js';
import { shrinkHistory } from './elide.js';
import { type FailureKind, ModelFailure } from './failure.js';

export interface RetryPolicy {
  retries: number;
  /** The first wait, which doubles each time. */
  firstDelayMs: number;
  /** The longest wait, whatever `Retry-After` asks for. */
  maxDelayMs: number;
  /** How long the endpoint may send nothing. */
  silenceMs: number;
}

// Reasoning models can be silent for minutes, and Node's own `fetch` gives up after five. Nine retries take three minutes.
export const RETRY_POLICY: RetryPolicy = { retries: 9, firstDelayMs: 500, maxDelayMs: 60_000, silenceMs: 280_000 };

export interface Attempts {
  policy: RetryPolicy;
  signal: AbortSignal;
  emit: (event: AgentEvent) => void;
}

export const OUTGROWN: AgentEvent = {
  type: 'notice',
  text: 'The conversation outgrew the context, so older tool output was left out.',
};

const TRUSTED_WAITS = 3;

/** Until when each rate limit lasts. One agent's refusal makes every agent in this process wait. */
const limitedUntil = new Map<string, number>();

async function waitOutLimit(quota: string, signal: AbortSignal): Promise<void> {
  const left = (): number => (limitedUntil.get(quota) ?? 0) - performance.now();
  while (left() > 0) await sleep(left() * (1 + Math.random() / 4), undefined, { signal });
}

/** Asks until a whole reply comes. An overflow shortens `conversation.history` in place. */
export async function askWithRetries(
  client: ModelClient,
  conversation: Conversation,
  { policy, signal, emit }: Attempts,
): Promise<Reply> {
  for (let attempt = 1; ; ) {
    await waitOutLimit(client.quota, signal);
    try {
      return await client.ask(conversation, signal);
    } catch (error) {
      if (!(error instanceof ModelFailure)) throw error;
      if (error.kind === 'overflow' && shrinkHistory(conversation.history)) {
        emit(OUTGROWN);
        continue;
      }
      if (attempt > Math.min(policy.retries, retriesFor(error.kind, client.reached))) throw error;
      // The jitter keeps agents that were refused together from coming back together.
      const backoff = policy.firstDelayMs * 2 ** (attempt - 1) * (0.75 + Math.random() / 2);
      const asked = error.retryAfterMs === undefined ? undefined : error.retryAfterMs * (1 + Math.random() / 10);
      // A server that keeps asking for a moment would otherwise use up the retries in seconds.
      const wanted = attempt > TRUSTED_WAITS ? Math.max(asked ?? 0, backoff) : (asked ?? backoff);
      const delayMs = Math.ceil(Math.min(wanted, policy.maxDelayMs));
      if (error.kind === 'rate-limit') {
        limitedUntil.set(client.quota, Math.max(limitedUntil.get(client.quota) ?? 0, performance.now() + delayMs));
      }
      emit({ type: 'retry', attempt, delayMs, reason: error.message });
      await sleep(delayMs, undefined, { signal });
      attempt += 1;
    }
  }
}

/** An endpoint that has never answered is more likely mistyped than down. */
function retriesFor(kind: FailureKind, reached: boolean): number {
  switch (kind) {
    case 'transient':
    case 'rate-limit':
      return Infinity;
    case 'unreachable':
      return reached ? Infinity : 2;
    case 'connect-timeout':
      return reached ? Infinity : 0;
    case 'silent':
      return 2;
    case 'fatal':
    case 'overflow':
    case 'exhausted':
      return 0;
  }
}
