/** Commands about trees. The session's own is held by the gateway, so none of them can remove it. */

import { HermesError } from '../../base/errors.js';
import { firstFew, MB, printableLine } from '../../base/text.js';
import { treeGit } from '../../git/registrations.js';
import { gitDirOf } from '../../git/repository.js';
import { readStatus } from '../../git/status.js';
import type { Landing } from '../../lane/landing.js';
import {
  describeLanding,
  describeLandings,
  describePruning,
  describeRestored,
  paintDiff,
  renderFailedCheck,
  renderListing,
} from '../../print/reports.js';
import { holdWhileAlive } from '../../worktree/holds.js';
import { openWorkspace } from '../../worktree/workspace.js';
import type { Chat } from '../chat/chat.js';
import { type CommandContext, isOnPlatform } from '../command-context.js';
import { Misuse, type SlashCommand, withFlags, withTurn } from './command.js';

const MOST_DIFF_BYTES = { printed: MB / 4, inFile: 8 * MB };

export const ownTree = ({ store, thread }: CommandContext): string | undefined =>
  (thread && store.tipOf(thread)?.tree) || undefined;

/** A checkout that is not a tree has no base, so it is compared with its HEAD. Returns its untracked files. */
async function diffCheckout(
  { where }: CommandContext,
  stat: boolean,
  write: (chunk: Buffer) => void,
): Promise<string[]> {
  const { repo } = await openWorkspace(where);
  if (!repo.here) throw new HermesError('not-found', 'There is no checkout here to compare.');
  const git = treeGit(repo, { adminDir: repo.here.gitDir, path: repo.here.path });
  for await (const chunk of git.stream(['diff-index', '-M', stat ? '--stat' : '--patch', 'HEAD', '--'])) write(chunk);
  return (await readStatus(git, { untracked: 'all' })).untracked;
}

async function diff(given: string, context: CommandContext): Promise<string[]> {
  const { text, turn } = withTurn(given);
  const { flags, words } = withFlags(text, '--stat');
  if (words.length > 1) throw new Misuse();
  const [lane = ownTree(context)] = words;
  if (turn && !lane) throw new Misuse('--turn is for a tree.');
  const [stat, chunks] = [flags.has('--stat'), [] as Buffer[]];
  const sendFile = stat ? undefined : context.sendFile;
  const most = MOST_DIFF_BYTES[sendFile ? 'inFile' : 'printed'];
  let bytes = 0;
  const write = (chunk: Buffer): void => {
    if (bytes < most) chunks.push(chunk);
    bytes += chunk.length;
  };
  const untracked = lane
    ? await (await import('../../api/lanes.js'))
        .diffLane(lane, { ...context.where, stat, turn, binary: false }, write)
        .then(() => [])
    : await diffCheckout(context, stat, write);
  const whole = Buffer.concat(chunks);
  // At the end of a line, so that no secret is cut in two.
  const patch = whole.subarray(0, bytes > most ? whole.lastIndexOf('\n', most) + 1 : bytes).toString();
  if (patch && sendFile) sendFile(`${lane?.replaceAll('/', '-') ?? 'changes'}.diff`, patch);
  else if (patch) context.print(paintDiff(patch));
  if (bytes > most) return [`That is only its start. See \`${lane ? `hermes diff ${lane}` : 'git diff HEAD'}\`.`];
  return untracked.length > 0 ? [`Untracked: ${firstFew(untracked, 10)}`] : bytes > 0 ? [] : ['Nothing has changed.'];
}

