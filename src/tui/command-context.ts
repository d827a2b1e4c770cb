import type { ModelConfig } from '../agent/model-config.js';
import { HermesError } from '../base/errors.js';
import { realPath } from '../base/files.js';
import { resolveHome } from '../config/home.js';
import type { BusyMode, Settings } from '../config/settings.js';
import { projectsOf, type Scope } from '../extension/scope.js';
import { loadRedactor } from '../extension/secrets.js';
import type { Program } from '../gateway/control.js';
import type { Method, Params, Result, SessionState } from '../gateway/protocol.js';
import type { HookEvent, HookEvents } from '../hooks/events.js';
import { fire } from '../hooks/fire.js';
import type { Redact } from '../process/secrets.js';
import type { StoredChat } from '../session/chats.js';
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
  /** Asks the user whether a command of another lane's agent may run. */
  approve?(request: { command: string; reason: string; lane?: string }, withdrawn: AbortSignal): Promise<boolean>;
  /** Where long text is better sent as a file. */
  sendFile?(name: string, text: string): void;
  /** For lines that are already safe. */
  print(lines: readonly string[]): void;
  /** Reports a failure that the command went on from. */
  complain(message: string): void;
}

/** With a session in the gateway: at a terminal, or in a platform's chat. */
export interface LiveContext extends CommandContext {
  readonly state: SessionState;
  readonly isAtWork: boolean;
  readonly program: Program;
  busyMode: BusyMode;
  request<M extends Method>(method: M, params: Params<M>): Promise<Result<M>>;
  /** As it is now. */
  model(): Promise<ModelConfig>;
  changeModel(model: ModelConfig): Promise<void>;
}

/** In a chat of a messaging platform. It may have no session yet. */
export interface PlatformContext extends LiveContext {
  readonly chat: StoredChat;
  readonly user: string;
  change(change: Partial<Pick<StoredChat, 'repo' | 'busy_mode'>>): void;
  /** The chat's next message starts a new session. */
  startAfresh(): void;
  /** Gives the name of its tree, if it has one. */
  startInBackground(prompt: string): Promise<string | null>;
  /** False if nothing is running. */
  stop(): Promise<boolean>;
  /** Answers the one that is open in this chat. */
  answer(kind: 'approval' | 'question', text: string): void;
  /** The gateway reads its settings again. */
  wake(): Promise<void>;
}

export const isOnPlatform = (context: object): context is PlatformContext => 'chat' in context;

export function fireAt<E extends HookEvent>({ settings, where }: CommandPlace, event: E, data: HookEvents[E]): void {
  fire(
    { home: resolveHome(where), settings, tell: (level, message) => where.onNotice?.({ level, message }) },
    event,
    data,
  );
}

export function fireReset(context: CommandPlace, { thread, source, repo, tree, cwd }: Session): void {
  fireAt(context, 'session:reset', { session_id: thread, platform: source, repo, tree, cwd });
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

export function sessionAt(context: Pick<CommandContext, 'store' | 'thread'>): Session {
  const { store, thread } = context;
  if (thread === undefined && isOnPlatform(context))
    throw new HermesError('usage', 'This chat has no conversation yet. Send a message to start one.');
  if (thread === undefined)
    throw new HermesError('usage', 'That command is about a session.', { hint: 'Add -c, or --resume ID.' });
  const session = store.tipOf(thread);
  if (session) return session;
  throw new HermesError('not-found', 'This session has been deleted.');
}
