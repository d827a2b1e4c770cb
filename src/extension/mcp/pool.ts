/** The MCP servers of one session. A server that fails costs its tools, and nothing else. */
import type { Tool } from '../../agent/tools/tool.js';
import { loadEnvFile } from '../../config/env-file.js';
import type { Environment } from '../../process/environment.js';
import { enabledPlugins } from '../plugins/installed.js';
import type { Scope } from '../scope.js';
import type { Connection, Ground } from './connection.js';
import type { McpServer } from './server.js';

/** `environment` is the user's own, which wins over the profile's `.env`. */
export async function findServers(
  { home, settings, projects: [dir = '/'], warn }: Scope,
  environment: Environment,
): Promise<McpServer[]> {
  if (settings.isSafeMode) return [];
  const own = settings.entries.mcp_servers
    ? (await import('./servers.js')).configuredServers(
        settings,
        dir,
        { ...(await loadEnvFile(home)), ...environment },
        warn,
      )
    : [];
  return [...own, ...(await enabledPlugins(home, warn)).flatMap(({ servers }) => servers)];
}

export class Pool {
  readonly #servers: readonly McpServer[];
  readonly #warn: (message: string) => void;
  readonly #connections = new Map<McpServer, Connection>();
  /** Those that never started are not tried again, or each turn would wait for them. */
  readonly #hopeless = new Set<McpServer>();
  #toolsFrom: (connections: Connection[]) => Tool[] = () => [];
  #starting: Promise<unknown> = Promise.resolve();

  constructor(servers: readonly McpServer[], warn: (message: string) => void) {
    this.#servers = servers;
    this.#warn = warn;
  }

  /** Starts those that are not running, so one that has died is back for the next turn. */
  start(ground: Ground, signal: AbortSignal, mayStart = (_: McpServer): boolean => true): Promise<unknown> {
    const startAll = async (): Promise<void> => {
      this.#dropDead();
      const wanted = this.#servers.filter(
        (server) => !this.#connections.has(server) && !this.#hopeless.has(server) && mayStart(server),
      );
      if (wanted.length === 0) return;
      const [{ Connection }, { toolsFrom }] = await Promise.all([import('./connection.js'), import('./tools.js')]);
      this.#toolsFrom = toolsFrom;
      await Promise.all(
        wanted.map(async (server) => {
          const connection = new Connection(server);
          await connection.open(ground, signal);
          if (!connection.problem) this.#connections.set(server, connection);
          else if (!signal.aborted) {
            this.#hopeless.add(server);
            this.#warn(`The MCP server ${server.name} did not start, so its tools are missing: ${connection.problem}`);
          }
        }),
      );
    };
    this.#starting = this.#starting.then(startAll, startAll);
    return this.#starting;
  }

  #dropDead(): void {
    for (const [server, connection] of this.#connections) {
      if (!connection.problem) continue;
      this.#connections.delete(server);
      this.#warn(`The MCP server ${server.name} has lost its tools for this turn: ${connection.problem}`);
      this.#starting = Promise.allSettled([this.#starting, connection.close()]);
    }
  }

  get tools(): Tool[] {
    this.#dropDead();
    return this.#toolsFrom(this.#servers.flatMap((server) => this.#connections.get(server) ?? []));
  }

  async stop(): Promise<void> {
    await this.#starting.catch(() => {});
    const all = [...this.#connections.values()];
    this.#connections.clear();
    await Promise.all(all.map((connection) => connection.close()));
  }
}
