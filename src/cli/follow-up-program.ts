/** Declares the commands for what comes after a lane's first prompt. */

import { type Command, Option } from 'commander';
import { flagsOf, repeated, wholeNumber, withHooks, withRepo } from './arguments.js';

const actions = (): Promise<typeof import('./commands/follow-up.js')> => import('./commands/follow-up.js');

const CHECK = "a command that must pass, in place of the lane's check; it may be repeated";
const KEY = "the model's key, if it is not stored";

export function addFollowUpCommands(program: Command): void {
  const add = (usage: string, description: string): Command =>
    withHooks(withRepo(program.command(usage).description(description)));
  add('send <lane> <text>', "give a lane's agent another turn, then commit and check; a text of - is read from stdin")
    .option('--check <command>', CHECK, repeated)
    .option('--detach', 'return once it is queued, and do not wait for the turn')
    .option('--api-key <key>', KEY)
    .option('-v, --verbose', 'also show reasoning and tool output')
    .action(async (lane, text, _, command) => (await actions()).send(lane, text, flagsOf(command)));
  program.command('__operation', { hidden: true }).action(async () => (await actions()).serveDetached());
  add('check <lanes...>', "run each lane's check now, on its tree as it is")
    .option('--check <command>', CHECK, repeated)
    .action(async (names, _, command) => (await actions()).check(names, flagsOf(command)));
  add('commit <lane>', "commit what is in a lane's tree")
    .option('-m, --message <text>', "the message (default: one in the repository's style, or with no model the task)")
    .option('--api-key <key>', KEY)
    .action(async (lane, _, command) => (await actions()).commit(lane, flagsOf(command)));
  add('sync [lanes...]', 'bring trunk into lanes, keeping uncommitted work')
    .option('--all', 'every lane that has a tree and has not landed')
    .addOption(new Option('--rebase', 'rebase, even commits that are pushed').conflicts('merge'))
    .option('--merge', 'merge (the default where others may have the commits)')
    .option('--fix', "hand a conflict to the lane's agent")
    .option('--api-key <key>', KEY)
    .action(async (names, _, command) => (await actions()).sync(names, flagsOf(command)));
  withRepo(
    program.command('pick <attempt>').description('make an attempt, such as login.2, stand for its lane'),
  ).action(async (name, _, command) => (await actions()).pick(name, flagsOf(command)));
  add('undo [lane]', 'put back the files, the index and HEAD as before the last turn; run it again to take that back')
    .option('--turn <n>', 'go back to before that turn, counted from 1', wholeNumber)
    .addOption(new Option('--redo', 'go back to before the last undo, also after later turns').conflicts('turn'))
    .action(async (lane, _, command) => (await actions()).undo(lane, flagsOf(command)));
}
