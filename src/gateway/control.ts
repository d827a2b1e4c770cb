/** Starts, stops and describes the gateway, from outside it. */

import { setTimeout as sleep } from 'node:timers/promises';
import { HermesError, messageOf } from '../base/errors.js';
import type { Home } from '../config/home.js';
import { NO_CHAT_CREDENTIALS } from '../config/platforms.js';
import { loadSettings } from '../config/settings.js';
import { lastSweep, nextSweepAt, type SweepRound } from '../cron/sweeps.js';
import { IN_HOOK } from '../hooks/firing.js';
import { startDaemon } from '../process/detached.js';
import { childEnvironment } from '../process/environment.js';
import { signalProcess } from '../process/group.js';
import { liveness } from '../process/identity.js';
import { isHeld } from '../process/mutex.js';
import { withSessionStore } from '../session/store.js';
import { gatewayLock, runningGateway, socketFile } from './address.js';
import { connectToGateway, type GatewayClient } from './client.js';
import { logFile } from './log.js';
import { describePlatforms, type PlatformStatus } from './platform-status.js';
import type { GatewayLoad } from './protocol.js';

/** This installation, as the gateway is started from it. */
export interface Program {
  version: string;
  /** The script that runs our command line. */
  cli: string;
}

const START_MS = 60_000;
const STOP_MS = 30_000;

/** Of any number of callers at once, each gets a connection to the same gateway. One that `isAsked` for by the user takes bot tokens from our environment. */
export async function ensureGateway(
  home: Home,
  { version, cli }: Program,
  { isAsked = false } = {},
): Promise<{ client: GatewayClient; started: boolean }> {
  let [child, attempts]: [number | undefined, number] = [undefined, 0];
  for (const deadline = Date.now() + START_MS; Date.now() < deadline; await sleep(20)) {
    const client = await connectToGateway(home, version);
    if (client) return { client, started: child !== undefined && child === (await runningGateway(home))?.pid };
    if ((await isHeld(gatewayLock(home))) || (child && (await liveness({ pid: child })) === 'alive')) continue;
    // Ours may have given way to one that was stopping, so one failure proves nothing.
    if (++attempts > 2) break;
    // What would stop it from starting is better said here than in its log.
    await loadSettings(home, () => {});
    await withSessionStore(home, () => {});
    const args = [
      cli,
      'gateway',
      'run',
      '--profile',
      home.profile ?? 'default',
      ...(home.ignores ? ['--despite-config'] : []),
    ];
    // It serves all terminals, so it takes nothing that was meant for this one's run.
    const env = {
      ...childEnvironment(),
      HERMES_HOME: home.root,
      HERMES_IGNORE_RULES: undefined,
      HERMES_YOLO_MODE: undefined,
      [IN_HOOK]: undefined,
    };
    child = await startDaemon(process.execPath, args, { ...env, ...(!isAsked && NO_CHAT_CREDENTIALS) });
  }
  throw new HermesError('failed', 'The gateway did not start.', {
    hint: `See ${logFile(home)}, or run \`hermes gateway run\` to watch it.`,
  });
}

/** Returns the PID of the one that was running, if any. */
export async function stopGateway(home: Home): Promise<number | undefined> {
  const gateway = await runningGateway(home);
  if (!gateway) return undefined;
  const isThere = async (): Promise<boolean> => (await runningGateway(home))?.identity === gateway.identity;
  signalProcess(gateway.pid, 'SIGTERM');
  for (const deadline = Date.now() + STOP_MS; await isThere(); await sleep(20)) {
    if (Date.now() > deadline && !signalProcess(gateway.pid, 'SIGKILL')) {
      throw new HermesError('failed', `The gateway (pid ${gateway.pid}) cannot be stopped by this user.`);
    }
  }
  return gateway.pid;
}

/** Tells a running gateway that the database has changed. Returns whether there is one. */
export async function wakeGateway(home: Home, version: string): Promise<boolean> {
  const client = await connectToGateway(home, version).catch(() => undefined);
  await client?.request('wake', {}).catch(() => {});
  client?.close();
  return client !== undefined || (await runningGateway(home)) !== undefined;
}

export interface GatewayStatus {
  running: boolean;
  pid: number | null;
  version: string | null;
  started_at: string | null;
  /** Why a running one cannot be used. */
  problem: string | null;
  load: GatewayLoad | null;
  socket: string;
  log: string;
  last_sweep: SweepRound | null;
  /** ISO 8601. In the past if it is due. */
  next_sweep_at: string;
  platforms: PlatformStatus[];
}

export async function describeGateway(home: Home, version: string): Promise<GatewayStatus> {
  const record = await runningGateway(home);
  let load: GatewayLoad | null = null;
  let problem: string | null = null;
  try {
    const client = await connectToGateway(home, version);
    load = (await client?.request('load', {}).finally(() => client.close())) ?? null;
    if (record && !client) problem = 'It is not listening: it is starting or stopping, or its socket was deleted.';
  } catch (error) {
    problem = [messageOf(error), error instanceof HermesError && error.hint].filter(Boolean).join(' ');
  }
  return withSessionStore(home, async (store) => ({
    running: record !== undefined || load !== null,
    ...{ pid: record?.pid ?? null, version: record?.version ?? null, started_at: record?.started_at ?? null },
    ...{ problem, load, socket: socketFile(home), log: logFile(home), last_sweep: lastSweep(store) ?? null },
    next_sweep_at: new Date(nextSweepAt(store)).toISOString(),
    platforms: await describePlatforms(home, store, record !== undefined),
  }));
}
