/** Settles which model, endpoint and key to use, so that one server's key never goes to another. */
import { HermesError } from '../base/errors.js';
import { printableLine, withoutUrlCredentials } from '../base/text.js';
import { leftOut } from '../config/left-out.js';
import type { ModelSettings, Settings } from '../config/settings.js';
import { hostedAt, issuerOf, PROVIDER_NAMES, PROVIDERS, type Provider } from './providers.js';

export const REASONING_LEVELS = ['none', 'minimal', 'low', 'medium', 'high', 'xhigh', 'max'] as const;
export type ReasoningLevel = (typeof REASONING_LEVELS)[number];

export const API_NAMES = ['chat', 'responses', 'messages'] as const;
export type ApiName = (typeof API_NAMES)[number];

export interface ModelOptions {
  provider?: string;
  model?: string;
  baseUrl?: string;
  apiKey?: string;
  reasoning?: string;
  /** `chat`, `responses` or `messages`. */
  api?: string;
}

export interface ModelConfig {
  provider: Provider;
  model: string;
  baseUrl: string;
  /** Empty for an endpoint that needs none. */
  apiKey: string;
  reasoning?: ReasoningLevel;
  /** Defaults to `responses` at OpenAI's host, `messages` at Anthropic's, and otherwise `chat`. */
  api?: ApiName;
  /** In tokens. Defaults to what the server or the catalogue says. */
  contextLength?: number;
  /** Dollars for a million tokens. They default to the catalogue's. */
  prices?: { input: number; output: number; cached?: number };
  /** Tried in this order when it stays down. */
  fallback?: ModelConfig[];
  /** Writes titles and summaries in its place. */
  auxiliary?: ModelConfig;
}

export function apiOf({ api, baseUrl }: ModelConfig): ApiName {
  return api ?? PROVIDERS[hostedAt(baseUrl) ?? 'custom'].api ?? 'chat';
}

export const keysOf = ({ apiKey, fallback = [], auxiliary }: ModelConfig): string[] => [
  apiKey,
  ...[...fallback, ...(auxiliary ? [auxiliary] : [])].map((one) => one.apiKey),
];

/** For a title or a summary. Its own model takes over if the auxiliary one is down. */
export const auxiliaryOf = (model: ModelConfig): ModelConfig =>
  model.auxiliary ? { ...model.auxiliary, fallback: [model, ...(model.fallback ?? [])] } : model;

/** Another model at the same endpoint. */
export function withModelName(config: ModelConfig, model: string, { model: settings }: Settings): ModelConfig {
  return { ...config, model, prices: model === settings.name ? pricesOf(settings) : undefined };
}

function pricesOf({
  inputPrice: input,
  outputPrice: output,
  cachedInputPrice: cached,
}: ModelSettings): ModelConfig['prices'] {
  return input === undefined || output === undefined ? undefined : { input, output, cached };
}

type Variable = (name: string) => string | undefined;

interface Endpoint {
  provider: Provider;
  baseUrl: string;
}

