import type { Home } from '../config/home.js';
import type { Target } from '../config/platforms.js';
import { loadSettings, type Settings } from '../config/settings.js';
import type { MessagingParts } from '../gateway/messaging-loader.js';
import type { Outgoing } from '../session/outbox.js';

/** What every part of the messaging side works with. */
export interface Shared extends MessagingParts {
  /** Puts a message in the outbox, less the profile's secrets. One with the `slot` of an earlier one replaces it. */
  say(chat: Target, message: Outgoing, slot?: string): void;
  /** An error in a line, with its hint and with no secret. */
  explain(error: unknown): string;
  /** Aborts when the gateway begins to stop. */
  stopping: AbortSignal;
}

/** For what must go on working while the config is not valid. */
export const settingsOrDefaults = (home: Home): Promise<Settings> =>
  loadSettings(home, () => {}).catch(() => loadSettings({ ...home, ignores: 'all' }, () => {}));
