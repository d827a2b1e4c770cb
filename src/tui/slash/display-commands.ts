/** Commands about how a terminal looks, sees and hears. */
import { markerFor, markerForFile } from '../../agent/images.js';
import { HermesError } from '../../base/errors.js';
import { count } from '../../base/text.js';
import { SKINS, skinName, useSkin } from '../../print/output.js';
import type { Chat } from '../chat/chat.js';
import { sessionAt } from '../command-context.js';
import { Misuse, oneOf, type SlashCommand } from './command.js';

/** Quoted or escaped, as a terminal writes the path of a file that is dropped on it. */
const PATH_AND_REST = /^(?:'([^']+)'|"([^"]+)"|((?:\\.|\S)+))\s*(.*)$/s;

export const describeAttached = ({ images }: Chat): string =>
  `${count(images.length, 'image goes', 'images go')} with your next message. /img clear drops that.`;

async function attach(text: string, chat: Chat): Promise<string[]> {
  const { home } = chat.open;
  if (/^(clear|off)$/i.test(text)) return [`Dropped ${count(chat.images.splice(0).length, 'image')}.`];
  const [, single, double, bare = '', prompt] = PATH_AND_REST.exec(text) ?? [];
  if (text)
    chat.images.push(await markerForFile(home, single ?? double ?? bare.replace(/\\(.)/g, '$1'), sessionAt(chat).cwd));
  else {
    const bytes = await (await import('../chat/clipboard.js')).readClipboard('image');
    if (bytes.length === 0) throw new Misuse('The clipboard holds no image.');
    chat.images.push(await markerFor(home, "the clipboard's image", () => bytes));
  }
  if (!prompt) return [describeAttached(chat)];
  chat.setting.controls.send({ text: prompt, isLiteral: true });
  return [];
}

const VOICE_MODES = ['on', 'off', 'tts', 'status'] as const;

async function voice(text: string, chat: Chat): Promise<string[]> {
  const [mode, settings] = [oneOf(VOICE_MODES, text || 'status'), chat.settings.voice];
  const [{ Voice }, { playerOf, recorderOf }] = await Promise.all([
    import('../chat/voice.js'),
    import('../../voice/programs.js'),
  ]);
  chat.voice ??= new Voice(
    () => chat.open.context,
    chat.leaving.signal,
    () => chat.view.refresh(),
  );
  const { voice: own } = chat;
  if (mode === 'on' && !chat.view.pick)
    throw new HermesError('usage', 'This terminal reads whole lines, so it has no key to record with.');
  if (mode === 'on') own.listens = Boolean(recorderOf(settings));
  if (mode === 'tts') own.speaks = !own.speaks && Boolean(playerOf(settings));
  if (mode === 'off') [own.listens, own.speaks] = [false, false];
  if (mode !== 'status') own.stop();
  return [
    `${own.listens ? `${settings.recordKey} starts and ends a recording, whose text goes into your draft` : 'Recording is off'}. Answers are ${own.speaks ? '' : 'not '}spoken.`,
  ];
}

function skin(text: string): string[] {
  const names = Object.keys(SKINS);
  if (text) useSkin(oneOf(names, text));
  return [
    `The skin is ${text ? 'now ' : ''}${skinName()}. ${text ? 'To keep it, set display.skin in the config.' : `There are: ${names.join(', ')}.`}`,
  ];
}

export const DISPLAY_COMMANDS: SlashCommand[] = [
  {
    name: 'img',
    args: '[FILE [PROMPT] | clear]',
    does: "attach an image, or the clipboard's",
    midTurn: true,
    attached: attach,
  },
  {
    name: 'voice',
    args: '[on | off | tts]',
    does: 'dictate, or hear the answers',
    choices: VOICE_MODES,
    midTurn: true,
    attached: voice,
  },
  {
    name: 'skin',
    args: '[NAME]',
    does: 'show or change the colours',
    choices: Object.keys(SKINS),
    midTurn: true,
    attached: skin,
  },
];
