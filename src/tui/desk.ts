import { HermesError } from '../base/errors.js';
import type { Settings } from '../config/settings.js';
import type { SessionState } from '../gateway/protocol.js';
import type { Session, SessionStore } from '../session/store.js';
import type { WorkspaceOptions } from '../worktree/workspace.js';

/** What a slash command has to work with, also where there is no terminal. */
export interface Desk {
  readonly store: SessionStore;
  readonly settings: Settings;
  /** A one-shot run has one only if it resumes one. */
  readonly thread: string | undefined;
  /** Only while attached. */
  readonly state?: SessionState;
  /** The session's repository or folder, and what stops the command. */
  readonly where: WorkspaceOptions & { signal: AbortSignal };
  /** For lines that are already safe. */
  print(lines: readonly string[]): void;
  /** Reports a failure that the command went on from. */
  complain(message: string): void;
}

export function sessionAt({ store, thread }: Pick<Desk, 'store' | 'thread'>): Session {
  if (thread === undefined)
    throw new HermesError('usage', 'That command is about a session.', { hint: 'Add -c, or --resume ID.' });
  const session = store.tipOf(thread);
  if (session) return session;
  throw new HermesError('not-found', 'This session has been deleted.');
}
