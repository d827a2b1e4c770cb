import { type Command, InvalidArgumentError } from 'commander';
import { HermesError } from '../base/errors.js';
import { parseDollars, parseDuration } from '../base/text.js';

export function wholeNumber(text: string): number {
  if (!/^[1-9]\d{0,14}$/.test(text)) throw new InvalidArgumentError('Expected a whole number, 1 or more.');
  return Number(text);
}

export function zeroOrMore(text: string): number {
  if (!/^\d{1,15}$/.test(text)) throw new InvalidArgumentError('Expected a whole number, 0 or more.');
  return Number(text);
}

export function days(text: string): number {
  if (!/^(\d{1,9}\.?\d*|\.\d+)$/.test(text)) throw new InvalidArgumentError('Expected a number of days, 0 or more.');
  return Number(text);
}

export function money(text: string): number {
  const amount = parseDollars(text);
  if (amount === undefined) throw new InvalidArgumentError('Expected dollars, more than 0.');
  return amount;
}

function seconds(text: string): number {
  const ms = parseDuration(/^\d+$/.test(text) ? `${text}s` : text);
  if (!ms || ms < 1000 || ms > 2e9)
    throw new InvalidArgumentError('Expected seconds, or a time such as 10m, up to 3 weeks.');
  return ms / 1000;
}

/** An unset shell variable must not quietly mean "here". */
export function nonEmpty(text: string): string {
  if (text === '') throw new InvalidArgumentError('It is empty.');
  return text;
}

function names(text: string, before: string[] = []): string[] {
  return [...new Set([...before, ...(text.toLowerCase().match(/[^\s,]+/g) ?? [nonEmpty('')])])];
}

export function withProfile(command: Command): Command {
  return command.option('-p, --profile <name>', 'use the settings in $HERMES_HOME/profiles/NAME', nonEmpty);
}

export function withReport(command: Command): Command {
  return withProfile(command).option('--json', 'print the result as JSON');
}

export function withRepo(command: Command): Command {
  return withReport(command).option(
    '--repo <dir>',
    'any folder in the repository (default: the current folder)',
    nonEmpty,
  );
}

export function withHooks(command: Command): Command {
  return command.option('--accept-hooks', "run the repository's setup, teardown and check without approval, this once");
}

export function withSparse(command: Command): Command {
  return command.option(
    '--sparse <folder...>',
    'check out only these folders, and the files above them, in a new tree',
  );
}

export function withModel(command: Command, { key = true } = {}): Command {
  command
    .option('--provider <name>', 'openai, openrouter, nous, anthropic, gemini, ollama or custom')
    .option('-m, --model <name>', "the model's name at its provider")
    .option('--base-url <url>', "the URL of the model's API, which mostly ends in /v1")
    .option('--api <name>', 'chat, responses or messages (default: by the host)');
  return key
    ? command.option('--api-key <key>', "the provider's key (the environment or `hermes setup` is safer)")
    : command;
}

export function withAgent(command: Command, options?: { key: boolean }): Command {
  return withModel(command, options)
    .option('--reasoning <level>', 'the reasoning effort: none, minimal, low, medium, high, xhigh or max')
    .option('--max-turns <n>', 'the most model replies for one prompt (default: 90)', wholeNumber)
    .option(
      '-t, --toolsets <list>',
      'some of terminal, file, session_search, delegation, clarify, skills, memory, mcp, messaging, code_execution, web and browser (default: all but the last two)',
    )
    .option('-s, --skills <list>', 'load these skills into the prompt; it may be repeated', names)
    .option('--ignore-rules', 'use no context file, memory or auto-loaded skill')
    .option('--ignore-user-config', 'do not read config.yaml')
    .option('--safe-mode', '--ignore-rules and --ignore-user-config, and no skill, plugin or hook')
    .option('--pass-session-id', "tell the agent its session's id")
    .option(
      '--run-budget <time>',
      'the time for each prompt, in seconds or such as 10m; near its end the agent is told to finish',
      seconds,
    )
    .option('--yolo', 'run dangerous commands without asking');
}

/** The flags of a command and of the commands above it. The innermost wins. */
export function flagsOf<T>(command: Command): T {
  const { runBudget, ...own } = command.opts();
  return {
    ...(command.parent ? flagsOf<object>(command.parent) : {}),
    ...own,
    ...(runBudget && { runBudgetSeconds: runBudget }),
  } as T;
}

/** A flag before a subcommand that has no such flag would otherwise be ignored in silence. */
export function refuseStrayFlags(command: Command): void {
  const known = new Set(['--profile', ...command.options.map(({ long }) => long)]);
  for (let outer = command.parent; outer; outer = outer.parent) {
    const given = outer.opts();
    const stray = outer.options.find((one) => given[one.attributeName()] !== undefined && !known.has(one.long));
    if (stray) throw new HermesError('usage', `${stray.long} does not apply to the command ${command.name()}.`);
  }
}

/** Commander cannot tell `-- worktree list`, a program to host, from our own subcommand, so that is split off first. */
export function splitHosted(program: Command, args: readonly string[]): { own: string[]; hosted?: string[] } {
  const options = [...program.options, ...(program.commands.find((one) => one.name() === 'chat')?.options ?? [])];
  const takesValue = (flag: string): boolean =>
    options.some((one) => one.required && [one.short, one.long].includes(flag));
  for (let at = 0; at < args.length; at++) {
    const arg = args[at] ?? '';
    if (arg === '--') return { own: args.slice(0, at), hosted: args.slice(at + 1) };
    // Commander would also run the lane of `exec` and its program together.
    const end = arg === 'exec' ? args.indexOf('--', at) : -1;
    if (end >= 0) return { own: args.slice(0, end), hosted: args.slice(end + 1) };
    if (!arg.startsWith('-') && arg !== 'chat') break;
    // In a bundle such as -wz, the first letter that takes a value takes the rest, or else the next word.
    const letters = /^-[a-zA-Z]+$/.test(arg) ? [...arg.slice(1)] : [];
    const bundled =
      letters.length > 0 && letters.findIndex((letter) => takesValue(`-${letter}`)) === letters.length - 1;
    if (bundled || takesValue(arg)) at++;
    const takesMore = options.some((one) => (one.variadic || one.optional) && [one.short, one.long].includes(arg));
    while (takesMore && args[at + 1]?.startsWith('-') === false) at++;
  }
  return { own: [...args] };
}

export async function describeUnknownCommand(group: Command, word: string): Promise<string> {
  const { didYouMean } = await import('../base/nearest.js');
  const commands = group.createHelp().visibleCommands(group);
  const names = commands.map((one) => one.name());
  return `"${word}" is not a ${group.name()} command.${didYouMean(word, names)}`;
}

/** Commander's own default command would take a mistyped subcommand for one of its arguments. */
export function withDefault(group: Command, action: (command: Command) => Promise<void>): void {
  group.allowExcessArguments().action(async (_, command: Command) => {
    const [word] = command.args;
    if (word === undefined) return action(command);
    throw new HermesError('usage', await describeUnknownCommand(group, word), {
      hint: `Use one of: ${group.commands.map((one) => one.name()).join(', ')}.`,
    });
  });
}

export const repeated = (text: string, before: string[] = []): string[] => [...before, nonEmpty(text)];
