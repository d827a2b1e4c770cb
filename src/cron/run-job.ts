/** Starts the jobs that are due, each as a session, and stores how each run went. */
import type { AgentFlags } from '../agent/flags.js';
import { messageOf } from '../base/errors.js';
import type { Home } from '../config/home.js';
import type { TreeChoice } from '../conversation/open-session.js';
import { RUN_MARKER } from '../process/leftovers.js';
import {
  allJobs,
  beginRun,
  endRun,
  type Job,
  type JobRunRow,
  lookUpJob,
  markLostRuns,
  placeRun,
  reschedule,
} from '../session/jobs.js';
import { keepSeen, ownerName } from '../session/owners.js';
import type { SessionStore } from '../session/store.js';
import { suggestTitle } from '../session/titles.js';
import type { TaskOptions, TaskResult } from '../task/task.js';
import { openWorkspace } from '../worktree/workspace.js';
import { enterJobTree, releaseJobTree } from './job-tree.js';
import { nextTime } from './schedule.js';

/** Stored as JSON in `jobs.settings`. What is not given comes from the config, as it is at each run. */
export type JobSettings = Omit<AgentFlags, 'apiKey'> &
  Omit<TreeChoice, 'name' | 'branch'> & { /** The chat that gets each result. */ deliver?: string };

export interface JobRun extends Partial<Omit<TaskResult, 'status'>> {
  id: number;
  job: string;
  /** Why its result could not go to its chat. */
  delivery_error?: string;
  /** That of its turn; or `running`; or `unknown` if its process died. */
  status: string;
  /** ISO 8601. */
  started_at: string;
  ended_at: string | null;
}

export function describeRun({ id, job, status, started_at, seen_at, result }: JobRunRow): JobRun {
  const times = {
    started_at: new Date(started_at).toISOString(),
    ended_at: status === 'running' || status === 'unknown' ? null : new Date(seen_at).toISOString(),
  };
  return { id, job, ...times, ...(JSON.parse(result ?? '{}') as object), status };
}

/** Unix milliseconds; infinity if no job is waiting. */
export function nextJobAt(store: SessionStore): number {
  return (
    store.get<{ at: number | null }>('SELECT min(next_at) AS at FROM jobs WHERE NOT paused')?.at ??
    Number.POSITIVE_INFINITY
  );
}

/** Times that were missed make one run. One that comes while the last run is still going is skipped. */
export async function startDueJobs(home: Home, store: SessionStore, signal?: AbortSignal): Promise<Promise<JobRun>[]> {
  if (nextJobAt(store) > Date.now()) return [];
  await markLostRuns(store);
  const owner = await ownerName();
  const begun = store.atomically(() =>
    allJobs(store).flatMap((job) => {
      if (job.paused || job.next_at === null || job.next_at > Date.now()) return [];
      const isOnce = job.schedule.startsWith('at ');
      const next_at = isOnce ? null : nextTime(job.schedule, job.timezone, Date.now(), job.created_at);
      reschedule(store, job.name, { paused: 0, next_at });
      const run = beginRun(store, job.name, owner);
      return run ? { job: { ...job, next_at }, run } : [];
    }),
  );
  return begun.map(({ job, run }) => runJob(home, store, job, run, { signal }));
}

export type JobListeners = Pick<TaskOptions, 'signal' | 'onEvent' | 'onNotice'>;

/** A failure is a result. */
export async function runJob(
  home: Home,
  store: SessionStore,
  job: Job,
  run: JobRunRow,
  listeners: JobListeners,
): Promise<JobRun> {
  const stopHeartbeat = keepSeen(store, 'job_runs', run.id);
  const result = await work(home, job, run, listeners).catch((error: unknown) => ({
    status: listeners.signal?.aborted ? 'interrupted' : 'failed',
    error: messageOf(error),
  }));
  stopHeartbeat();
  if ((lookUpJob(store, job.name)?.next_at ?? null) === null) await releaseJobTree(home, job);
  const { deliver }: JobSettings = JSON.parse(job.settings);
  const delivery =
    deliver && (await (await import('./deliver.js')).prepareDelivery(home, job, deliver, result).catch(messageOf));
  return store.atomically(() => {
    if (typeof delivery === 'function') delivery(store);
    const problem = typeof delivery === 'string' && { delivery_error: delivery };
    return describeRun(endRun(store, run.id, result.status, { ...result, ...problem }));
  });
}

async function work(home: Home, job: Job, run: JobRunRow, listeners: JobListeners): Promise<TaskResult> {
  const { withSession, workHere } = await import('../task/task.js');
  const { base, sparse, deliver: _, ...flags }: JobSettings = JSON.parse(job.settings);
  const common = { ...flags, ...listeners, home: home.root, profile: home.profile ?? undefined, prompt: job.prompt };
  const talk = (options: TaskOptions, marker?: string): Promise<TaskResult> =>
    withSession(options, { source: 'cron' }, (open) => {
      suggestTitle(
        open.context.store,
        open.session.id,
        `${job.name} ${new Date().toISOString().slice(0, 16)}Z`,
        'model',
      );
      placeRun(open.context.store, run.id, {
        session_id: open.session.id,
        tree: open.session.tree,
        path: open.session.dir,
      });
      const own = open.folder?.place.env;
      if (own && marker) own[RUN_MARKER] += `,${marker}`;
      return workHere(open, options);
    });
  if (job.tree === null) return talk({ ...common, repo: job.repo, worktree: true, base, sparse });

  const lane = await enterJobTree(await openWorkspace({ ...common, repo: job.repo }), job, job.tree, listeners.signal);
  // With this lane's marker, whatever the run leaves running is stopped when the lane ends.
  const result = await talk({ ...common, repo: lane.tree.path, worktree: false }, lane.marker).finally(() =>
    lane.end(true),
  );
  return { ...result, tree: lane.tree.name, path: lane.tree.path };
}
