/** How each chat platform's connection stands. The gateway stores that, and any process may read it. */
import type { Home } from '../config/home.js';
import { loadPlatforms, PLATFORMS, type Platform } from '../config/platforms.js';
import { type OutboxState, outboxState } from '../session/outbox.js';
import type { Sql } from '../session/sql.js';

export interface ConnectionState {
  /** One that has `failed` is tried again. */
  state: 'connecting' | 'connected' | 'failed' | 'stopped';
  bot: string | null;
  problem: string | null;
}

export interface PlatformStatus extends ConnectionState {
  platform: Platform;
  home_channel: string | null;
  outbox: OutboxState;
}

const KEY = 'platform-connections';

type Stored = Partial<Record<Platform, ConnectionState>>;

export function noteConnection(sql: Sql, platform: Platform, state: ConnectionState | undefined): void {
  sql.remember(KEY, { ...sql.recall<Stored>(KEY), [platform]: state });
}

export function forgetConnections(sql: Sql): void {
  if (sql.recall(KEY)) sql.remember(KEY, null);
}

/** Those that are set up here, and those that a running gateway has from its own environment. */
export async function describePlatforms(home: Home, sql: Sql, isRunning: boolean): Promise<PlatformStatus[]> {
  const [configured, stored] = [await loadPlatforms(home), isRunning ? sql.recall<Stored>(KEY) : undefined];
  const problem = isRunning ? 'The gateway has not taken up its settings. Run `hermes gateway restart`.' : null;
  return PLATFORMS.flatMap((platform) => {
    const settings = configured.find((one) => one.platform === platform);
    const state = stored?.[platform] ?? (settings && ({ state: 'stopped', bot: null, problem } as const));
    return state
      ? { platform, ...state, home_channel: settings?.homeChannel ?? null, outbox: outboxState(sql, platform) }
      : [];
  });
}
