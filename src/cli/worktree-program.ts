import { type Command, Option } from 'commander';
import {
  days,
  flagsOf,
  nonEmpty,
  wholeNumber,
  withDefault,
  withHooks,
  withRepo,
  withSparse,
  zeroOrMore,
} from './arguments.js';

const trees = (): Promise<typeof import('./commands/trees.js')> => import('./commands/trees.js');
const sweep = (): Promise<typeof import('./commands/sweep.js')> => import('./commands/sweep.js');
const archives = (): Promise<typeof import('./commands/archives.js')> => import('./commands/archives.js');

export function addWorktreeCommands(program: Command): void {
  const worktree = withRepo(
    program
      .command('worktree')
      .description('list, prune, restore and manage trees, each named by its name, branch or path'),
  );
  const add = (usage: string, description: string): Command =>
    withRepo(worktree.command(usage).description(description));

  add('list', 'show each tree with what prune would do, then external trees, branches and archives (the default)')
    .aliases(['ls', 'audit'])
    .action(async (_, command) => (await sweep()).list(flagsOf(command)));
  withHooks(add('prune', 'remove the trees that are due, archiving what is unsaved, and delete merged branches'))
    .option('-n, --dry-run', 'say what would be done, and change nothing')
    .option('--older-than <days>', 'touch nothing that has been idle for less; this makes nothing due sooner', days)
    .addOption(new Option('--trees-only', 'leave every branch, also those of removed trees').conflicts('branchesOnly'))
    .option('--branches-only', 'leave every tree')
    .action(async (_, command) => (await sweep()).prune(flagsOf(command)));
  add(
    'restore <name>',
    'bring back the newest archive, removed tree or deleted branch of that name; a ref names an older one',
  )
    .option('--path <dir>', 'put it in this empty or new folder', nonEmpty)
    .action(async (name, _, command) => (await archives()).restore(name, flagsOf(command)));

  withSparse(withHooks(add('new [name]', 'create a tree and print its path')))
    .addOption(new Option('--base <ref>', 'start a new branch here').argParser(nonEmpty).conflicts(['branch', 'pr']))
    .addOption(new Option('--branch <name>', 'check out an existing branch').argParser(nonEmpty).conflicts('pr'))
    .option('--pr <number>', "start from a pull request's head", wholeNumber)
    .action(async (name, _, command) => (await trees()).create(name, flagsOf(command)));
  add('adopt <path>', "take over another tool's worktree, with its branch and all its files")
    .option('--name <name>', "its name as a tree (default: its folder's)", nonEmpty)
    .action(async (path, _, command) => (await trees()).adopt(path, flagsOf(command)));
  withHooks(add('warm', 'prepare spare trees, so that -w starts at once'))
    .argument('[n]', 'how many there should be; 0 removes them (default: worktrees.spares)', zeroOrMore)
    .action(async (n, _, command) => (await trees()).warm(n, flagsOf(command)));
  withHooks(add('remove <names...>', 'remove trees whatever their age, archiving what is unsaved'))
    .alias('rm')
    .option('--discard', 'keep unsaved work for 30 days only, and give up what no archive can hold')
    .option('--no-teardown', "skip the repository's teardown")
    .action(async (names, _, command) => (await trees()).remove(names, flagsOf(command)));
  add('path <name>', "print a tree's path").action(async (name, _, command) =>
    (await trees()).path(name, flagsOf(command)),
  );
  add('lock <name>', 'keep a tree from every removal')
    .option('--reason <text>', 'why it is locked, which list shows')
    .action(async (name, _, command) => (await trees()).lock(name, flagsOf(command)));
  add('unlock <name>', 'let sweeps judge a tree again')
    .option('--force', "also remove a running session's lock, and every hold")
    .action(async (name, _, command) => (await trees()).unlock(name, flagsOf(command)));
  add('approve', "show and approve the repository's setup, teardown, check and install commands")
    .option('-y, --yes', 'approve them without asking')
    .action(async (_, command) => (await import('./commands/approve.js')).approve(flagsOf(command)));

  add('log', 'show what was removed, why, and how to undo it')
    .option('-n, --limit <n>', 'the newest N entries (default: 50)', wholeNumber)
    .action(async (_, command) => (await sweep()).log(flagsOf(command)));
  withHooks(add('sweep', 'run the unattended sweep, as -w does in the background'))
    .option('--no-fetch', "do not fetch the remote's trunk first")
    .action(async (_, command) => (await sweep()).sweep(flagsOf(command)));

  withHooks(withRepo(worktree.command('__leave <name>', { hidden: true }))).action(async (name, _, command) =>
    (await sweep()).leave(name, flagsOf(command)),
  );

  addArchiveCommands(add('archives', 'list, show, drop, export and import archives'));
  withDefault(worktree, async (command) => (await sweep()).list(flagsOf(command)));
}

function addArchiveCommands(group: Command): void {
  const add = (usage: string, description: string): Command => withRepo(group.command(usage).description(description));
  const list = async (command: Command): Promise<void> => (await archives()).list(flagsOf(command));

  add('list', 'list the archives (the default)').action((_, command) => list(command));
  add('show <name>', "show an archive's commits and diffstat, from where its branch left trunk")
    .addOption(new Option('--files', 'print only the paths').conflicts('patch'))
    .option('--patch', 'print only the patch')
    .action(async (name, _, command) => (await archives()).show(name, flagsOf(command)));
  add('drop <name>', 'give up an archive; it can be restored for 30 more days')
    .option('--now', 'delete it and its tarball at once, for good')
    .action(async (name, _, command) => (await archives()).drop(name, flagsOf(command)));
  add('export <name> [file]', 'write an archive to one file, and name the ignored files that are left out')
    .option('--include-ignored', 'also export ignored files, such as .env')
    .action(async (name, file, _, command) => (await archives()).exportTo(name, file, flagsOf(command)));
  add(
    'import <file>',
    'add an exported archive to this repository, which must have the trunk commits that it builds on',
  ).action(async (file, _, command) => (await archives()).importFrom(file, flagsOf(command)));
  withDefault(group, list);
}
