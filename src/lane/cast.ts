import type { ModelConfig } from '../agent/model-config.js';
import type { Settings } from '../config/settings.js';
import type { Environment } from '../process/environment.js';
import type { SessionStore } from '../session/store.js';

/** What a session works with. */
export interface Cast {
  model: ModelConfig;
  settings: Settings;
  secrets: string[];
  /** What the agent's shell starts from. In the gateway, that of the user's terminal. */
  environment?: Environment;
  store: SessionStore;
  warn(message: string): void;
}
