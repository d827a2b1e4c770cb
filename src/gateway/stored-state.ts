import { standingOf } from '../session/standing.js';
import type { Session, SessionStore } from '../session/store.js';
import { openTurns } from '../session/turns.js';
import type { SessionState } from './protocol.js';

export const SHOWN_PROMPT = 200;

/** What the database knows of a session's state, which is all of it unless the session is open. */
export function storedState(store: SessionStore, session: Session): SessionState {
  const { id, title } = store.tipOf(session.thread) ?? session;
  const turns = openTurns(store, session.thread).map(({ id, key, status, prompt }) => {
    return { id, key, status, prompt: prompt.slice(0, SHOWN_PROMPT) };
  });
  return { id, title, turns, standing: standingOf(store, session.thread), background: [] };
}
