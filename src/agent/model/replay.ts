/**
 * Signed reasoning is valid only for the model that wrote it, and only while all that came before it is unchanged.
 * So each `replay` notes its `origin`, and a `seal`: a hash of that prefix and of itself. Whatever rewrites the
 * conversation, be it a summary, a redaction or another list of tools, breaks the seals that follow.
 */
import type { Hash } from 'node:crypto';
import { createHash } from '../../base/hash.js';
import { type AssistantMessage, asRecords, asText, type Message } from '../messages.js';
import type { Conversation } from './apis/api.js';

function absorb(hash: Hash, message: Message): Hash {
  const { tool_calls = [], replay: { seal: _, ...replay } = {} } = message.role === 'assistant' ? message : {};
  const calls = tool_calls.map((call) => [call.id, call.name, call.arguments]);
  // The database stores a lone surrogate as the replacement character.
  return hash.update(JSON.stringify([message.role, message.content.toWellFormed(), calls, replay]));
}

const sealOf = (prefix: Hash, message: Message): string => absorb(prefix.copy(), message).digest('hex').slice(0, 16);

export function withoutReplay(message: Message): Message {
  if (message.role !== 'assistant') return message;
  const { replay: _, tool_calls, ...rest } = message;
  return { ...rest, ...(tool_calls && { tool_calls: tool_calls.map(({ replay: _own, ...call }) => call) }) };
}

/** Plain reasoning is not signed, and Gemini's signatures cover only their own part. Both are required back. */
function withoutSigned(message: AssistantMessage): AssistantMessage {
  const { whole: _, reasoning_details, ...rest } = message.replay ?? {};
  const kept = asRecords(reasoning_details).filter(({ format }) => asText(format).startsWith('google-gemini'));
  return { ...message, replay: { ...rest, ...(kept.length > 0 && { reasoning_details: kept }) } };
}

export interface Replayable {
  /** With only the reasoning that may go back. */
  history: Message[];
  /** For the reply that follows it. */
  seal(reply: AssistantMessage): AssistantMessage;
}

/** `origin` names the API, the host and the model. What an earlier release stored has none, and is from chat completions. */
export function replayable({ system, tools, history }: Conversation, origin: string): Replayable {
  const prefix = createHash('sha1').update(
    JSON.stringify([system, tools.map(({ name, description, parameters }) => [name, description, parameters])]),
  );
  const usable = (message: Message): Message => {
    if (message.role !== 'assistant') return message;
    const { replay } = message;
    if (replay?.origin === undefined ? !origin.startsWith('chat ') : replay.origin !== origin)
      return withoutReplay(message);
    return !replay || replay.seal === sealOf(prefix, message) ? message : withoutSigned(message);
  };
  return {
    history: history.map((message) => {
      const sent = usable(message);
      absorb(prefix, sent);
      return sent;
    }),
    seal(reply) {
      if (!reply.replay && !reply.tool_calls?.some(({ replay }) => replay)) return reply;
      const replay = { ...reply.replay, origin };
      return { ...reply, replay: { ...replay, seal: sealOf(prefix, { ...reply, replay }) } };
    },
  };
}
