/** The chat platforms, and the variables that set each one up. */
import { HermesError } from '../base/errors.js';
import { loadEnvFile } from './env-file.js';
import type { Home } from './home.js';

export const PLATFORMS = ['telegram', 'slack', 'discord', 'webhook'] as const;
export type Platform = (typeof PLATFORMS)[number];

export const isPlatform = (name: string): name is Platform => PLATFORMS.includes(name as Platform);

/** A platform is set up once it has all of these. The first names the bot. */
export const CREDENTIALS = {
  telegram: ['BOT_TOKEN'],
  slack: ['BOT_TOKEN', 'APP_TOKEN'],
  discord: ['BOT_TOKEN'],
  webhook: ['SECRET', 'REPLY_URL'],
} as const satisfies Record<Platform, readonly string[]>;

const OPTIONAL = ['API_URL', 'HOST', 'PORT'] as const;

export const variableOf = (platform: Platform, suffix: string): string => `${platform.toUpperCase()}_${suffix}`;

/** What an adapter is made from. The keys are its variables, less the platform's prefix. */
export type Connection<P extends Platform = Platform> = Record<(typeof CREDENTIALS)[P][number], string> &
  Partial<Record<(typeof OPTIONAL)[number], string>>;

export interface PlatformSettings {
  platform: Platform;
  connection: Record<string, string>;
  /** The variables that it still needs. */
  missing: string[];
  /** By its own flag, or by the one for all platforms. */
  allowsAll: boolean;
  allowedUsers: string[];
  homeChannel: string | undefined;
  /** The chats that a job or an agent may write to. */
  targets: string[];
}

/** A chat, named as `platform:id`. */
export interface Target {
  platform: Platform;
  chat_id: string;
}

export const nameOfTarget = ({ platform, chat_id }: Target): string => `${platform}:${chat_id}`;

/** Those that have a credential, and are not turned off. Our environment wins over the profile's `.env`. */
export async function loadPlatforms(home: Home): Promise<PlatformSettings[]> {
  const file = await loadEnvFile(home);
  const read = (name: string): string | undefined => process.env[name]?.trim() || file[name]?.trim() || undefined;
  return PLATFORMS.flatMap((platform) => {
    const own = (suffix: string): string | undefined => read(variableOf(platform, suffix));
    const list = (suffix: string): string[] => own(suffix)?.match(/[^\s,]+/g) ?? [];
    const missing = CREDENTIALS[platform].filter((suffix) => !own(suffix));
    // Many programs have a WEBHOOK_SECRET.
    const isMeant = platform === 'webhook' ? own('REPLY_URL') : missing.length < CREDENTIALS[platform].length;
    if (!isMeant || /^(false|no|off|0)$/i.test(own('ENABLED') ?? '')) return [];
    const [homeChannel, allowedUsers] = [own('HOME_CHANNEL'), list('ALLOWED_USERS')];
    const given = [...CREDENTIALS[platform], ...OPTIONAL].filter(own);
    // On these two, a user's id also names the direct chat with that user.
    const direct = platform === 'telegram' || platform === 'slack' ? allowedUsers : [];
    return {
      ...{ platform, homeChannel, allowedUsers },
      connection: Object.fromEntries(given.map((suffix) => [suffix, own(suffix) ?? ''])),
      missing: missing.map((suffix) => variableOf(platform, suffix)),
      allowsAll: [own('ALLOW_ALL_USERS'), read('GATEWAY_ALLOW_ALL_USERS')].some((one) =>
        /^(true|yes|on|1)$/i.test(one ?? ''),
      ),
      targets: [...new Set([homeChannel ?? [], list('TARGETS'), direct].flat())],
    };
  });
}

export const targetsOf = (platforms: readonly PlatformSettings[]): Target[] =>
  platforms.flatMap(({ platform, targets }) => targets.map((chat_id) => ({ platform, chat_id })));

export const homeChannelsOf = (platforms: readonly PlatformSettings[]): Target[] =>
  platforms.flatMap(({ platform, homeChannel }) => (homeChannel ? { platform, chat_id: homeChannel } : []));

/** A platform's name alone means its home channel, and `home` the first home channel that there is. */
export function findTarget(platforms: readonly PlatformSettings[], wanted = 'home'): Target {
  const [, given = '', id] = /^([^:]*)(?::(.*))?$/s.exec(wanted.trim()) ?? [];
  const name = given.toLowerCase();
  const found = (id === undefined ? homeChannelsOf(platforms) : targetsOf(platforms)).find(
    ({ platform, chat_id }) => (platform === name && (id ?? chat_id) === chat_id) || (name === 'home' && !id),
  );
  if (found) return found;
  const known = targetsOf(platforms).map(nameOfTarget);
  const problem =
    id === undefined && (name === 'home' || isPlatform(name))
      ? `No home channel is set${name === 'home' ? '' : ` for ${name}`}.`
      : `"${wanted.slice(0, 80)}" is not a configured target.`;
  throw new HermesError('config', `${problem}${known.length > 0 ? ` The targets: ${known.join(', ')}.` : ''}`, {
    hint:
      platforms.length > 0
        ? `Send /sethome in a chat, or list more in ${variableOf(isPlatform(name) ? name : (platforms[0]?.platform ?? 'telegram'), 'TARGETS')}.`
        : 'Connect a platform with `hermes gateway setup`.',
  });
}

/** For a process that should not take up a bot whose token merely happens to be in the shell. */
export const NO_CHAT_CREDENTIALS: Record<string, undefined> = Object.fromEntries(
  PLATFORMS.flatMap((platform) => CREDENTIALS[platform].map((suffix) => [variableOf(platform, suffix), undefined])),
);
