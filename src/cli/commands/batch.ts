import fs from 'node:fs';
import path from 'node:path';
import { isOn } from '../../agent/flags.js';
import { HermesError, messageOf } from '../../base/errors.js';
import { asJUnit, asMarkdown, type RunReport } from '../../batch/report.js';
import { complain, isRich, printJson, say, showLive } from '../../print/output.js';
import { describeLanding } from '../../print/reports.js';
import { printRunReport } from '../../print/run-report.js';
import type { RunLanesOptions } from '../../run/options.js';
import { landingFlags, launchLanes, type RunHooks } from '../../run/run-lanes.js';
import type { Workspace } from '../../worktree/workspace.js';
import { askToRun, canAsk } from '../ask.js';
import { startRefill, startSweep } from '../background.js';
import { type CommonFlags, workspaceOptions } from '../flags.js';
import { Interrupted, watchInterrupts } from '../interrupt.js';
import { readPromptFile } from '../prompt-file.js';
import { remedyFor } from '../remedies.js';

interface BatchFlags
  extends CommonFlags,
    Pick<
      RunLanesOptions,
      | 'jobs'
      | 'base'
      | 'provider'
      | 'baseUrl'
      | 'api'
      | 'totalCost'
      | 'apiKey'
      | 'yolo'
      | 'ask'
      | 'resume'
      | 'retryFailed'
      | 'shard'
      | 'totalTokens'
      | 'totalTime'
      | 'push'
      | 'artifacts'
      | 'detach'
    > {
  prompt?: string | string[];
  format?: 'yaml' | 'jsonl' | 'lines';
  agent?: string;
  model?: string;
  reasoning?: string;
  maxTurns?: number;
  toolsets?: string;
  skills?: string[];
  check?: string[];
  retries?: number;
  attempts?: number;
  timeout?: string;
  maxTokens?: number;
  maxCost?: number;
  sparse?: string[];
  pr?: boolean;
  junit?: string;
  summary?: string;
}

export async function runBatch(file: string | undefined, flags: BatchFlags): Promise<void> {
  const { agent, model, reasoning, toolsets, check, retries, attempts, timeout, sparse } = flags;
  const defaults = {
    agent,
    model,
    reasoning,
    toolsets,
    skills: flags.skills,
    check,
    retries,
    attempts,
    timeout,
    sparse,
    max_turns: flags.maxTurns,
    max_tokens: flags.maxTokens,
    max_cost: flags.maxCost,
  };
  const source =
    file === undefined
      ? undefined
      : { name: file === '-' ? 'stdin' : file, text: await readPromptFile(file, 'the lanes'), format: flags.format };
  const summary = flags.summary ?? (process.env.GITHUB_STEP_SUMMARY || undefined);
  for (const one of [flags.junit, summary]) if (one) checkWritable(one);

  const { signal } = watchInterrupts();
  let terminated = false;
  process.prependListener('SIGTERM', () => {
    terminated = true;
  });
  let isByHand = false;
  process.prependListener('SIGINT', () => {
    isByHand = true;
  });
  const isLive = isRich(process.stderr) && !flags.detach;
  const finished = new AbortController();
  let watching: Promise<void> | undefined;
  let asking = false;
  let remedy: string | undefined;
  let planned: Workspace | undefined;
  const onPlanned: RunHooks['onPlanned'] = async (workspace, names) => {
    // Nothing of ours may outlive a job in CI.
    planned = process.env.CI ? undefined : workspace;
    if (planned) await startSweep(planned);
    if (!isLive) return;
    const { drawLanes, watchLanes } = await import('../../print/lane-view.js');
    const show = async (...seen: Tail<Parameters<typeof drawLanes>>): Promise<void> =>
      asking ? undefined : drawLanes(process.stderr, ...seen);
    watching = watchLanes(workspace, { names: new Set(names), signal: finished.signal, show }).catch((error: unknown) =>
      complain('warning', messageOf(error)),
    );
  };
  const approve: RunLanesOptions['approve'] = async (request, stop) => {
    asking = true;
    return askToRun(request, stop).finally(() => {
      asking = false;
    });
  };
  const options: RunLanesOptions = {
    ...flags,
    ...workspaceOptions(flags, signal),
    ...{
      defaults,
      signal,
      file: source,
      lanes: flags.prompt === undefined ? undefined : [flags.prompt].flat(),
      pullRequests: flags.pr,
    },
    resume: Boolean(flags.resume || flags.retryFailed),
    yolo: flags.yolo ?? (flags.resume || flags.retryFailed ? undefined : isOn('HERMES_YOLO_MODE')),
    approve: canAsk() && !process.env.CI ? approve : undefined,
    archiveUnfinished: () => terminated,
    shouldDetach: () => !isByHand,
    onLanding: (landing) => isLive || say(describeLanding(landing)),
    onLane({ name, state, reason }) {
      // On a full disk the reason may reach no record.
      if (reason) remedy ??= remedyFor(reason, `hermes run --retry-failed${landingFlags(options) ?? ''}`);
      if (!isLive) say(`[${name}] ${state}${reason ? `: ${reason}` : ''}`);
    },
  };
  const report = await launchLanes(options, { onPlanned }).finally(async () => {
    finished.abort();
    await watching;
    showLive(process.stderr, []);
  });
  // The lanes may have taken the spares.
  if (planned) await startRefill(planned);

  if (flags.junit) save(report, flags.junit, () => fs.writeFileSync(flags.junit ?? '', asJUnit(report)));
  if (summary) save(report, summary, () => fs.appendFileSync(summary, asMarkdown(report)));
  const copy = flags.artifacts && path.join(flags.artifacts, 'report.json');
  if (copy) save(report, copy, () => fs.writeFileSync(copy, `${JSON.stringify(report, null, 2)}\n`));
  for (const error of report.errors) complain('error', error);
  if (flags.json) printJson(report);
  else await printRunReport(report, options.resume ? undefined : performance.now());
  if (report.lanes.some(({ status }) => status === 'cancelled'))
    say(
      `Their work is kept${report.lanes.some(({ worker }) => worker) ? '' : ' in this repository'}. Continue with \`hermes run --resume${landingFlags(options) ?? ''}\`.`,
    );
  if (report.lanes.some(({ status }) => status === 'running'))
    say('They go on without this process. See `hermes status`, or come back with `hermes run --resume`.');
  if (remedy) say(remedy);
  if (signal.aborted) throw new Interrupted();
  if (!report.ok) process.exitCode = 1;
}

type Tail<T> = T extends [unknown, ...infer Rest] ? Rest : never;

/** So that a mistyped path is found before the work, not after it. */
function checkWritable(file: string): void {
  try {
    fs.mkdirSync(path.dirname(file), { recursive: true });
    const stats = fs.statSync(file, { throwIfNoEntry: false });
    if (stats?.isDirectory()) throw new Error('it is a folder');
    fs.accessSync(stats ? file : path.dirname(file), fs.constants.W_OK);
  } catch (cause) {
    throw new HermesError('failed', `Cannot write ${file}: ${messageOf(cause)}. Nothing was started.`, { cause });
  }
}

function save(report: RunReport, file: string, write: () => void): void {
  try {
    write();
  } catch (error) {
    report.errors.push(`Could not write ${file}: ${messageOf(error)}`);
    report.ok = false;
  }
}
