import { HermesError } from '../base/errors.js';
import { realPath } from '../base/files.js';
import { resolveHome } from '../config/home.js';
import type { Settings } from '../config/settings.js';
import { projectsOf, type Scope } from '../extension/scope.js';
import { loadRedactor } from '../extension/secrets.js';
import type { SessionState } from '../gateway/protocol.js';
import type { Redact } from '../process/secrets.js';
import type { Session, SessionStore } from '../session/store.js';
import type { WorkspaceOptions } from '../worktree/workspace.js';
import { workspaceIfAny } from '../worktree/workspace.js';

/** What a slash command has to work with, also where there is no terminal. */
export interface CommandContext {
  readonly store: SessionStore;
  readonly settings: Settings;
  /** A one-shot run has one only if it resumes one. */
  readonly thread: string | undefined;
  readonly apiKey?: string;
  /** Only while attached. */
  readonly state?: SessionState;
  /** The session's repository or folder, and what stops the command. */
  readonly where: WorkspaceOptions & { signal: AbortSignal };
  /** For lines that are already safe. */
  print(lines: readonly string[]): void;
  /** Reports a failure that the command went on from. */
  complain(message: string): void;
}

export type CommandPlace = Pick<CommandContext, 'settings' | 'where'> & Partial<CommandContext>;

/** Whose skills and notes are meant: the session's, or those of the folder. */
export async function scopeAt(context: CommandPlace): Promise<Scope & { stateDir?: string }> {
  const { settings, where } = context;
  const session = context.thread ? context.store?.tipOf(context.thread) : undefined;
  const { repo } = (await workspaceIfAny({ ...where, onNotice: undefined }, settings)) ?? {};
  const projects = projectsOf(
    session ?? { dir: repo?.here?.path ?? realPath(where.repo ?? '.'), repo: repo?.root ?? null },
  );
  const warn = (message: string): void => where.onNotice?.({ level: 'warning', message });
  return { home: resolveHome(where), settings, projects, stateDir: repo?.stateDir, warn };
}

/** For what the user types into something that is stored. */
export async function redactorAt(context: CommandPlace): Promise<Redact> {
  const dir = (context.thread && context.store?.tipOf(context.thread)?.dir) || (context.where.repo ?? '.');
  return loadRedactor(
    { home: resolveHome(context.where), settings: context.settings },
    { dirs: [dir], also: [context.apiKey] },
  );
}

export function sessionAt({ store, thread }: Pick<CommandContext, 'store' | 'thread'>): Session {
  if (thread === undefined)
    throw new HermesError('usage', 'That command is about a session.', { hint: 'Add -c, or --resume ID.' });
  const session = store.tipOf(thread);
  if (session) return session;
  throw new HermesError('not-found', 'This session has been deleted.');
}
