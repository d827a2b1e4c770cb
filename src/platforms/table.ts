import { HermesError } from '../base/errors.js';
import { type Connection, type Platform, type PlatformSettings, variableOf } from '../config/platforms.js';
import type { Adapter } from './adapter.js';

const ADAPTERS: { [P in Platform]: () => Promise<{ openAdapter(connection: Connection<P>): Adapter }> } = {
  telegram: () => import('./telegram.js'),
  slack: () => import('./slack.js'),
  discord: () => import('./discord.js'),
  webhook: () => import('./webhook.js'),
};

/** Loads the platform's library. Nothing is connected yet. */
export async function adapterFor({
  platform,
  connection,
  missing,
}: Pick<PlatformSettings, 'platform' | 'connection' | 'missing'>): Promise<Adapter> {
  if (missing.length > 0) throw new HermesError('config', `${missing.join(' and ')} is not set.`);
  for (const [suffix, value] of Object.entries(connection))
    if (suffix.endsWith('_URL') && !(URL.canParse(value) && /^https?:/i.test(value)))
      throw new HermesError('config', `${variableOf(platform, suffix)} must be an http:// or https:// URL.`);
  return (await ADAPTERS[platform]()).openAdapter(connection as Connection);
}
