export const CONNECT_SECONDS = 30;
export const CALL_SECONDS = 120;

/** An MCP server that the user has set up, in the config or through a plugin. */
export type McpServer = {
  name: string;
  plugin?: string;
  connectMs: number;
  callMs: number;
  /** If not, a tool that it does not call read-only needs approval. */
  isTrusted: boolean;
  /** Patterns of its tools' names. */
  include?: string[];
  exclude?: string[];
} & (
  | { transport: 'stdio'; command: string[]; env: Record<string, string>; cwd?: string }
  | { transport: 'http' | 'sse'; url: string; headers: Record<string, string> }
);
