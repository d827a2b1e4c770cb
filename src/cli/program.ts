/** The top of the command line. Each action loads its own code, so that one command never pays for another. */

import { Command, CommanderError, Option } from 'commander';
import { type ErrorCode, HermesError, hasCode, messageOf } from '../base/errors.js';
import { printable, withoutUrlCredentials } from '../base/text.js';
import { leftOut } from '../config/left-out.js';
import { complain, say } from '../print/output.js';
import {
  describeUnknownCommand,
  flagsOf,
  nonEmpty,
  refuseStrayFlags,
  repeated,
  splitHosted,
  withAgent,
  withHooks,
  withModel,
  withRepo,
  withReport,
  withSparse,
} from './arguments.js';
import { addExtensionCommands } from './extension-program.js';
import { addCronCommands, addGatewayCommands } from './gateway-program.js';
import { INTERRUPTED, Interrupted } from './interrupt.js';
import { addLaneCommands } from './lanes-program.js';
import { addSessionCommands } from './sessions-program.js';
import { addVisitCommands } from './visit-program.js';
import { addWorktreeCommands } from './worktree-program.js';

const EXIT_CODES: Partial<Record<ErrorCode, number>> = { usage: 2, 'unknown-turn': 3 };

const EXAMPLES = `
Examples:
  hermes -w -z "Fix issue #123"     one task, in a new tree
  hermes -w -- claude               any other program, in a new tree
  hermes -c                         continue the last session, bringing its tree back
  hermes run lanes.yaml             many tasks at once; then \`conflicts\` and \`land --all\`
  hermes worktree list              what is there, and what prune would do
  hermes worktree prune             reclaim it; \`restore NAME\` undoes that`;

function withRunOptions(command: Command): Command {
  command
    .option('-w, --worktree', 'work in a new tree, by default under .worktrees/; `-- COMMAND` implies it')
    .option('--no-worktree', 'work right here, whatever the config says')
    .option('--carry', 'work in a new tree that starts as a copy of this checkout, uncommitted work included')
    .option('--checkpoints', 'take a checkpoint before each turn also in the main checkout, for undo')
    .option('--name <name>', "the new tree's name; implies -w")
    .option('--base <ref>', "what the new tree starts from; implies -w (default: the remote's trunk)", nonEmpty)
    .option('--branch <name>', 'the branch to work on, which is created if there is none; implies -w', nonEmpty)
    .addOption(
      new Option('-z, --prompt <text>', 'run one prompt or slash command, and print the answer').conflicts([
        'query',
        'queryFile',
      ]),
    )
    .addOption(new Option('-q, --query <text>', 'the same as -z').conflicts('queryFile'))
    .option('--query-file <file>', 'read the prompt from a file, or with - from stdin', nonEmpty);
  command
    .addOption(
      new Option('-r, --resume <session>', 'continue a session, by its id or title, or `latest`')
        .argParser(nonEmpty)
        .conflicts('continue'),
    )
    .option(
      '-c, --continue [title]',
      "continue this terminal's or this repository's last session, or the one with that title",
      nonEmpty,
    )
    .option('--create-if-missing', 'create the titled session if there is none')
    .option('--restore-cwd', 'resume the session in its own folder (the default)')
    .option('--no-restore-cwd', 'move the resumed session to this folder')
    .option('--in <dir>', 'work in, or continue the latest session of, that folder', nonEmpty);
  command.option(
    '--agent <name>',
    'use another agent in a new tree: claude, codex, gemini, opencode, pi, or one from the config; what follows -- is added to its arguments',
    nonEmpty,
  );
  command.addOption(
    new Option('--tui', 'open the interactive terminal, the same as giving no prompt').conflicts([
      'prompt',
      'query',
      'queryFile',
      'json',
    ]),
  );
  withAgent(withSparse(command))
    .option('--image <file>', 'show the agent this image with the first prompt; it may be repeated', repeated)
    .option('--trajectories <file>', 'with -z: add the conversation to this file, as ShareGPT JSON Lines', nonEmpty)
    .option('-v, --verbose', 'also show reasoning and tool output')
    .addOption(new Option('-Q, --quiet', 'with -z: show no progress, only the answer').conflicts('verbose'))
    .option('--compact', 'in the terminal: a short banner, and no diffs or blank lines')
    .addOption(
      new Option('--flavour [name]')
        .hideHelp()
        .argParser(() => {
          throw leftOut('flavours');
        })
        .preset(''),
    );
  return withRepo(withHooks(command));
}

