/** What the `hermes cron` commands do. */
import { extensionFlags } from '../agent/flags.js';
import { resolveModel } from '../agent/model-config.js';
import { HermesError } from '../base/errors.js';
import { exists, randomHex } from '../base/files.js';
import { loadEnvFile } from '../config/env-file.js';
import { type HomeOptions, resolveHome } from '../config/home.js';
import { findTarget, loadPlatforms } from '../config/platforms.js';
import { loadSettings } from '../config/settings.js';
import { pruneSessionsIfDue } from '../conversation/prune-sessions.js';
import { loadRedactor } from '../extension/secrets.js';
import { checkSkills, ownSkillsFolder } from '../extension/skills.js';
import { makeIdleTree } from '../lifecycle/idle-tree.js';
import {
  allJobs,
  beginRun,
  deleteJob,
  findJob,
  insertJob,
  type Job,
  markLostRuns,
  reschedule,
  runsOf,
} from '../session/jobs.js';
import { ownerName } from '../session/owners.js';
import type { SessionStore } from '../session/store.js';
import { withStore } from '../session/with-store.js';
import { givenBase } from '../worktree/base.js';
import { findTree } from '../worktree/find.js';
import { checkName } from '../worktree/names.js';
import { openWorkspace, type WorkspaceOptions } from '../worktree/workspace.js';
import { enterJobTree, releaseJobTree } from './job-tree.js';
import { describeRun, type JobListeners, type JobRun, type JobSettings, runJob, startDueJobs } from './run-job.js';
import { checkTimezone, nextTime, parseSchedule } from './schedule.js';
import { type SweepRound, sweepIfDue } from './sweeps.js';

export interface JobInfo extends Pick<Job, 'name' | 'prompt' | 'schedule' | 'timezone' | 'repo' | 'tree'> {
  paused: boolean;
  /** The chat that gets each result. */
  deliver: string | null;
  /** ISO 8601. `null` if it is paused or has no run left. */
  next_run_at: string | null;
  last_run: JobRun | null;
}

function describeJob(store: SessionStore, job: Job): JobInfo {
  const { name, prompt, schedule, timezone, repo, tree, paused, next_at } = job;
  const [last] = runsOf(store, name, 1);
  const next_run_at = paused || next_at === null ? null : new Date(next_at).toISOString();
  return {
    name,
    prompt,
    schedule,
    timezone,
    repo,
    tree,
    paused: paused === 1,
    deliver: (JSON.parse(job.settings) as JobSettings).deliver ?? null,
    next_run_at,
    last_run: last ? describeRun(last) : null,
  };
}

export interface NewJob extends WorkspaceOptions, JobSettings {
  schedule: string;
  prompt: string;
  name?: string;
  timezone?: string;
  /** The tree that every run works in. It is made now if it does not exist. */
  tree?: string;
}

export async function addJob(options: NewJob): Promise<JobInfo> {
  const { prompt, name = `job-${randomHex(6)}`, tree = null } = options;
  const { provider, model, baseUrl, api, reasoning, maxTurns, toolsets, yolo, acceptHooks, base, sparse } = options;
  if (!prompt.trim()) throw new HermesError('usage', 'The prompt is empty.');
  if (!/^[\p{L}\p{N}][\p{L}\p{M}\p{N}_.-]{0,39}$/u.test(name)) {
    throw new HermesError('usage', `"${name}" cannot name a job: use up to 40 letters, digits and _ . -`);
  }
  if (tree !== null) checkName(tree);
  const [now, timezone] = [Date.now(), checkTimezone(options.timezone)];
  const schedule = parseSchedule(options.schedule, timezone, now);
  const workspace = await openWorkspace(options);
  const variables = await loadEnvFile(workspace.home);
  const { apiKey } = resolveModel(options, workspace.settings, variables);
  const redact = await loadRedactor(workspace, { dirs: [workspace.repo.root], also: [apiKey] });
  if (redact(prompt) !== prompt || baseUrl?.includes('?')) {
    throw new HermesError(
      'usage',
      'A job is stored, so its prompt and URL may hold no secret and no query. Nothing was added.',
    );
  }
  if (options.deliver !== undefined) findTarget(await loadPlatforms(workspace.home), options.deliver);
  if (base !== undefined) await givenBase(workspace.repo, base);
  await checkSkills({ ...workspace, projects: [workspace.repo.root] }, options.skills);
  const settings: JobSettings = {
    ...extensionFlags(options),
    provider,
    api,
    model,
    baseUrl,
    reasoning,
    maxTurns,
    toolsets,
    yolo,
    acceptHooks,
    base,
    sparse,
    deliver: options.deliver,
  };
  const job: Job = {
    ...{ name, prompt, schedule, timezone, tree, repo: workspace.repo.root, settings: JSON.stringify(settings) },
    ...{ paused: 0, created_at: now, next_at: nextTime(schedule, timezone, now, now) },
  };
  return withStore(options, async (store) => {
    // Paused until its tree is there.
    insertJob(store, { ...job, paused: 1 });
    try {
      if (tree !== null && !(await findTree(workspace.repo, tree).catch(() => undefined)))
        await makeIdleTree(workspace, { ...options, name: tree });
      if (tree !== null) await (await enterJobTree(workspace, job, tree)).end(true);
    } catch (error) {
      deleteJob(store, name);
      throw error;
    }
    reschedule(store, name, job);
    return describeJob(store, job);
  });
}

