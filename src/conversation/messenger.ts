/** What `send_message` does: it adds to the outbox, and only for a target that the user has configured. */
import type { ToolContext } from '../agent/tools/tool.js';
import { HOUR_MS } from '../base/text.js';
import { findTarget, loadPlatforms, nameOfTarget, targetsOf } from '../config/platforms.js';
import type { Redact } from '../process/secrets.js';
import { bold, plain, post } from '../session/outbox.js';
import type { Session } from '../session/store.js';
import type { SessionContext } from './context.js';

/** From all of the profile's agents together. */
const MOST_IN_AN_HOUR = 60;
const SENT = 'agents-sent-at';

/** `undefined` if there is no target. */
export async function messengerOf(
  { home, store }: SessionContext,
  { tree }: Session,
  redact: Redact,
): Promise<ToolContext['sendMessage']> {
  if (home.ignores || targetsOf(await loadPlatforms(home)).length === 0) return undefined;
  return async (markdown, wanted) => {
    const target = findTarget(await loadPlatforms(home), wanted || undefined);
    store.atomically(() => {
      const times = (store.recall<number[]>(SENT) ?? []).filter((at) => Math.abs(Date.now() - at) < HOUR_MS);
      if (times.length >= MOST_IN_AN_HOUR)
        throw new Error(`Not sent: agents may send ${MOST_IN_AN_HOUR} messages in an hour.`);
      store.remember(SENT, [...times, Date.now()]);
      post(store, target, { spans: tree ? [bold(tree), plain('\n')] : [], markdown }, redact);
    });
    return `It is in the outbox for ${nameOfTarget(target)}, and goes out while the gateway runs.`;
  };
}
