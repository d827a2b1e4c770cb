/** Speech to text and back, at an endpoint that has OpenAI's audio API. */

import { asText, parseObject } from '../agent/messages.js';
import { explanationIn, oneLine } from '../agent/model/failure.js';
import { resolveModel } from '../agent/model-config.js';
import { HermesError, messageOf } from '../base/errors.js';
import { fetchOutbound, readAtMost } from '../base/http.js';
import { MB, MINUTE_MS } from '../base/text.js';
import { loadEnvFile } from '../config/env-file.js';
import type { Home } from '../config/home.js';
import type { Settings } from '../config/settings.js';
import { redactor } from '../process/secrets.js';

/** OpenAI's limits. */
const [MOST_AUDIO_BYTES, MOST_SPOKEN_CHARS] = [25 * MB, 4096];
const TIMEOUT_MS = 2 * MINUTE_MS;
const ADVICE = "Set voice.base_url to a server with OpenAI's audio API, and voice.key_variable to the name of its key.";

export interface VoiceContext {
  home: Home;
  settings: Settings;
  signal: AbortSignal;
}

/** The model's key goes only to the model's own endpoint. */
async function endpointOf({ home, settings }: VoiceContext): Promise<{ baseUrl: string; apiKey: string }> {
  const [{ baseUrl, keyVariable }, variables] = [settings.voice, await loadEnvFile(home)];
  const apiKey = keyVariable && (process.env[keyVariable] || variables[keyVariable])?.trim();
  if (keyVariable && !apiKey)
    throw new HermesError('config', `voice.key_variable names ${keyVariable}, which is not set.`);
  if (baseUrl) return { baseUrl, apiKey: apiKey ?? '' };
  const model = resolveModel({}, settings, variables);
  if (model.provider === 'openai' || model.provider === 'custom') return model;
  throw new HermesError('config', `Voice needs an endpoint of its own, since the model is at ${model.provider}.`, {
    hint: ADVICE,
  });
}

async function post(context: VoiceContext, route: string, body: FormData | object): Promise<Buffer> {
  const { baseUrl, apiKey } = await endpointOf(context);
  const url = new URL(baseUrl);
  url.pathname = `${url.pathname.replace(/\/+$/, '')}/audio/${route}`;
  const timeout = AbortSignal.timeout(TIMEOUT_MS);
  const refusal = (why: string, hint?: string): HermesError =>
    new HermesError(
      'failed',
      `${url.host} ${oneLine(redactor([apiKey])(timeout.aborted ? 'did not answer in time' : why), 300)}.`,
      { hint },
    );
  const response = await fetchOutbound(url, {
    method: 'POST',
    headers: {
      ...(apiKey && { authorization: `Bearer ${apiKey}` }),
      ...(!(body instanceof FormData) && { 'content-type': 'application/json' }),
    },
    body: body instanceof FormData ? body : JSON.stringify(body),
    signal: AbortSignal.any([context.signal, timeout]),
  }).catch((error: unknown) => {
    context.signal.throwIfAborted();
    throw refusal(`cannot be reached: ${messageOf((error as Error).cause ?? error)}`);
  });
  const bytes = await readAtMost(response, 2 * MOST_AUDIO_BYTES);
  if (response.ok && bytes) return bytes;
  const words = explanationIn(parseObject(String(bytes)) ?? String(bytes ?? 'too long an answer'));
  throw refusal(
    `answered ${response.status} for ${route}: ${words.replace(/\.$/, '')}`,
    response.status === 404 ? ADVICE : undefined,
  );
}

/** The ending of `name` tells the format. */
export async function transcribe(audio: Buffer, name: string, context: VoiceContext): Promise<string> {
  if (audio.length > MOST_AUDIO_BYTES)
    throw new HermesError('usage', `A recording may have ${MOST_AUDIO_BYTES / MB} MB.`);
  const form = new FormData();
  form.set('model', context.settings.voice.listeningModel);
  form.set('file', new Blob([new Uint8Array(audio)]), name);
  const text = asText(parseObject(String(await post(context, 'transcriptions', form)))?.text).trim();
  if (!text) throw new HermesError('failed', 'No speech was heard in it.');
  return text;
}

/** As WAV. Code is left out, and so is the end of a long text. */
export function synthesize(markdown: string, context: VoiceContext): Promise<Buffer> {
  const { speakingModel: model, speaker: voice } = context.settings.voice;
  const prose = markdown.replace(/^(```|~~~)[\s\S]*?(^\1.*$|(?![\s\S]))/gm, '(code)').replace(/[`*#]/g, '');
  return post(context, 'speech', {
    model,
    voice,
    input: prose.slice(0, MOST_SPOKEN_CHARS).toWellFormed(),
    response_format: 'wav',
  });
}
