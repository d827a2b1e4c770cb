/** `quick_commands` in the config. */
import { checkEntry, readEntries } from '../config/entries.js';
import type { Settings } from '../config/settings.js';
import { text } from '../config/values.js';

export type QuickCommand = { name: string; description?: string } & (
  | { alias: string; command?: undefined }
  | { alias?: undefined; command: string }
);

export function readQuickCommands(
  settings: Settings,
  reserved: readonly string[],
  warn: (message: string) => void,
): QuickCommand[] {
  return readEntries(settings, 'quick_commands', warn, (key, value): QuickCommand => {
    const {
      command,
      target,
      description,
      type = target ? 'alias' : 'exec',
    } = checkEntry({ type: text, command: text, target: text, description: text }, value);
    const name = key.replace(/^\//, '').toLowerCase();
    if (!/^[\p{L}\p{N}][\p{L}\p{N}_-]*$/u.test(name)) throw new Error('its name must be one word');
    if (reserved.includes(name)) throw new Error(`/${name} cannot be replaced`);
    if (/^alias$/i.test(type) && target) return { name, description, alias: target.replace(/^\/?/, '/') };
    if (/^exec$/i.test(type) && command) return { name, description, command };
    throw new Error('it needs "type: exec" and a command, or "type: alias" and a target');
  });
}

export function aliasesOf(settings: Settings): Map<string, string> {
  return new Map(
    readQuickCommands(settings, [], () => {}).flatMap(({ name, alias }) => (alias ? [[name, alias]] : [])),
  );
}
