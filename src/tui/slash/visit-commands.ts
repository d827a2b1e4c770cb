/** Commands that reach a tree other than the session's own. */
import path from 'node:path';
import { HermesError } from '../../base/errors.js';
import { withoutTilde } from '../../config/home.js';
import { describeAdopted } from '../../print/reports.js';
import type { Chat } from '../chat/chat.js';
import { type CommandContext, sessionAt } from '../command-context.js';
import { Misuse, type SlashCommand, withFlags } from './command.js';

function oneName(text: string): string | undefined {
  const { words } = withFlags(text);
  if (words.length > 1) throw new Misuse();
  return words[0];
}

async function exec(text: string, chat: Chat): Promise<string[]> {
  const [, lane, command] = /^(--all|[^\s-]\S*)\s+(?:--\s+)?(?!--$)(\S.*)$/s.exec(text) ?? [];
  if (!lane || !command) throw new Misuse();
  await (await import('../chat/shell-command.js')).runInLanes(chat, lane === '--all' ? undefined : lane, command);
  return [];
}

async function open(text: string, chat: Chat): Promise<string[]> {
  const lane = oneName(text) ?? sessionAt(chat).tree;
  if (!lane) throw new Misuse('Name a lane.');
  if (!chat.view.lend) throw new HermesError('usage', 'This terminal cannot be lent to an editor. Use `hermes open`.');
  const { openInEditor } = await import('../../api/exec.js');
  // The editor may hold unsaved text, so leaving the session does not stop it.
  const result = await chat.view.lend(() => openInEditor(lane, { ...chat.where, signal: undefined }));
  if (result.exit_code === 0) return [`Opened ${result.path}.`];
  throw new HermesError('failed', result.error ?? `The editor exited with ${result.exit_code}.`);
}

async function switchTree(text: string, chat: Chat): Promise<string[]> {
  const name = oneName(text);
  if (!name) throw new Misuse();
  await (await import('../chat/moves.js')).moveToTree(chat, name);
  return [];
}

async function adopt(text: string, context: CommandContext): Promise<string[]> {
  if (!text) throw new Misuse();
  const cwd = (context.thread && context.store.tipOf(context.thread)?.cwd) || '.';
  const { adoptTree } = await import('../../api/adopt.js');
  return [describeAdopted(await adoptTree(path.resolve(cwd, withoutTilde(text)), context.where))];
}

export const VISIT_COMMANDS: SlashCommand[] = [
  {
    name: 'worktree switch',
    args: 'NAME',
    does: 'move this session into a tree that is there',
    midTurn: false,
    attached: switchTree,
  },
  { name: 'worktree adopt', args: 'PATH', does: "take over another tool's worktree", midTurn: true, headless: adopt },
  {
    name: 'exec',
    args: 'LANE | --all COMMAND',
    does: "run a shell command in a lane's tree, or in each",
    midTurn: true,
    attached: exec,
  },
  { name: 'open', args: '[LANE]', does: "open this tree, or a lane's, in your editor", midTurn: true, attached: open },
];
