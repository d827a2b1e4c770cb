import { loadEnvFile } from '../config/env-file.js';
import { secretsOfEntries } from '../hooks/entry-secrets.js';
import type { Environment } from '../process/environment.js';
import { secretsOf } from '../process/secrets.js';
import { enabledPlugins } from './plugins/installed.js';
import type { Scope } from './scope.js';

/** Those of the user's MCP servers, hooks and plugins, for every redactor. */
export async function extensionSecrets(
  { home, settings }: Pick<Scope, 'home' | 'settings'>,
  environment: Environment,
): Promise<string[]> {
  const plugins = settings.isSafeMode ? [] : await enabledPlugins(home, () => {});
  const { mcp_servers, hooks } = settings.entries;
  const own = mcp_servers || hooks ? secretsOfEntries(settings, { ...(await loadEnvFile(home)), ...environment }) : [];
  return [...own, ...plugins.flatMap(({ servers }) => servers.flatMap(({ env }) => secretsOf(env)))];
}
