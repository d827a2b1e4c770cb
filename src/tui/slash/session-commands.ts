/** Commands that show or change the session. */

import { type ModelConfig, REASONING_LEVELS, withModelName } from '../../agent/model-config.js';
import { messageOf } from '../../base/errors.js';
import { duration, printableLine, shortCount } from '../../base/text.js';
import { fixedSettingsOf } from '../../conversation/fixed-settings.js';
import { renderTable } from '../../print/table.js';
import { returnTo, sessionsOf, setSessionsAside } from '../../session/chats.js';
import { findSession } from '../../session/find.js';
import { selectSessions } from '../../session/listing.js';
import type { Session } from '../../session/store.js';
import { setTitle } from '../../session/titles.js';
import type { Chat } from '../chat/chat.js';
import {
  type CommandContext,
  fireReset,
  type LiveContext,
  type PlatformContext,
  redactorAt,
  sessionAt,
} from '../command-context.js';
import type { View } from '../view.js';
import { Misuse, oneOf, type SlashCommand } from './command.js';

const moves = (): Promise<typeof import('../chat/moves.js')> => import('../chat/moves.js');
function recentSessions(
  { store, thread }: CommandContext,
  limit: number,
): { id: string; label: string; detail: string }[] {
  return selectSessions(store, { limit })
    .filter((one) => one.thread !== thread && one.status !== 'compressed' && one.title !== null)
    .map(({ id, title, active_at, tree, cwd }) => ({
      id,
      label: title ?? id,
      detail: `${duration(Date.now() - active_at)} ago, in ${tree ?? cwd}`,
    }));
}

async function listSessions(text: string, context: CommandContext): Promise<string[]> {
  if (text) throw new Misuse('Without a terminal, it only lists them. Use --resume.');
  const rows = recentSessions(context, 20).map(({ id, label, detail }) => [id, `${label} (${detail})`]);
  if (rows.length === 0) return ['There is no other session.'];
  context.print(await renderTable([{ title: 'ID' }, { title: 'TITLE' }], rows));
  return [];
}

async function chooseSession(text: string, chat: Chat): Promise<string[]> {
  const choices = text ? [] : recentSessions(chat, 200);
  if (!text && !(chat.view.pick && choices.length > 0)) return listSessions('', chat);
  const wanted = text || (await chat.view.pick?.('Sessions', choices, chat.where.signal))?.id;
  if (wanted) await (await moves()).resume(chat, wanted);
  return [];
}

/** Only the chat's own. */
function chooseInChat(text: string, { store, chat, thread }: PlatformContext): string[] {
  const earlier = sessionsOf(store, chat).flatMap((one) => (one.thread !== thread && store.tipOf(one.thread)) || []);
  const line = ({ id, title, tree }: Session): string => `${id}: ${title ?? 'Untitled'}${tree ? ` (${tree})` : ''}`;
  if (!text) return earlier.length > 0 ? earlier.slice(-20).map(line) : ['This chat has had no other conversation.'];
  const wanted = earlier.find(({ id, title, tree }) => [id, title, tree].includes(text));
  if (!wanted) throw new Misuse(`This chat has had no conversation "${text.slice(0, 40)}".`);
  store.atomically(() => {
    setSessionsAside(store, chat);
    returnTo(store, wanted.thread);
  });
  return [`Back in ${line(wanted)}`];
}

async function configure(
  chat: LiveContext,
  change: (now: ModelConfig) => Promise<ModelConfig> | ModelConfig,
): Promise<void> {
  await chat.changeModel(await change(await chat.model()));
}

async function model(text: string, chat: LiveContext, view?: View): Promise<string[]> {
  const [, name, provider] = /^(?:([^\s-]\S*)(?:\s+--provider[\s=]+(\S+))?)?$/i.exec(text) ?? [];
  if (text && !name) throw new Misuse();
  if (name)
    await configure(chat, async (now) =>
      provider
        ? {
            ...(await (
              await import('../../api/run.js')
            ).loadModel({ profile: chat.where.profile, provider, model: name })),
            reasoning: now.reasoning,
          }
        : withModelName(now, name, chat.settings),
    );
  const session = sessionAt(chat);
  const line = `The model is ${name ? 'now ' : ''}${session.model} (${session.provider}).`;
  if (name) return [line];
  const { listModels } = await import('../../agent/check-model.js');
  const models = await listModels(await chat.model()).catch(messageOf);
  if (typeof models === 'string') return [line, models];
  if (!view?.pick || models.length === 0) return [line, ...models.map(({ id }) => `  ${id}`)];
  chat.print([printableLine(line)]);
  const choices = models.map(({ id, context }) => ({
    id,
    label: id,
    detail: context ? `${shortCount(context)} of context` : '',
  }));
  const chosen = await view.pick('Models', choices, chat.where.signal);
  return chosen ? model(chosen.id, chat) : [];
}

const EFFORTS = [...REASONING_LEVELS, 'default'] as const;

