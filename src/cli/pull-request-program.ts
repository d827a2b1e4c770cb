/** Declares `hermes pr` and `hermes pr follow`. */
import type { Command } from 'commander';
import { flagsOf, money, nonEmpty, repeated, wholeNumber, withHooks, withRepo } from './arguments.js';

const actions = (): Promise<typeof import('./commands/pull-requests.js')> => import('./commands/pull-requests.js');

const KEY = "the model's key, if it is not stored";

export function addPullRequestCommands(program: Command): void {
  const pr = program.command('pr').description('open pull requests for lanes, and answer their CI and reviews');
  const add = (usage: string, description: string, isDefault = false): Command =>
    withHooks(withRepo(pr.command(usage, { isDefault }).description(description))).option('--api-key <key>', KEY);
  add(
    'open <lanes...>',
    'commit, check and push lanes, and open or update their pull requests; `open` may be left out',
    true,
  )
    .option('--draft', 'open them as drafts')
    .option('--title <text>', "the title (default: the issue's, or one made from the work)", nonEmpty)
    .option('--check <command>', "a command that must pass, in place of the lane's check; it may be repeated", repeated)
    .option('--fix', "hand a conflict with what others have pushed to the lane's agent")
    .action(async (names, _, command) => (await actions()).open(names, flagsOf(command)));
  add('follow [lanes...]', 'react to CI, reviews, pushes, conflicts, merges and labelled issues, until Ctrl+C')
    .option('--once', 'look once, and end when all that this led to has ended')
    .option('--label <name>', 'start a lane for each issue that gets this label', nonEmpty)
    .option('--max-lanes <n>', 'how many of those may be open at once (default: 10)', wholeNumber)
    .option('--max-cost <dollars>', 'the money that each turn of one may spend', money)
    .option('--daily-cost <dollars>', 'start no more once they have spent this in a day (default: 20)', money)
    .option('--interval <seconds>', 'the time between two looks (default: 60)', wholeNumber)
    .option('-j, --jobs <n>', 'how many lanes work at once (default: 4)', wholeNumber)
    .action(async (names, _, command) => (await actions()).follow(names, flagsOf(command)));
}
