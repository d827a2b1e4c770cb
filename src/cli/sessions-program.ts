import { type Command, Option } from 'commander';
import { days, flagsOf, nonEmpty, wholeNumber, withDefault, withProfile, withReport } from './arguments.js';

const sessions = (): Promise<typeof import('./commands/sessions.js')> => import('./commands/sessions.js');

export function addSessionCommands(program: Command): void {
  const group = withReport(
    program
      .command('sessions')
      .description('list, search, export and manage sessions, each named by its title, its id or the start of its id'),
  );
  const add = (usage: string, description: string): Command =>
    withReport(group.command(usage).description(description));
  add('list', 'show the most recent sessions (the default)')
    .alias('ls')
    .option('-n, --limit <n>', 'how many sessions (default: 20)', wholeNumber)
    .addOption(
      new Option('--source <name>', 'only the sessions that were started this way').choices([
        'cli',
        'interactive',
        'cron',
        'api',
        'lane',
        'subagent',
        'background',
        'telegram',
        'slack',
        'discord',
        'webhook',
        'claude',
        'codex',
      ]),
    )
    .option('--workspace <dir>', 'only the sessions of this repository or folder', nonEmpty)
    .action(async (_, command) => (await sessions()).list(flagsOf(command)));
  add('show <session>', 'print a conversation, and its turns that are waiting').action(async (id, _, command) =>
    (await sessions()).show(id, flagsOf(command)),
  );
  add('search <words...>', 'search all messages')
    .option('--limit <n>', 'how many matches (default: 20)', wholeNumber)
    // A query may well start with a dash.
    .allowUnknownOption()
    .action(async (words, _, command) => (await sessions()).search(words.join(' '), flagsOf(command)));
  add('rename <session> <title...>', 'give a session a title').action(async (id, title, _, command) =>
    (await sessions()).rename(id, title.join(' '), flagsOf(command)),
  );
  add('pin <session>', 'keep a session from being pruned').action(async (id, _, command) =>
    (await sessions()).pin(id, true, flagsOf(command)),
  );
  add('unpin <session>', 'let a session be pruned again').action(async (id, _, command) =>
    (await sessions()).pin(id, false, flagsOf(command)),
  );
  add('pinned', 'list the pinned sessions').action(async (_, command) =>
    (await sessions()).list({ ...flagsOf<object>(command), pinned: true }),
  );
  add('stats', 'count sessions, messages and tokens').action(async (_, command) =>
    (await sessions()).stats(flagsOf(command)),
  );
  add('delete <session>', 'delete a conversation for good; its tree stays')
    .option('--force', 'even if it is pinned, is open in a terminal or has work waiting')
    .action(async (id, _, command) => (await sessions()).remove(id, flagsOf(command)));
  add('discard <session>', 'give up the turn whose process died, so that the prompts behind it run').action(
    async (id, _, command) => (await sessions()).discard(id, flagsOf(command)),
  );
  withProfile(group.command('export [session]').description('write one conversation, or all of them'))
    .option('--format <name>', "md, html, json or sharegpt (default: by the file's name, else md)")
    .option('-o, --output <file>', 'a new file to write (default: stdout)', nonEmpty)
    .option('--session-id <session>', 'the session to write, the same as the argument')
    .action(async (id, _, command) => (await sessions()).exportTo(id, flagsOf(command)));
  add('import [path]', "add another tool's sessions, from its usual folder or from PATH")
    .addOption(
      new Option('--from <tool>', 'the tool that wrote them').choices(['claude', 'codex']).makeOptionMandatory(),
    )
    .action(async (path, _, command) => (await sessions()).importFrom(path, flagsOf(command)));
  add('prune', 'delete idle conversations, except pinned ones and those with a tree or an archive')
    .option('--older-than <days>', 'idle for more than this (default: 90)', days)
    .option('-n, --dry-run', 'say what would be deleted')
    .action(async (_, command) => (await sessions()).prune(flagsOf(command)));
  withDefault(group, async (command) => (await sessions()).list(flagsOf(command)));
}
