/** One model at one endpoint, through whichever API. */

import { HermesError, messageOf } from '../../base/errors.js';
import { randomHex } from '../../base/files.js';
import type { Redact } from '../../process/secrets.js';
import type { Delta } from '../events.js';
import { withImages } from '../images.js';
import { type AssistantMessage, asFields, type Fields, isRecord, parseObject, type Usage } from '../messages.js';
import { type ApiName, apiOf, type ModelConfig } from '../model-config.js';
import {
  type Api,
  type Conversation,
  type Finish,
  Refused,
  type ReplyReader,
  type Send,
  wellFormed,
} from './apis/api.js';
import { listedContext, usageOf } from './catalogue.js';
import { explanationIn, kindOf, ModelFailure, oneLine, retryAfterMs } from './failure.js';
import { replayable, withoutReplay } from './replay.js';
import { payloadsOf } from './response.js';
import { contextAt, modelsAt, type ServerKind, serverKindOf } from './server-facts.js';
import { fitTools, MOST_TOOLS, OPTIONAL_IN_TOOLS } from './tool-list.js';

export interface Reply {
  /** It has calls only if it is `done`: any other may have been cut off in the middle of one. */
  message: AssistantMessage;
  usage: Usage;
  finish: Exclude<Finish, 'error'>;
}

interface ClientOptions {
  redact: Redact;
  silenceMs: number;
  onDelta?(delta: Delta): void;
  onNotice?(text: string): void;
}

/** Each has its own SDK, which is loaded only for it. */
const APIS: Record<ApiName, () => Promise<Api>> = {
  chat: async () => (await import('./apis/chat.js')).chat,
  responses: async () => (await import('./apis/responses.js')).responses,
  messages: async () => (await import('./apis/messages.js')).messages,
};

/** Once the reply is complete, only its token counts are still to come. */
const USAGE_WAIT_MS = 3000;

const NO_IMAGES = /image|vision|multi-?modal|content.{0,30}(must|should) be a (valid )?string/i;
const BAD_SIGNATURE = /signature|thinking.{0,80}block|encrypted.content|of type 'reasoning'|'reasoning' item/i;

export class ModelClient {
  readonly config: ModelConfig;
  /** Equal for clients that share a rate limit. */
  readonly quota: string;
  readonly host: string;
  /** Whether the endpoint has ever answered. */
  reached = false;
  server: ServerKind | undefined;
  /** The server's own context for the model, once it has told that. */
  serverContext: number | undefined;
  readonly #options: ClientOptions;
  readonly #refused = new Set<string>();
  #opened: Promise<{ api: Api; send: Send }> | undefined;
  #askedServer = false;
  #toldOfTools = false;

  constructor(config: ModelConfig, options: ClientOptions) {
    this.config = config;
    this.#options = options;
    this.quota = `${config.baseUrl} ${config.model}`;
    this.host = new URL(config.baseUrl).host;
    this.server = serverKindOf(config);
    if (config.provider === 'openai') this.#refused.add('many-tools');
  }

