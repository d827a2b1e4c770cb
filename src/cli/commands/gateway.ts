import { messageOf } from '../../base/errors.js';
import { count, duration } from '../../base/text.js';
import { checkProfileExists, type Home, resolveHome } from '../../config/home.js';
import { runningGateway } from '../../gateway/address.js';
import { describeGateway, ensureGateway, type GatewayStatus, stopGateway } from '../../gateway/control.js';
import { openLog } from '../../gateway/log.js';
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
  const { client, started } = await ensureGateway(home, thisProgram());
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

export async function stop(flags: CommonFlags): Promise<void> {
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
