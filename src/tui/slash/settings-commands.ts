/** A panel for the session's settings, and the gateway's own command. */
import { count } from '../../base/text.js';
import { resolveHome } from '../../config/home.js';
import { configFile } from '../../config/settings.js';
import { fixedSettingsOf } from '../../conversation/fixed-settings.js';
import { describeGateway } from '../../gateway/control.js';
import { skinName } from '../../print/output.js';
import { startDaemon } from '../../process/detached.js';
import { childEnvironment } from '../../process/environment.js';
import { labelled } from '../chat/banner.js';
import type { Chat } from '../chat/chat.js';
import { type LiveContext, sessionAt } from '../command-context.js';
import { oneOf, type SlashCommand } from './command.js';

/** Each is the command that changes it. */
function settingsOf(chat: Chat): [string, string][] {
  const session = sessionAt(chat);
  const fixed = fixedSettingsOf(session);
  return [
    ['model', `${session.model} (${session.provider})`],
    ['reasoning', fixed?.reasoning ?? 'default'],
    ['personality', fixed?.personality ?? chat.settings.personality ?? 'none'],
    ['yolo', fixed?.yolo ? 'on' : 'off'],
    ['busy', chat.busyMode],
    ['verbose', chat.transcript.verbosity],
    ['skin', skinName()],
  ];
}

/** Only what is chosen changes, through its own command. */
async function settings(_: string, chat: Chat): Promise<string[]> {
  const [rows, { signal }] = [settingsOf(chat), chat.where];
  if (!chat.view.pick) {
    chat.print(labelled(rows.map(([name, value]) => [`/${name}`, value])));
    return [`The rest is in ${configFile(chat.open.home)}.`];
  }
  const chosen = await chat.view.pick(
    'Settings',
    rows.map(([label, detail]) => ({ label, detail })),
    signal,
  );
  const values = chat.commands?.find(({ name }) => name === chosen?.label)?.choices;
  const value = values
    ? await chat.view.pick(
        `/${chosen?.label}`,
        values.map((label) => ({ label })),
        signal,
      )
    : { label: '' };
  if (chosen && value) chat.setting.controls.send({ text: `/${chosen.label} ${value.label}`.trim() });
  return [];
}

async function gateway(text: string, context: LiveContext): Promise<string[]> {
  const home = resolveHome(context.where);
  if (oneOf(['status', 'restart'], text || 'status') === 'status') {
    const { version, platforms, load } = await describeGateway(home, context.program.version);
    return [
      `The gateway is version ${version}, with ${count(load?.running_turns ?? 0, 'turn')} running.`,
      ...platforms.map(({ platform, state }) => `${platform}: ${state}`),
    ];
  }
  const args = [context.program.cli, 'gateway', 'restart', '--profile', home.profile ?? 'default'];
  await startDaemon(process.execPath, args, { ...childEnvironment(), HERMES_HOME: home.root });
  return ['The gateway is restarting, which interrupts its running turns.'];
}

export const SETTINGS_COMMANDS: SlashCommand[] = [
  { name: 'settings', does: "show the session's settings, and change one", midTurn: true, attached: settings },
  {
    name: 'gateway',
    args: '[status | restart]',
    does: 'describe or restart the gateway',
    choices: ['status', 'restart'],
    midTurn: true,
    live: gateway,
  },
];
