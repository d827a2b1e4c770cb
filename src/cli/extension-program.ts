import type { Command } from 'commander';
import {
  flagsOf,
  nonEmpty,
  withAgent,
  withDefault,
  withHooks,
  withProfile,
  withRepo,
  withReport,
} from './arguments.js';

const plugins = (): Promise<typeof import('./commands/plugins.js')> => import('./commands/plugins.js');
const looks = (): Promise<typeof import('./commands/extensions.js')> => import('./commands/extensions.js');

function addPluginCommands(program: Command): void {
  const group = withReport(program.command('plugins').description('install packages of skills and MCP servers'));
  const add = (usage: string, description: string): Command =>
    withReport(group.command(usage).description(description));
  add('install <source>', 'install a plugin from owner/repository, a git URL or a folder; it stays disabled')
    .option('--ref <name>', 'a branch, a tag or a whole commit id', nonEmpty)
    .option('--enable', 'go on to enable it')
    .option('--no-enable', 'leave it disabled (the default)')
    .action(async (source, _, command) => (await plugins()).install(source, flagsOf(command)));
  add('list', 'show the plugins (the default)')
    .alias('ls')
    .action(async (_, command) => (await plugins()).list(flagsOf(command)));
  add('enable <name>', 'show what a plugin would run, and turn it on')
    .option('-y, --yes', 'enable it without asking')
    .action(async (name, _, command) => (await plugins()).enable(name, flagsOf(command)));
  add('disable <name>', 'turn a plugin off').action(async (name, _, command) =>
    (await plugins()).disable(name, flagsOf(command)),
  );
  add('update <name>', 'get a plugin again from its source').action(async (name, _, command) =>
    (await plugins()).update(name, flagsOf(command)),
  );
  add('remove <name>', 'uninstall a plugin')
    .alias('rm')
    .action(async (name, _, command) => (await plugins()).remove(name, flagsOf(command)));
  withDefault(group, async (command) => (await plugins()).list(flagsOf(command)));
}

export function addExtensionCommands(program: Command): void {
  const skills = withRepo(program.command('skills').description("see, install and tidy the agent's skills"));
  const listSkills = async (command: Command): Promise<void> => (await looks()).skills(flagsOf(command));
  withRepo(
    skills.command('list').alias('ls').description('show each skill, and where it came from (the default)'),
  ).action((_, command) => listSkills(command));
  const manage = (): Promise<typeof import('./commands/skills.js')> => import('./commands/skills.js');
  const add = (usage: string, description: string): Command =>
    withReport(skills.command(usage).description(description));
  add('browse [source]', 'list the skills in owner/repository, a git URL or a folder (default: skills.sources)')
    .option('--ref <name>', 'a branch, a tag or a whole commit id', nonEmpty)
    .action(async (source, _, command) => (await manage()).browse(source, flagsOf(command)));
  add('install <source> [names...]', 'show skills of that source, and install those that you agree to')
    .option('--ref <name>', 'a branch, a tag or a whole commit id', nonEmpty)
    .option('-y, --yes', 'install them without asking')
    .action(async (source, names, _, command) => (await manage()).install(source, names, flagsOf(command)));
  add('curate', "show how much the agents' own skills are used, and archive the stale ones")
    .option('--dry-run', 'archive nothing')
    .action(async (_, command) => (await manage()).curate(flagsOf(command)));
  add('restore <name>', "bring back an agent's skill, or its version before the last change").action(
    async (name, _, command) => (await manage()).restore(name, flagsOf(command)),
  );
  withDefault(skills, listSkills);

  addPluginCommands(program);

  const mcp = withRepo(program.command('mcp').description('try your MCP servers, or be one'));
  const listServers = async (command: Command): Promise<void> => (await looks()).servers(flagsOf(command));
  withRepo(mcp.command('list').alias('ls').description('start each server, and show its tools (the default)')).action(
    (_, command) => listServers(command),
  );
  withHooks(withAgent(withProfile(mcp.command('serve').description('let another agent drive lanes, over stdio'))))
    .option('--repo <dir>', 'any folder in the repository (default: the current folder)', nonEmpty)
    .action(async (_, command) => (await import('./commands/mcp-serve.js')).serve(flagsOf(command)));
  withDefault(mcp, listServers);

  program
    .command('__agent-hook', { hidden: true })
    .action(async () => (await import('./commands/agent-hook.js')).agentHook());
}
