/** Commands about what the user has added to the agent. */
import { NOTE_TARGETS } from '../../agent/tools/targets.js';
import { fixedSettingsOf } from '../../conversation/fixed-settings.js';
import { renderSkills } from '../../print/reports.js';
import { type CommandContext, type LiveContext, redactorAt, scopeAt, sessionAt } from '../command-context.js';
import { Misuse, oneOf, type SlashCommand } from './command.js';

async function skills(_: string, context: CommandContext): Promise<string[]> {
  context.print(
    await renderSkills(await (await import('../../extension/listing.js')).skillsIn(await scopeAt(context))),
  );
  return [];
}

async function memory(text: string, context: CommandContext): Promise<string[]> {
  const { BETWEEN_NOTES, changeNotes, notebooksOf, readNotes } = await import('../../extension/notes.js');
  const { home, settings, stateDir } = await scopeAt(context);
  const notebooks = notebooksOf(home, settings, stateDir);
  if (!text) {
    const lines = notebooks.flatMap((book) => {
      const notes = readNotes(book);
      const heading = `${book.target}: ${notes.join(BETWEEN_NOTES).length} of ${book.limit} characters, in ${book.file}`;
      return [heading, ...notes.flatMap((note) => `  - ${note.replaceAll('\n', '\n    ')}`.split('\n'))];
    });
    return lines.length > 0 ? lines : ['Memory is turned off.'];
  }
  const [, verb, target = 'memory', note] = /^(add|remove|forget)\s+(?:--(\w+)\s+)?(\S.*)/is.exec(text) ?? [];
  if (!note || /^--\w+$/.test(note)) throw new Misuse();
  const change = {
    action: verb?.toLowerCase() === 'add' ? 'add' : 'remove',
    target: oneOf(NOTE_TARGETS, target),
    content: note,
    old_text: note,
  } as const;
  return [await changeNotes(notebooks, change, await redactorAt(context))];
}

async function personality(text: string, context: CommandContext, chat?: LiveContext): Promise<string[]> {
  const { isNoPersonality, personalitiesOf } = await import('../../extension/personalities.js');
  const all = personalitiesOf(context.settings, context.complain);
  if (!text) {
    const chosen = (
      (context.thread && fixedSettingsOf(sessionAt(context))?.personality) ||
      context.settings.personality
    )?.toLowerCase();
    return [...all].map(
      ([name, how]) =>
        `${name === chosen ? '*' : ' '} ${name}: ${how.replace(/\s+/g, ' ').replace(/(?<=^.{100}).{2,}/u, '…')}`,
    );
  }
  if (!chat) throw new Misuse('Without a terminal, it only lists them. Set display.personality in the config.');
  const name = isNoPersonality(text) ? 'none' : oneOf([...all.keys(), 'none'], text);
  await chat.request('configure', { personality: name });
  return [name === 'none' ? 'There is now no personality.' : `The personality is now ${name}.`];
}

async function servers(_: string, context: CommandContext): Promise<string[]> {
  const found = await (await import('../../extension/mcp/pool.js')).findServers(await scopeAt(context), process.env);
  return found.length > 0
    ? [...found.map(({ name, transport }) => `${name} (${transport})`), '/tools shows their tools.']
    : ['No MCP servers.'];
}

async function plugins(_: string, context: CommandContext): Promise<string[]> {
  const found = await (await import('../../extension/plugins/manage.js')).listPlugins(context.where);
  return found.length > 0
    ? found.map(
        ({ name, enabled, skills_only }) =>
          `${name} (${enabled ? 'enabled' : skills_only ? 'skills only' : 'disabled'})`,
      )
    : ['No plugins.'];
}

export const EXTENSION_COMMANDS: SlashCommand[] = [
  { name: 'mcp', does: 'list the MCP servers', midTurn: true, headless: servers },
  { name: 'plugins', does: 'list the plugins', midTurn: true, headless: plugins },
  { name: 'skills', does: 'list the skills, and where each came from', midTurn: true, headless: skills },
  {
    name: 'memory',
    args: '[add | remove [--repo | --user] TEXT]',
    does: "show or change the agent's notes",
    choices: ['add', 'remove'],
    midTurn: true,
    headless: memory,
  },
  {
    name: 'personality',
    args: '[NAME | none]',
    does: "list or change the agent's manner",
    midTurn: false,
    headless: personality,
    live: (text, chat) => personality(text, chat, chat),
  },
];
