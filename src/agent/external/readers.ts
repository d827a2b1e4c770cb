/** What each line of another agent's JSON output means. None of the formats is specified, so unknown lines are passed over. */
import { asFields, asRecords } from '../messages.js';
import type { Transcript } from './transcript.js';

export type Reader = (line: Record<string, unknown>, into: Transcript) => void;

const claude: Reader = (line, into) => {
  if (line.type === 'system' && line.subtype === 'init') into.opened(line.session_id);
  else if (line.type === 'assistant') {
    for (const block of asRecords(asFields(line.message).content)) {
      if (block.type === 'tool_use') into.called(block.name, block.input);
      else if (block.type === 'text' && !line.parent_tool_use_id) into.said(block.text);
    }
  } else if (line.type === 'result') {
    const usage = asFields(line.usage);
    into.used(
      [usage.input_tokens, usage.cache_creation_input_tokens, usage.cache_read_input_tokens],
      [usage.output_tokens],
      usage.cache_read_input_tokens,
      line.total_cost_usd,
      'cost',
    );
    if (line.is_error) into.failed(line.result ?? line.subtype);
  }
};

const codex: Reader = (line, into) => {
  const item = asFields(line.item);
  if (line.type === 'thread.started') into.opened(line.thread_id);
  else if (line.type === 'item.completed' && item.type === 'agent_message') into.said(item.text);
  else if (line.type === 'item.started') into.called(item.type, item);
  else if (line.type === 'turn.completed')
    into.used(
      [asFields(line.usage).input_tokens],
      [asFields(line.usage).output_tokens],
      asFields(line.usage).cached_input_tokens,
      undefined,
      'tokens',
    );
  else if (line.type === 'turn.failed') into.failed(asFields(line.error).message ?? 'its turn failed');
};

const gemini: Reader = (line, into) => {
  if (line.type === 'init') into.opened(line.session_id);
  else if (line.type === 'message' && line.role === 'assistant') into.said(line.content, line.delta === true);
  else if (line.type === 'tool_use') into.called(line.tool_name, line.parameters);
  else if (line.type === 'result') {
    into.used([asFields(line.stats).input_tokens], [asFields(line.stats).output_tokens], asFields(line.stats).cached);
    if (line.status !== 'success') into.failed(asFields(line.error).message ?? line.status);
  }
};

const opencode: Reader = (line, into) => {
  const part = asFields(line.part);
  if (line.type === 'step_start') into.opened(line.sessionID);
  else if (line.type === 'text') into.said(part.text);
  else if (line.type === 'tool_use') into.called(part.tool, asFields(part.state).input);
  else if (line.type === 'error')
    into.failed(asFields(asFields(line.error).data).message ?? asFields(line.error).name ?? 'an error');
  else if (line.type === 'step_finish') {
    const { input, output, reasoning, cache } = asFields(part.tokens);
    into.used(
      [input, asFields(cache).read, asFields(cache).write],
      [output, reasoning],
      asFields(cache).read,
      part.cost,
    );
  }
};

const pi: Reader = (line, into) => {
  const message = asFields(line.message);
  if (line.type === 'session') into.opened(line.id);
  else if (line.type === 'tool_execution_start') into.called(line.toolName, line.args);
  if (line.type !== 'message_end' || message.role !== 'assistant') return;
  for (const block of asRecords(message.content)) if (block.type === 'text') into.said(block.text);
  const { input, output, cacheRead, cacheWrite, cost } = asFields(message.usage);
  into.used([input, cacheRead, cacheWrite], [output], cacheRead, asFields(cost).total);
  into.failed(message.stopReason === 'error' ? (message.errorMessage ?? 'an error') : undefined);
};

export const READERS = { claude, codex, gemini, opencode, pi };
