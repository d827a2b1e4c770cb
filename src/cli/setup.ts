import { text as readAll } from 'node:stream/consumers';
import { endpointAt, type ModelConfig, parseApi, parseKey, parseProvider } from '../agent/model-config.js';
import { hostedAt, PROVIDER_NAMES, PROVIDERS, type Provider } from '../agent/providers.js';
import { HermesError, messageOf } from '../base/errors.js';
import { printableLine } from '../base/text.js';
import { saveSettingsFile, withModelSettings, withVariable } from '../config/edit.js';
import { envFile, loadEnvFile } from '../config/env-file.js';
import type { Home } from '../config/home.js';
import { configFile, loadSettings, type Settings } from '../config/settings.js';
import { askLine, canAsk } from './ask.js';

export interface SetupFlags {
  provider?: string;
  model?: string;
  baseUrl?: string;
  api?: string;
  /** `-` reads it from stdin. */
  apiKey?: string;
}

export interface SetupResult {
  config: string;
  /** Null when no key was written. */
  env_file: string | null;
  provider: string;
  model: string;
}

/** Writes nothing until every answer is in and valid. */
export async function setup(home: Home, flags: SetupFlags): Promise<SetupResult> {
  // A bad value must not stand in the way of the command that replaces it.
  const current = await loadSettings(home, () => {}).then(
    ({ model }) => model,
    (): Partial<Settings['model']> => ({}),
  );
  const stored = await loadEnvFile(home);
  const before =
    PROVIDER_NAMES.find((name) => name === current.provider?.toLowerCase()) ??
    (current.baseUrl ? (hostedAt(current.baseUrl) ?? 'custom') : undefined);

  const named =
    parseProvider(flags.provider, '--provider') ??
    (flags.baseUrl
      ? undefined
      : await obtain('--provider', `Provider (${PROVIDER_NAMES.join(', ')})`, before, parseProvider));
  const { provider, baseUrl } = await chooseEndpoint(named, flags, named === before ? current.baseUrl : undefined);
  const lastModel = provider === before || before === undefined ? current.name : undefined;
  const api =
    parseApi(flags.api, '--api') ??
    (provider === before && !flags.baseUrl ? parseApi(current.api, 'config.yaml: model.api') : undefined);

  const { keyVariable, baseUrl: presetUrl } = PROVIDERS[provider];
  const hasKey = Boolean(process.env[keyVariable] || stored[keyVariable]);
  const given = await keyFor(provider, flags.apiKey, hasKey);
  const key = given && parseKey(given, baseUrl, flags.apiKey ? '--api-key' : 'The API key');
  if (!flags.model?.trim() && canAsk()) {
    // A key that is stored for `custom` may be another server's.
    const isStoredForIt = provider !== 'custom' || baseUrl === current.baseUrl;
    const apiKey = key || (isStoredForIt && (process.env[keyVariable] || stored[keyVariable])) || '';
    await showModels({ provider, baseUrl, api, apiKey, model: '' });
  }
  const model = flags.model?.trim() || (await obtain('--model', 'Model', lastModel, (name) => name));

  const section = { default: model, provider, api, base_url: baseUrl === presetUrl ? undefined : baseUrl };
  const config = withModelSettings(configFile(home), section);
  if (key) saveSettingsFile(envFile(home), withVariable(envFile(home), keyVariable, key), 0o600);
  saveSettingsFile(configFile(home), config);

  if (!key && !hasKey && hostedAt(baseUrl)) say(`No key is set yet: pass --api-key, or set ${keyVariable}.`);
  for (const [name, saved] of Object.entries({ HERMES_MODEL: model, OPENAI_BASE_URL: baseUrl, [keyVariable]: key })) {
    const winner = process.env[name] || (name === keyVariable ? undefined : stored[name]);
    const where = process.env[name] ? 'the environment' : envFile(home);
    if (saved && winner && winner !== saved) say(`${name} is set in ${where}, and overrides what was just saved.`);
  }
  return { config: configFile(home), env_file: key ? envFile(home) : null, provider, model };
}

async function showModels(config: ModelConfig): Promise<void> {
  const models = await (await import('../agent/check-model.js')).listModels(config).catch(messageOf);
  if (typeof models === 'string') say(`Its models cannot be listed. ${models}`);
  else if (models.length > 0) say(`Its models: ${printableLine(models.map(({ id }) => id).join(', '))}`);
}

async function chooseEndpoint(
  provider: Provider | undefined,
  flags: SetupFlags,
  lastUrl: string | undefined,
): Promise<{ provider: Provider; baseUrl: string }> {
  const parse = (url: string, source: string): ReturnType<typeof endpointAt> => endpointAt(url, provider, source);
  if (flags.baseUrl) return parse(flags.baseUrl, '--base-url');
  const presetUrl = provider && PROVIDERS[provider].baseUrl;
  if (presetUrl) return parse(lastUrl ?? presetUrl, 'config.yaml: model.base_url');
  return obtain('--base-url', 'Base URL', lastUrl, parse);
}

/** Asks until the answer parses. With no terminal, the present setting stands, if there is one. */
async function obtain<T>(
  flag: string,
  label: string,
  present: string | undefined,
  parse: (answer: string, source: string) => T | undefined,
): Promise<T> {
  if (!canAsk()) {
    const value = present === undefined ? undefined : parse(present, flag);
    if (value !== undefined) return value;
    throw new HermesError('usage', `hermes setup needs ${flag}, as there is no terminal to ask at.`, {
      hint: 'For example: hermes setup --provider openrouter --model MODEL --api-key -',
    });
  }
  for (;;) {
    const answer = (await ask(`${label}${present ? ` [${printableLine(present)}]` : ''}: `)) || present;
    try {
      const value = answer ? parse(answer, 'That') : undefined;
      if (value !== undefined) return value;
    } catch (error) {
      if (!(error instanceof HermesError)) throw error;
      say(error.message);
    }
  }
}

async function keyFor(provider: Provider, flag: string | undefined, hasKey: boolean): Promise<string | undefined> {
  if (flag === '-') {
    const key = process.stdin.isTTY ? await ask('API key (hidden): ', true) : (await readAll(process.stdin)).trim();
    if (!key) throw new HermesError('usage', '--api-key - found no key on standard input. Nothing was changed.');
    return key;
  }
  if (flag !== undefined || !canAsk() || provider === 'ollama') return flag?.trim();
  return ask(`API key (hidden; Enter ${hasKey ? 'keeps the present one' : 'for none'}): `, true);
}

async function ask(prompt: string, secret = false): Promise<string> {
  const answer = await askLine(prompt, { secret });
  if (answer === undefined) throw new HermesError('failed', 'Setup was cancelled. Nothing was changed.');
  return answer.trim();
}

function say(line: string): void {
  process.stderr.write(`${line}\n`);
}
