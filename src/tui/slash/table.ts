/** All slash commands. Dispatch, `/help`, completion and the table in docs/terminal.md are made from this. */
import { closest } from 'fastest-levenshtein';
import { HermesError } from '../../base/errors.js';
import { printableLine } from '../../base/text.js';
import { Chat } from '../chat/chat.js';
import type { Desk } from '../desk.js';
import { paint } from '../output.js';
import { wrap } from '../table.js';
import { Misuse, type SlashCommand, usageOf } from './command.js';
import { SESSION_COMMANDS } from './session-commands.js';
import { TREE_COMMANDS } from './tree-commands.js';
import { TURN_COMMANDS } from './turn-commands.js';

const KEYS = `Alt+Enter or Ctrl+J: a new line. Tab: complete, or queue. Ctrl+G: your editor. Ctrl+S: park a draft. \
Ctrl+T: the monitor. Ctrl+C: stop. Ctrl+D: leave. !COMMAND: run it yourself.`;
const USAGE_WIDTH = 28;

async function help(_: string, desk: Desk): Promise<string[]> {
  for (const command of COMMANDS) {
    const [usage, { does }] = [usageOf(command), command];
    const fits = usage.length < USAGE_WIDTH && USAGE_WIDTH + does.length <= (process.stdout.columns ?? 100);
    desk.print(
      fits
        ? [paint('cyan', usage.padEnd(USAGE_WIDTH)) + does]
        : [paint('cyan', usage), ...(await wrap(does, (process.stdout.columns ?? 100) >= 76 ? USAGE_WIDTH : 2))],
    );
  }
  return ['', ...(await wrap(KEYS))];
}

export const COMMANDS: readonly SlashCommand[] = [
  { name: 'help', does: 'list the commands and keys', midTurn: true, headless: help },
  {
    ...{ name: 'quit', does: 'leave; a running turn goes on', midTurn: 'at-once' },
    attached(_, chat) {
      chat.setting.controls.leave('asked');
      return [];
    },
  },
  ...SESSION_COMMANDS,
  ...TURN_COMMANDS,
  ...TREE_COMMANDS,
];

export interface Call {
  name: string;
  /** `undefined` if there is none of that name. */
  command: SlashCommand | undefined;
  text: string;
}

/** `undefined` if the line is a prompt, as one that starts with a path is. */
export function parseCommand(line: string): Call | undefined {
  const [, first, text = ''] = /^\/([a-z][\w-]*)(?:\s+(.*))?$/is.exec(line.trim()) ?? [];
  if (first === undefined) return undefined;
  const [, second, rest = ''] = /^(\S+)\s*(.*)/s.exec(text) ?? [];
  const named = (name: string): SlashCommand | undefined => COMMANDS.find((one) => one.name === name.toLowerCase());
  const longer = named(`${first} ${second}`);
  return { name: first, command: longer ?? named(first), text: longer ? rest : text };
}

export async function dispatch({ name, command, text }: Call, desk: Desk): Promise<void> {
  if (!command) {
    const nearest = closest(
      name.toLowerCase(),
      COMMANDS.map((one) => one.name),
    );
    throw new HermesError('usage', `/${name} is not a command.`, { hint: `The nearest is /${nearest}. See /help.` });
  }
  const { headless, attached = headless, midTurn, args } = command;
  const chat = desk instanceof Chat ? desk : undefined;
  if (!chat && !headless) throw new HermesError('usage', `/${command.name} needs an interactive session.`);
  if (!midTurn && chat?.isAtWork)
    throw new HermesError('busy', `/${command.name} has to wait for the turn to end.`, { hint: '/stop ends it now.' });
  try {
    if (text && !args) throw new Misuse();
    desk.print((await (chat ? attached?.(text, chat) : headless?.(text, desk)))?.map(printableLine) ?? []);
  } catch (error) {
    if (!(error instanceof Misuse)) throw error;
    const forms = COMMANDS.filter((one) => one === command || one.name.startsWith(`${command.name} `));
    throw new HermesError('usage', `${error.message} Usage: ${forms.map(usageOf).join(', ')}`.trim());
  }
}
