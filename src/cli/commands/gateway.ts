import path from 'node:path';
import { messageOf } from '../../base/errors.js';
import { namesIn } from '../../base/files.js';
import { allSettled } from '../../base/tasks.js';
import { count, duration } from '../../base/text.js';
import { checkProfileExists, type Home, resolveHome } from '../../config/home.js';
import { runningGateway } from '../../gateway/address.js';
import { describeGateway, ensureGateway, type GatewayStatus, stopGateway } from '../../gateway/control.js';
import { openLog } from '../../gateway/log.js';
import type { PlatformStatus } from '../../gateway/platform-status.js';
import { type InstalledService, installService } from '../../gateway/service.js';
import { print, printJson, say, writeError } from '../../print/output.js';
import type { CommonFlags } from '../flags.js';
import { watchInterrupts } from '../interrupt.js';
import { summarizeSweep, sweepErrors } from '../sweep-summary.js';
import { thisProgram } from '../this-program.js';

function homeOf({ profile }: CommonFlags): Home {
  const home = resolveHome({ profile });
  checkProfileExists(home);
  return home;
}

export async function ensure(flags: CommonFlags, tell?: (started: boolean, pid?: number) => string): Promise<void> {
  const home = homeOf(flags);
  const { client, started } = await ensureGateway(home, thisProgram(), { isAsked: true });
  client.close();
  const pid = (await runningGateway(home))?.pid;
  if (flags.json) printJson({ started, pid });
  else if (tell) print(tell(started, pid));
}

export function start(flags: CommonFlags): Promise<void> {
  return ensure(
    flags,
    (started, pid) => `${started ? 'Started the gateway' : 'The gateway is running already'} (pid ${pid}).`,
  );
}

async function stopAll(flags: CommonFlags): Promise<void> {
  const names = namesIn(path.join(resolveHome().root, 'profiles')).filter((name) =>
    /^[A-Za-z0-9][\w.-]{0,63}$/.test(name),
  );
  const stopping = [...new Set(['default', ...names])].map(async (profile) => ({
    profile,
    pid: await stopGateway(resolveHome({ profile })),
  }));
  const gateways = (await allSettled(stopping)).filter(({ pid }) => pid !== undefined);
  if (flags.json) printJson({ stopped: gateways.length > 0, gateways });
  else if (gateways.length === 0) print('No gateway is running.');
  else print(...gateways.map(({ profile, pid }) => `Stopped the gateway of the profile ${profile} (pid ${pid}).`));
}

export async function stop(flags: CommonFlags & { all?: boolean }): Promise<void> {
  if (flags.all) return stopAll(flags);
  const pid = await stopGateway(homeOf(flags));
  if (flags.json) printJson({ stopped: pid !== undefined, pid: pid ?? null });
  else print(pid ? `Stopped the gateway (pid ${pid}).` : 'The gateway is not running.');
}

export async function restart(flags: CommonFlags): Promise<void> {
  await stopGateway(homeOf(flags));
  await ensure(flags, (_, pid) => `Started the gateway (pid ${pid}).`);
}

export async function status(flags: CommonFlags): Promise<void> {
  const found = await describeGateway(homeOf(flags), thisProgram().version);
  if (flags.json) printJson(found);
  else print(...renderStatus(found));
}

function renderPlatform({ platform, state, bot, problem, home_channel, outbox }: PlatformStatus): string[] {
  const facts = [
    state === 'connected' ? `connected as ${bot}` : state,
    home_channel && `home channel ${home_channel}`,
    outbox.waiting > 0 && `${count(outbox.waiting, 'message')} waiting`,
    outbox.failed > 0 && `${outbox.failed} refused`,
  ];
  const label = `${platform[0]?.toUpperCase()}${platform.slice(1)}:`.padEnd(12);
  const problems = new Set([problem ?? [], outbox.last_error ?? []].flat());
  return [label + facts.filter(Boolean).join(', '), ...[...problems].map((line) => `            ${line}`)];
}

function renderStatus({
  running,
  pid,
  version,
  started_at,
  problem,
  load,
  log,
  last_sweep,
  next_sweep_at,
  platforms,
}: GatewayStatus): string[] {
  const ago = (time: string | null): string => duration(Date.now() - Date.parse(time ?? ''));
  const wait = Date.parse(next_sweep_at) - Date.now();
  return [
    running
      ? `Gateway:    running for ${ago(started_at)} (pid ${pid}, version ${version})`
      : 'Gateway:    not running; `hermes gateway start` starts it',
    problem && `Problem:    ${problem}`,
    load &&
      `Load:       ${count(load.sessions, 'session')}, ${count(load.viewers, 'viewer')}, ${count(load.running_turns, 'turn')} ` +
        `and ${count(load.running_jobs, 'job')} running, ${load.memory_mb} MB`,
    ...platforms.flatMap(renderPlatform),
    `Last sweep: ${last_sweep ? `${ago(last_sweep.started_at)} ago; ${last_sweep.finished_at ? summarizeSweep(last_sweep) : 'not finished'}` : 'never'}`,
    ...(last_sweep ? sweepErrors(last_sweep) : []).map((error) => `            ${error}`),
    `Next sweep: ${wait > 0 ? `in ${duration(wait)}` : 'due now'}`,
    `Log:        ${log}`,
  ].flatMap((line) => line || []);
}

export async function run(flags: CommonFlags & { despiteConfig?: boolean }): Promise<void> {
  const home = homeOf(flags);
  const log = openLog(home, writeError);
  const { signal } = watchInterrupts();
  process.on('uncaughtExceptionMonitor', (error) => log('error', `Crashed: ${error.stack ?? messageOf(error)}`));
  const program = thisProgram();
  // Or it would keep the tree that it was started in.
  process.chdir('/');
  await (await import('../../gateway/server.js')).runGateway({
    home,
    log,
    signal,
    ...program,
    despiteConfig: flags.despiteConfig,
    startMessaging: async (parts) => new (await import('../../messaging/messaging.js')).ChatMessaging(parts),
  });
  // A title may still be on its way from the model.
  process.exit(0);
}

export function install(flags: CommonFlags & { manager?: InstalledService['manager'] }): void {
  const { manager = process.platform === 'darwin' ? 'launchd' : 'systemd' } = flags;
  const service = installService(homeOf(flags), thisProgram().cli, manager);
  if (flags.json) printJson(service);
  else
    print(
      `Wrote ${service.file}. Stop any running gateway, then turn it on with:`,
      ...service.commands.map((one) => `  ${one}`),
    );
  say("A service does not get your shell's variables. Save the model and its key with `hermes setup`.");
}
