/** What is done with each lane as it ends, so that a run which is killed later has already saved and published it. */

import fs from 'node:fs';
import path from 'node:path';
import pLimit from 'p-limit';
import { HermesError, messageOf } from '../base/errors.js';
import { firstFew } from '../base/text.js';
import type { Drivers } from '../drivers/drivers.js';
import { branchHead } from '../git/refs.js';
import type { LaneEvent } from '../lane/record.js';
import { hasCommits, isGood, type LaneRecord } from '../lane/record.js';
import { readUnsavedWork } from '../lane/uncommitted.js';
import type { Workspace } from '../worktree/workspace.js';
import { archiveLane, saveArtifacts } from './artifacts.js';
import { lacksCheck } from './moved.js';

export interface AfterLaneOptions {
  push?: boolean;
  pullRequests?: boolean;
  /** With `pullRequests`: open them as drafts. */
  draft?: boolean;
  /** A folder for each lane's log and work. */
  artifacts?: string;
  /** Stops every lane, keeping its work. */
  signal?: AbortSignal;
  /** Asked after `signal` has aborted: whether to archive the unfinished lanes. With `artifacts` they always are. */
  archiveUnfinished?: () => boolean;
}

export interface AfterLane {
  errors: string[];
  /** Where branches are pushed, if they are. */
  remote?: string;
  /** Never throws. Gives the events that say what it did. */
  saveAndPublish(record: LaneRecord): Promise<LaneEvent[]>;
}

export async function prepareAfterLane(drivers: Drivers, options: AfterLaneOptions): Promise<AfterLane> {
  const { workspace, redact } = drivers;
  const { push, pullRequests = false, archiveUnfinished } = options;
  const publishing = push || pullRequests ? await import('../publish/destination.js') : undefined;
  const destination = await publishing?.findDestination(workspace, pullRequests);
  const dir = options.artifacts === undefined ? undefined : path.resolve(options.artifacts);
  try {
    if (dir) fs.mkdirSync(dir, { recursive: true });
  } catch (cause) {
    throw new HermesError('failed', `Cannot make the folder ${dir}: ${messageOf(cause)}. Nothing was started.`, {
      cause,
    });
  }
  const errors: string[] = [];
  const network = pLimit(2);
  const saveAndPublish = async (record: LaneRecord): Promise<LaneEvent[]> => {
    const events: LaneEvent[] = [];
    let { archive } = record;
    const attempt = (what: string, step: () => Promise<void>): Promise<unknown> =>
      step().catch((error: unknown) => errors.push(redact(`Could not ${what} ${record.name}: ${messageOf(error)}`)));
    const isStopped = record.status === 'cancelled' && options.signal?.aborted && archiveUnfinished?.();
    if (record.phase && !record.queue && (isStopped || (dir && !isGood(record.status)))) {
      await attempt('archive', async () => {
        archive = (await archiveLane(workspace, record)) ?? archive;
        events.push({ type: 'archived', archive });
      });
    }
    if (dir) await attempt('save the artifacts of', () => saveArtifacts(workspace, dir, { ...record, archive }));
    if (destination && record.status === 'passed' && record.kind === 'batch') {
      await attempt('publish', () =>
        network(async () => {
          const skipped = await whyNotPublish(workspace, record);
          if (skipped) return workspace.tell('warning', `${record.name} is not pushed, since ${skipped}.`);
          if (record.pushed !== record.head) await publishing?.pushLane(workspace, destination.remote, record);
          events.push({ type: 'published', pushed: record.head });
          if (!pullRequests || record.pull_request) return;
          const { pull } = await (await import('../publish/open.js')).openPullRequest(
            drivers,
            destination,
            record,
            options,
          );
          events.push({ type: 'published', pull, pull_request: pull.url });
        }),
      );
    }
    return events;
  };
  return { errors, remote: destination?.remote, saveAndPublish };
}

/** Says why there is nothing to publish. Throws if what would be published is not all of the lane, or is not what passed. */
async function whyNotPublish({ repo }: Workspace, record: LaneRecord): Promise<string | undefined> {
  if (!hasCommits(record)) return 'it has no commits left';
  if (record.pushed !== record.head && !(await branchHead(repo.git, record.branch)))
    return `${record.branch} has been deleted`;
  const unsaved = await readUnsavedWork(repo, record);
  if (unsaved.length > 0)
    throw new Error(`its tree has uncommitted work: ${firstFew(unsaved)}. Commit that, and resume the run.`);
  if (lacksCheck(record)) throw new Error('it has changed since its check. `hermes land` checks it again.');
  return undefined;
}
