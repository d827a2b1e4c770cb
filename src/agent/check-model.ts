import { HermesError, messageOf } from '../base/errors.js';
import { redactor } from '../process/secrets.js';
import { connect } from './model/client.js';
import type { ModelConfig } from './model-config.js';

/**
 * Proves the endpoint, the key and the model by starting one tiny reply, with no retry. A list of models would prove
 * less: some providers show theirs to anyone.
 */
export async function checkModel(config: ModelConfig, timeoutMs = 15_000): Promise<void> {
  const redact = redactor([config.apiKey]);
  const deadline = AbortSignal.timeout(timeoutMs);
  try {
    await connect(config, { redact, silenceMs: 2 * timeoutMs }).ask(
      { system: 'Answer in one word.', history: [{ role: 'user', content: 'Say OK.' }], tools: [] },
      deadline,
      true,
    );
  } catch (error) {
    const late = `${new URL(config.baseUrl).host} did not answer within ${timeoutMs / 1000} s.`;
    throw new HermesError('model', deadline.aborted ? late : redact(messageOf(error)), {
      hint: 'Run `hermes setup` to change the provider, key or model.',
    });
  }
}
