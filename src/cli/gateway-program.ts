import { type Command, Option } from 'commander';
import {
  flagsOf,
  nonEmpty,
  wholeNumber,
  withAgent,
  withDefault,
  withHooks,
  withProfile,
  withRepo,
  withReport,
  withSparse,
  zeroOrMore,
} from './arguments.js';

const gateway = (): Promise<typeof import('./commands/gateway.js')> => import('./commands/gateway.js');
const cron = (): Promise<typeof import('./commands/cron.js')> => import('./commands/cron.js');

export function addGatewayCommands(program: Command): void {
  const group = withReport(
    program.command('gateway').description('manage the daemon that owns sessions and chats, sweeps and runs jobs'),
  );
  const add = (name: string, description: string): Command => withReport(group.command(name).description(description));
  add('start', 'start the gateway in the background, unless it is running').action(async (_, command) =>
    (await gateway()).start(flagsOf(command)),
  );
  add('ensure', 'start the gateway unless it is running, and print nothing').action(async (_, command) =>
    (await gateway()).ensure(flagsOf(command)),
  );
  add('stop', 'stop the gateway, interrupting its running turns')
    .option('--all', 'stop those of all profiles')
    .action(async (_, command) => (await gateway()).stop(flagsOf(command)));
  add('restart', 'stop the gateway, interrupting its running turns, and start it').action(async (_, command) =>
    (await gateway()).restart(flagsOf(command)),
  );
  add(
    'status',
    'show whether the gateway runs, its load, its chat platforms, and the last and next sweep (the default)',
  ).action(async (_, command) => (await gateway()).status(flagsOf(command)));
  add('setup [platform]', 'connect telegram, slack, discord or a webhook, step by step').action(
    async (name, _, command) => (await import('./commands/gateway-setup.js')).setUpPlatform(name, flagsOf(command)),
  );
  withProfile(group.command('run').description('run the gateway in the foreground'))
    .option('--despite-config', 'start though config.yaml is not valid, as --safe-mode needs')
    .action(async (_, command) => (await gateway()).run(flagsOf(command)));
  add('install', 'write a service file that starts the gateway at login')
    .addOption(
      new Option('--manager <name>', "the service manager (default: this system's)").choices(['systemd', 'launchd']),
    )
    .action(async (_, command) => (await gateway()).install(flagsOf(command)));
  withDefault(group, async (command) => (await gateway()).status(flagsOf(command)));
  addPairingCommands(program);

  withHooks(withAgent(withRepo(program.command('serve').description('serve the agent over an OpenAI-compatible API'))))
    .option('--port <n>', 'the port to listen on; 0 picks a free one (default: 8642)', zeroOrMore)
    .option('--host <address>', 'the address to listen on (default: 127.0.0.1)', nonEmpty)
    .action(async (_, command) => (await import('./commands/serve.js')).serve(flagsOf(command)));

  withHooks(
    withRepo(program.command('ui').description('open the dashboard: watch, review and land lanes in the browser')),
  )
    .option('--port <n>', 'the port to listen on; 0 picks a free one (default: 8643, if it is free)', zeroOrMore)
    .option('--no-open', 'only print the address')
    .action(async (_, command) => (await import('./commands/ui.js')).ui(flagsOf(command)));
}

function addPairingCommands(program: Command): void {
  const pairing = (): Promise<typeof import('./commands/pairing.js')> => import('./commands/pairing.js');
  const group = withReport(program.command('pairing').description('decide who may use the bot in a chat'));
  const add = (usage: string, description: string): Command =>
    withReport(group.command(usage).description(description));
  add('list', 'show who is let in, and who is waiting (the default)')
    .alias('ls')
    .action(async (_, command) => (await pairing()).list(flagsOf(command)));
  add('approve <code...>', 'let in whoever was given this code; a platform may be named before it').action(
    async (words, _, command) => (await pairing()).approve(words, flagsOf(command)),
  );
  add('revoke <platform> <user>', 'shut a paired user out, by their id').action(async (platform, user, _, command) =>
    (await pairing()).revoke(platform, user, flagsOf(command)),
  );
  withDefault(group, async (command) => (await pairing()).list(flagsOf(command)));
}

export function addCronCommands(program: Command): void {
  const group = withReport(program.command('cron').description('schedule prompts'));
  const add = (usage: string, description: string): Command =>
    withReport(group.command(usage).description(description));
  const adding = group
    .command('add <schedule> <prompt>')
    .description('schedule a prompt: "0 9 * * 1-5", "every 2h", "in 30m" or a date');
  withSparse(withHooks(withAgent(withRepo(adding), { key: false })))
    .option('--name <name>', "the job's name")
    .option('--tz <zone>', "the schedule's time zone (default: this machine's)", nonEmpty)
    .option('--tree <name>', 'run every time in this tree, and hold it (default: a fresh tree each time)')
    .option('--deliver <target>', 'send each result to a chat: home, a platform, or PLATFORM:CHAT_ID', nonEmpty)
    .option('--base <ref>', 'what a new tree starts from', nonEmpty)
    .action(async (schedule, prompt, _, command) => (await cron()).add(schedule, prompt, flagsOf(command)));
  add('list', 'show the jobs (the default)')
    .alias('ls')
    .action(async (_, command) => (await cron()).list(flagsOf(command)));
  add('pause <job>', 'start no more runs of a job').action(async (job, _, command) =>
    (await cron()).pause(job, true, flagsOf(command)),
  );
  add('resume <job>', 'let a paused job go on from its next time').action(async (job, _, command) =>
    (await cron()).pause(job, false, flagsOf(command)),
  );
  add('run <job>', 'run a job now, and print its answer').action(async (job, _, command) =>
    (await cron()).run(job, flagsOf(command)),
  );
  add('runs <job>', "show a job's results")
    .option('-n, --limit <n>', 'the newest N (default: 20)', wholeNumber)
    .action(async (job, _, command) => (await cron()).runs(job, flagsOf(command)));
  add('remove <job>', 'delete a job; its results and its tree stay')
    .alias('rm')
    .action(async (job, _, command) => (await cron()).remove(job, flagsOf(command)));
  add('tick', 'do what is due once, with no gateway: for a system crontab')
    .addOption(new Option('--only <what>', 'do only the sweep, or only the jobs').choices(['sweep', 'jobs']))
    .action(async (_, command) => (await cron()).tick(flagsOf(command)));
  withDefault(group, async (command) => (await cron()).list(flagsOf(command)));
}
