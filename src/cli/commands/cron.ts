import { agentProgress } from '../../agent/progress.js';
import { parseToolsets } from '../../agent/toolsets.js';
import { duration } from '../../base/text.js';
import { resolveHome } from '../../config/home.js';
import * as api from '../../cron/manage.js';
import type { JobRun, JobSettings } from '../../cron/run-job.js';
import { wakeGateway } from '../../gateway/control.js';
import { complain, print, printJson, printLines, printValue, say, writeError } from '../../print/output.js';
import { renderTable } from '../../print/table.js';
import { type CommonFlags, workspaceOptions } from '../flags.js';
import { Interrupted, watchInterrupts } from '../interrupt.js';
import { summarizeSweep, sweepErrors } from '../sweep-summary.js';
import { thisProgram } from '../this-program.js';

const firstLine = (text = ''): string => text.trim().replace(/(?<=^.{80}|^[^\n]*(?=\n)).+/su, '…');

function nextRun({ paused, next_run_at }: api.JobInfo): string {
  if (next_run_at === null) return paused ? 'paused' : 'finished';
  const wait = Date.parse(next_run_at) - Date.now();
  return wait > 0 ? `in ${duration(wait)}` : 'due';
}

async function announce(flags: CommonFlags, job: api.JobInfo, text: string): Promise<void> {
  const running = await wakeGateway(resolveHome(flags), thisProgram().version);
  if (flags.json) printJson(job);
  else print(text);
  if (!running && job.next_run_at)
    say('No gateway is running. Start one with `hermes gateway start`, or run `hermes cron tick` from a crontab.');
}

interface AddFlags extends CommonFlags, Omit<JobSettings, 'toolsets'> {
  toolsets?: string;
  tz?: string;
}

export async function add(schedule: string, prompt: string, flags: AddFlags): Promise<void> {
  const toolsets = flags.toolsets === undefined ? undefined : parseToolsets(flags.toolsets);
  const job = await api.addJob({
    ...flags,
    ...workspaceOptions(flags),
    schedule,
    prompt,
    toolsets,
    timezone: flags.tz,
  });
  const local = new Date(job.next_run_at ?? 0).toLocaleString('sv', { timeZone: job.timezone });
  await announce(flags, job, `Added ${job.name}. It first runs ${nextRun(job)}, at ${local} (${job.timezone}).`);
}

export async function list(flags: CommonFlags): Promise<void> {
  const jobs = await api.listJobs(flags);
  if (flags.json) return printJson({ jobs });
  if (jobs.length === 0) return print('No jobs. Add one with `hermes cron add`.');
  const columns = ['JOB', 'SCHEDULE', 'NEXT', 'LAST', 'TREE', 'PROMPT'].map((title) => ({ title }));
  const rows = jobs.map((job) => [
    job.name,
    job.schedule,
    nextRun(job),
    job.last_run?.status ?? '',
    job.tree ?? '(fresh)',
    firstLine(job.prompt),
  ]);
  printLines(await renderTable(columns, rows));
}

export async function pause(name: string, paused: boolean, flags: CommonFlags): Promise<void> {
  const job = await api.pauseJob(name, paused, flags);
  await announce(flags, job, paused ? `Paused ${job.name}.` : `Resumed ${job.name}. Its next run: ${nextRun(job)}.`);
}

export async function remove(name: string, flags: CommonFlags): Promise<void> {
  const job = await api.removeJob(name, flags);
  if (flags.json) printJson(job);
  else print(`Removed ${job.name}.${job.tree ? ` Its tree ${job.tree} stays, and is no longer held.` : ''}`);
}

export async function run(name: string, flags: CommonFlags): Promise<void> {
  const { signal } = watchInterrupts();
  const onEvent = agentProgress({ verbose: false, write: writeError });
  const result = await api.runJobNow(name, { ...workspaceOptions(flags), signal, onEvent });
  if (flags.json) printJson(result);
  else if (result.answer) printValue(result.answer);
  if (result.status === 'interrupted') throw new Interrupted();
  if (result.delivery_error) complain('warning', `Not delivered: ${result.delivery_error}`);
  if (result.error) complain('error', result.error);
  if (result.status !== 'done') process.exitCode = 1;
}

const outcome = (run: JobRun): string =>
  firstLine(run.error ?? (run.delivery_error ? `Not delivered: ${run.delivery_error}` : run.answer));

export async function runs(name: string, flags: CommonFlags & { limit?: number }): Promise<void> {
  const all = await api.listRuns(name, flags);
  if (flags.json) return printJson({ runs: all });
  if (all.length === 0) return print(`${name} has not run yet.`);
  const columns = [
    { title: 'AGO', right: true },
    ...['STATUS', 'SESSION', 'WORK', 'RESULT'].map((title) => ({ title })),
  ];
  const rows = all.map((run) => {
    const work = run.cleanup?.removed ? '' : (run.tree ?? '');
    return [duration(Date.now() - Date.parse(run.started_at)), run.status, run.session_id ?? '', work, outcome(run)];
  });
  printLines(await renderTable(columns, rows));
}

/** With nothing due it prints nothing, so that a crontab sends no mail. */
export async function tick(flags: CommonFlags & { only?: 'sweep' | 'jobs' }): Promise<void> {
  const { signal } = watchInterrupts();
  const { profile, onNotice } = workspaceOptions(flags);
  const { sweep, runs } = await api.tickOnce({ profile, onNotice, only: flags.only, signal });
  const failed = runs.filter(({ status }) => status !== 'done');
  const errors = [
    ...(sweep ? sweepErrors(sweep) : []),
    ...failed.map((run) => `The job ${run.job}: ${run.status}. ${outcome(run)}`),
  ];
  for (const error of errors) complain('error', error);
  if (errors.length > 0) process.exitCode = 1;
  if (flags.json) printJson({ sweep, runs });
  else
    print(
      ...(sweep ? [`Swept ${summarizeSweep(sweep)}.`] : []),
      ...runs.map((run) => `Ran ${run.job}: ${run.status}.`),
    );
  signal.throwIfAborted();
}
