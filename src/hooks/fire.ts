/** Tells the user's hooks of an event. Nothing waits for them, and with none nothing is loaded. */
import fs from 'node:fs';
import { messageOf } from '../base/errors.js';
import type { HookEvent, HookEvents } from './events.js';
import { type Firing, hooksFolder, IN_HOOK } from './firing.js';

/** Never throws. The process lives on until its hooks have ended or timed out. */
export function fire<E extends HookEvent>(from: Firing, event: E, data: HookEvents[E]): void {
  const { home, settings } = from;
  if (settings.isSafeMode || process.env[IN_HOOK]) return;
  if (!settings.entries.hooks && !fs.existsSync(hooksFolder(home))) return;
  const at = new Date().toISOString();
  import('./dispatch.js')
    .then(({ dispatch }) => dispatch(from, event, data, at))
    .catch((error: unknown) => from.tell('warning', `The hooks of ${event} could not be run: ${messageOf(error)}`));
}
