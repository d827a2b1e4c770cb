interface Preset {
  baseUrl?: string;
  keyVariable: string;
  /** Hosted services need a key, and their host gets no other provider's. */
  hosted: boolean;
  /** How its keys start, where that tells them from everyone else's. */
  keyPrefix?: string;
  /** The API that its own host gets, if not chat completions. */
  api?: 'responses' | 'messages';
  /** The field of a chat completion that sets the reasoning level. */
  reasoningField: 'reasoning_effort' | 'reasoning' | 'thinking';
}

export type Provider = 'openai' | 'openrouter' | 'nous' | 'anthropic' | 'gemini' | 'ollama' | 'custom';

export const PROVIDERS: Readonly<Record<Provider, Preset>> = {
  openai: {
    baseUrl: 'https://api.openai.com/v1',
    keyVariable: 'OPENAI_API_KEY',
    hosted: true,
    keyPrefix: 'sk-proj-',
    api: 'responses',
    reasoningField: 'reasoning_effort',
  },
  openrouter: {
    baseUrl: 'https://openrouter.ai/api/v1',
    keyVariable: 'OPENROUTER_API_KEY',
    hosted: true,
    keyPrefix: 'sk-or-',
    reasoningField: 'reasoning',
  },
  nous: {
    baseUrl: 'https://inference-api.nousresearch.com/v1',
    keyVariable: 'NOUS_API_KEY',
    hosted: true,
    reasoningField: 'reasoning',
  },
  anthropic: {
    baseUrl: 'https://api.anthropic.com/v1',
    keyVariable: 'ANTHROPIC_API_KEY',
    hosted: true,
    keyPrefix: 'sk-ant-',
    api: 'messages',
    reasoningField: 'thinking',
  },
  gemini: {
    baseUrl: 'https://generativelanguage.googleapis.com/v1beta/openai',
    keyVariable: 'GEMINI_API_KEY',
    hosted: true,
    keyPrefix: 'AIza',
    reasoningField: 'reasoning_effort',
  },
  ollama: {
    baseUrl: 'http://localhost:11434/v1',
    keyVariable: 'OLLAMA_API_KEY',
    hosted: false,
    reasoningField: 'reasoning_effort',
  },
  custom: { keyVariable: 'HERMES_API_KEY', hosted: false, reasoningField: 'reasoning_effort' },
};

export const PROVIDER_NAMES = Object.keys(PROVIDERS) as Provider[];

/** The hosted provider whose server this URL names. */
export function hostedAt(url: string): Provider | undefined {
  const host = new URL(url).hostname.replace(/\.$/, '');
  return PROVIDER_NAMES.find((name) => {
    const { hosted, baseUrl } = PROVIDERS[name];
    return hosted && baseUrl !== undefined && new URL(baseUrl).hostname === host;
  });
}

export function issuerOf(key: string): Provider | undefined {
  return PROVIDER_NAMES.find((name) => {
    const { keyPrefix } = PROVIDERS[name];
    return keyPrefix !== undefined && key.startsWith(keyPrefix);
  });
}
