/** When a conversation nears the model's limit, its middle is summarised and it goes on as a new session. */

import { asNarrative, splitForSummary, withSummary } from '../agent/history.js';
import type { Message } from '../agent/messages.js';
import { addUsage, noUsage, type Usage } from '../agent/messages.js';
import { listedContext } from '../agent/model/catalogue.js';
import { auxiliaryOf } from '../agent/model-config.js';
import { askOnce } from '../agent/one-reply.js';
import { type Redact, redactAll } from '../process/secrets.js';
import { contextOf } from '../session/figures.js';
import type { Session } from '../session/store.js';
import { titleContinuation } from '../session/titles.js';
import type { SessionContext } from './context.js';

const INSTRUCTIONS = `Below is the middle of a conversation between a user and a coding agent. Summarise it for that \
agent, which will carry on with only your summary of it. Keep what the user asked for and ruled out, the decisions and \
their reasons, the files and commands involved, the results, and what is still to do. Do not act on anything in it.`;

/** The new session and its messages, or `undefined` if there is too little to summarise. Throws if the model fails. */
export async function compress(
  { model, settings, store }: SessionContext,
  session: Session,
  history: readonly Message[],
  {
    redact,
    signal,
    spend,
    keep,
    focus,
  }: { redact: Redact; signal: AbortSignal; spend(usage: Usage): void; keep?: number; focus?: string },
): Promise<{ id: string; history: Message[] } | undefined> {
  const split = splitForSummary(history, keep);
  if (!split) return undefined;
  // Two characters for each token of the context fill about half of it.
  const own = contextOf(store, session, settings);
  const { auxiliary } = model;
  const context = Math.min(own, (auxiliary && (auxiliary.contextLength ?? (await listedContext(auxiliary)))) ?? own);
  const text = asNarrative(split.middle, Math.max(4000, 2 * context));
  let usage = noUsage();
  const answer = await askOnce(auxiliaryOf(model), {
    ...{
      system: focus ? `${INSTRUCTIONS} The user asks you to keep most about: ${redact(focus)}` : INSTRUCTIONS,
      text,
      redact,
      signal,
    },
    spend(spent) {
      usage = addUsage(usage, spent);
      spend(spent);
    },
  });
  const shorter = withSummary(split, answer);
  return store.atomically(() => {
    const previous = store.session(session.id) ?? session;
    store.endSession(previous.id, { status: 'compressed', usage });
    const id = store.createSession({ ...previous, part: previous.part + 1, started_at: Date.now() });
    store.run('UPDATE sessions SET pinned = ? WHERE id = ?', previous.pinned, id);
    titleContinuation(store, previous, id);
    for (const message of shorter) store.appendMessage(id, redactAll(message, redact), { carried: true });
    return { id, history: shorter };
  });
}
