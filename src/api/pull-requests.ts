/** The library's functions for pull requests. */
import path from 'node:path';
import { HermesError } from '../base/errors.js';
import { realPath } from '../base/files.js';
import { HOUR_MS } from '../base/text.js';
import { withoutTilde } from '../config/home.js';
import type { PullRequestSettings } from '../config/settings.js';
import { withDrivers } from '../follow-up/continue.js';
import { requireForge } from '../forge/locate.js';
import { whileFollowing } from '../forge/looks.js';
import { findLanes } from '../lane/overview.js';
import { findDestination } from '../publish/destination.js';
import { Follower } from '../pull-requests/follow.js';
import { type Published, type Publishing, publishAll } from '../pull-requests/publish.js';
import type { FollowEvent } from '../pull-requests/round.js';
import { type Notice, openWorkspace } from '../worktree/workspace.js';
import { type FollowUpOptions, withLanes } from './follow-up.js';

export interface PullRequestOptions extends FollowUpOptions, Publishing {
  onPublished?(lane: Published): void;
}

/** Commits, checks and pushes each lane, and opens or updates its pull request. A failure is a result. */
export async function openPullRequests(
  names: readonly string[],
  options: PullRequestOptions = {},
): Promise<{ ok: boolean; lanes: Published[] }> {
  if (names.length === 0) throw new HermesError('usage', 'Name the lanes to open pull requests for.');
  if (options.title !== undefined && (names.length > 1 || !options.title.trim()))
    throw new HermesError('usage', 'A title needs some text, and one lane.');
  const lanes = await withLanes(options, (drivers, overview) => publishAll(drivers, overview, names, options));
  return { ok: lanes.every(({ url }) => url), lanes };
}

export interface FollowOptions extends FollowUpOptions, Partial<Omit<PullRequestSettings, 'follow'>> {
  /** Defaults to all that have a pull request or an issue. With some named, no label starts a lane. */
  lanes?: readonly string[];
  /** Look once, and return when all that this led to has ended. Otherwise it goes on until `signal` aborts. */
  once?: boolean;
  onFollowed?(event: FollowEvent): void;
}

export interface FollowReport {
  ok: boolean;
  /** The last thousand. */
  events: FollowEvent[];
  /** Of its last look. What they held up is tried again by the next. */
  errors: string[];
}

/** An outage would otherwise give the same warning with every look. */
function withoutRepeats(onNotice: FollowOptions['onNotice']): (notice: Notice) => void {
  const said = new Map<string, number>();
  return (notice) => {
    for (const [message, at] of said) if (Date.now() - at > HOUR_MS) said.delete(message);
    if (said.has(notice.message)) return;
    if (notice.level === 'warning') said.set(notice.message, Date.now());
    if (notice.level !== 'output') onNotice?.(notice);
  };
}

/** Reacts to CI, reviews, pushes, conflicts and merges on the lanes' pull requests, and to labelled issues. */
export async function followPullRequests(options: FollowOptions = {}): Promise<FollowReport> {
  const { lanes, once, onFollowed, signal = new AbortController().signal } = options;
  const { label, maxLanes, maxCost, dailyCost, intervalSeconds, jobs } = options;
  const numbers = Object.entries({ maxLanes, maxCost, dailyCost, intervalSeconds, jobs }).filter(
    ([, value]) => value !== undefined,
  );
  for (const [name, value] of numbers)
    if (!(Number(value) > 0 && Number(value) <= 1e6))
      throw new HermesError('usage', `${name} must be more than 0, and at most a million, not ${value}.`);
  const { repo, home, profile, acceptHooks, apiKey } = options;
  const where = { repo, home, profile, acceptHooks, apiKey, onNotice: withoutRepeats(options.onNotice) };
  const workspace = await openWorkspace(where);
  const [forge, settings] = [await requireForge(workspace, signal), workspace.settings.pullRequests];
  // A label in the config starts lanes only in the repositories that the config lists.
  const isListed = settings.follow.some(
    (one) => realPath(path.resolve(workspace.home.dir, withoutTilde(one))) === workspace.repo.root,
  );
  const events: FollowEvent[] = [];
  const report = (event: FollowEvent): void => {
    if (events.push(event) > 1000) events.shift();
    onFollowed?.(event);
  };
  return withDrivers(workspace, { apiKey }, async (drivers, overview) => {
    const named = lanes?.length ? findLanes(overview, lanes) : undefined;
    const without = named?.find(({ record }) => !record?.pull && !record?.spec?.issue);
    if (without)
      throw new HermesError('not-found', `${without.name} has no pull request.`, {
        hint: `Open one with \`hermes pr ${without.name}\`.`,
      });
    const follower = new Follower(
      { drivers, forge, report, destination: await findDestination(workspace, true, signal) },
      {
        ...{ ...settings, ...Object.fromEntries(numbers), label: label ?? (isListed ? settings.label : undefined) },
        ...{ names: named?.map(({ name }) => name), once, signal, launch: where },
      },
    );
    await (once || named ? follower.run() : whileFollowing(workspace.repo, () => follower.run()));
    return { ok: follower.errors.size === 0, events, errors: [...follower.errors] };
  });
}