  #open(): Promise<{ api: Api; send: Send }> {
    this.#opened ??= APIS[apiOf(this.config)]().then((api) => ({ api, send: api.open(this.config) }));
    return this.#opened;
  }

  /** In tokens, if anyone says: the settings, then the server once it has answered, then the catalogue. */
  async context(): Promise<number | undefined> {
    const { config, server } = this;
    if (server && this.reached && !this.#askedServer) {
      this.#askedServer = true;
      this.serverContext = await contextAt(config, server, (await this.#open()).send).catch(() => undefined);
    }
    return config.contextLength ?? this.serverContext ?? listedContext(config);
  }

  async models(): ReturnType<typeof modelsAt> {
    return modelsAt(this.config, (await this.#open()).send).catch((error: unknown) => {
      throw this.#failureOf(error, false, 'The request for its models');
    });
  }

  /** One whole reply or a `ModelFailure`, never a part. It may take reasoning that is refused out of the history, in place. */
  async ask(conversation: Conversation, signal: AbortSignal): Promise<Reply> {
    const [{ api, send }, { config }, refused] = [await this.#open(), this, this.#refused];
    const tools = fitTools(conversation.tools, refused);
    this.#tellOfTools(conversation.tools.length - tools.length);
    const seen = withImages(conversation.history, !refused.has('images'));
    const { history, seal } = replayable(
      { ...conversation, tools, history: seen },
      `${apiOf(config)} ${this.host} ${config.model}`,
    );
    const reader = api.reader();
    try {
      const body = api.body(config, { ...conversation, tools, history }, refused);
      await this.#receive((stop) => send('post', api.path, body, stop), reader, signal);
    } catch (error) {
      if (!(error instanceof ModelFailure)) throw error;
      if (!(seen.some(({ images }) => images) && this.#dropImages(error)) && !this.#adapt(error, api, conversation))
        throw error;
      return this.ask(conversation, signal);
    }
    const { message, counted } = reader.result();
    const finish = reader.finish === 'length' || reader.finish === 'refused' ? reader.finish : 'done';
    return { message: seal(asUsable(message, finish, history)), usage: await usageOf(config, counted), finish };
  }

  #tellOfTools(leftOut: number): void {
    if (leftOut === 0 || this.#toldOfTools) return;
    this.#toldOfTools = true;
    this.#options.onNotice?.(
      `${this.host} takes ${MOST_TOOLS} tools, so the last ${leftOut} are left out. Choose among them with an MCP server's tools.include.`,
    );
  }

  /** Whether it was the images that it refused. */
  #dropImages({ status = 0, words, message }: ModelFailure): boolean {
    if (status !== 413 && !([400, 404, 415, 422, 500, 501].includes(status) && NO_IMAGES.test(words))) return false;
    this.#options.onNotice?.(
      `${this.config.model} did not take the images, so it goes on without seeing them. ${status === 413 ? 'They are too large for it.' : 'A model with vision can.'} ${message}`,
    );
    return Boolean(this.#refused.add('images'));
  }

  /** Whether something has changed, so that the request is worth making again. */
  #adapt({ kind, status = 0, words }: ModelFailure, api: Api, { history }: Conversation): boolean {
    if (![400, 422, 500].includes(status)) return false;
    const [name] =
      Object.entries({ ...api.optional, ...OPTIONAL_IN_TOOLS }).find(
        ([one, refusal]) => !this.#refused.has(one) && refusal.test(words),
      ) ?? [];
    if (name) return Boolean(this.#refused.add(name));
    const replays = history.some((message) => message.role === 'assistant' && message.replay);
    if (kind === 'overflow' || !replays || !BAD_SIGNATURE.test(words)) return false;
    history.splice(0, history.length, ...history.map(withoutReplay));
    return true;
  }

  async #receive(
    post: (signal: AbortSignal) => Promise<Response>,
    reply: ReplyReader,
    signal: AbortSignal,
  ): Promise<void> {
    signal.throwIfAborted();
    const { silenceMs, onDelta } = this.#options;
    const request = new AbortController();
    const abort = (): void => request.abort();
    let watchdog = setTimeout(abort, silenceMs);
    let answered = false;
    signal.addEventListener('abort', abort);
    try {
      const response = await post(request.signal);
      answered = this.reached = true;
      for await (const payload of payloadsOf(response, () => watchdog.refresh())) {
        if (payload === 'done') {
          if (!reply.began) throw new ModelFailure('transient', `The reply from ${this.host} held no message.`);
          // Some servers of chat completions never give a reason for the end.
          const isWhole = (): boolean =>
            (reply.result().message.tool_calls ?? []).every((call) => !call.arguments || parseObject(call.arguments));
          if (reply.finish || (apiOf(this.config) === 'chat' && isWhole())) return;
          break;
        }
        const error = errorIn(payload);
        if (error) throw this.#refusal(statusIn(error), { error });
        if (!reply.began) this.server ??= serverKindOf(this.config, response.headers, payload);
        for (const delta of reply.add(payload)) onDelta?.(delta);
        if (reply.finish === 'error') throw new Error('the model reported an error');
        if (reply.ended) return;
        if (reply.finish) {
          clearTimeout(watchdog);
          watchdog = setTimeout(abort, Math.min(USAGE_WAIT_MS, silenceMs));
        }
      }
      throw new Error('the stream ended early');
    } catch (error) {
      signal.throwIfAborted();
      if (reply.finish && reply.finish !== 'error') return;
      if (!request.signal.aborted) throw this.#failureOf(error, answered);
      throw new ModelFailure('silent', `${this.host} sent nothing for ${silenceMs / 1000} s.`);
    } finally {
      clearTimeout(watchdog);
      signal.removeEventListener('abort', abort);
    }
  }

  #refusal(status: number | undefined, body: unknown, headers?: Headers, request?: string): ModelFailure {
    const { config, host } = this;
    const detail = oneLine(this.#options.redact(explanationIn(body)), 400);
    const summary =
      status === 401
        ? `${host} ${config.apiKey ? 'refused the API key' : 'needs an API key'}`
        : status === 404 && !request
          ? `${host} has no model "${config.model}", or the base URL${config.api ? ' or the API' : ''} is wrong`
          : `${request ?? `The request to ${host} for "${config.model}"`} failed`;
    const advice =
      apiOf(config) === 'chat' && /v1\/responses|Responses API/.test(detail)
        ? ' Pass --api responses, or set model.api.'
        : '';
    const message = `${summary}${status ? ` (HTTP ${status})` : ''}${detail ? `: ${detail}` : '.'}${advice}`;
    const details = { status, words: JSON.stringify(body) ?? '', retryAfterMs: retryAfterMs(headers, body) };
    return new ModelFailure(kindOf(status, body), message, details);
  }

  #failureOf(error: unknown, answered: boolean, request?: string): ModelFailure {
    if (error instanceof ModelFailure) return error;
    const cause = rootCause(error);
    const why = messageOf(cause).replace(/\.$/, '');
    if (answered) return new ModelFailure('transient', `The reply from ${this.host} was cut off: ${why}.`);
    if (error instanceof Refused) {
      this.reached = true;
      return this.#refusal(error.status, error.body, error.headers, request);
    }
    const kind = cause instanceof HermesError ? 'fatal' : /timed? ?out/i.test(why) ? 'connect-timeout' : 'unreachable';
    return new ModelFailure(kind, `Cannot reach ${this.config.baseUrl.replace(/\?.*/, '')}: ${why}.`);
  }
}

