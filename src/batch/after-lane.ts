import fs from 'node:fs';
import path from 'node:path';
import pLimit from 'p-limit';
import { HermesError, messageOf } from '../base/errors.js';
import type { Drivers } from '../drivers/drivers.js';
import { branchHead } from '../git/refs.js';
import { hasCommits, isGood, type LaneRecord } from '../lane/record.js';
import { archiveLane, saveArtifacts } from './artifacts.js';
import { findDestination, openPullRequest, pushLane } from './publish.js';

export interface AfterLaneOptions {
  push?: boolean;
  pullRequests?: boolean;
  /** A folder for each lane's log and work. */
  artifacts?: string;
  /** Stops every lane, keeping its work. */
  signal?: AbortSignal;
  /** Asked after `signal` has aborted: whether to archive the unfinished lanes. With `artifacts` they always are. */
  archiveUnfinished?: () => boolean;
}

/** What is done with each lane as it ends, so that a run which is killed later has already saved it. */
export async function prepareAfterLane(
  { workspace, redact }: Drivers,
  options: AfterLaneOptions,
): Promise<{ errors: string[]; saveAndPublish(record: LaneRecord): Promise<Partial<LaneRecord>> }> {
  const { push, pullRequests = false, archiveUnfinished } = options;
  const destination = push || pullRequests ? await findDestination(workspace, pullRequests) : undefined;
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
  const saveAndPublish = async (record: LaneRecord): Promise<Partial<LaneRecord>> => {
    const change: Partial<LaneRecord> = {};
    const attempt = (what: string, step: () => Promise<void>): Promise<unknown> =>
      step().catch((error: unknown) => errors.push(redact(`Could not ${what} ${record.name}: ${messageOf(error)}`)));
    const isStopped = record.status === 'cancelled' && options.signal?.aborted && archiveUnfinished?.();
    if (record.phase && !record.queue && (isStopped || (dir && !isGood(record.status)))) {
      await attempt('archive', async () => {
        change.archive = (await archiveLane(workspace, record)) ?? record.archive;
      });
    }
    if (dir) await attempt('save the artifacts of', () => saveArtifacts(workspace, dir, { ...record, ...change }));
    if (destination && record.status === 'passed' && record.kind === 'batch') {
      await attempt('publish', () =>
        network(async () => {
          if (!hasCommits(record))
            return workspace.tell('warning', `${record.name} is not pushed, since it has no commits left.`);
          if (record.pushed !== record.head) {
            if (!(await branchHead(workspace.repo.git, record.branch)))
              return workspace.tell(
                'warning',
                `${record.name} is not pushed, since ${record.branch} has been deleted.`,
              );
            await pushLane(workspace, destination, record);
          }
          change.pushed = record.head;
          if (pullRequests)
            change.pull_request =
              record.pull_request ??
              (await openPullRequest(workspace, destination, record, redact(record.spec?.prompt ?? '')));
        }),
      );
    }
    return change;
  };
  return { errors, saveAndPublish };
}
