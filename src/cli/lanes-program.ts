import { type Command, InvalidArgumentError, Option } from 'commander';
import {
  flagsOf,
  money,
  nonEmpty,
  repeated,
  wholeNumber,
  withAgent,
  withHooks,
  withRepo,
  withSparse,
  zeroOrMore,
} from './arguments.js';
import { addFollowUpCommands } from './follow-up-program.js';
import { addPullRequestCommands } from './pull-request-program.js';

const lanes = (): Promise<typeof import('./commands/lanes.js')> => import('./commands/lanes.js');

const QUEUE =
  'the Redis or Valkey server for lanes on other machines: redis://… or rediss://…, with its password if it has one';
const QUEUE_NAME = "the queue's name (default: made from the remote's address)";

function shard(text: string): { index: number; count: number } {
  const [, index, count] = /^(\d{1,9})\/(\d{1,9})$/.exec(text) ?? [];
  if (!index) throw new InvalidArgumentError('Expected I/N, such as 1/4.');
  return { index: Number(index), count: Number(count) };
}

export function addLaneCommands(program: Command): void {
  const add = (usage: string, description: string): Command =>
    withRepo(program.command(usage).description(description)).option('--queue <url>', QUEUE, nonEmpty);
  const run = add('run [file]', 'run many tasks, each in its own tree: YAML, JSON Lines or a prompt a line; - is stdin')
    .option('-z, --prompt <text>', 'run this prompt as a lane; repeat it for more', repeated)
    .option('--issues <label>', 'run a lane for each open issue with this label, unless it has one', nonEmpty)
    .addOption(
      new Option('--format <name>', "the file's format (default: by its name and content)").choices([
        'yaml',
        'jsonl',
        'lines',
      ]),
    )
    .option('-j, --jobs <n>', 'how many lanes run at once (default: 4)', wholeNumber)
    .option('--base <ref>', "what the lanes start from (default: the remote's trunk)", nonEmpty)
    .option(
      '--agent <name>',
      'use another agent: claude, codex, gemini, opencode, pi, or one from the config',
      nonEmpty,
    )
    .option('--check <command>', 'what must pass in each lane; it may be repeated', repeated)
    .option('--retries <n>', 'how often a failed check goes back to the agent (default: 1)', zeroOrMore)
    .option('--attempts <n>', 'run each lane N times, and take the best', wholeNumber)
    .option('--timeout <time>', 'the time that each lane may take, such as 20m', nonEmpty)
    .option('--max-tokens <n>', 'the tokens that each lane may spend', wholeNumber)
    .option('--total-time <time>', 'the time that the whole run may take', nonEmpty)
    .option('--total-tokens <n>', 'the tokens that the whole run may spend', wholeNumber)
    .option('--max-cost <dollars>', 'the money that each lane may spend', money)
    .option('--total-cost <dollars>', 'the money that the whole run may spend', money)
    .option('--ask', 'let lanes wait for approvals and ask questions, which `hermes answer` and the dashboard answer')
    .option(
      '--trajectories <file>',
      "add the built-in agent's conversations to this file, as ShareGPT JSON Lines",
      nonEmpty,
    )
    .option('--resume', 'continue a run that was stopped, without redoing finished lanes')
    .option('--retry-failed', 'resume, and also continue the lanes that failed')
    .option('--shard <i/n>', 'split the lanes into N shares, and run only the Ith', shard)
    .option('--push', "push each lane's branch once it has passed, never by force")
    .addOption(
      new Option('--land', 'land lanes as they pass; --push then pushes trunk').conflicts(['pr', 'detach', 'shard']),
    )
    .option('--fix', 'with --land: hand a lane that conflicts or fails on trunk back to its agent')
    .option('--pr', 'push, and open a pull request')
    .option('--draft', 'with --pr: open them as drafts')
    .option('--queue-name <name>', QUEUE_NAME, nonEmpty)
    .option('--detach', 'with --queue: do not wait for the lanes')
    .option('--junit <file>', 'write a JUnit report', nonEmpty)
    .option('--summary <file>', 'add a Markdown summary to this file (default: $GITHUB_STEP_SUMMARY)', nonEmpty)
    .option('--artifacts <dir>', "save each lane's log and work there", nonEmpty);
  withHooks(withAgent(withSparse(run))).action(async (file, _, command) =>
    (await import('./commands/batch.js')).runBatch(file, flagsOf(command)),
  );

  withHooks(
    withAgent(withRepo(program.command('worker').description("run the lanes that are queued for this clone's remote"))),
  )
    .requiredOption('--queue <url>', QUEUE, nonEmpty)
    .option('--queue-name <name>', QUEUE_NAME, nonEmpty)
    .option('-j, --jobs <n>', 'how many lanes run at once (default: 4)', wholeNumber)
    .option('--allow-commands', 'also run command lanes, and the checks that submitters send')
    .option(
      '--lease <time>',
      'how long it may be silent before its lanes go to another worker (default: 30s)',
      nonEmpty,
    )
    .action(async (_, command) => (await import('./commands/worker.js')).work(flagsOf(command)));

  add('status', "show each lane's state, changes, check, tokens, conflicts and activity")
    .addOption(new Option('--watch', 'keep it up to date, until Ctrl+C').conflicts('json'))
    .action(async (_, command) => (await lanes()).status(flagsOf(command)));
  add('logs <lane>', "print a lane's log")
    .option('-f, --follow', 'go on until the lane ends')
    .action(async (lane, _, command) => (await lanes()).logs(lane, flagsOf(command)));
  add('diff <lane>', 'print what a lane has changed, uncommitted work included')
    .option('--stat', 'print only the files, and how many lines changed')
    .option('--turn <n>', 'only what that turn changed, counted from 1', wholeNumber)
    .action(async (lane, _, command) => (await lanes()).diff(lane, flagsOf(command)));
  add('stop <lane>', 'stop a lane, keeping its work').action(async (lane, _, command) =>
    (await lanes()).stop(lane, flagsOf(command)),
  );
  add(
    'answer <lane> [answer]',
    'answer what a lane asks: yes or no for an approval; with no answer, show the question',
  ).action(async (lane, answer, _, command) => (await lanes()).answer(lane, answer, flagsOf(command)));
  add('conflicts [lanes...]', 'say which lanes would conflict, and suggest a landing order').action(
    async (names, _, command) => (await lanes()).conflicts(names, flagsOf(command)),
  );
  addFollowUpCommands(program);
  addPullRequestCommands(program);
  withHooks(add('land [lanes...]', 'combine lanes with trunk, and move it only if the check passes'))
    .option('--all', 'land every lane that has passed, in the suggested order')
    .option(
      '--check <command>',
      "run this in place of the lanes' and the repository's checks; it may be repeated",
      repeated,
    )
    .addOption(new Option('--squash', 'make one commit for each lane (the default)').conflicts(['rebase', 'merge']))
    .addOption(new Option('--rebase', "keep each lane's commits, in a line").conflicts('merge'))
    .option('--merge', 'make a merge commit for each lane')
    .addOption(new Option('--fix', 'hand a lane that conflicts or fails back to its agent').conflicts('dryRun'))
    .addOption(new Option('--commit', 'first commit what is uncommitted in their trees').conflicts('dryRun'))
    .option('--batch <n>', 'the most lanes to check together; 1 checks each by itself (default: all)', wholeNumber)
    .option('-j, --jobs <n>', 'how many checks to run at once, each in its own tree (default: 1)', wholeNumber)
    .option(
      '--check-retries <n>',
      'how often to run a failing check again before a lane is blamed (default: 1)',
      zeroOrMore,
    )
    .option('--onto <branch>', 'land on this branch, in place of trunk', nonEmpty)
    .option('--with-base', 'also land what a lane started from, where trunk lacks that')
    .option('--allow-revert', 'land a lane even if a git reset has made it take back what trunk gained')
    .option('--push', 'push trunk afterwards, never by force')
    .option('-n, --dry-run', 'combine and check, but move nothing')
    .action(async (names, _, command) => (await import('./commands/land.js')).land(names, flagsOf(command)));
}
