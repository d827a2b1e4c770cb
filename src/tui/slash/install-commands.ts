/** Commands that fetch skills and plugins. Each shows what it has fetched before any agent can use that. */
import { HermesError } from '../../base/errors.js';
import type { PluginInfo } from '../../extension/plugins/manage.js';
import { describePlugin, renderOffers } from '../../print/extensions.js';
import type { Chat } from '../chat/chat.js';
import { type CommandContext, scopeAt } from '../command-context.js';
import { Misuse, type SlashCommand, withFlags } from './command.js';

const plugins = (): Promise<typeof import('../../extension/plugins/manage.js')> =>
  import('../../extension/plugins/manage.js');
const skills = (): Promise<typeof import('../../extension/install-skills.js')> =>
  import('../../extension/install-skills.js');

async function browse(text: string, context: CommandContext): Promise<string[]> {
  const [scope, { words }] = [await scopeAt(context), withFlags(text)];
  if (words.length > 1) throw new Misuse();
  context.print(
    await renderOffers(
      await (await skills()).browseSkills(words[0], scope.settings, { ...scope, signal: context.where.signal }),
    ),
  );
  return ['/skills install SOURCE NAME shows one whole, and asks.'];
}

async function installSkill(text: string, chat: Chat): Promise<string[]> {
  const [[source, ...names], { signal }] = [withFlags(text).words, chat.where];
  if (!source) throw new Misuse();
  const agree = async (shown: string[]): Promise<boolean> =>
    (await chat.questions.confirm(shown.join('\n'), 'Install it?', signal)) === true;
  const installed = await (await skills()).installSkills(source, names, { ...(await scopeAt(chat)), signal, agree });
  return [
    installed.length > 0 ? `Installed ${installed.map((name) => `/${name}`).join(', ')}.` : 'Nothing was installed.',
  ];
}

/** As the user was shown it. */
const staged = new WeakMap<Chat, PluginInfo>();

async function stage(text: string, chat: Chat): Promise<string[]> {
  const [source, ref, more] = withFlags(text).words;
  if (!source || more) throw new Misuse();
  if (staged.has(chat)) throw new Misuse(`${staged.get(chat)?.name} is staged. Confirm or cancel that first.`);
  const plugin = await (await plugins()).installPlugin(source, { ...chat.where, ref });
  staged.set(chat, plugin);
  return [
    ...plugin.problems.map((problem) => `${plugin.name}: ${problem}.`),
    ...describePlugin(plugin),
    'Nothing of it is used yet. /plugins confirm enables it, /plugins confirm safe only its skills, and /plugins cancel removes it.',
  ];
}

function takeStaged(chat: Chat): PluginInfo {
  const plugin = staged.get(chat);
  if (!plugin) throw new HermesError('usage', 'No plugin is staged.', { hint: 'Start with /plugins install SOURCE.' });
  staged.delete(chat);
  return plugin;
}

async function confirm(text: string, chat: Chat): Promise<string[]> {
  if (!/^(safe)?$/i.test(text)) throw new Misuse();
  const shown = takeStaged(chat);
  const agree = async (now: PluginInfo): Promise<boolean> =>
    JSON.stringify([now.servers, now.skills]) === JSON.stringify([shown.servers, shown.skills]);
  const { name, enabled, skills_only } = await (await plugins()).enablePlugin(shown.name, {
    ...chat.where,
    agree,
    skillsOnly: text !== '',
  });
  if (skills_only)
    return [
      `The skills of ${name} are on, and it runs no program. \`hermes plugins enable ${name}\` turns on the rest.`,
    ];
  return [
    enabled
      ? `Enabled ${name}. /new starts a conversation with it.`
      : `${name} has changed since it was shown, so it stays disabled.`,
  ];
}

async function cancel(_: string, chat: Chat): Promise<string[]> {
  return [`Removed ${(await (await plugins()).removePlugin(takeStaged(chat).name, chat.where)).name}.`];
}

export const INSTALL_COMMANDS: SlashCommand[] = [
  {
    name: 'skills browse',
    args: '[SOURCE]',
    does: 'list the skills that a git source offers',
    midTurn: true,
    headless: browse,
  },
  {
    name: 'skills install',
    args: 'SOURCE [NAME…]',
    does: 'read a skill, and install it',
    midTurn: false,
    attached: installSkill,
  },
  {
    name: 'plugins install',
    args: 'SOURCE [REF]',
    does: 'fetch a plugin, and show what it would run',
    midTurn: true,
    attached: stage,
  },
  {
    name: 'plugins confirm',
    args: '[safe]',
    does: 'enable that plugin, or only its skills',
    choices: ['safe'],
    midTurn: true,
    attached: confirm,
  },
  { name: 'plugins cancel', does: 'remove that plugin again', midTurn: true, attached: cancel },
];
