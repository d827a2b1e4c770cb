/** Prices and context sizes, from the settings or else from the catalogue of the genai-prices project. */
import type { PriceCalculationResult } from '@pydantic/genai-prices';
import { roundCost, type Usage } from '../messages.js';
import type { ModelConfig } from '../model-config.js';
import { PROVIDERS } from '../providers.js';
import type { Counted } from './apis/api.js';

/** Only their makers serve these, so behind any gateway they have the list price. Other names may be local models. */
const MAKERS: readonly [RegExp, string][] = [
  [/^claude-/, 'anthropic'],
  [/^(gpt-\d|o\d)/, 'openai'],
  [/^gemini-/, 'google'],
];

async function lookUp({ provider, baseUrl, model }: ModelConfig, counted: Counted): Promise<PriceCalculationResult> {
  const maker = provider === 'custom' ? MAKERS.find(([name]) => name.test(model))?.[1] : undefined;
  const url = PROVIDERS[provider].hosted ? (PROVIDERS[provider].baseUrl ?? baseUrl) : baseUrl;
  // The catalogue takes a while to load, and knows no server that has no TLS.
  if (!maker && !url.startsWith('https:')) return null;
  const { calcPrice, findProvider } = await import('@pydantic/genai-prices');
  const providerId = findProvider({ providerApiUrl: url })?.id ?? maker;
  const usage = {
    input_tokens: counted.input,
    output_tokens: counted.output,
    cache_read_tokens: counted.cached,
    cache_write_tokens: counted.written,
  };
  try {
    return providerId ? calcPrice(usage, model, { providerId }) : null;
  } catch {
    // It refuses counts that contradict each other.
    return null;
  }
}

export async function listedContext(config: ModelConfig): Promise<number | undefined> {
  return (await lookUp(config, { input: 1, output: 1, cached: 0, written: 0 }))?.model.context_window;
}

async function costOf(config: ModelConfig, counted: Counted): Promise<number | undefined> {
  const { input, output, cached, cost } = counted;
  if (cost !== undefined || input + output === 0) return cost;
  if (!config.prices) {
    const listed = await lookUp(config, counted);
    return listed && Object.keys(listed.model_price).length > 0 ? listed.total_price : undefined;
  }
  const { prices } = config;
  return ((input - cached) * prices.input + cached * (prices.cached ?? prices.input) + output * prices.output) / 1e6;
}

/** What the provider says that it charged comes first. */
export async function usageOf(config: ModelConfig, counted: Counted): Promise<Usage> {
  const { input, cached, total = 0 } = counted;
  // Gemini counts its thinking, which is charged as output, only in the total.
  const output = config.provider === 'gemini' ? Math.max(counted.output, total - input) : counted.output;
  const cost = await costOf(config, { ...counted, output });
  return {
    ...{ input_tokens: input, output_tokens: output, total_tokens: total || input + output, cached_tokens: cached },
    cost_usd: cost === undefined ? null : roundCost(cost),
  };
}
