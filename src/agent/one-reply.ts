import type { Redact } from '../process/secrets.js';
import type { Usage } from './messages.js';
import { Models } from './model/models.js';
import { RETRY_POLICY } from './model/retry.js';
import type { ModelConfig } from './model-config.js';

interface Question {
  system: string;
  text: string;
  redact: Redact;
  signal: AbortSignal;
  spend?(usage: Usage): void;
}

/** One question on the side, such as for a title. It has no tools, is not retried, and throws unless the answer is whole. */
export async function askOnce(
  model: ModelConfig,
  { system, text, redact, signal, spend = () => {} }: Question,
): Promise<string> {
  const { message, finish } = await new Models(model, { redact, silenceMs: RETRY_POLICY.silenceMs }).ask(
    { system, history: [{ role: 'user', content: text }], tools: [] },
    {
      policy: { ...RETRY_POLICY, retries: 0 },
      signal,
      spend,
      emit() {},
      tokens: Math.ceil((system + text).length / 4),
    },
  );
  if (finish !== 'done') throw new Error("The model's answer was cut off.");
  if (!message.content.trim()) throw new Error('The model gave an empty answer.');
  return redact(message.content.trim());
}
