/** OpenAI's chat-completions format, to and from a task. */
import { isRecord, type Message } from '../agent/messages.js';
import type { TaskResult } from '../task/task.js';

export const MODELS = { hermes: false, 'hermes-worktree': true } as const;

export class Refusal extends Error {
  constructor(
    readonly status: 400 | 401 | 404 | 413 | 429 | 500 | 502,
    readonly code: string,
    message: string,
    readonly hermes?: object,
  ) {
    super(message);
  }
}

export interface Completion {
  model: string;
  prompt: string;
  history: Message[];
  /** The client's system messages. */
  instructions: string;
  worktree: boolean;
  base?: string;
  stream: boolean;
  streamUsage: boolean;
}

const invalid = (message: string): Refusal => new Refusal(400, 'invalid_request', message);

function textOf(content: unknown, at: number): string {
  if (typeof content === 'string' || content === null || content === undefined) return content ?? '';
  const parts = Array.isArray(content) ? content : [undefined];
  return parts
    .map((part: unknown) => {
      if (isRecord(part) && typeof part.text === 'string') return part.text;
      throw invalid(`messages[${at}].content must be text: pictures, sound and files are not supported.`);
    })
    .join('\n');
}

/** Settings for sampling are ignored, and so are the client's own tools: the agent uses its own. */
export function parseCompletion(body: Record<string, unknown>): Completion {
  const { model = 'hermes', messages, worktree, base, n } = body;
  if (typeof model !== 'string' || !Object.hasOwn(MODELS, model)) {
    throw new Refusal(404, 'model_not_found', `The model must be one of ${Object.keys(MODELS).join(', ')}.`);
  }
  if (!Array.isArray(messages)) throw invalid('messages must be a list.');
  if ((n ?? 1) !== 1) throw invalid('n must be 1.');
  if (worktree !== undefined && typeof worktree !== 'boolean') throw invalid('worktree must be true or false.');
  const fresh = worktree ?? MODELS[model as keyof typeof MODELS];
  if (base !== undefined && (typeof base !== 'string' || !fresh))
    throw invalid('base must be text, and needs a fresh tree.');
  const said = messages.map((message: unknown, at) => {
    if (!isRecord(message) || !/^(system|developer|user|assistant|tool)$/.test(String(message.role))) {
      throw invalid(`messages[${at}] needs a role: system, developer, user or assistant.`);
    }
    return { role: message.role, content: textOf(message.content, at) };
  });
  const last = said.pop();
  if (last?.role !== 'user' || !last.content.trim())
    throw invalid("The last message must be the user's, and not empty.");
  const system = said.filter(({ role }) => role === 'system' || role === 'developer');
  return {
    model,
    prompt: last.content,
    history: said.flatMap(({ role, content }): Message[] =>
      content && (role === 'user' || role === 'assistant') ? [{ role, content }] : [],
    ),
    instructions: system.map(({ content }) => content).join('\n\n'),
    worktree: fresh,
    base,
    stream: body.stream === true,
    streamUsage: isRecord(body.stream_options) && body.stream_options.include_usage === true,
  };
}

export function usageOf({ usage }: TaskResult): object {
  return {
    prompt_tokens: usage.input_tokens,
    completion_tokens: usage.output_tokens,
    total_tokens: usage.total_tokens,
    prompt_tokens_details: { cached_tokens: usage.cached_tokens },
    ...(usage.cost_usd !== null && { cost: usage.cost_usd }),
  };
}

/** Where the work is. OpenAI's clients pass a key that they do not know through. */
export function detailsOf({ answer: _answer, usage: _usage, ...details }: TaskResult): object {
  return details;
}
