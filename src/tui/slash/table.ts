/** All slash commands. Dispatch, `/help`, completion and the table in docs/terminal.md are made from this. */

import { HermesError } from '../../base/errors.js';
import { nearest } from '../../base/nearest.js';
import { printableLine } from '../../base/text.js';
import { leftOut } from '../../config/left-out.js';
import { paint } from '../../print/output.js';
import { wrap } from '../../print/table.js';
import { Chat } from '../chat/chat.js';
import {
  type CommandContext,
  type CommandPlace,
  fireAt,
  isOnPlatform,
  type PlatformContext,
  scopeAt,
} from '../command-context.js';
import { Misuse, runsAtTerminal, runsOnPlatform, type SlashCommand, usageOf } from './command.js';
import { DISPLAY_COMMANDS } from './display-commands.js';
import { EXTENSION_COMMANDS } from './extension-commands.js';
import { FIGURE_COMMANDS } from './figure-commands.js';
import { INSTALL_COMMANDS } from './install-commands.js';
import { LANE_COMMANDS } from './lane-commands.js';
import { PLATFORM_COMMANDS } from './platform-commands.js';
import { SESSION_COMMANDS } from './session-commands.js';
import { SETTINGS_COMMANDS } from './settings-commands.js';
import { TREE_COMMANDS } from './tree-commands.js';
import { TURN_COMMANDS } from './turn-commands.js';
import { VISIT_COMMANDS } from './visit-commands.js';

const KEYS = `Alt+Enter or Ctrl+J: a new line. Tab: complete, or queue. Ctrl+G: your editor. Ctrl+S: park a draft. \
Ctrl+T: the monitor. Ctrl+N: a new conversation. Alt+V: paste an image. Ctrl+C: stop. Ctrl+D: leave. !COMMAND: run it yourself.`;
const USAGE_WIDTH = 28;

async function help(_: string, context: CommandContext): Promise<string[]> {
  for (const command of (await commandsAt(context)).filter((one) => !one.isSkill && runsAtTerminal(one))) {
    const [usage, does] = [usageOf(command), printableLine(command.does)];
    const fits = usage.length < USAGE_WIDTH && USAGE_WIDTH + does.length <= (process.stdout.columns ?? 100);
    context.print(
      fits
        ? [paint('cyan', usage.padEnd(USAGE_WIDTH)) + does]
        : [paint('cyan', usage), ...(await wrap(does, (process.stdout.columns ?? 100) >= 76 ? USAGE_WIDTH : 2))],
    );
  }
  return ['', ...(await wrap(KEYS))];
}

async function helpOnPlatform(_: string, context: PlatformContext): Promise<string[]> {
  const commands = (await commandsAt(context)).filter(runsOnPlatform);
  return [
    'Write a task, and the agent does it. With /repo, it works in a tree of its own, which /diff shows and /land lands.',
    '',
    ...commands.map((command) => `${usageOf(command)}: ${command.does}`),
  ];
}

export const COMMANDS: readonly SlashCommand[] = [
  { name: 'help', does: 'list the commands and keys', midTurn: true, headless: help, onPlatform: helpOnPlatform },
  {
    ...{ name: 'quit', does: 'leave; a running turn goes on', midTurn: 'at-once' },
    attached(_, chat) {
      chat.setting.controls.leave('asked');
      return [];
    },
  },
  ...SESSION_COMMANDS,
  ...FIGURE_COMMANDS,
  ...TURN_COMMANDS,
  ...LANE_COMMANDS,
  ...TREE_COMMANDS,
  ...VISIT_COMMANDS,
  ...EXTENSION_COMMANDS,
  ...INSTALL_COMMANDS,
  ...DISPLAY_COMMANDS,
  ...SETTINGS_COMMANDS,
  ...PLATFORM_COMMANDS,
];

