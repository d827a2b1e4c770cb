import { McpServer } from '@modelcontextprotocol/sdk/server/mcp.js';
import { StdioServerTransport } from '@modelcontextprotocol/sdk/server/stdio.js';
import type { CallToolResult } from '@modelcontextprotocol/sdk/types.js';
import type { AgentFlags } from '../../agent/flags.js';
import { HermesError, messageOf } from '../../base/errors.js';
import { complain } from '../../print/output.js';
import { type LaneTool, laneTools } from '../../server/lane-tools.js';
import { type Notice, openWorkspace } from '../../worktree/workspace.js';
import type { CommonFlags } from '../flags.js';
import { watchInterrupts } from '../interrupt.js';
import { thisProgram } from '../this-program.js';

const INSTRUCTIONS = `A lane is one task in a git worktree of its own. Make one with create_lane or run_lane, look at it \
with lane_diff, and bring it onto trunk with land_lanes. Nothing here can lose work.`;

async function answer({ run }: LaneTool, args: unknown, cancelled: AbortSignal): Promise<CallToolResult> {
  try {
    const result = await run(args as never, cancelled);
    if (typeof result === 'string') return { content: [{ type: 'text', text: result }] };
    return { content: [{ type: 'text', text: JSON.stringify(result) }], structuredContent: { ...result } };
  } catch (error) {
    const hint = error instanceof HermesError && error.hint ? ` ${error.hint}` : '';
    return { isError: true, content: [{ type: 'text', text: messageOf(error) + hint }] };
  }
}

/** Until the client closes stdin. Lanes that are still running are then stopped, and keep their work. */
export async function serve(flags: CommonFlags & Omit<AgentFlags, 'toolsets'> & { toolsets?: string }): Promise<void> {
  const { model, reasoning, maxTurns: max_turns, toolsets, skills, ...rest } = flags;
  const onNotice = ({ level, message }: Notice): void => (level === 'warning' ? complain(level, message) : undefined);
  const { repo } = await openWorkspace({ ...rest, onNotice });
  const gone = new AbortController();
  const signal = AbortSignal.any([watchInterrupts().signal, gone.signal]);
  const { tools, settled } = laneTools({
    ...rest,
    repo: repo.root,
    onNotice,
    signal,
    defaults: { model, reasoning, max_turns, toolsets, skills },
  });
  const server = new McpServer(
    { name: 'hermes-worktrees', version: thisProgram().version },
    { instructions: INSTRUCTIONS },
  );
  for (const tool of tools) {
    const config = {
      description: tool.description,
      inputSchema: tool.schema,
      annotations: { readOnlyHint: tool.isReadOnly, destructiveHint: false },
    };
    server.registerTool(tool.name, config, (args, extra) =>
      answer(tool, args, AbortSignal.any([extra.signal, signal])),
    );
  }
  // The client may have started us in a tree, which we would then keep from being removed.
  process.chdir(repo.root);
  server.server.onclose = () => gone.abort();
  process.stdin.once('end', () => gone.abort());
  await server.connect(new StdioServerTransport());
  if (!signal.aborted) await new Promise((resolve) => signal.addEventListener('abort', resolve));
  await settled();
  process.stdin.destroy();
}
