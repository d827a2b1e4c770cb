/** What a server says of its models. */
import { asCount, asFields, asRecords, asText, type Fields, parseObject } from '../messages.js';
import type { ModelConfig } from '../model-config.js';
import type { Send } from './apis/api.js';

/** The servers that tell how large a context they have. Others are not asked, since they might do anything with the request. */
export type ServerKind = 'ollama' | 'llama.cpp' | 'listing';

const TIMEOUT_MS = 5000;

/** From the settings, and once there is a reply, from that. */
export function serverKindOf(
  { provider, baseUrl }: ModelConfig,
  headers?: Headers,
  event?: Fields,
): ServerKind | undefined {
  const server = headers?.get('server') ?? '';
  if (provider === 'ollama' || new URL(baseUrl).port === '11434' || event?.system_fingerprint === 'fp_ollama')
    return 'ollama';
  if (server === 'llama.cpp') return server;
  // vLLM and SGLang run on uvicorn.
  return provider === 'openrouter' || provider === 'nous' || server === 'uvicorn' ? 'listing' : undefined;
}

async function get(send: Send, path: string): Promise<Fields> {
  const response = await send('get', path, undefined, AbortSignal.timeout(TIMEOUT_MS));
  return parseObject(await response.text()) ?? {};
}

/** Anthropic's list comes in pages of 20 unless it is asked for more. */
export async function modelsAt({ provider }: ModelConfig, send: Send): Promise<{ id: string; context?: number }[]> {
  const { data } = await get(send, provider === 'anthropic' ? '/models?limit=1000' : '/models');
  return asRecords(data).flatMap(({ id, context_length, max_model_len, max_input_tokens }) =>
    asText(id)
      ? {
          id: asText(id).replace(/^models\//, ''),
          context: asCount(context_length ?? max_model_len ?? max_input_tokens) || undefined,
        }
      : [],
  );
}

/** A hosted list is long, and the same for every lane. */
const listed = new Map<string, Promise<number | undefined>>();

/** The context that the server has for the model, in tokens. Ollama knows it only once the model is loaded. */
export async function contextAt(config: ModelConfig, kind: ServerKind, send: Send): Promise<number | undefined> {
  const { model, baseUrl } = config;
  const root = baseUrl.replace(/(\/v1)?(\?.*)?$/, '');
  if (kind === 'ollama') {
    const loaded = asRecords((await get(send, `${root}/api/ps`)).models);
    const names = [model, `${model}:latest`].map((name) => name.toLowerCase());
    return asCount(loaded.find(({ name }) => names.includes(asText(name).toLowerCase()))?.context_length) || undefined;
  }
  if (kind === 'llama.cpp') {
    const { default_generation_settings } = await get(send, `${root}/props?model=${encodeURIComponent(model)}`);
    return asCount(asFields(default_generation_settings).n_ctx) || undefined;
  }
  const key = `${baseUrl} ${model}`;
  const context =
    listed.get(key) ??
    modelsAt(config, send).then((all) => all.find(({ id }) => id === model || model.startsWith(`${id}:`))?.context);
  listed.set(key, context);
  return context;
}