/** Each result must answer exactly one call. A reply that had to be altered cannot go back whole. */
function asUsable(
  message: AssistantMessage,
  finish: Reply['finish'],
  history: Conversation['history'],
): AssistantMessage {
  const { tool_calls: given = [], replay: { whole, ...replay } = {}, ...rest } = message;
  const isEmpty = given.length === 0 && !message.content.trim();
  if (finish !== 'done' || isEmpty) return rest;
  const taken = new Set(history.flatMap((one) => (one.role === 'tool' ? one.tool_call_id : [])));
  const calls = given.map((call) => {
    const id = call.id && !taken.has(call.id) ? call.id : `call_${randomHex(16)}`;
    taken.add(id);
    return { ...call, id, name: call.name || 'unnamed' };
  });
  const isAsWritten = calls.every((call, at) => {
    const { name, arguments: text } = wellFormed(call);
    return call.id === given[at]?.id && name === given[at]?.name && text === call.arguments;
  });
  const kept = { ...replay, ...(isAsWritten && whole !== undefined && { whole }) };
  return {
    ...rest,
    ...(calls.length > 0 && { tool_calls: calls }),
    ...(Object.keys(kept).length > 0 && { replay: kept }),
  };
}

/** Each API has its own way to send an error inside a 200 response. */
function errorIn(event: Fields): unknown {
  return event.error || asFields(event.response).error || (event.type === 'error' && event);
}

/** Such an error carries its HTTP status as `code`, if at all. */
function statusIn(error: unknown): number | undefined {
  const code = isRecord(error) ? Number(error.code) : Number.NaN;
  return code >= 400 && code < 600 ? code : undefined;
}

function rootCause(error: unknown): unknown {
  const inner: unknown = error instanceof AggregateError ? error.errors[0] : error instanceof Error && error.cause;
  return inner ? rootCause(inner) : error;
}
