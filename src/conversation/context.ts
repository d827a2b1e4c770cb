/** What all sessions of a process share, and where one of them works. */

import type { ModelConfig } from '../agent/model-config.js';
import { keysOf } from '../agent/model-config.js';
import type { AgentOptions, SessionParts } from '../agent/options.js';
import type { Home } from '../config/home.js';
import type { Settings } from '../config/settings.js';
import { loadSecrets, type SecretSources } from '../extension/secrets.js';
import type { Environment } from '../process/environment.js';
import { type Redact, redactor } from '../process/secrets.js';
import type { SessionStore } from '../session/store.js';

/** What a session works with. */
export interface SessionContext {
  home: Home;
  model: ModelConfig;
  settings: Settings;
  /** Besides the model's keys, and those that `loadSecrets` finds by itself. */
  secrets: string[];
  /** What the agent's shell starts from. In the gateway, that of the user's terminal. */
  environment?: Environment;
  /** For the end of the system prompt. It is never stored. */
  ephemeralSystemPrompt?: string;
  store: SessionStore;
  warn(message: string): void;
}

export type Place = Pick<AgentOptions, 'dir' | 'cwd' | 'env' | 'notes'> &
  Pick<SessionParts, 'delegate' | 'shell'> & {
    /** The words to put before an MCP server's command. */
    confinement?(): Promise<string[]>;
    /** Ours in the repository's git directory. */
    stateDir?: string;
    /** In a tree: takes out of an environment what leads to the main checkout. */
    inherit?(base?: Environment): Environment;
  };

export const secretSourcesOf = ({ model, secrets, environment }: SessionContext): SecretSources => ({
  environment,
  also: [...keysOf(model), ...secrets],
});

/** With the session's folder, also those in the project's own `.env`, which are hidden from all but the model. */
export function secretsOfSession(context: SessionContext, dir?: string): Promise<string[]> {
  return loadSecrets(context, { ...secretSourcesOf(context), dirs: dir ? [dir] : [] });
}

export const redactorOfSession = async (context: SessionContext, dir: string): Promise<Redact> =>
  redactor(await secretsOfSession(context, dir));
