import OpenAI, { APIConnectionTimeoutError, APIError } from 'openai';
import { messageOf } from '../../base/errors.js';
import type { Redact } from '../../process/secrets.js';
import type { Delta } from '../events.js';
import { isRecord } from '../messages.js';
import type { ModelConfig } from '../model-config.js';
import { explanationIn, kindOf, ModelFailure, oneLine, retryAfterMs } from './failure.js';
import { type Reply, ReplyBuilder } from './reply.js';
import { type Conversation, requestBody } from './request.js';
import { payloadsOf } from './response.js';

export interface ModelClient {
  /** Equal for clients that share a rate limit. */
  readonly quota: string;
  /** Whether the endpoint has ever answered. */
  readonly reached: boolean;
  /** One whole reply or a `ModelFailure`, never a part. With `probe`, it stops at the first sign of a reply. */
  ask(conversation: Conversation, signal: AbortSignal, probe?: boolean): Promise<Reply>;
}

/** Once the reply is complete, only its token counts are still to come. */
const USAGE_WAIT_MS = 3000;

class Sdk extends OpenAI {
  /** The SDK would drop an error body that is not in OpenAI's shape. */
  protected override makeStatusError(status: number, body: object, text: string | undefined, headers: Headers) {
    return new APIError(status, body ?? { message: text }, undefined, headers);
  }
}

function sdkFor({ provider, baseUrl, apiKey }: ModelConfig): OpenAI {
  const url = new URL(baseUrl);
  // The SDK reads OpenAI's own settings from the environment; they are not for another provider's eyes.
  const ambientHeaders = provider === 'openai' || provider === 'custom' ? '' : process.env.OPENAI_CUSTOM_HEADERS;
  const unset = (ambientHeaders?.match(/^[^:\n]+(?=:)/gm) ?? []).map((name) => [name.trim(), null]);
  return new Sdk({
    baseURL: url.origin + url.pathname,
    defaultQuery: Object.fromEntries(url.searchParams),
    apiKey: apiKey || 'none',
    adminAPIKey: null,
    ...(provider !== 'openai' && { organization: null, project: null }),
    defaultHeaders: { ...Object.fromEntries(unset), Authorization: apiKey ? `Bearer ${apiKey}` : null },
    maxRetries: 0,
    logLevel: 'off',
  });
}

export function connect(
  config: ModelConfig,
  options: { redact: Redact; silenceMs: number; onDelta?(delta: Delta): void },
): ModelClient {
  const sdk = sdkFor(config);
  const { host } = new URL(config.baseUrl);
  let reached = false;
  let asksForUsage = true;

  function refusal(status: number | undefined, body: unknown, headers?: Headers): ModelFailure {
    const detail = oneLine(options.redact(explanationIn(body)), 300);
    const summary =
      status === 401
        ? `${host} ${config.apiKey ? 'refused the API key' : 'needs an API key'}`
        : status === 404
          ? `${host} has no model "${config.model}", or the base URL is wrong`
          : `The request to ${host} for "${config.model}" failed`;
    const message = `${summary}${status ? ` (HTTP ${status})` : ''}${detail ? `: ${detail}` : '.'}`;
    return new ModelFailure(kindOf(status, body), message, retryAfterMs(headers));
  }

  function failureOf(error: unknown, answered: boolean): ModelFailure {
    if (error instanceof ModelFailure) return error;
    if (answered) return new ModelFailure('transient', `The reply from ${host} was cut off: ${rootCause(error)}.`);
    if (error instanceof APIError && error.status !== undefined) {
      reached = true;
      return refusal(error.status, error.error, error.headers);
    }
    const kind = error instanceof APIConnectionTimeoutError ? 'connect-timeout' : 'unreachable';
    return new ModelFailure(kind, `Cannot reach ${config.baseUrl.replace(/\?.*/, '')}: ${rootCause(error)}.`);
  }

  async function receive(body: object, signal: AbortSignal, probe: boolean): Promise<ReplyBuilder> {
    signal.throwIfAborted();
    const reply = new ReplyBuilder();
    const request = new AbortController();
    const abort = (): void => request.abort();
    let watchdog = setTimeout(abort, options.silenceMs);
    let answered = false;
    signal.addEventListener('abort', abort);
    try {
      const response = await sdk.post('/chat/completions', { body, signal: request.signal }).asResponse();
      answered = reached = true;
      for await (const payload of payloadsOf(response, () => watchdog.refresh())) {
        if (payload === 'done') {
          if (reply.sawChoice) return reply;
          throw new ModelFailure('transient', `The reply from ${host} held no message.`);
        }
        if (payload.error) throw refusal(statusIn(payload.error), payload);
        for (const delta of reply.add(payload)) options.onDelta?.(delta);
        if (reply.finishReason === 'error') throw new Error('the model reported an error');
        if (probe && reply.sawChoice) return reply;
        if (reply.finishReason) {
          clearTimeout(watchdog);
          watchdog = setTimeout(abort, Math.min(USAGE_WAIT_MS, options.silenceMs));
        }
      }
      throw new Error('the stream ended early');
    } catch (error) {
      signal.throwIfAborted();
      if (reply.finishReason && reply.finishReason !== 'error') return reply;
      if (!request.signal.aborted) throw failureOf(error, answered);
      throw new ModelFailure('silent', `${host} sent nothing for ${options.silenceMs / 1000} s.`);
    } finally {
      clearTimeout(watchdog);
      signal.removeEventListener('abort', abort);
    }
  }

  async function ask(conversation: Conversation, signal: AbortSignal, probe = false): Promise<Reply> {
    const body = {
      ...requestBody(config, conversation),
      ...(asksForUsage && { stream_options: { include_usage: true } }),
    };
    try {
      const calls = conversation.history.flatMap((message) => (message.role === 'tool' ? message.tool_call_id : []));
      return (await receive(body, signal, probe)).build(new Set(calls));
    } catch (error) {
      if (!asksForUsage || !(error instanceof ModelFailure) || error.kind !== 'stream-options') throw error;
      asksForUsage = false;
      return ask(conversation, signal, probe);
    }
  }

  return {
    ask,
    quota: `${config.baseUrl} ${config.model}`,
    get reached() {
      return reached;
    },
  };
}

/** An error sent inside a 200 response carries its HTTP status as `code`, if at all. */
function statusIn(error: unknown): number | undefined {
  const code = isRecord(error) ? Number(error.code) : Number.NaN;
  return code >= 400 && code < 600 ? code : undefined;
}

function rootCause(error: unknown): string {
  const inner: unknown = error instanceof AggregateError ? error.errors[0] : error instanceof Error && error.cause;
  return inner ? rootCause(inner) : messageOf(error).replace(/\.$/, '');
}
