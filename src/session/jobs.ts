/** Scheduled prompts and their runs. A run's record outlives its job. */
import { HermesError } from '../base/errors.js';
import { firstFew } from '../base/text.js';
import { markLost, type Owned } from './owners.js';
import type { Sql } from './sql.js';

export interface Job {
  name: string;
  prompt: string;
  schedule: string;
  timezone: string;
  repo: string;
  /** Without one, each run gets a fresh tree. */
  tree: string | null;
  /** JSON: the flags that it was added with. */
  settings: string;
  paused: 0 | 1;
  created_at: number;
  /** `null` once it has no run left. */
  next_at: number | null;
}

export interface JobRunRow extends Owned {
  job: string;
  status: string;
  started_at: number;
  seen_at: number;
  result: string | null;
}

export const allJobs = (sql: Sql): Job[] => sql.all('SELECT * FROM jobs ORDER BY created_at, name');

export const lookUpJob = (sql: Sql, name: string): Job | undefined =>
  sql.get('SELECT * FROM jobs WHERE name = ?', name);

export function findJob(sql: Sql, name: string): Job {
  const job = lookUpJob(sql, name);
  if (job) return job;
  const names = allJobs(sql).map((one) => one.name);
  throw new HermesError('not-found', `There is no job "${name}".`, {
    hint: names.length > 0 ? `The jobs: ${firstFew(names, 8)}.` : 'Add one with `hermes cron add`.',
  });
}

export function insertJob(sql: Sql, job: Job): void {
  const added = sql.run(
    `INSERT INTO jobs VALUES (@name, @prompt, @schedule, @timezone, @repo, @tree, @settings, @paused, @created_at, @next_at)
     ON CONFLICT DO NOTHING`,
    job,
  );
  if (!added)
    throw new HermesError('exists', `There is already a job "${job.name}".`, { hint: 'Choose another --name.' });
}

export function reschedule(sql: Sql, name: string, { paused, next_at }: Pick<Job, 'paused' | 'next_at'>): void {
  sql.run('UPDATE jobs SET paused = ?, next_at = ? WHERE name = ?', paused, next_at, name);
}

export function deleteJob(sql: Sql, name: string): void {
  sql.run('DELETE FROM jobs WHERE name = ?', name);
}

/** `undefined` while another run of the job is under way: the database allows only one. */
export function beginRun(sql: Sql, job: string, owner: string): JobRunRow | undefined {
  const text =
    'INSERT INTO job_runs (job, started_at, seen_at, owner) VALUES (?, ?, ?, ?) ON CONFLICT DO NOTHING RETURNING *';
  return sql.get(text, job, Date.now(), Date.now(), owner);
}

/** Where it works, for the case that it never ends. */
export function placeRun(sql: Sql, id: number, place: object): void {
  sql.run('UPDATE job_runs SET result = ? WHERE id = ?', JSON.stringify(place), id);
}

export function endRun(sql: Sql, id: number, status: string, result: object): JobRunRow {
  const text = 'UPDATE job_runs SET status = ?, seen_at = ?, result = ? WHERE id = ? RETURNING *';
  return sql.get(text, status, Date.now(), JSON.stringify(result), id) as JobRunRow;
}

/** Newest first. */
export function runsOf(sql: Sql, job: string, limit: number): JobRunRow[] {
  return sql.all('SELECT * FROM job_runs WHERE job = ? ORDER BY id DESC LIMIT ?', job, limit);
}

export async function markLostRuns(sql: Sql): Promise<void> {
  await markLost(sql, 'job_runs', sql.all<JobRunRow>("SELECT * FROM job_runs WHERE status = 'running'"));
}
