/** Makes docs/commands.md from the help text, so that the two cannot disagree. `npm run docs:commands` writes it. */
import { Command, type Option } from 'commander';
import { withAgent, withRepo } from '../src/cli/arguments.js';
import { buildProgram } from '../src/cli/program.js';

/** The page that explains each command. */
const PAGES: Record<string, string> = {
  chat: 'agent.md',
  worktree: 'trees.md',
  run: 'lanes.md',
  worker: 'queue.md',
  status: 'lanes.md#watching',
  logs: 'lanes.md#watching',
  diff: 'lanes.md#watching',
  stop: 'lanes.md#stopping-and-resuming',
  conflicts: 'landing.md#hermes-conflicts',
  land: 'landing.md#hermes-land',
  sessions: 'sessions.md',
  gateway: 'gateway.md',
  serve: 'gateway.md#the-api',
  cron: 'gateway.md#scheduled-prompts',
  skills: 'customizing.md#skills',
  plugins: 'plugins.md',
  mcp: 'mcp.md',
  setup: 'models.md',
  init: 'dependencies.md#hermes-init',
  doctor: 'configuration.md',
  completion: 'configuration.md#shell-completions',
};

const COMMON_FLAGS: readonly Option[] = withRepo(new Command()).options;
const AGENT_FLAGS: readonly Option[] = withAgent(new Command()).options;

const code = (text: string): string => `\`${text}\``;
const sentence = (text: string): string => text.replace(/^./, (first) => first.toUpperCase()).replace(/\.?$/, '.');
const titleOf = (command: Command): string => (command.parent ? `${titleOf(command.parent)} ` : '') + command.name();
const namesOf = (flags: readonly Option[]): string => flags.map(({ long = '' }) => code(long)).join(', ');

const isAmong = (flags: readonly Option[], flag: Option): boolean =>
  flags.some(({ flags: term, description }) => term === flag.flags && description === flag.description);

function table(heading: readonly string[], rows: readonly string[][]): string {
  if (rows.length === 0) return '';
  const line = (cells: readonly string[]): string =>
    `| ${cells.map((cell) => cell.replaceAll('|', '\\|')).join(' | ')} |`;
  return [line(heading), `|${'---|'.repeat(heading.length)}`, ...rows.map(line)].join('\n');
}

function flagTable(flags: readonly Option[]): string {
  const help = new Command().createHelp();
  return table(
    ['Flag', 'Meaning'],
    flags.map((flag) => [code(flag.flags), `${flag.mandatory ? 'required: ' : ''}${help.optionDescription(flag)}`]),
  );
}

function subcommandsOf(command: Command): Command[] {
  const visible = command.createHelp().visibleCommands(command);
  return command.commands.filter((one) => visible.includes(one));
}

/** The flags that many commands share are described once, and only named here. */
function sharedFlagsOf({ options }: Command): string {
  const common = COMMON_FLAGS.filter((flag) => isAmong(options, flag));
  const agent = AGENT_FLAGS.filter((flag) => isAmong(options, flag));
  const parts = [
    namesOf(common),
    agent.length === AGENT_FLAGS.length ? 'all the [agent flags](#agent-flags)' : namesOf(agent),
  ].filter(Boolean);
  return parts.length > 0 ? `Shared flags: ${parts.join(', ')}.` : '';
}

function sectionsOf(command: Command, depth: number): string[] {
  const help = command.createHelp();
  const page = depth === 2 ? PAGES[command.name()] : undefined;
  const aliases = command.aliases().map(code).join(' or ');
  // Its flags are those of `hermes` itself.
  const isCopy = command.name() === 'chat';
  const own = command.options.filter((flag) => !isAmong([...COMMON_FLAGS, ...AGENT_FLAGS], flag));
  return [
    `${'#'.repeat(depth)} ${code(titleOf(command))}`,
    [sentence(command.description()), aliases && `Also called ${aliases}.`, page && `[Read more](${page}).`]
      .filter(Boolean)
      .join(' '),
    `\`\`\`text\n${titleOf(command)} ${command.usage()}\n\`\`\``,
    table(
      ['Argument', 'Meaning'],
      help.visibleArguments(command).map((one) => [code(one.name()), help.argumentDescription(one)]),
    ),
    ...(isCopy ? [] : [flagTable(own), sharedFlagsOf(command)]),
    ...(command.parent ? subcommandsOf(command).flatMap((one) => sectionsOf(one, depth + 1)) : []),
  ];
}

/** What `hermes --help` prints below its lists. */
function examplesOf(program: Command): string {
  let text = '';
  program.configureOutput({ writeOut: (part: string) => (text += part) }).outputHelp();
  return (text.split('Examples:\n')[1] ?? '').replace(/^ {2}/gm, '').trimEnd();
}

export function commandReference(): string {
  const program = buildProgram('', () => undefined);
  const commands = subcommandsOf(program);
  const blocks = [
    '<!-- Generated from the help text by `npm run docs:commands`. Edit src/cli, not this page. -->',
    '# Commands',
    `\`\`\`text\n${examplesOf(program)}\n\`\`\``,
    [
      '`hermes` and `hermes-wt` are the same program. `--help` (`-h`) works after every command, and `hermes help COMMAND`',
      "for those in this table. Where a command takes a lane, give a lane's name, any tree's name, or its branch.",
      '[Scripting](scripting.md) has the exit codes and the keys of `--json`.',
    ].join('\n'),
    table(
      ['Command', 'Does'],
      commands.map((one) => [`[${code(one.name())}](#hermes-${one.name()})`, one.description()]),
    ),
    '## Shared flags',
    'Each command below says which of these it takes.',
    flagTable(COMMON_FLAGS),
    '### Agent flags',
    'These choose the [model](models.md), and what the [built-in agent](agent.md) may use.',
    flagTable(AGENT_FLAGS),
    ...[program, ...commands].flatMap((one) => sectionsOf(one, 2)),
  ];
  return `${blocks.filter(Boolean).join('\n\n')}\n`;
}
