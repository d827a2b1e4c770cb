/** The user's quick commands, as slash commands. */
import type { Settings } from '../../config/settings.js';
import { readQuickCommands } from '../../extension/quick-commands.js';
import { childEnvironment } from '../../process/environment.js';
import { inShell } from '../../process/shell.js';
import { showRun } from '../chat/shown-run.js';
import { type CommandContext, scopeAt, sessionAt } from '../command-context.js';
import type { SlashCommand } from './command.js';

/** What follows the command's name is its `$1`, and never shell code. */
async function execute(name: string, command: string, argument: string, context: CommandContext): Promise<string[]> {
  const cwd = context.thread
    ? sessionAt(context).cwd
    : (context.where.repo ?? (await scopeAt(context)).projects[0] ?? '/');
  const options = {
    cwd,
    env: { ...childEnvironment(), PWD: cwd },
    timeoutMs: 1000 * context.settings.terminal.timeoutSeconds,
  };
  const failure = await showRun(context, [...inShell(command), name, ...(argument ? [argument] : [])], options);
  if (failure) context.complain(`/${name} ${failure}`);
  return [];
}

export function quickCommands(
  settings: Settings,
  reserved: readonly string[],
  warn: (message: string) => void,
): SlashCommand[] {
  return readQuickCommands(settings, reserved, warn).map(({ name, description, alias, command }): SlashCommand => {
    const common = { name, args: '[TEXT]', midTurn: true };
    if (command === undefined) return { ...common, does: description ?? `the same as ${alias}`, alias };
    return {
      ...common,
      does: description ?? 'a quick command',
      headless: (argument, context) => execute(name, command, argument, context),
    };
  });
}
