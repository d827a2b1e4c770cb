/** The models of one agent: its own, and those that take over when that stays down. */
import { setTimeout as sleep } from 'node:timers/promises';
import { estimateTokens } from '../history.js';
import type { Usage } from '../messages.js';
import type { ModelConfig } from '../model-config.js';
import type { Conversation } from './apis/api.js';
import { ModelClient, type Reply } from './client.js';
import { shrinkHistory } from './elide.js';
import { ModelFailure } from './failure.js';
import { type Attempts, askWithRetries, OUTGROWN } from './retry.js';

const EMPTY_RETRIES = 2;

/** With less, the tools and a few files fill it. */
export const LEAST_USEFUL_CONTEXT = 16_000;

export const OLLAMA_ADVICE =
  "Restart Ollama with OLLAMA_CONTEXT_LENGTH=64000, or set num_ctx in the model's Modelfile.";

export interface Asking extends Attempts {
  /** The size of the request, as far as it is known. */
  tokens: number;
  /** Gets the usage of every reply, also of one that is not used. */
  spend(usage: Usage): void;
}

export class Models {
  readonly #clients: ModelClient[];
  #current = 0;

  constructor(config: ModelConfig, options: ConstructorParameters<typeof ModelClient>[1]) {
    this.#clients = [config, ...(config.fallback ?? [])].map((one) => new ModelClient(one, options));
  }

  get current(): ModelClient {
    return this.#clients[this.#current] as ModelClient;
  }

  /** A fallback serves until its turn ends. */
  returnToFirst(): void {
    this.#current = 0;
  }

  async ask(conversation: Conversation, asking: Asking): Promise<Reply> {
    for (;;) {
      try {
        return await askUntilUsable(this.current, conversation, asking);
      } catch (error) {
        const next = this.#clients[this.#current + 1];
        // A wrong key, model or request is for the user to mend, and another model would only hide it.
        if (!next || !(error instanceof ModelFailure) || error.kind === 'fatal' || error.kind === 'overflow')
          throw error;
        this.#current += 1;
        asking.emit({
          type: 'retry',
          attempt: 1,
          delayMs: 0,
          reason: `${error.message} Falling back to ${next.config.model} at ${next.host}.`,
        });
      }
    }
  }
}

async function askUntilUsable(client: ModelClient, conversation: Conversation, asking: Asking): Promise<Reply> {
  const { policy, signal, emit, spend } = asking;
  const untracked = asking.tokens - estimateTokens(conversation.history);
  /** Ollama drops what does not fit, the task too, and says nothing. Returns whether the history had to be shortened. */
  const makeRoom = (counted = 0): boolean => {
    const limit = client.server === 'ollama' ? client.serverContext : undefined;
    const size = (): number => untracked + estimateTokens(conversation.history);
    // The estimate can be too low, but a request that Ollama counts as the whole context was cut to that.
    if (!limit || (size() <= limit && counted < limit - 1)) return false;
    do {
      if (shrinkHistory(conversation.history)) continue;
      const problem = `Ollama gives ${client.config.model} a context of ${limit} tokens, and would silently drop part of ${size() > limit ? `these ${size()}` : 'the conversation'}.`;
      throw new ModelFailure('overflow', `${problem} ${OLLAMA_ADVICE}`);
    } while (size() > limit);
    emit(OUTGROWN);
    return true;
  };
  for (let attempt = 1; ; ) {
    makeRoom();
    const knew = client.serverContext;
    const reply = await askWithRetries(client, conversation, asking);
    spend(reply.usage);
    await client.context();
    if (makeRoom(reply.usage.input_tokens)) {
      emit({ type: 'retry', attempt, delayMs: 0, reason: 'Ollama had dropped part of the conversation.' });
      continue;
    }
    if (!knew && client.server === 'ollama' && (client.serverContext ?? Infinity) < LEAST_USEFUL_CONTEXT)
      emit({
        type: 'notice',
        text: `Ollama gives ${client.config.model} a context of only ${client.serverContext} tokens. ${OLLAMA_ADVICE}`,
      });
    const { content, tool_calls } = reply.message;
    if (reply.finish !== 'done' || tool_calls || content.trim() || attempt > Math.min(EMPTY_RETRIES, policy.retries))
      return reply;
    const delayMs = Math.min(attempt * policy.firstDelayMs, policy.maxDelayMs);
    emit({ type: 'retry', attempt: attempt++, delayMs, reason: 'The model gave an empty reply.' });
    await sleep(delayMs, undefined, { signal });
  }
}