/** Flags win over the environment, then the profile's `.env`, then `config.yaml`. */
export function resolveModel(options: ModelOptions, settings: Settings, envFile: Record<string, string>): ModelConfig {
  const variable: Variable = (name) => process.env[name]?.trim() || envFile[name]?.trim() || undefined;
  const reasoning =
    oneOf(REASONING_LEVELS, options.reasoning, '--reasoning') ??
    oneOf(REASONING_LEVELS, settings.agent.reasoning, configKey(settings, 'agent.reasoning_effort'));
  const endpoint = chooseEndpoint(options, settings, variable);
  const model = options.model?.trim() || variable('HERMES_MODEL') || settings.model.name;
  if (!model) {
    throw new HermesError('config', 'No model is set.', {
      hint: 'Run `hermes setup`, pass --model, or set HERMES_MODEL.',
    });
  }
  if (!endpoint) {
    throw new HermesError('config', 'No API key or endpoint is set.', {
      hint: 'Run `hermes setup`, or set OPENAI_API_KEY (or OPENAI_BASE_URL for a local server).',
    });
  }
  const flagged = options.apiKey?.trim();
  const apiKey = flagged ? parseKey(flagged, endpoint.baseUrl, '--api-key') : storedKey(endpoint, variable);
  // What the config says of its own endpoint must not follow a flag to another: that may be local for privacy's sake.
  const isConfigured =
    (configuredUrl(settings, variable) ?? endpoint.baseUrl).replace(/\?.*/, '') ===
    endpoint.baseUrl.replace(/\?.*/, '');
  const { api: named, fallback = [], auxiliary, contextLength } = settings.model;
  const api =
    parseApi(options.api, '--api') ?? (isConfigured ? parseApi(named, configKey(settings, 'model.api')) : undefined);
  const own = withModelName({ ...endpoint, model, apiKey, reasoning, api, contextLength }, model, settings);
  const other = (entry: ModelSettings, key: string): ModelConfig =>
    otherModel(entry, own, variable, configKey(settings, key));
  const others = isConfigured && {
    fallback: fallback.length > 0 ? fallback.map((entry) => other(entry, 'model.fallback')) : undefined,
    auxiliary: auxiliary && { ...other(auxiliary, 'model.auxiliary'), reasoning: undefined },
  };
  return Object.fromEntries(
    Object.entries({ ...own, ...others }).filter(([, value]) => value !== undefined),
  ) as unknown as ModelConfig;
}

function configuredUrl(settings: Settings, variable: Variable): string | undefined {
  try {
    return chooseEndpoint({}, settings, variable)?.baseUrl;
  } catch {
    // The flags have taken its place.
    return undefined;
  }
}

/** An entry that names no provider or URL is at the same endpoint as the agent's own model. */
function otherModel(entry: ModelSettings, own: ModelConfig, variable: Variable, source: string): ModelConfig {
  if (!entry.name) throw refusal(source, 'needs the name of a model, under the key model');
  const provider = parseProvider(entry.provider, source);
  const url = entry.baseUrl ?? (provider === own.provider || !provider ? own.baseUrl : PROVIDERS[provider].baseUrl);
  if (!url) throw refusal(source, `needs a base_url for the provider ${provider}`);
  const found = endpointAt(url, provider, source);
  const isSame = found.baseUrl === own.baseUrl;
  // The keys for `custom` were set for the agent's own endpoint, so another server gets only one that its entry names.
  const named = entry.keyVariable && variable(entry.keyVariable);
  if (entry.keyVariable && !named)
    throw refusal(source, `names the key variable ${printableLine(entry.keyVariable)}, which is not set`);
  const apiKey = named
    ? parseKey(named, found.baseUrl, source)
    : isSame
      ? own.apiKey
      : found.provider === 'custom'
        ? ''
        : storedKey(found, variable);
  return {
    ...(isSame ? { provider: own.provider, baseUrl: own.baseUrl } : found),
    ...{
      model: entry.name,
      apiKey,
      reasoning: isSame ? own.reasoning : undefined,
      contextLength: entry.contextLength,
      prices: pricesOf(entry),
    },
    api: parseApi(entry.api, source) ?? (isSame ? own.api : undefined),
  };
}

export function parseApi(name: string | undefined, source: string): ApiName | undefined {
  return oneOf(API_NAMES, name, source);
}

/** A provider and its URL are chosen together, so that one source's key never follows another source's URL. */
function chooseEndpoint(options: ModelOptions, settings: Settings, variable: Variable): Endpoint | undefined {
  const config = settings.model;
  const flagged = parseProvider(options.provider, '--provider');
  if (options.baseUrl) return endpointAt(options.baseUrl, flagged, '--base-url');

  const fromEnvironment = variable('OPENAI_BASE_URL');
  if (fromEnvironment && (!flagged || flagged === 'openai' || flagged === 'custom')) {
    return endpointAt(fromEnvironment, flagged, 'OPENAI_BASE_URL');
  }

  // Hermes Agent, which may share the file, writes `auto`.
  const configured = config.provider?.toLowerCase() === 'auto' ? undefined : config.provider?.toLowerCase();
  const provider = flagged ?? parseProvider(configured, configKey(settings, 'model.provider'));
  if (config.baseUrl && (!flagged || flagged === (configured ?? hostedAt(config.baseUrl) ?? 'custom'))) {
    return endpointAt(config.baseUrl, provider, configKey(settings, 'model.base_url'));
  }

  const chosen =
    provider ?? PROVIDER_NAMES.find((name) => PROVIDERS[name].hosted && variable(PROVIDERS[name].keyVariable));
  if (!chosen) return undefined;
  const { baseUrl } = PROVIDERS[chosen];
  if (baseUrl) return { provider: chosen, baseUrl };
  throw new HermesError('config', `The provider ${chosen} needs a base URL.`, {
    hint: 'Run `hermes setup`, pass --base-url, or set OPENAI_BASE_URL.',
  });
}

