/** What `doctor` and `setup` ask of a model before anyone depends on it. */
import { HermesError, messageOf } from '../base/errors.js';
import { randomHex } from '../base/files.js';
import { redactor } from '../process/secrets.js';
import type { Message } from './messages.js';
import { ModelClient } from './model/client.js';
import { oneLine } from './model/failure.js';
import { LEAST_USEFUL_CONTEXT, OLLAMA_ADVICE } from './model/models.js';
import { keysOf, type ModelConfig } from './model-config.js';
import { toolsOf } from './tools/table.js';
import { chooseToolsets } from './toolsets.js';

const clientOf = (config: ModelConfig, silenceMs: number): ModelClient =>
  new ModelClient(config, { redact: redactor(keysOf(config)), silenceMs });

export interface ModelCheck {
  context?: number;
  /** Why it would work badly. */
  warning?: string;
}

/**
 * Proves the endpoint, the key and the model by one round trip with the agent's whole list of tools, and no retry.
 * The model's call is not run: its result is made up. A local model may take a minute to load.
 */
export async function checkModel(config: ModelConfig, timeoutMs = 120_000): Promise<ModelCheck> {
  const [client, deadline, word] = [clientOf(config, 2 * timeoutMs), AbortSignal.timeout(timeoutMs), randomHex(8)];
  const history: Message[] = [
    { role: 'user', content: 'Read the file word.txt with your tool, and answer with the word in it.' },
  ];
  const conversation = { system: 'You are being checked. Be brief.', history, tools: toolsOf(chooseToolsets({})) };
  try {
    const { message } = await client.ask(conversation, deadline);
    const believed = await client.context();
    const context = client.serverContext ?? believed;
    const advice = client.server === 'ollama' ? OLLAMA_ADVICE : 'Start the server with a larger one.';
    const tooSmall =
      context && context < LEAST_USEFUL_CONTEXT
        ? `A context of ${context} tokens is too small for real work. ${advice}`
        : '';
    if (!message.tool_calls)
      throw new Error(`${config.model} answers, but called no tool, so it cannot work as an agent. ${tooSmall}`.trim());
    history.push(
      message,
      ...message.tool_calls.map(
        ({ id, name }): Message => ({ role: 'tool', tool_call_id: id, tool_name: name, content: word }),
      ),
    );
    const { content } = (await client.ask(conversation, deadline)).message;
    if (tooSmall) return { context, warning: tooSmall };
    return {
      context,
      ...(!content.includes(word) && { warning: `${config.model} did not repeat its tool's result.` }),
    };
  } catch (error) {
    const late = `${client.host} did not answer within ${timeoutMs / 1000} s.`;
    throw new HermesError('model', deadline.aborted ? late : oneLine(redactor(keysOf(config))(messageOf(error)), 600), {
      hint: 'Run `hermes setup` to change the provider, key or model.',
    });
  }
}

/** The provider's models, by name. Throws if it has no list. */
export async function listModels(config: ModelConfig): Promise<{ id: string; context?: number }[]> {
  return (await clientOf(config, 0).models()).sort((a, b) => a.id.localeCompare(b.id));
}