/** `first` is the first argument. Declaring the commands that it rules out would only slow the start. */
export function buildProgram(version: string, hosted: () => string[] | undefined, first?: string): Command {
  const program = new Command('hermes')
    .description('Run many coding agents at once on one repository, each in its own git worktree.')
    .usage('[options] [-- COMMAND…] | <command>')
    .version(version)
    .enablePositionalOptions()
    .helpCommand(true)
    .exitOverride()
    .hook('preAction', (_, command) => refuseStrayFlags(command))
    .configureOutput({
      outputError: (text, write) =>
        write(printable(withoutUrlCredentials(text).replace(/(--api-?\w*=)[^']*/, '$1***'))),
    })
    .showHelpAfterError('Add --help to see the usage.')
    .addHelpText('after', EXAMPLES);
  const run = async (_: unknown, command: Command): Promise<void> => {
    const [word] = command.args;
    if (word !== undefined) {
      throw new HermesError('usage', await describeUnknownCommand(program, word), {
        hint: 'Give a prompt with -z "…", or a program to run after --. See `hermes --help`.',
      });
    }
    await (await import('./commands/run.js')).run(flagsOf(command), hosted());
  };
  withRunOptions(program.command('chat').description('talk to the agent; the same as hermes with no command'))
    .allowExcessArguments()
    .action(run);
  addWorktreeCommands(program);
  if (first !== 'worktree') {
    addLaneCommands(program);
    addVisitCommands(program, hosted);
    for (const add of [addSessionCommands, addGatewayCommands, addCronCommands, addExtensionCommands]) add(program);
  }

  withReport(
    withModel(
      program.command('setup').description('save the provider, key and model, asking for what the flags leave out'),
    ),
  )
    .addOption(new Option('--portal').hideHelp())
    .action(async (_, command) => (await import('./commands/setup.js')).runSetup(flagsOf(command)));
  withRepo(program.command('init').description("propose the repository's settings, and prove them in a scratch tree"))
    .option('-y, --yes', 'write the files without asking')
    .option('--check <command>', 'the check to use; give it again for more', (one, earlier: string[] = []) => [
      ...earlier,
      nonEmpty(one),
    ])
    .action(async (_, command) => (await import('./commands/init.js')).init(flagsOf(command)));
  withRepo(
    program
      .command('doctor')
      .description(
        'check git, the settings, the database, the model and the repository, and whether a new tree would be ready',
      ),
  )
    .option('--offline', 'do not call the model')
    .action(async (_, command) => (await import('./commands/doctor.js')).doctor(flagsOf(command)));
  program
    .command('completion <shell>')
    .description('print the completion script for bash, zsh or fish')
    .action(async (shell) => (await import('./commands/completion.js')).printScript(shell));
  program
    .command('__complete [words...]', { hidden: true })
    .action(async (words) => (await import('./commands/completion.js')).complete(program, words));
  // Last, because subcommands inherit what is set when they are made.
  return withRunOptions(program).allowExcessArguments().action(run);
}

/**
 * With memory to spare, V8 lets its heap grow to four times what is in use. That matters only in long commands, and
 * changing a flag any sooner would make Node compile its own modules anew. A run or a landing gets more room: it reads
 * tree after tree, and would otherwise collect its whole heap for each.
 */
function keepHeapSmall(command = ''): void {
  const flag = `--heap-growing-percent=${['run', 'land'].includes(command) ? 200 : 20}`;
  setTimeout(() => process.getBuiltinModule('node:v8').setFlagsFromString(flag), 1000).unref();
}

/** Returns the exit code. */
export async function runProgram(args: readonly string[], version: string): Promise<number | string | undefined> {
  // A closed pipe or terminal must not stop a removal or an agent half way.
  process.stdout.on('error', (error) => {
    if (!hasCode(error, 'EPIPE')) process.exitCode = 1;
  });
  process.stderr.on('error', () => {});
  // This overwrites the command line that `ps` shows, to every user and to the agent.
  if (args.some((arg) => arg.startsWith('--api-key') || /^(--queue=)?(redis|valkey)s?:.*@/is.test(arg)))
    process.title = 'hermes';
  keepHeapSmall(args[0]);
  try {
    const program: Command = buildProgram(version, () => split.hosted, args[0]);
    const split = splitHosted(program, args);
    await program.parseAsync(split.own, { from: 'user' });
    return process.exitCode ?? undefined;
  } catch (error) {
    if (error instanceof CommanderError) return error.exitCode === 0 ? 0 : 2;
    if (error instanceof Interrupted) {
      say(error.message);
      return INTERRUPTED;
    }
    complain('error', withoutUrlCredentials(messageOf(error)));
    const hint =
      (await import('./remedies.js')).remedyFor(messageOf(error)) ?? (error instanceof HermesError && error.hint);
    if (hint) say(hint);
    if (process.env.HERMES_DEBUG && error instanceof Error) process.stderr.write(`${printable(error.stack ?? '')}\n`);
    return (error instanceof HermesError && EXIT_CODES[error.code]) || 1;
  }
}
