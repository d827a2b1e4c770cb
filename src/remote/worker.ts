/** `hermes worker`: serves the lanes that are queued for this clone's remote. */

import { setMaxListeners } from 'node:events';
import os from 'node:os';
import { setTimeout as sleep } from 'node:timers/promises';
import { Worker } from 'bullmq';
import type { AgentFlags } from '../agent/flags.js';
import { HermesError, messageOf } from '../base/errors.js';
import { pause } from '../base/pause.js';
import { HOUR_MS, parseDuration } from '../base/text.js';
import { remoteTips } from '../git/remote.js';
import { redactor } from '../process/secrets.js';
import { checkShell } from '../sandbox/shell.js';
import { sweepUnattended } from '../sweep/background.js';
import { openWorkspace, type WorkspaceOptions } from '../worktree/workspace.js';
import { addressOf } from './address.js';
import { runAttemptJob } from './attempt-job.js';
import { PRESENCE_MS, QueueConnection } from './connection.js';
import { reclaimTrees } from './reclaim.js';
import { afterResult, runSmallJob } from './result-job.js';
import type { WorkerContext } from './worker-context.js';

export interface WorkerOptions extends WorkspaceOptions, AgentFlags {
  queue: string;
  queueName?: string;
  jobs?: number;
  allowCommands?: boolean;
  /** How long it may be silent before its lanes go to another worker. */
  lease?: string;
  /** Finish the running lanes, take no more, and return. */
  drain: AbortSignal;
  /** Also give the running lanes back. */
  abandon: AbortSignal;
  onReady(facts: { name: string; url: string; queue: string; remote: string; jobs: number }): void;
  say(message: string): void;
}

const SMALL_JOBS = 4;
/** A lane that takes this many workers down with it is failed. */
const MOST_STALLS = 10;
const RECLAIM_MS = 2000;
const FLUSH_MS = 30_000;
const SILENCE_MS = 3000;

/** Until `signal` aborts. One that fails is tried again at the next turn. */
async function repeat(
  ms: number,
  signal: AbortSignal,
  work: () => Promise<unknown>,
  onError: (error: unknown) => void,
): Promise<void> {
  do await work().catch(onError);
  while (await pause(ms, signal));
}

export async function runWorker(options: WorkerOptions): Promise<void> {
  const { jobs = 4, lease = '30s', allowCommands = false, drain, abandon } = options;
  const leaseMs = parseDuration(lease) ?? 0;
  if (leaseMs < 1000 || leaseMs > HOUR_MS)
    throw new HermesError('usage', `The lease must be a time from 1s to 1h, not "${lease}".`);
  const workspace = await openWorkspace(options);
  const address = await addressOf(workspace, options.queueName);
  await Promise.all([checkShell(workspace), remoteTips(workspace.repo.git, address.remote)]);
  const connection = await QueueConnection.open(address, true);
  setMaxListeners(0, abandon);
  const redact = redactor([address.password ?? '']);
  const context: WorkerContext = {
    workspace,
    connection,
    name: `${os.hostname()}-${process.pid}`,
    flags: options,
    allowCommands,
    leaseMs,
    abandon,
    say: (message) => options.say(redact(message)),
  };
  let lastWarning = '';
  const warn = (error: unknown): void => {
    const isCut = !connection.isUp || /\b(EPIPE|ECONNRESET|ECONNREFUSED)\b/.test(messageOf(error));
    const message = isCut ? `The queue at ${address.url} does not answer. Trying again.` : messageOf(error);
    // A lease that was lost is told of by its lane.
    if (message !== lastWarning && !/renew lock|Missing lock|Lock mismatch/i.test(message))
      workspace.tell('warning', redact(message));
    lastWarning = message;
  };
  try {
    if (/aof_enabled:0/.test(await connection.redis.info('persistence').catch(() => '')))
      workspace.tell('warning', 'The server has appendonly off, so its restart would lose lanes.');
    await connection.announce(context.name);
    options.onReady({ name: context.name, url: address.url, queue: address.name, remote: address.remote, jobs });
    await serve(context, jobs, drain, warn);
  } finally {
    connection.close();
  }
}

async function serve(
  context: WorkerContext,
  concurrency: number,
  drain: AbortSignal,
  warn: (error: unknown) => void,
): Promise<void> {
  const { connection, workspace, leaseMs, abandon } = context;
  const common = {
    connection: connection.redis,
    name: context.name,
    lockDuration: leaseMs,
    stalledInterval: leaseMs / 2,
    runRetryDelay: 500,
  };
  const running = new Set<Promise<unknown>>();
  const counted = <T>(work: Promise<T>): Promise<T> => {
    const settled: Promise<unknown> = work.catch(() => {}).then(() => running.delete(settled));
    running.add(settled);
    return work;
  };
  const lanes = new Worker(connection.lanes.name, (job) => counted(runAttemptJob(context, job)), {
    ...common,
    concurrency,
    maxStalledCount: MOST_STALLS,
  });
  const results = new Worker(connection.results.name, (job) => runSmallJob(context, job), {
    ...common,
    concurrency: SMALL_JOBS,
    maxStalledCount: 100 * MOST_STALLS,
  });
  for (const worker of [lanes, results])
    worker
      .on('error', warn)
      .on('failed', (job, error) => context.say(`[${job?.data?.name ?? job?.id}] not done: ${error.message}`));
  results.on('completed', (job, value) => void afterResult(context, job, value).catch(warn));

  let mayHaveTrees = true;
  lanes.on('active', () => {
    mayHaveTrees = true;
  });
  const reclaim = async (): Promise<void> => {
    if (!mayHaveTrees || !connection.isUp) return;
    mayHaveTrees = running.size > 0;
    const isUnfinished = await reclaimTrees(context).catch((error: unknown) => {
      warn(error);
      return true;
    });
    mayHaveTrees ||= isUnfinished;
  };
  const [closing, gone] = [new AbortController(), new AbortController()];
  void repeat(PRESENCE_MS / 3, gone.signal, () => connection.announce(context.name), warn);
  const sweep = (): Promise<unknown> =>
    sweepUnattended(workspace, true, closing.signal).catch((error: unknown) => closing.signal.aborted || warn(error));
  const chores = [repeat(RECLAIM_MS, closing.signal, reclaim, warn), repeat(HOUR_MS, closing.signal, sweep, warn)];

  while (await pause(HOUR_MS, drain));
  context.say(
    `Taking no more lanes${running.size > 0 ? `, and finishing ${running.size}. A second signal gives them back` : ''}.`,
  );
  const leave = async (): Promise<void> => {
    await lanes.close();
    // The last worker to go must still push the branches of the lanes that it has just finished.
    for (
      const deadline = Date.now() + FLUSH_MS;
      Date.now() < deadline && (await connection.results.getJobCountByTypes('waiting', 'active')) > 0;
    )
      await sleep(100);
    await results.close();
    closing.abort();
    await Promise.all(chores);
    await reclaimTrees(context).catch(warn);
    gone.abort();
    await connection.withdraw(context.name);
  };
  // All of that waits for the server. With nothing running, or nothing wanted, one that is silent is not waited for.
  const giveUp = async (): Promise<void> => {
    while (await pause(200, gone.signal))
      if ((abandon.aborted || running.size === 0) && !(await connection.answersWithin(SILENCE_MS))) return;
  };
  await Promise.race([leave().catch(warn), giveUp()]);
  for (const one of [closing, gone]) one.abort();
}
