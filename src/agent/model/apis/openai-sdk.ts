import OpenAI, { type APIError } from 'openai';
import { fetchOutbound } from '../../../base/http.js';
import type { ModelConfig } from '../../model-config.js';
import { Refused, type Send, withoutAmbientHeaders } from './api.js';

class Sdk extends OpenAI {
  /** The SDK would drop an error body that is not in OpenAI's shape. */
  protected override makeStatusError(
    status: number,
    body: object,
    text: string | undefined,
    headers: Headers,
  ): APIError {
    throw new Refused(status, body ?? { message: text }, headers);
  }
}

export function openOpenAi({ provider, baseUrl, apiKey }: ModelConfig): Send {
  const url = new URL(baseUrl);
  const unset = provider === 'openai' || provider === 'custom' ? {} : withoutAmbientHeaders('OPENAI_CUSTOM_HEADERS');
  const sdk = new Sdk({
    baseURL: url.origin + url.pathname,
    defaultQuery: Object.fromEntries(url.searchParams),
    apiKey: apiKey || 'none',
    adminAPIKey: null,
    ...(provider !== 'openai' && { organization: null, project: null }),
    defaultHeaders: { ...unset, Authorization: apiKey ? `Bearer ${apiKey}` : null },
    fetch: fetchOutbound,
    maxRetries: 0,
    logLevel: 'off',
  });
  return (method, path, body, signal) => sdk[method](path, { body, signal }).asResponse();
}
