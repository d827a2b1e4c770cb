/** Who may use the bot. Nothing that anyone else writes is stored, let alone shown to a model. */
import { duration } from '../base/text.js';
import type { PlatformSettings } from '../config/platforms.js';
import type { Incoming } from '../platforms/adapter.js';
import { block, plain } from '../session/outbox.js';
import { CODE_LIFE_MS, isPaired, requestCode } from '../session/pairings.js';
import type { Shared } from './shared.js';

export function isAllowed({ store }: Shared, settings: PlatformSettings, user: string): boolean {
  return settings.allowsAll || settings.allowedUsers.includes(user) || isPaired(store, settings.platform, user);
}

/** Only in a direct chat. In a group, a stranger is ignored. */
export function offerPairing(
  { store, home, say }: Shared,
  { platform }: PlatformSettings,
  { chat, user }: Incoming,
): void {
  if (chat.type !== 'private') return;
  const target = { platform, chat_id: chat.id };
  store.atomically(() => {
    const code = requestCode(store, { ...target, user_id: user.id, user_name: user.name });
    if (!code) return;
    const spans = [
      plain(`This bot does not know you yet. Its owner can let you in within ${duration(CODE_LIFE_MS)}, with:\n`),
      block(`hermes ${home.profile ? `-p ${home.profile} ` : ''}pairing approve ${code}`),
    ];
    say(target, { spans });
  });
}
