import fs from 'node:fs';
import os from 'node:os';
import path from 'node:path';
import { printableLine } from '../../base/text.js';
import { usageOf } from '../slash/command.js';
import type { CommandOutline } from '../slash/outline.js';
import { COMMANDS } from '../slash/table.js';

export interface Suggestion {
  label: string;
  detail?: string;
  /** What it adds to what was typed. */
  rest: string;
}

export function suggestCommands(typed: string, commands: readonly CommandOutline[] = COMMANDS): Suggestion[] {
  if (!typed.startsWith('/')) return [];
  const all = commands
    .filter((one, at) => at === commands.findIndex(({ name }) => name === one.name))
    .flatMap(({ name, args, does, choices = [] }) => [
      { whole: `/${name}${args ? ' ' : ''}`, label: usageOf({ name, args }), detail: printableLine(does) },
      ...(typed.includes(' ')
        ? choices.map((choice) => ({ whole: `/${name} ${choice}`, label: `/${name} ${choice}` }))
        : []),
    ]);
  return all.flatMap(({ whole, ...shown }) =>
    whole.startsWith(typed.toLowerCase()) ? { ...shown, rest: whole.slice(typed.length) } : [],
  );
}

/** For the word that `typed` ends in. In a `!` command, names are escaped for the shell. */
export function suggestPaths(typed: string, cwd: string, forShell: boolean): Suggestion[] {
  const last = /(?:\\.|[^\s"'`(=])*$/.exec(typed.slice(-1000))?.[0] ?? '';
  const word = last.replace(/^[@!]/, '').replace(/\\(.)/g, '$1');
  const [folder, start] = [word.slice(0, word.lastIndexOf('/') + 1), word.slice(word.lastIndexOf('/') + 1)];
  const dir = path.resolve(
    cwd,
    folder.replace(/^~(?=\/)/, () => os.homedir()),
  );
  const isFolder = (entry: fs.Dirent): boolean =>
    entry.isDirectory() || (entry.isSymbolicLink() && fs.existsSync(`${path.join(dir, entry.name)}/`));
  try {
    return fs
      .readdirSync(dir, { withFileTypes: true })
      .filter(({ name }) => name.startsWith(start) && (start || !name.startsWith('.')) && printableLine(name) === name)
      .map((entry) => {
        const label = entry.name + (isFolder(entry) ? '/' : '');
        const rest = label.slice(start.length);
        return { label, rest: forShell ? rest.replace(/[^\w./@%+,:\-\u{80}-\u{10ffff}]/gu, '\\$&') : rest };
      });
  } catch {
    return [];
  }
}

/** What all of them add. */
export function sharedStart([first, ...others]: readonly Suggestion[]): string {
  const units = first?.rest.match(/\\.|./gsu) ?? [];
  while (others.some(({ rest }) => !rest.startsWith(units.join('')))) units.pop();
  return units.join('');
}
