import { trajectoryLine } from '../agent/trajectory.js';
import type { Session, SessionStore } from './store.js';
import { promptOfThread } from './system-prompts.js';

/** One part of a conversation, as the model saw it. */
export function trajectoryOf(store: SessionStore, { id, thread, model, status }: Session, about?: object): string {
  const system = promptOfThread(store, thread);
  return trajectoryLine({
    system,
    messages: store.messages(id),
    model,
    completed: status === 'done',
    about: { session_id: id, ...about },
  });
}

/** A line for each part, if it has been summarised. */
export function trajectoriesOf(store: SessionStore, session: string, about?: object): string {
  const text = 'SELECT * FROM sessions WHERE thread = (SELECT thread FROM sessions WHERE id = ?) ORDER BY part';
  return store
    .all<Session>(text, session)
    .map((part) => trajectoryOf(store, part, about))
    .join('');
}