/** People paste the URL of a request for the base URL. */
export const withoutApiPath = (url: string): string =>
  url.replace(/(\/chat\/completions|(?<=\/v1)\/(responses|messages))?\/*$/, '');

/** `source` names the flag, variable or config key in an error. */
export function endpointAt(url: string, provider: Provider | undefined, source: string): Endpoint {
  const parsed = URL.canParse(url.trim()) ? new URL(url.trim()) : undefined;
  if (!parsed || !/^https?:$/.test(parsed.protocol)) {
    throw refusal(source, `must be an http:// or https:// URL, not "${printableLine(withoutUrlCredentials(url))}"`);
  }
  if (parsed.username || parsed.password) throw refusal(source, 'must not hold a user name or password');
  parsed.hash = '';
  parsed.pathname = withoutApiPath(parsed.pathname);
  const baseUrl = parsed.href.replace(/\/$/, '');
  return { provider: hostedAt(baseUrl) ?? provider ?? 'custom', baseUrl };
}

function storedKey({ provider, baseUrl }: Endpoint, variable: Variable): string {
  const own = PROVIDERS[provider].keyVariable;
  const names = [own];
  if (provider === 'custom') {
    const paired = variable('OPENAI_BASE_URL')?.startsWith(baseUrl);
    names.splice(paired ? 0 : 1, 0, 'OPENAI_API_KEY');
  } else if (issuerOf(variable('OPENAI_API_KEY') ?? '') === provider) {
    names.push('OPENAI_API_KEY');
  }
  // Gemini's host can also be set up as a custom endpoint.
  if (provider === 'gemini')
    names.push('HERMES_API_KEY', ...(variable('OPENAI_BASE_URL')?.startsWith(baseUrl) ? ['OPENAI_API_KEY'] : []));
  for (const name of names) {
    const key = variable(name);
    if (key) return parseKey(key, baseUrl, name);
  }
  if (!hostedAt(baseUrl)) return '';
  throw new HermesError('config', `No API key is set for ${provider}.`, {
    hint: `Run \`hermes setup\`, or set ${own}.`,
  });
}

export function parseKey(key: string, baseUrl: string, source: string): string {
  if (!/^[\x21-\x7e]+$/.test(key)) throw refusal(source, 'holds a space or a character that no API key has');
  const host = hostedAt(baseUrl);
  const issuer = issuerOf(key);
  if (host && issuer && host !== issuer) throw refusal(source, `is a key for ${issuer}, so it is not sent to ${host}`);
  return key;
}

export function parseProvider(name: string | undefined, source: string): Provider | undefined {
  if (/^(openai-)?codex$/i.test(name?.trim() ?? ''))
    throw leftOut('codex', source.startsWith('--') ? 'usage' : 'config');
  return oneOf(PROVIDER_NAMES, name, source);
}

function oneOf<T extends string>(choices: readonly T[], value: string | undefined, source: string): T | undefined {
  if (!value) return undefined;
  const choice = choices.find((candidate) => candidate === value.trim().toLowerCase());
  if (choice) return choice;
  throw refusal(source, `must be one of ${choices.join(', ')}, not "${printableLine(value)}"`);
}

function configKey({ origins }: Settings, key: string): string {
  return `${origins?.[key] ?? 'config.yaml'}: ${key}`;
}

function refusal(source: string, problem: string): HermesError {
  return new HermesError(source.startsWith('--') ? 'usage' : 'config', `${source} ${problem}.`);
}
