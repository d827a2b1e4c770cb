/** Whether a chat platform's settings work. */
import { HermesError, messageOf } from '../base/errors.js';
import { count } from '../base/text.js';
import { type PlatformSettings, variableOf } from '../config/platforms.js';
import type { PlatformStatus } from '../gateway/platform-status.js';
import type { Finding } from '../inspect/readiness.js';
import { adapterFor } from '../platforms/table.js';
import { redactor } from '../process/secrets.js';

const USER_IDS = { telegram: /^\d+$/, slack: /^[UW][A-Z0-9]+$/, discord: /^\d+$/, webhook: /./ };

/** Gives the bot's name. */
export async function identifyBot(settings: Parameters<typeof adapterFor>[0]): Promise<string> {
  const { BOT_TOKEN = '', APP_TOKEN = '' } = settings.connection;
  return (await adapterFor(settings)).identify().catch((error: unknown) => {
    const cause = error instanceof Error && error.cause ? ` (${messageOf(error.cause)})` : '';
    throw new HermesError('config', redactor([BOT_TOKEN, APP_TOKEN])(messageOf(error) + cause));
  });
}

/** `settings` are missing for a platform that only the gateway's own environment sets up. */
export async function checkPlatform(
  { platform, state, bot, problem, outbox }: PlatformStatus,
  settings: PlatformSettings | undefined,
  offline = false,
): Promise<Finding[]> {
  const name =
    settings && !offline ? await identifyBot(settings) : settings ? await adapterFor(settings).then(() => bot) : bot;
  if (problem) throw new Error(problem);
  const names = settings?.allowedUsers.filter((user) => !USER_IDS[platform].test(user)) ?? [];
  const warnings = [
    state === 'stopped' && 'The gateway is not running, so nobody is answered. Run `hermes gateway start`.',
    settings?.allowsAll && 'All users are allowed, so anyone who finds the bot can run commands as you.',
    names.length > 0 && `${variableOf(platform, 'ALLOWED_USERS')} takes ids, and these are none: ${names.join(', ')}.`,
    outbox.last_error &&
      `${count(outbox.waiting, 'message')} waiting and ${outbox.failed} refused. The last error: ${outbox.last_error}`,
  ];
  return [
    `${name ?? 'set up'}, ${state}${offline ? ' (not called)' : ''}`,
    ...warnings.flatMap((warning) => (warning ? { warning } : [])),
  ];
}
