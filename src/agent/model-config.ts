import { HermesError } from '../base/errors.js';
import { printableLine, withoutUrlCredentials } from '../base/text.js';
import type { Settings } from '../config/settings.js';
import { hostedAt, issuerOf, PROVIDER_NAMES, PROVIDERS, type Provider } from './providers.js';

export const REASONING_LEVELS = ['none', 'minimal', 'low', 'medium', 'high', 'xhigh', 'max'] as const;
export type ReasoningLevel = (typeof REASONING_LEVELS)[number];

export interface ModelOptions {
  provider?: string;
  model?: string;
  baseUrl?: string;
  apiKey?: string;
  reasoning?: string;
}

export interface ModelConfig {
  provider: Provider;
  model: string;
  baseUrl: string;
  /** Empty for an endpoint that needs none. */
  apiKey: string;
  reasoning?: ReasoningLevel;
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
  return { ...endpoint, model, apiKey, ...(reasoning && { reasoning }) };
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

/** `source` names the flag, variable or config key in an error. */
export function endpointAt(url: string, provider: Provider | undefined, source: string): Endpoint {
  const parsed = URL.canParse(url.trim()) ? new URL(url.trim()) : undefined;
  if (!parsed || !/^https?:$/.test(parsed.protocol)) {
    throw refusal(source, `must be an http:// or https:// URL, not "${printableLine(withoutUrlCredentials(url))}"`);
  }
  if (parsed.username || parsed.password) throw refusal(source, 'must not hold a user name or password');
  parsed.hash = '';
  parsed.pathname = parsed.pathname.replace(/(\/chat\/completions)?\/*$/, '');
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
