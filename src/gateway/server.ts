/** The gateway: one process for each profile, which owns interactive sessions, the chats and the ticker. */

import { once } from 'node:events';
import fs from 'node:fs';
import http from 'node:http';
import { WebSocketServer } from 'ws';
import { HermesError, messageOf } from '../base/errors.js';
import { writeAtomically } from '../base/files.js';
import { MB } from '../base/text.js';
import type { Home } from '../config/home.js';
import { loadSettings, type Settings } from '../config/settings.js';
import { fire } from '../hooks/fire.js';
import { acquire } from '../process/mutex.js';
import { ownerName } from '../session/owners.js';
import { type SessionStore, withSessionStore } from '../session/store.js';
import { type GatewayRecord, gatewayLock, pidFile, secureFolder, socketFile, withSocketPath } from './address.js';
import { type Services, serveClient } from './connection.js';
import type { Log } from './log.js';
import { MessagingLoader, type StartMessaging } from './messaging-loader.js';
import { type GatewayEvent, type GatewayLoad, MAX_MESSAGE_BYTES } from './protocol.js';
import { Sessions } from './sessions.js';
import { Ticker } from './ticker.js';

export interface GatewayOptions {
  home: Home;
  version: string;
  cli: string;
  log: Log;
  /** It starts though the config is not valid, for a session that ignores that. Each other session still reads it. */
  despiteConfig?: boolean;
  startMessaging: StartMessaging;
  /** Stops it. */
  signal: AbortSignal;
}

/** Returns when it has stopped. Throws `exists` if the profile has a gateway already. */
export async function runGateway(options: GatewayOptions): Promise<void> {
  const { home, log } = options;
  const settings = await loadSettings(home, (warning) => log('warning', warning)).catch((error: unknown) => {
    if (!options.despiteConfig) throw error;
    log('warning', messageOf(error));
    return loadSettings({ ...home, ignores: 'all' }, () => {});
  });
  secureFolder(home);
  const letGo = await acquire(gatewayLock(home), 0).catch((cause: unknown) => {
    if (!(cause instanceof HermesError && cause.code === 'busy')) throw cause;
    throw new HermesError('exists', 'This profile has a gateway already.', {
      hint: 'See `hermes gateway status`.',
      cause,
    });
  });
  try {
    await withSessionStore(home, (store) => serve(options, store, settings));
  } catch (error) {
    log('error', messageOf(error));
    throw error;
  } finally {
    for (const file of [pidFile(home), socketFile(home)]) fs.rmSync(file, { force: true });
    letGo();
  }
}

async function serve(
  { home, version, cli, log, signal, startMessaging }: GatewayOptions,
  store: SessionStore,
  settings: Settings,
): Promise<void> {
  const sessions = new Sessions(home, store, log);
  const ticker = new Ticker({ home, store, sessions, cli, log, onTick: () => messaging.update() });
  const load = (): GatewayLoad => ({
    sessions: sessions.all.length,
    viewers: sessions.all.reduce((sum, { viewers }) => sum + viewers.size, 0),
    running_turns: sessions.all.filter(({ isRunning }) => isRunning).length,
    running_jobs: ticker.runningJobs,
    memory_mb: Math.round(process.memoryUsage.rss() / MB),
  });
  const wake = (): Promise<void> => {
    void ticker.tick();
    return messaging.update();
  };
  const services: Services = { version, sessions, load, wake };
  const messaging: MessagingLoader = new MessagingLoader({ ...services, home, store, log, cli }, startMessaging);
  const server = http.createServer((_, response) => response.writeHead(426).end());
  const sockets = new WebSocketServer({ server, maxPayload: MAX_MESSAGE_BYTES });
  sockets.on('connection', (socket) => serveClient(socket, services));
  sockets.on('error', (error) => log('error', messageOf(error)));

  const record: GatewayRecord = {
    pid: process.pid,
    identity: await ownerName(),
    version,
    started_at: new Date().toISOString(),
  };
  writeAtomically(pidFile(home), JSON.stringify(record));
  fs.rmSync(socketFile(home), { force: true });
  await withSocketPath(home, (socket) => once(server.listen(socket), 'listening'));
  fs.chmodSync(socketFile(home), 0o600);
  log('info', `Started: version ${version}, pid ${process.pid}.`);
  fire({ home, settings, tell: log }, 'gateway:startup', { pid: process.pid, version });
  await ticker.tick();

  if (!signal.aborted) await once(signal, 'abort');
  server.close();
  for (const socket of sockets.clients) socket.send(JSON.stringify({ event: 'stopping' } satisfies GatewayEvent));
  await Promise.all([messaging.stop(() => sessions.stop()), ticker.stop()]);
  for (const socket of sockets.clients) socket.terminate();
  log('info', 'Stopped.');
}
