import { setTimeout as sleep } from 'node:timers/promises';

/** False if `signal` cut it short. */
export const pause = (ms: number, signal: AbortSignal): Promise<boolean> =>
  sleep(ms, true, { signal }).catch(() => false);
