import type { AgentOptions, SessionParts } from '../agent/agent.js';
import type { ModelConfig } from '../agent/model-config.js';
import type { Home } from '../config/home.js';
import type { Settings } from '../config/settings.js';
import type { Environment } from '../process/environment.js';
import type { SessionStore } from '../session/store.js';

/** What a session works with. */
export interface SessionContext {
  home: Home;
  model: ModelConfig;
  settings: Settings;
  secrets: string[];
  /** What the agent's shell starts from. In the gateway, that of the user's terminal. */
  environment?: Environment;
  store: SessionStore;
  warn(message: string): void;
}

export type Place = Pick<AgentOptions, 'dir' | 'cwd' | 'env' | 'notes'> &
  Pick<SessionParts, 'delegate' | 'confinement'> & {
    /** Ours in the repository's git directory. */
    stateDir?: string;
    /** In a tree: takes out of an environment what leads to the main checkout. */
    inherit?(base?: Environment): Environment;
  };
