/** The commands that take the user, or a program of theirs, to a lane's tree. */
import type { Command } from 'commander';
import { flagsOf, withRepo } from './arguments.js';

const exec = (): Promise<typeof import('./commands/exec.js')> => import('./commands/exec.js');

/** `hosted` gives the words after `--`. */
export function addVisitCommands(program: Command, hosted: () => string[] | undefined): void {
  const add = (usage: string, description: string): Command =>
    withRepo(program.command(usage).description(description));
  add('exec [lane]', "run a command in a lane's tree, with the tree's variables")
    .usage('[options] <lane> | --all -- COMMAND…')
    .option('--all', 'in each tree in turn')
    .allowExcessArguments()
    .action(async (_lane, _, command) => (await exec()).exec(command.args, hosted(), flagsOf(command)));
  add('open <lane>', "open a lane's tree in $VISUAL or $EDITOR").action(async (lane, _, command) =>
    (await exec()).open(lane, flagsOf(command)),
  );
  add('cd [lane]', "go to a lane's tree, or pick one; it needs shell-init").action(async (lane, _, command) =>
    (await import('./commands/cd.js')).cd(lane, flagsOf(command)),
  );
  program
    .command('shell-init <shell>')
    .description('print the function for bash, zsh or fish that makes `hermes cd` work')
    .option('--json', 'print the result as JSON')
    .action(async (shell, _, command) => (await import('./commands/shell-init.js')).shellInit(shell, flagsOf(command)));
}
