import { expect, test } from 'vitest';
import { type ModelOptions, resolveModel } from '../../src/agent/model-config.js';
import { parseToolsets } from '../../src/agent/toolsets.js';
import type { Settings } from '../../src/config/settings.js';

const LOCAL = 'http://127.0.0.1:1/v1';

const resolve = (options: ModelOptions, config: Settings['model'] = {}, envFile = {}) =>
  resolveModel(options, { model: config, agent: { maxTurns: 90 } } as Settings, envFile);
const failure = (code: string, message: RegExp) =>
  expect.objectContaining({ code, message: expect.stringMatching(message) });

test('flags win over the environment, then .env, then config', () => {
  const config = { name: 'config', baseUrl: 'http://config.invalid' };
  const file = { HERMES_MODEL: 'file', OPENAI_BASE_URL: 'http://file.invalid', OPENAI_API_KEY: 'file' };
  const all = (name: string, apiKey = name) => ({
    provider: 'custom',
    model: name,
    baseUrl: `http://${name}.invalid`,
    apiKey,
  });
  expect(resolve({}, config)).toEqual(all('config', ''));
  expect(resolve({}, config, file)).toEqual(all('file'));
  Object.assign(process.env, { HERMES_MODEL: 'env', OPENAI_BASE_URL: 'http://env.invalid/', OPENAI_API_KEY: 'env' });
  expect(resolve({}, config, file)).toEqual(all('env'));
  expect(resolve({ model: 'flag', baseUrl: 'http://flag.invalid', apiKey: 'flag' }, config, file)).toEqual(all('flag'));
});

test("a provider's key never goes to another provider", () => {
  const file = { OPENAI_API_KEY: 'for-openai', HERMES_MODEL: 'm' };
  const noKey = failure('config', /No API key is set for openrouter/);
  expect(() => resolve({ provider: 'openrouter' }, {}, file)).toThrow(noKey);
  expect(() => resolve({ provider: 'openai', baseUrl: 'https://OpenRouter.ai/api/v1' }, {}, file)).toThrow(noKey);
  expect(() => resolve({ provider: 'openai', apiKey: 'sk-ant-123' }, {}, file)).toThrow(
    failure('usage', /for anthropic/),
  );
  expect(resolve({ provider: 'ollama' }, {}, file).apiKey).toBe('');
  expect(() => resolve({ provider: 'openai', model: 'm' }, {}, { HERMES_API_KEY: 'k' })).toThrow(/No API key/);
  const redirected = { HERMES_MODEL: 'm', OPENROUTER_API_KEY: 'k', OPENAI_BASE_URL: LOCAL };
  expect(resolve({}, { provider: 'openrouter' }, redirected)).toMatchObject({ provider: 'custom', apiKey: '' });
});

test("--provider does not inherit another provider's URL", () => {
  const file = { HERMES_MODEL: 'm', ANTHROPIC_API_KEY: 'k', OPENAI_BASE_URL: LOCAL };
  const { baseUrl } = resolve({ provider: 'Anthropic' }, { provider: 'not-ours', baseUrl: LOCAL }, file);
  expect(baseUrl).toBe('https://api.anthropic.com/v1');
});

test('with no provider named, the key that is set picks it', () => {
  expect(resolve({ model: 'm' }, { provider: 'auto' }, { NOUS_API_KEY: 'k' }).provider).toBe('nous');
  const file = { OPENAI_BASE_URL: 'https://openrouter.ai/api/v1', OPENAI_API_KEY: 'sk-or-1' };
  expect(resolve({ model: 'm' }, {}, file)).toMatchObject({ provider: 'openrouter', apiKey: 'sk-or-1' });
});

test('what is missing or wrong is named', () => {
  expect(() => resolve({ baseUrl: LOCAL })).toThrow(failure('config', /No model/));
  expect(() => resolve({ model: 'm' })).toThrow(failure('config', /No API key/));
  expect(() => resolve({ provider: 'x' })).toThrow(failure('usage', /--provider must be one of openai/));
  expect(() => resolve({}, { provider: 'x' })).toThrow(failure('config', /config.yaml: model.provider/));
  expect(() => resolve({ reasoning: 'lots' })).toThrow(failure('usage', /--reasoning/));
  expect(() => resolve({ provider: 'custom' })).toThrow(failure('config', /needs a base URL/));
  expect(() => resolve({ baseUrl: 'localhost:80' })).toThrow(failure('usage', /http:\/\//));
  expect(() => resolve({ model: 'm', baseUrl: LOCAL, apiKey: 'a\nb' })).toThrow(failure('usage', /character/));
});

test('toolsets', () => {
  expect(parseToolsets(' File, terminal,file')).toEqual(['file', 'terminal']);
  expect(() => parseToolsets('vision')).toThrow(failure('usage', /"vision"/));
});
