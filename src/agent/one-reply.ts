import type { Redact } from '../process/secrets.js';
import { connect } from './model/client.js';
import type { Reply } from './model/reply.js';
import type { ModelConfig } from './model-config.js';

/** One question on the side, such as for a title. It has no tools, is not retried, and throws if the answer is empty. */
export async function askOnce(
  model: ModelConfig,
  { system, text, redact, signal }: { system: string; text: string; redact: Redact; signal: AbortSignal },
): Promise<{ answer: string; usage: Reply['usage'] }> {
  const client = connect(model, { redact, silenceMs: 280_000 });
  const { message, usage } = await client.ask(
    { system, history: [{ role: 'user', content: text }], tools: [] },
    signal,
  );
  if (!message.content.trim()) throw new Error('The model gave an empty answer.');
  return { answer: redact(message.content.trim()), usage };
}