export function listJobs(options: HomeOptions): Promise<JobInfo[]> {
  return withStore(options, async (store) => {
    await markLostRuns(store);
    return allJobs(store).map((job) => describeJob(store, job));
  });
}

/** Times that pass while it is paused are not made up for, unless that was its only one. */
export function pauseJob(name: string, paused: boolean, options: HomeOptions): Promise<JobInfo> {
  return withStore(options, (store) =>
    store.atomically(() => {
      const { schedule, timezone, created_at, next_at, paused: was } = findJob(store, name);
      const next = was && !paused ? (nextTime(schedule, timezone, Date.now(), created_at) ?? next_at) : next_at;
      reschedule(store, name, { paused: paused ? 1 : 0, next_at: next });
      return describeJob(store, findJob(store, name));
    }),
  );
}

/** Its results and its tree stay, and a run that is under way goes on. */
export function removeJob(name: string, options: HomeOptions): Promise<JobInfo> {
  return withStore(options, async (store) => {
    const job = findJob(store, name);
    await releaseJobTree(resolveHome(options), job);
    deleteJob(store, name);
    return describeJob(store, job);
  });
}

/** Here and now, whatever its schedule. */
export function runJobNow(name: string, options: HomeOptions & JobListeners): Promise<JobRun> {
  const { signal, onEvent, onNotice } = options;
  return withStore(options, async (store) => {
    const job = findJob(store, name);
    await markLostRuns(store);
    const run = beginRun(store, name, await ownerName());
    if (!run) throw new HermesError('busy', `The job ${name} is running already.`);
    return runJob(resolveHome(options), store, job, run, { signal, onEvent, onNotice });
  });
}

/** Newest first. */
export function listRuns(name: string, options: HomeOptions & { limit?: number }): Promise<JobRun[]> {
  return withStore(options, async (store) => {
    await markLostRuns(store);
    const runs = runsOf(store, name, options.limit ?? 20);
    if (runs.length === 0) findJob(store, name);
    return runs.map(describeRun);
  });
}

export interface Tick {
  /** `null` if it was not due. */
  sweep: SweepRound | null;
  runs: JobRun[];
}

/** One pass of what the gateway does by itself. */
export async function tickOnce(
  options: Omit<WorkspaceOptions, 'repo'> & { only?: 'sweep' | 'jobs'; signal?: AbortSignal },
): Promise<Tick> {
  const { only, signal, onNotice } = options;
  const home = resolveHome(options);
  const settings = await loadSettings(home, (message) => onNotice?.({ level: 'warning', message }));
  return withStore(options, async (store) => {
    const running = Promise.all(only === 'sweep' ? [] : await startDueJobs(home, store, signal));
    try {
      const sweep = only === 'jobs' ? undefined : await sweepIfDue(store, { home, settings, onNotice, signal });
      if (sweep) await pruneSessionsIfDue(store, settings, (level, message) => onNotice?.({ level, message }));
      if (sweep && exists(ownSkillsFolder(home)))
        for (const { name } of (await (await import('../extension/own-skills.js')).curateSkills(home, settings))
          .archived)
          onNotice?.({ level: 'info', message: `Archived the skill ${name}, which had long been unused.` });
      return { sweep: sweep ?? null, runs: await running };
    } finally {
      await running;
    }
  });
}
