/** What each line of another agent's JSON output means. None of the formats is specified, so unknown lines are passed over. */
import { isRecord } from '../messages.js';

export interface Transcript {
  /** The last text is the answer. `more` continues the one before. */
  said(text: unknown, more?: boolean): void;
  called(name: unknown, input: unknown): void;
  /** Each is a list of counts to add up. */
  used(input: unknown[], output: unknown[]): void;
  /** With no text, an earlier failure has been got over. */
  failed(text?: unknown): void;
}

export type Reader = (line: Record<string, unknown>, into: Transcript) => void;

const inner = (value: unknown): Record<string, unknown> => (isRecord(value) ? value : {});
const blocks = (content: unknown): Record<string, unknown>[] => (Array.isArray(content) ? content.map(inner) : []);

const claude: Reader = (line, into) => {
  if (line.type === 'assistant') {
    for (const block of blocks(inner(line.message).content)) {
      if (block.type === 'tool_use') into.called(block.name, block.input);
      else if (block.type === 'text' && !line.parent_tool_use_id) into.said(block.text);
    }
  } else if (line.type === 'result') {
    const usage = inner(line.usage);
    into.used(
      [usage.input_tokens, usage.cache_creation_input_tokens, usage.cache_read_input_tokens],
      [usage.output_tokens],
    );
    if (line.is_error) into.failed(line.result ?? line.subtype);
  }
};

const codex: Reader = (line, into) => {
  const item = inner(line.item);
  if (line.type === 'item.completed' && item.type === 'agent_message') into.said(item.text);
  else if (line.type === 'item.started') into.called(item.type, item);
  else if (line.type === 'turn.completed')
    into.used([inner(line.usage).input_tokens], [inner(line.usage).output_tokens]);
  else if (line.type === 'turn.failed') into.failed(inner(line.error).message ?? 'its turn failed');
};

const gemini: Reader = (line, into) => {
  if (line.type === 'message' && line.role === 'assistant') into.said(line.content, line.delta === true);
  else if (line.type === 'tool_use') into.called(line.tool_name, line.parameters);
  else if (line.type === 'result') {
    into.used([inner(line.stats).input_tokens], [inner(line.stats).output_tokens]);
    if (line.status !== 'success') into.failed(inner(line.error).message ?? line.status);
  }
};

const opencode: Reader = (line, into) => {
  const part = inner(line.part);
  if (line.type === 'text') into.said(part.text);
  else if (line.type === 'tool_use') into.called(part.tool, inner(part.state).input);
  else if (line.type === 'error')
    into.failed(inner(inner(line.error).data).message ?? inner(line.error).name ?? 'an error');
  else if (line.type === 'step_finish') {
    const { input, output, reasoning, cache } = inner(part.tokens);
    into.used([input, inner(cache).read, inner(cache).write], [output, reasoning]);
  }
};

const pi: Reader = (line, into) => {
  const message = inner(line.message);
  if (line.type === 'tool_execution_start') into.called(line.toolName, line.args);
  if (line.type !== 'message_end' || message.role !== 'assistant') return;
  for (const block of blocks(message.content)) if (block.type === 'text') into.said(block.text);
  const { input, output, cacheRead, cacheWrite } = inner(message.usage);
  into.used([input, cacheRead, cacheWrite], [output]);
  into.failed(message.stopReason === 'error' ? (message.errorMessage ?? 'an error') : undefined);
};

export const READERS = { claude, codex, gemini, opencode, pi };
