/** Commands about the chats of messaging platforms. */
import path from 'node:path';
import { HermesError } from '../../base/errors.js';
import { exists, realPath } from '../../base/files.js';
import { envFile } from '../../config/env-file.js';
import { resolveHome, withoutTilde } from '../../config/home.js';
import { findTarget, loadPlatforms, nameOfTarget, variableOf } from '../../config/platforms.js';
import { describePlatforms } from '../../gateway/platform-status.js';
import { joinChat } from '../../session/chats.js';
import { bold, plain, post } from '../../session/outbox.js';
import { knownRepositories } from '../../worktree/known-repos.js';
import type { Chat } from '../chat/chat.js';
import { type PlatformContext, redactorAt, sessionAt } from '../command-context.js';
import type { SlashCommand } from './command.js';

const RECAP_CHARS = 600;

async function handOff(text: string, chat: Chat): Promise<string[]> {
  const [{ store, open }, session] = [chat, sessionAt(chat)];
  const target = findTarget(await loadPlatforms(open.home), text || undefined);
  await chat.request('wake', {});
  const connection = (await describePlatforms(open.home, store, true)).find((one) => one.platform === target.platform);
  if (connection?.problem)
    throw new HermesError(
      'failed',
      `${target.platform} is not connected, so the session stays here. ${connection.problem}`,
    );
  if (session.titled_by === null && chat.state.turns.length === 0)
    throw new HermesError('usage', 'Nothing has been said in this session yet.');
  const last = store.lastMessages(session.id, 1).find(({ role }) => role === 'assistant')?.content ?? '';
  const spans = [
    bold(session.title ?? session.id),
    plain(` has come here from a terminal${session.tree ? `, with its tree ${session.tree}` : ''}. Just go on.\n\n`),
  ];
  const redact = await redactorAt(chat);
  const markdown = redact(last).replace(new RegExp(`(?<=^.{${RECAP_CHARS}}).+`, 'su'), '…');
  store.atomically(() => {
    joinChat(store, target, session.thread, 'handed');
    post(store, target, { spans, markdown }, redact);
  });
  await chat.request('wake', {});
  chat.say(`It goes on in ${nameOfTarget(target)}. \`hermes -r ${session.id}\` takes it back.`);
  chat.setting.controls.leave('closed');
  return [];
}

function repo(text: string, context: PlatformContext): string[] {
  const [known, { chat }] = [knownRepositories(resolveHome(context.where)).filter(exists), context];
  const listed = known.map((root) => `${root === chat.repo ? '→' : '•'} ${path.basename(root)} (${root})`);
  const advice = 'A repository is known once it has had a tree. Run `hermes worktree new` in it, on the machine.';
  if (!text)
    return [
      chat.repo
        ? `This chat works on ${path.basename(chat.repo)}.`
        : 'This chat has no repository. Choose one with /repo NAME.',
      ...(known.length > 0 ? listed : [advice]),
    ];
  const named = known.filter((root) => path.basename(root).toLowerCase() === text.toLowerCase());
  const found = /^[/~]/.test(text) ? known.filter((root) => root === realPath(withoutTilde(text))) : named;
  if (found.length > 1)
    throw new HermesError('usage', `More than one is called that. Give its path: ${found.join(', ')}.`);
  const [root = /^(off|none)$/i.test(text) ? null : undefined] = found;
  if (root === undefined)
    throw new HermesError('not-found', `"${text.slice(0, 80)}" is not a known repository.`, {
      hint: `/repo lists them. ${advice}`,
    });
  if (root === chat.repo) return ['That is so already.'];
  context.change({ repo: root });
  context.startAfresh();
  return [
    root
      ? `This chat now works on ${path.basename(root)}. Each task gets a tree of its own.`
      : 'This chat has no repository now.',
  ];
}

async function setHome(_: string, context: PlatformContext): Promise<string[]> {
  const { chat, where } = context;
  const [file, name] = [envFile(resolveHome(where)), variableOf(chat.platform, 'HOME_CHANNEL')];
  if (process.env[name])
    throw new HermesError(
      'config',
      `${name} is set in the gateway's environment. Change it there, to ${chat.chat_id}.`,
    );
  const { saveSettingsFile, withVariable } = await import('../../config/edit.js');
  saveSettingsFile(file, withVariable(file, name, chat.chat_id), 0o600);
  await context.wake();
  return [
    `This is now the home channel, ${nameOfTarget(chat)}. It hears when a lane needs you, and when a run has ended.`,
  ];
}

export const PLATFORM_COMMANDS: SlashCommand[] = [
  {
    name: 'handoff',
    args: '[TARGET]',
    does: 'leave, and go on with this session in a chat',
    midTurn: true,
    attached: handOff,
  },
  { name: 'repo', args: '[NAME | off]', does: "show or choose a chat's repository", midTurn: true, onPlatform: repo },
  { name: 'sethome', does: 'make a chat the home channel', midTurn: true, onPlatform: setHome },
];