/** With the user's own. A quick command wins over one of ours, and either over a skill. */
export async function commandsAt(context: CommandPlace, isQuiet = true): Promise<SlashCommand[]> {
  const scope = await scopeAt(context);
  const reserved = COMMANDS.filter(({ midTurn }) => midTurn === 'at-once').map(({ name }) => name);
  const quick = context.settings.entries.quick_commands
    ? (await import('./quick-commands.js')).quickCommands(context.settings, reserved, isQuiet ? () => {} : scope.warn)
    : [];
  const skills = await (await import('../../extension/skills.js')).findSkills({ ...scope, warn() {} });
  return [
    ...quick,
    ...COMMANDS,
    ...skills.map(({ name, description }) => ({
      name,
      args: '[TASK]',
      does: description,
      midTurn: true,
      isSkill: true,
    })),
  ];
}

export interface Call {
  name: string;
  /** `undefined` if there is none of that name. */
  command: SlashCommand | undefined;
  text: string;
  /** An alias led to it. */
  isAlias?: boolean;
}

/** `undefined` if the line is a prompt, as one that starts with a path is. */
export function parseCommand(line: string, commands: readonly SlashCommand[] = COMMANDS): Call | undefined {
  const [, first, text = ''] = /^\/([\p{L}\p{N}][\p{L}\p{N}_-]*)(?:\s+(.*))?$/su.exec(line.trim()) ?? [];
  if (first === undefined) return undefined;
  const [, second, rest = ''] = /^(\S+)\s*(.*)/s.exec(text) ?? [];
  const named = (name: string): SlashCommand | undefined => commands.find((one) => one.name === name.toLowerCase());
  const longer = named(`${first} ${second}`);
  const command = longer ?? named(first);
  return command || /^[a-z][\w-]*$/i.test(first) ? { name: first, command, text: longer ? rest : text } : undefined;
}

/** Follows aliases, each once. Gives the command to run, or the prompt to send. */
export function interpret(line: string, commands: readonly SlashCommand[]): Call | string {
  const call = parseCommand(line, commands);
  if (!call || call.command?.isSkill) return line;
  if (!call.command?.alias) return call;
  const next = interpret(
    `${call.command.alias} ${call.text}`.trim(),
    commands.filter((one) => one !== call.command),
  );
  return typeof next === 'string' ? next : { ...next, isAlias: true };
}

export async function dispatch({ name, command, text }: Call, context: CommandContext): Promise<void> {
  if (!command && /^(flavou?r|agent|user|scratch|sidebar)$/i.test(name)) throw leftOut('flavours');
  if (command?.name === 'usage' && /^reset\b/i.test(text)) throw leftOut('codex');
  if (!command) {
    const meant = nearest(
      name,
      COMMANDS.map((one) => one.name),
    );
    throw new HermesError('usage', `/${name} is not a command.`, {
      hint: `${meant ? `The nearest is /${meant}. ` : ''}See /help.`,
    });
  }
  const { headless, live = headless, attached = live, onPlatform = live, midTurn, args } = command;
  const [terminal, remote] = [
    context instanceof Chat ? context : undefined,
    isOnPlatform(context) ? context : undefined,
  ];
  const run = (terminal ? attached : remote ? onPlatform : headless) as typeof headless;
  if (!run) {
    const needs = !runsAtTerminal(command)
      ? 'is for a chat'
      : remote
        ? 'needs a terminal'
        : 'needs an interactive session';
    throw new HermesError('usage', `/${command.name} ${needs}.`);
  }
  if (!midTurn && (terminal ?? remote)?.isAtWork)
    throw new HermesError('busy', `/${command.name} has to wait for the turn to end.`, {
      hint: remote ? 'Send it again then. /stop ends the turn now.' : '/stop ends it now.',
    });
  try {
    if (text && !args) throw new Misuse();
    fireAt(context, 'command:*', {
      ...{ command: command.name.replace(' ', '-'), args: text, session_id: context.thread ?? null },
      ...{ platform: remote?.chat.platform ?? (terminal ? 'interactive' : 'cli'), user_id: remote?.user ?? null },
    });
    context.print((await run(text, context)).map(printableLine));
  } catch (error) {
    if (!(error instanceof Misuse)) throw error;
    const forms = COMMANDS.filter((one) => one === command || one.name.startsWith(`${command.name} `));
    throw new HermesError('usage', `${error.message} Usage: ${forms.map(usageOf).join(', ')}`.trim());
  }
}
