/** Commands that carry a lane on. With no name, each is for this session's own tree. */

import type { FollowUpOptions } from '../../api/follow-up.js';
import { printableLine } from '../../base/text.js';
import { isGood } from '../../lane/record.js';
import type { LaneInfo } from '../../lane/status.js';
import {
  adviceAfterSync,
  describeChecked,
  describeCommitted,
  describePublished,
  describeSynced,
  describeUndone,
} from '../../print/follow-up.js';
import { type CommandContext, isOnPlatform } from '../command-context.js';
import type { SlashCommand } from './command.js';
import { Misuse, withFlags, withTurn } from './command.js';
import { ownTree } from './tree-commands.js';

const api = (): Promise<typeof import('../../api/follow-up.js')> => import('../../api/follow-up.js');

const optionsAt = ({ where, apiKey, approve }: CommandContext): FollowUpOptions => ({ ...where, apiKey, approve });

function named(words: readonly string[], context: CommandContext): string[] {
  const own = ownTree(context);
  if (words.length === 0 && !own) throw new Misuse('Name a lane.');
  return words.length > 0 || !own ? [...words] : [own];
}

function report(lane: LaneInfo, context: CommandContext): string[] {
  const [first = '', ...rest] = describeChecked(lane);
  if (isGood(lane.status ?? '')) return [first, ...rest];
  context.complain(first);
  return rest;
}

async function send(given: string, context: CommandContext): Promise<string[]> {
  const [, name, text] = /^(\S+)\s+(.+)$/s.exec(given) ?? [];
  if (!name || !text) throw new Misuse();
  if (context.state && name === ownTree(context))
    throw new Misuse("That is this session's own tree, so just type the message.");
  const lane = await (await api()).sendToLane(name, text, optionsAt(context));
  return [...(lane.answer?.split('\n') ?? []), ...report(lane, context)];
}

async function check(text: string, context: CommandContext): Promise<string[]> {
  const { lanes } = await (await api()).checkLanes(named(withFlags(text).words, context), optionsAt(context));
  return lanes.flatMap((lane) => report(lane, context));
}

async function commit(text: string, context: CommandContext): Promise<string[]> {
  const [, given = '', message] = /^(.*?)(?:(?:^|\s)-m\s+(.+))?$/s.exec(text) ?? [];
  const [name = '', ...more] = named(withFlags(given).words, context);
  if (more.length > 0) throw new Misuse();
  const options = { ...optionsAt(context), message: message?.replace(/^(["'])([^"']*)\1$/, '$2') };
  return [describeCommitted(await (await api()).commitLane(name, options))];
}

async function sync(text: string, context: CommandContext): Promise<string[]> {
  const { flags, words } = withFlags(text, '--all', '--rebase', '--merge', '--fix');
  if ((flags.has('--all') && words.length > 0) || (flags.has('--rebase') && flags.has('--merge'))) throw new Misuse();
  const result = await (await api()).syncLanes({
    ...optionsAt(context),
    ...{ lanes: flags.has('--all') ? 'all' : named(words, context), fix: flags.has('--fix') },
    strategy: flags.has('--rebase') ? 'rebase' : flags.has('--merge') ? 'merge' : undefined,
    onSynced: (lane) =>
      lane.status !== 'conflict' && lane.status !== 'blocked'
        ? context.print([printableLine(describeSynced(lane))])
        : context.complain(describeSynced(lane)),
  });
  return adviceAfterSync(optionsAt(context), result, flags.has('--fix'));
}

async function pr(text: string, context: CommandContext): Promise<string[]> {
  const { flags, words } = withFlags(text, '--draft');
  const { openPullRequests } = await import('../../api/pull-requests.js');
  const { lanes } = await openPullRequests(named(words, context), {
    ...optionsAt(context),
    draft: flags.has('--draft'),
  });
  for (const lane of lanes) if (!lane.url) context.complain(describePublished(lane));
  return lanes.filter(({ url }) => url).map(describePublished);
}

async function undo(given: string, context: CommandContext): Promise<string[]> {
  const { text, turn } = withTurn(given);
  const [name = ownTree(context), ...more] = withFlags(text).words;
  if (more.length > 0) throw new Misuse();
  return describeUndone(await (await api()).undoTurn(name, { ...optionsAt(context), turn }));
}

async function lanes(_: string, context: CommandContext): Promise<string[]> {
  const [{ listLanes }, view] = await Promise.all([import('../../api/lanes.js'), import('../../print/lane-view.js')]);
  const listing = await listLanes(context.where);
  for (const error of listing.errors) context.complain(error);
  if (listing.lanes.length === 0) return ['No lanes.'];
  context.print(isOnPlatform(context) ? view.describeForPhone(listing.lanes) : await view.renderStatus(listing.lanes));
  return [];
}

export const LANE_COMMANDS: SlashCommand[] = [
  { name: 'lanes', does: 'show the lanes, and which of them need you', midTurn: true, headless: lanes },
  {
    name: 'send',
    args: 'LANE TEXT',
    does: "give another lane's agent a turn",
    midTurn: true,
    headless: send,
  },
  { name: 'check', args: '[LANE…]', does: 'run the check of this tree, or of lanes', midTurn: false, headless: check },
  {
    name: 'commit',
    args: '[LANE] [-m TEXT]',
    does: "commit what is in this tree, or a lane's",
    midTurn: false,
    headless: commit,
  },
  {
    name: 'sync',
    args: '[LANE… | --all] [FLAG…]',
    does: 'bring trunk in, as `hermes sync` does',
    midTurn: false,
    headless: sync,
  },
  {
    name: 'pr',
    args: '[LANE…] [--draft]',
    does: 'push, and open or update a pull request',
    midTurn: false,
    headless: pr,
  },
  {
    name: 'undo',
    args: '[LANE] [--turn N]',
    does: 'put the files back as before the last turn',
    midTurn: false,
    headless: undo,
  },
];
