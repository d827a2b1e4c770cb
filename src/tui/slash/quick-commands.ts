/** `quick_commands` in the config. */
import { checkEntry, readEntries } from '../../config/entries.js';
import type { Settings } from '../../config/settings.js';
import { text } from '../../config/values.js';
import { childEnvironment } from '../../process/environment.js';
import { inShell } from '../../process/shell.js';
import { showRun } from '../chat/shown-run.js';
import { type Desk, scopeAt, sessionAt } from '../desk.js';
import type { SlashCommand } from './command.js';

/** What follows the command's name is its `$1`, and never shell code. */
async function execute(name: string, command: string, argument: string, desk: Desk): Promise<string[]> {
  const cwd = desk.thread ? sessionAt(desk).cwd : (desk.where.repo ?? (await scopeAt(desk)).projects[0] ?? '/');
  const options = {
    cwd,
    env: { ...childEnvironment(), PWD: cwd },
    timeoutMs: 1000 * desk.settings.terminal.timeoutSeconds,
  };
  const failure = await showRun(desk, [...inShell(command), name, ...(argument ? [argument] : [])], options);
  if (failure) desk.complain(`/${name} ${failure}`);
  return [];
}

export function quickCommands(
  settings: Settings,
  reserved: readonly string[],
  warn: (message: string) => void,
): SlashCommand[] {
  return readEntries(settings, 'quick_commands', warn, (key, value): SlashCommand => {
    const {
      command,
      target,
      description,
      type = target ? 'alias' : 'exec',
    } = checkEntry({ type: text, command: text, target: text, description: text }, value);
    const name = key.replace(/^\//, '').toLowerCase();
    if (!/^[\p{L}\p{N}][\p{L}\p{N}_-]*$/u.test(name)) throw new Error('its name must be one word');
    if (reserved.includes(name)) throw new Error(`/${name} cannot be replaced`);
    const common = { name, args: '[TEXT]', midTurn: true };
    if (/^alias$/i.test(type) && target)
      return { ...common, does: description ?? `the same as ${target}`, alias: target.replace(/^\/?/, '/') };
    if (/^exec$/i.test(type) && command)
      return {
        ...common,
        does: description ?? 'a quick command',
        headless: (argument, desk) => execute(name, command, argument, desk),
      };
    throw new Error('it needs "type: exec" and a command, or "type: alias" and a target');
  });
}
