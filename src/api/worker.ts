/** `hermes worker`: serves the lanes that are queued for this clone's remote. */
import { setMaxListeners } from 'node:events';
import os from 'node:os';
import { setTimeout as sleep } from 'node:timers/promises';
import { Worker } from 'bullmq';
import { HermesError, messageOf } from '../base/errors.js';
import { pause } from '../base/pause.js';
import { HOUR_MS, parseDuration } from '../base/text.js';
import { remoteTips } from '../git/remote.js';
import type { AgentFlags } from '../lane/frozen.js';
import { addressOf } from '../lane/remote/address.js';
import { runAttemptJob } from '../lane/remote/attempt-job.js';
import { Line, PRESENCE_MS } from '../lane/remote/line.js';
import type { Post } from '../lane/remote/post.js';
import { reclaimTrees } from '../lane/remote/reclaim.js';
import { afterResult, runSmallJob } from '../lane/remote/result-job.js';
import { checkSandbox } from '../lane/sandbox.js';
import { redactor } from '../process/secrets.js';
import { sweepUnattended } from '../sweep/background.js';
import { openWorkspace, type WorkspaceOptions } from '../worktree/workspace.js';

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
  await Promise.all([checkSandbox(workspace.settings), remoteTips(workspace.repo.git, address.remote)]);
  const line = await Line.open(address, true);
  setMaxListeners(0, abandon);
  const redact = redactor([address.password ?? '']);
  const post: Post = {
    workspace,
    line,
    name: `${os.hostname()}-${process.pid}`,
    flags: options,
    allowCommands,
    leaseMs,
    abandon,
    say: (message) => options.say(redact(message)),
  };
  let lastWarning = '';
  const warn = (error: unknown): void => {
    const isCut = !line.isUp || /\b(EPIPE|ECONNRESET|ECONNREFUSED)\b/.test(messageOf(error));
    const message = isCut ? `The queue at ${address.url} does not answer. Trying again.` : messageOf(error);
    // A lease that was lost is told of by its lane.
    if (message !== lastWarning && !/renew lock|Missing lock|Lock mismatch/i.test(message))
      workspace.tell('warning', redact(message));
    lastWarning = message;
  };
  try {
    if (/aof_enabled:0/.test(await line.redis.info('persistence').catch(() => '')))
      workspace.tell('warning', 'The server has appendonly off, so its restart would lose lanes.');
    await line.announce(post.name);
    options.onReady({ name: post.name, url: address.url, queue: address.name, remote: address.remote, jobs });
    await serve(post, jobs, drain, warn);
  } finally {
    line.close();
  }
}

async function serve(
  post: Post,
  concurrency: number,
  drain: AbortSignal,
  warn: (error: unknown) => void,
): Promise<void> {
  const { line, workspace, leaseMs, abandon } = post;
  const common = {
    connection: line.redis,
    name: post.name,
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
  const lanes = new Worker(line.lanes.name, (job) => counted(runAttemptJob(post, job)), {
    ...common,
    concurrency,
    maxStalledCount: MOST_STALLS,
  });
  const results = new Worker(line.results.name, (job) => runSmallJob(post, job), {
    ...common,
    concurrency: SMALL_JOBS,
    maxStalledCount: 100 * MOST_STALLS,
  });
  for (const worker of [lanes, results])
    worker
      .on('error', warn)
      .on('failed', (job, error) => post.say(`[${job?.data?.name ?? job?.id}] not done: ${error.message}`));
  results.on('completed', (job, value) => void afterResult(post, job, value).catch(warn));

  let mayHaveTrees = true;
  lanes.on('active', () => {
    mayHaveTrees = true;
  });
  const reclaim = async (): Promise<void> => {
    if (!mayHaveTrees || !line.isUp) return;
    mayHaveTrees = running.size > 0;
    const isUnfinished = await reclaimTrees(post).catch((error: unknown) => {
      warn(error);
      return true;
    });
    mayHaveTrees ||= isUnfinished;
  };
  const [closing, gone] = [new AbortController(), new AbortController()];
  void repeat(PRESENCE_MS / 3, gone.signal, () => line.announce(post.name), warn);
  const sweep = (): Promise<unknown> =>
    sweepUnattended(workspace, true, closing.signal).catch((error: unknown) => closing.signal.aborted || warn(error));
  const chores = [repeat(RECLAIM_MS, closing.signal, reclaim, warn), repeat(HOUR_MS, closing.signal, sweep, warn)];

  while (await pause(HOUR_MS, drain));
  post.say(
    `Taking no more lanes${running.size > 0 ? `, and finishing ${running.size}. A second signal gives them back` : ''}.`,
  );
  const leave = async (): Promise<void> => {
    await lanes.close();
    // The last worker to go must still push the branches of the lanes that it has just finished.
    for (
      const deadline = Date.now() + FLUSH_MS;
      Date.now() < deadline && (await line.results.getJobCountByTypes('waiting', 'active')) > 0;
    )
      await sleep(100);
    await results.close();
    closing.abort();
    await Promise.all(chores);
    await reclaimTrees(post).catch(warn);
    gone.abort();
    await line.withdraw(post.name);
  };
  // All of that waits for the server. With nothing running, or nothing wanted, one that is silent is not waited for.
  const giveUp = async (): Promise<void> => {
    while (await pause(200, gone.signal))
      if ((abandon.aborted || running.size === 0) && !(await line.answersWithin(SILENCE_MS))) return;
  };
  await Promise.race([leave().catch(warn), giveUp()]);
  for (const one of [closing, gone]) one.abort();
}
