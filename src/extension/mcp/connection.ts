/** One running MCP server. */

import { setTimeout as sleep } from 'node:timers/promises';
import { Client } from '@modelcontextprotocol/sdk/client/index.js';
import { SSEClientTransport } from '@modelcontextprotocol/sdk/client/sse.js';
import { StreamableHTTPClientTransport } from '@modelcontextprotocol/sdk/client/streamableHttp.js';
import type { Transport } from '@modelcontextprotocol/sdk/shared/transport.js';
import {
  type CallToolResult,
  CallToolResultSchema,
  ErrorCode,
  McpError,
  type Tool as Offered,
  PaginatedResultSchema,
  ToolListChangedNotificationSchema,
  ToolSchema,
} from '@modelcontextprotocol/sdk/types.js';
import manifest from '../../../package.json' with { type: 'json' };
import { isRecord } from '../../agent/messages.js';
import { messageOf } from '../../base/errors.js';
import { fetchOutbound } from '../../base/http.js';
import { duration } from '../../base/text.js';
import type { Environment } from '../../process/environment.js';
import { markRun, RUN_MARKER } from '../../process/leftovers.js';
import { ProcessTransport } from './process-transport.js';
import type { McpServer } from './server.js';

/** Where a stdio server runs. */
export interface Ground {
  cwd: string;
  /** It holds no secret. */
  env: Environment;
  /** The program and arguments that confine it, if any. */
  within(): Promise<string[]> | undefined;
}

const MOST_TOOLS = 500;
const PING_MS = 2000;
const GRACE_MS = 500;

export class Connection {
  readonly server: McpServer;
  offered: Offered[] = [];
  /** Why it is of no more use. */
  problem: string | undefined;
  readonly #client = new Client({ name: manifest.name, version: manifest.version });
  readonly #marker = markRun();
  #transport: Transport | undefined;
  #closing: Promise<void> | undefined;

  constructor(server: McpServer) {
    this.server = server;
  }

  async #transportTo({ cwd, env, within }: Ground): Promise<Transport> {
    const { server } = this;
    if (server.transport !== 'stdio') {
      const Kind = server.transport === 'sse' ? SSEClientTransport : StreamableHTTPClientTransport;
      return new Kind(new URL(server.url), { requestInit: { headers: server.headers }, fetch: fetchOutbound });
    }
    const [place, marks] = [server.cwd ?? cwd, [env[RUN_MARKER], this.#marker.token].filter(Boolean).join(',')];
    const command = [...((await within()) ?? []), ...server.command];
    return new ProcessTransport(command, {
      cwd: place,
      env: { ...env, PWD: place, ...server.env, [RUN_MARKER]: marks },
    });
  }

  #died(): string {
    const lines = (this.#transport instanceof ProcessTransport ? this.#transport.complaints : '').trim().split('\n');
    const last = lines.findLast((line) => /error/i.test(line)) ?? lines.at(-1);
    return `it has ended${last ? `, saying: ${last.trim()}` : ''}`;
  }

  /** Never throws: a failure becomes its `problem`. */
  async open(ground: Ground, signal: AbortSignal): Promise<void> {
    const { connectMs: timeout } = this.server;
    const done = new AbortController();
    const late = sleep(timeout, undefined, { signal: AbortSignal.any([signal, done.signal]) }).then(() => {
      throw new Error(`it gave no answer in ${duration(timeout)}`);
    });
    const start = async (): Promise<void> => {
      this.#transport = await this.#transportTo(ground);
      if (this.#closing) return;
      await this.#client.connect(this.#transport, { timeout: 2 * timeout });
      await this.#list();
    };
    try {
      await Promise.race([start(), late]).finally(() => done.abort());
      this.#client.onclose = () => {
        this.problem ??= this.#died();
      };
      this.#client.setNotificationHandler(ToolListChangedNotificationSchema, () => this.#list().catch(() => {}));
    } catch (error) {
      this.problem = this.#explained(error);
      await this.close();
    }
  }

  #explained(error: unknown): string {
    if (error instanceof McpError && error.code === ErrorCode.ConnectionClosed) return this.#died();
    if (error instanceof McpError && error.code === ErrorCode.RequestTimeout)
      return `it gave no answer in ${duration(this.server.callMs)}`;
    const { code, cause } = error as { code?: unknown; cause?: unknown };
    if (code === 'ENOENT' && this.server.transport === 'stdio') return `there is no program ${this.server.command[0]}`;
    return `${typeof code === 'number' && code >= 300 ? `HTTP ${code}: ` : ''}${messageOf(cause ?? error) || messageOf(error)}`;
  }

  async #list(): Promise<void> {
    if (!this.#client.getServerCapabilities()?.tools) return;
    const offered: Offered[] = [];
    let cursor: string | undefined;
    for (let pages = 1; pages === 1 || cursor; pages++) {
      // The SDK's own `listTools` refuses them all for one that is malformed.
      const page = await this.#client.request({ method: 'tools/list', params: { cursor } }, PaginatedResultSchema, {
        timeout: 2 * this.server.connectMs,
      });
      const tools = [page.tools ?? []]
        .flat()
        .filter(isRecord)
        .flatMap(
          ({ inputSchema, outputSchema: _, ...tool }) =>
            ToolSchema.safeParse({
              ...tool,
              inputSchema: { type: 'object', ...(isRecord(inputSchema) && inputSchema) },
            }).data ?? [],
        );
      if (offered.push(...tools) > MOST_TOOLS || pages > MOST_TOOLS)
        throw new Error(`it has more than ${MOST_TOOLS} tools`);
      cursor = page.nextCursor;
    }
    this.offered = offered;
  }

  /** After a failure it keeps its tools only if it still answers a ping. */
  async call(name: string, args: Record<string, unknown>, signal: AbortSignal): Promise<CallToolResult> {
    if (this.problem) throw new Error(`The MCP server ${this.server.name} is gone: ${this.problem}`);
    try {
      // The SDK never takes its listener off the signal, so the call gets one of its own.
      const options = { signal: AbortSignal.any([signal]), timeout: this.server.callMs };
      return await this.#client.request(
        { method: 'tools/call', params: { name, arguments: args } },
        CallToolResultSchema,
        options,
      );
    } catch (error) {
      signal.throwIfAborted();
      const why = this.#explained(error);
      await this.#client.ping({ timeout: PING_MS }).catch((answer: unknown) => {
        if (answer instanceof McpError && answer.code === ErrorCode.MethodNotFound) return undefined;
        this.problem ??= why;
        return this.close();
      });
      throw new Error(
        `The MCP server ${this.server.name} failed: ${why}${this.problem ? '. Do without its tools.' : ''}`,
      );
    }
  }

  /** Returns once its processes are gone, with any that they started. */
  close(): Promise<void> {
    const stop = async (): Promise<void> => {
      const briefly = async (work: Promise<unknown>): Promise<void> => {
        const done = new AbortController();
        await Promise.race([work, sleep(GRACE_MS, undefined, { signal: done.signal })]).catch(() => {});
        done.abort();
      };
      if (this.#transport instanceof StreamableHTTPClientTransport) await briefly(this.#transport.terminateSession());
      await (this.#transport instanceof ProcessTransport ? this.#transport.close() : briefly(this.#client.close()));
      if (this.server.transport === 'stdio') await this.#marker.stopLeftovers();
    };
    this.#closing ??= stop();
    return this.#closing;
  }
}