async function reasoning(text: string, chat: LiveContext): Promise<string[]> {
  const level = text && oneOf(EFFORTS, text.replace(/^off$/i, 'none').replace(/^on$/i, 'medium'));
  if (level) await configure(chat, (now) => ({ ...now, reasoning: level === 'default' ? undefined : level }));
  return [
    `The reasoning effort is ${level ? 'now ' : ''}${fixedSettingsOf(sessionAt(chat))?.reasoning ?? "the provider's default"}.`,
  ];
}

async function yolo(text: string, chat: LiveContext): Promise<string[]> {
  const isOn = text ? oneOf(['on', 'off'], text) === 'on' : !fixedSettingsOf(sessionAt(chat))?.yolo;
  await chat.request('configure', { yolo: isOn });
  return [isOn ? 'YOLO is on: dangerous commands run without a question.' : 'YOLO is off.'];
}

const another =
  (kind: 'new' | 'branch') =>
  async (title: string, chat: Chat): Promise<string[]> => {
    const from = sessionAt(chat);
    const { id, title: old } = from;
    const session = await (await moves()).startAnother(chat, kind, (await redactorAt(chat))(title));
    if (kind === 'new') fireReset(chat, from);
    const here =
      kind === 'new'
        ? 'This is a new conversation'
        : `This is a copy of the conversation, "${session.title ?? session.id}"`;
    return [`${here}, on the same files.${old ? ` \`/sessions ${id}\` goes back.` : ''}`];
  };

const NEW_THREAD = { id: 'new', label: '+ New thread' };

async function thread(text: string, chat: Chat): Promise<string[]> {
  const choices = text ? [] : [NEW_THREAD, ...recentSessions(chat, 200)];
  if (!text && !chat.view.pick) return listSessions('', chat);
  const wanted = text || (await chat.view.pick?.('Threads', choices, chat.where.signal))?.id;
  const [, verb = '', name = ''] = /^(new|delete)\b\s*(.*)$/is.exec(wanted ?? '') ?? [];
  if (!verb) return wanted ? chooseSession(wanted, chat) : [];
  if (/new/i.test(verb)) return another('new')(name, chat);
  const doomed = name ? findSession(chat.store, name) : sessionAt(chat);
  const warning = `"${doomed.title ?? doomed.id}" is deleted for good. Files and memory stay.`;
  if (!(await chat.questions.confirm(warning, 'Delete it?', chat.where.signal))) return ['Nothing was deleted.'];
  const isOwn = doomed.thread === chat.thread;
  if (isOwn) await another('new')('', chat);
  // One in which nothing was said has gone by itself.
  if (chat.store.tipOf(doomed.thread))
    await (await import('../../api/sessions.js')).deleteSession(doomed.id, chat.where);
  return [`Deleted.${isOwn ? ' This is a new conversation, on the same files.' : ''}`];
}

function startAfresh(title: string, context: PlatformContext): string[] {
  if (title) throw new Misuse('In a chat, give the title afterwards, with /title.');
  const tree = context.thread && sessionAt(context).tree;
  context.startAfresh();
  return [`Your next message starts a new conversation.${tree ? ` Any work in ${tree} stays there.` : ''}`];
}

export const SESSION_COMMANDS: SlashCommand[] = [
  {
    name: 'new',
    args: '[TITLE]',
    does: 'start a new conversation',
    midTurn: false,
    attached: another('new'),
    onPlatform: startAfresh,
  },
  {
    name: 'branch',
    args: '[TITLE]',
    does: 'go on in a copy of this conversation',
    midTurn: false,
    attached: another('branch'),
  },
  {
    name: 'sessions',
    args: '[ID | TITLE]',
    does: 'choose another session',
    midTurn: true,
    headless: listSessions,
    attached: chooseSession,
    onPlatform: chooseInChat,
  },
  {
    name: 'thread',
    args: '[ID | new | delete [ID]]',
    does: 'choose, start or delete a session',
    choices: ['new', 'delete'],
    midTurn: false,
    attached: thread,
  },
  {
    ...{ name: 'title', args: '[TITLE]', does: 'show or set the title', midTurn: true },
    async headless(text, context) {
      const title = text
        ? setTitle(context.store, sessionAt(context).id, (await redactorAt(context))(text))
        : sessionAt(context).title;
      if (context.state) context.state.title = title;
      return [title ?? 'Untitled'];
    },
  },
  {
    name: 'model',
    args: '[NAME [--provider NAME]]',
    does: 'list the models, or change to one',
    midTurn: false,
    live: model,
    attached: (text, chat) => model(text, chat, chat.view),
  },
  {
    name: 'reasoning',
    args: '[LEVEL]',
    does: 'show or change the reasoning effort',
    choices: EFFORTS,
    midTurn: false,
    live: reasoning,
  },
  { name: 'think', args: '[LEVEL]', does: 'the same as /reasoning', choices: EFFORTS, midTurn: false, live: reasoning },
  {
    name: 'yolo',
    args: '[on | off]',
    does: 'run dangerous commands without asking',
    choices: ['on', 'off'],
    midTurn: true,
    live: yolo,
  },
];
