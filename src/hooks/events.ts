/** What hooks are told. These keys are a public contract: add to them, and change none. */

interface OfSession {
  session_id: string;
  /** How the session was started. */
  platform: string;
  repo: string | null;
  tree: string | null;
  cwd: string;
}

interface OfTree {
  repo: string;
  name: string;
  path: string;
  branch: string | null;
  head: string | null;
}

export interface HookEvents {
  'gateway:startup': { pid: number; version: string };
  'session:start': OfSession & { resumed: boolean };
  'session:end': OfSession;
  'session:reset': OfSession;
  /** It is fired under the command's name, as `command:land`. */
  'command:*': { command: string; args: string; platform: string; session_id: string | null; user_id: string | null };
  'agent:start': OfSession & { message: string };
  'agent:step': OfSession & { iteration: number; tool_names: string[] };
  'agent:end': OfSession & { status: string; response: string; error: string | null; steps: number; usage: object };
  'lane:end': {
    repo: string;
    name: string;
    kind: string;
    status: string;
    reason: string | null;
    branch: string;
    head: string | null;
    session_id: string | null;
    duration_s: number;
    usage: object;
    diffstat: object | null;
    answer: string | null;
    verified: boolean;
  };
  'worktree:create': OfTree & { restored: boolean };
  'worktree:archive': OfTree & { ref: string; reason: string };
  'worktree:remove': OfTree & { ref: string; reason: string; by: string };
  'sweep:end': { repo: string; by: string; removed: string[]; kept: number; freed_mb: number; errors: string[] };
}

export type HookEvent = keyof HookEvents;

/** One line for a person. */
export const SUMMARIES: { [E in HookEvent]: (data: HookEvents[E]) => string } = {
  'gateway:startup': ({ pid }) => `The gateway started, as process ${pid}`,
  'session:start': ({ session_id, resumed }) => `Session ${session_id} ${resumed ? 'was resumed' : 'started'}`,
  'session:end': ({ session_id }) => `Session ${session_id} ended`,
  'session:reset': ({ session_id }) => `Session ${session_id} gave way to a new conversation`,
  'command:*': ({ command, platform }) => `The command /${command} was given (${platform})`,
  'agent:start': ({ session_id }) => `A turn of ${session_id} started`,
  'agent:step': ({ session_id, iteration }) => `Reply ${iteration} in a turn of ${session_id}`,
  'agent:end': ({ session_id, status }) => `A turn of ${session_id} ended as ${status}`,
  'lane:end': ({ name, status, reason, repo }) => `Lane ${name} in ${repo}: ${status}${reason ? ` (${reason})` : ''}`,
  'worktree:create': ({ path, restored }) => `${restored ? 'Restored' : 'Created'} ${path}`,
  'worktree:archive': ({ path, ref }) => `Archived ${path} as ${ref}`,
  'worktree:remove': ({ path, reason }) => `Removed ${path} (${reason})`,
  'sweep:end': ({ repo, removed, kept }) => `Swept ${repo}: ${removed.length} removed, ${kept} kept`,
};