async function land(text: string, context: CommandContext): Promise<string[]> {
  const [, given = '', check] = /^(.*?)(?:(?:^|\s)--check[\s=]+(.+))?$/is.exec(text) ?? [];
  const { flags, words } = withFlags(
    given,
    '--all',
    '--dry-run',
    '--squash',
    '--rebase',
    '--merge',
    '--push',
    '--fix',
    '--commit',
    '--with-base',
    '--allow-revert',
  );
  const [own, isAll, dryRun] = [ownTree(context), flags.has('--all'), flags.has('--dry-run')];
  const strategies = (['squash', 'rebase', 'merge'] as const).filter((one) => flags.has(`--${one}`));
  if (strategies.length > 1) throw new Misuse('Choose one of --squash, --rebase and --merge.');
  if (isAll ? words.length > 0 : words.length === 0 && !own) throw new Misuse('Name some lanes, or pass --all.');
  const lanes = words.length > 0 || !own ? words : [own];
  const remote = isOnPlatform(context) ? context : undefined;
  if (remote && check) throw new HermesError('usage', 'A chat takes no shell commands, and so no --check.');
  // A chat's session has let go of its tree between turns.
  const held = context.state && !remote ? own : undefined;
  if (held && flags.has('--fix') && !isAll && lanes.includes(held))
    throw new Misuse("--fix is for other lanes. Ask this session's agent yourself.");
  const report = await (await import('../../land/land.js')).landFrom(held, {
    ...context.where,
    ...{
      dryRun,
      lanes: isAll ? 'all' : lanes,
      strategy: strategies[0],
      check: check === undefined ? undefined : [check.replace(/^(["'])([^"']*)\1$/, '$2')],
    },
    ...{
      push: flags.has('--push'),
      fix: flags.has('--fix'),
      // A phone has no other way to the files.
      commit: flags.has('--commit') || (remote !== undefined && !dryRun),
      withBase: flags.has('--with-base'),
      allowRevert: flags.has('--allow-revert'),
    },
    approve: context.approve,
    onLanding(landing: Landing) {
      if (landing.status === 'landed' || landing.status === 'already-landed')
        context.print([printableLine(describeLanding(landing, dryRun))]);
      else context.complain(describeLanding(landing));
      context.print(renderFailedCheck(landing));
    },
  });
  for (const error of report.errors) context.complain(error);
  const isOver = remote && !dryRun && report.lanes.some(({ name, status }) => name === own && status === 'landed');
  const toFix = report.lanes
    .filter(({ status }) => status === 'conflict' || status === 'check-failed')
    .map(({ name }) => name);
  if (isOver) remote.startAfresh();
  return [
    describeLandings(report),
    ...(report.pushed ? [`Pushed ${report.trunk}.`] : []),
    ...(remote && !flags.has('--fix') && toFix.length > 0
      ? [`To hand that back to the agent: /land ${toFix.join(' ')} --fix`]
      : []),
    ...(remote && isAll ? ["A conversation's tree lands only by its name. See /lanes."] : []),
    ...(isOver ? ['Your next message starts a new task.'] : []),
  ];
}

async function list(_: string, context: CommandContext): Promise<string[]> {
  context.print(await renderListing(await (await import('../../api/sweep.js')).listTrees(context.where)));
  return [];
}

async function prune(text: string, context: CommandContext): Promise<string[]> {
  const { flags, words } = withFlags(text, '--dry-run');
  if (words.length > 0) throw new Misuse();
  // The gateway's hold is missing in a one-shot run, and if the gateway dies.
  const dir = ownTree(context) && context.store.tipOf(context.thread ?? '')?.dir;
  const adminDir = dir ? gitDirOf(dir) : undefined;
  const letGo = adminDir ? await holdWhileAlive(adminDir, 'this session') : undefined;
  const report = await (await import('../../api/sweep.js'))
    .pruneTrees({ ...context.where, dryRun: flags.has('--dry-run') })
    .finally(letGo);
  for (const error of report.errors) context.complain(error);
  return describePruning(report);
}

async function restore(name: string, context: CommandContext): Promise<string[]> {
  if (!name) throw new Misuse();
  const result = await (await import('../../api/archives.js')).restoreTree(name, context.where);
  if (result.missing.length > 0) context.complain(`Not all of ${result.name} came back.`);
  return [describeRestored(result), ...result.notes];
}

async function moveToNewTree(name: string, chat: Chat): Promise<string[]> {
  if (name.startsWith('-')) throw new Misuse();
  await (await import('../chat/moves.js')).moveToNewTree(chat, name || undefined);
  return [];
}

export const TREE_COMMANDS: SlashCommand[] = [
  {
    name: 'diff',
    args: '[LANE] [--stat] [--turn N]',
    does: 'show what this tree, or a lane, has changed',
    midTurn: true,
    headless: diff,
  },
  {
    name: 'land',
    args: '[LANE… | --all] [FLAG…]',
    does: 'land this tree, or lanes, as `hermes land` does',
    midTurn: false,
    headless: land,
  },
  { name: 'worktree', does: 'the same as /worktree list', midTurn: true, headless: list },
  {
    name: 'worktree new',
    args: '[NAME]',
    does: 'move this session into a new tree',
    midTurn: false,
    attached: moveToNewTree,
  },
  { name: 'worktree list', does: 'list the trees, and what prune would do', midTurn: true, headless: list },
  {
    name: 'worktree prune',
    args: '[--dry-run]',
    does: "remove what is due, but never this session's tree",
    choices: ['--dry-run'],
    midTurn: true,
    headless: prune,
  },
  { name: 'worktree restore', args: 'NAME', does: 'bring back a removed tree', midTurn: true, headless: restore },
];
