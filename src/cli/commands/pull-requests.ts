/** `hermes pr` and `hermes pr follow`. */
import {
  type FollowOptions,
  followPullRequests,
  openPullRequests,
  type PullRequestOptions,
} from '../../api/pull-requests.js';
import { printableLine } from '../../base/text.js';
import { describePublished } from '../../print/follow-up.js';
import { print, printJson, say } from '../../print/output.js';
import { type CommonFlags, workspaceOptions } from '../flags.js';
import { watchInterrupts } from '../interrupt.js';

export async function open(
  names: string[],
  flags: CommonFlags & Pick<PullRequestOptions, 'draft' | 'title' | 'check' | 'fix' | 'apiKey'>,
): Promise<void> {
  const { signal } = watchInterrupts();
  const report = await openPullRequests(names, {
    ...{ ...flags, ...workspaceOptions(flags, signal), signal },
    onPublished: (lane) => (flags.json ? say : print)(describePublished(lane)),
  });
  if (flags.json) printJson(report);
  else if (report.lanes.some(({ status }) => status === 'opened'))
    say('To have their agents answer CI and reviews: hermes pr follow');
  signal.throwIfAborted();
  if (!report.ok) process.exitCode = 1;
}

export async function follow(
  lanes: string[],
  flags: CommonFlags & { interval?: number } & Pick<
      FollowOptions,
      'once' | 'label' | 'maxLanes' | 'maxCost' | 'dailyCost' | 'jobs' | 'apiKey'
    >,
): Promise<void> {
  const { signal } = watchInterrupts();
  // The gateway's own ends with it, also if that is killed.
  process.channel?.unref();
  process.once('disconnect', () => process.kill(process.pid, 'SIGTERM'));
  if (!flags.once && process.stderr.isTTY) say('Following, until Ctrl+C.');
  const report = await followPullRequests({
    ...{ ...flags, ...workspaceOptions(flags, signal), signal, lanes, intervalSeconds: flags.interval },
    onFollowed: ({ name, detail }) => (flags.json ? say : print)(printableLine(`${name}: ${detail}.`)),
  });
  if (flags.json) printJson(report);
  else if (flags.once && report.ok && report.events.length === 0) print('Nothing is new.');
  signal.throwIfAborted();
  if (!report.ok) process.exitCode = 1;
}
