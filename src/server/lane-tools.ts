/** What `hermes mcp serve` offers. No argument can discard work, push, skip an approval or accept a repository's commands. */

import path from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import * as z from 'zod/mini';
import { dangerOf } from '../agent/guard/danger.js';
import { OutputBuffer } from '../agent/tools/clip.js';
import { described } from '../agent/tools/tool.js';
import { listArchives, restoreTree } from '../api/archives.js';
import { diffLane, findLaneConflicts, listLanes, readLaneLog, stopLane } from '../api/lanes.js';
import { createTree, removeTree } from '../api/trees.js';
import { HermesError } from '../base/errors.js';
import { randomHex } from '../base/files.js';
import type { RunReport } from '../batch/report.js';
import { loadRedactor } from '../extension/secrets.js';
import { mainFolder } from '../git/repository.js';
import { landLanes } from '../land/land.js';
import { findLane, readOverview } from '../lane/overview.js';
import { isBusy } from '../lane/record.js';
import { describeLane } from '../lane/status.js';
import { childEnvironment } from '../process/environment.js';
import { launchLanes, type RunLanesOptions } from '../run/run-lanes.js';
import { openWorkspace } from '../worktree/workspace.js';

export interface LaneTool {
  name: string;
  description: string;
  schema: z.ZodMiniObject;
  isReadOnly: boolean;
  run(args: never, cancelled: AbortSignal): Promise<object | string>;
}

/** `signal` stops every lane, keeping its work. */
export type Serving = RunLanesOptions & { signal: AbortSignal };

const MOST_RUNNING = 16;
/** Most clients give up on a call after a minute. */
const WAIT_SECONDS = 50;

const name = z.string().check(z.minLength(1));
const check = described(
  z.optional(z.array(z.string().check(z.regex(/\S/))).check(z.minLength(1))),
  "Shell commands that must pass. Landing also runs the repository's check.",
);
const wait_seconds = described(
  z.optional(z.number().check(z.gte(0), z.lte(3600))),
  `How long to wait for it: ${WAIT_SECONDS} by default.`,
);

function tool<T extends z.core.$ZodLooseShape>(
  title: string,
  description: string,
  shape: T,
  run: (args: z.output<z.ZodMiniObject<T>>, cancelled: AbortSignal) => Promise<object | string>,
): LaneTool {
  return {
    name: title,
    description,
    schema: z.strictObject(shape),
    run,
    isReadOnly: /^(list|find|wait|lane)_/.test(title),
  };
}

export function laneTools(options: Serving): { tools: LaneTool[]; settled(): Promise<unknown> } {
  const running = new Map<string, Promise<RunReport>>();

  /** Nobody is there to approve one. */
  async function refuseDanger(commands: readonly string[] = []): Promise<void> {
    const dir = path.join((await openWorkspace(options)).repo.treesDir, 'lane');
    for (const command of options.yolo ? [] : commands) {
      const reason = dangerOf(command, { dir, cwd: dir, env: childEnvironment(), startedAt: Date.now() });
      if (reason) throw new HermesError('usage', `Refused the check: ${reason}. Nothing was run.`);
    }
  }

  async function waitFor(lane: string, seconds: number, cancelled: AbortSignal): Promise<object> {
    const workspace = await openWorkspace(options);
    for (const deadline = Date.now() + 1000 * seconds; ; ) {
      const found = findLane(await readOverview(workspace), lane);
      const info = describeLane(found);
      const isOver = Date.now() >= deadline || cancelled.aborted;
      if (isOver || !isBusy(info.state)) return { ...info, answer: found.record?.answer ?? null };
      await Promise.race([sleep(Math.min(500, deadline - Date.now())), ...[running.get(lane) ?? []].flat()]);
    }
  }

  async function textOf(read: (write: (text: string) => void) => Promise<void>): Promise<string> {
    const buffer = new OutputBuffer();
    await read((text) => buffer.add(text));
    const workspace = await openWorkspace(options);
    return (
      buffer.text(await loadRedactor(workspace, { dirs: [mainFolder(workspace.repo)], also: [options.apiKey] })) ||
      'There is nothing.'
    );
  }

  const tools = [
    tool(
      'create_lane',
      'Makes a git worktree on a new branch, and returns its path. Work and commit in it yourself, or hand it to run_lane.',
      {
        name: z.optional(name),
        base: described(z.optional(name), "What it starts from. The default is the remote's trunk."),
      },
      (args) => createTree({ ...options, ...args }),
    ),
    tool(
      'run_lane',
      'Has an agent do a task in a lane: a new one, or the idle one of that name. Its work is committed and checked. If the lane is still working when this returns, use wait_lane.',
      {
        prompt: z.string(),
        name: z.optional(name),
        check,
        wait_seconds,
        base: described(z.optional(name), 'For a new lane.'),
        timeout: described(z.optional(name), 'Such as 20m.'),
        agent: described(
          z.optional(name),
          'hermes, the default, or another that is installed, such as claude or codex.',
        ),
      },
      async ({ wait_seconds = WAIT_SECONDS, base, name = `hermes-${randomHex(8)}`, ...lane }, cancelled) => {
        await refuseDanger(lane.check);
        if (running.has(name)) throw new HermesError('busy', `The lane ${name} is still running.`);
        if (running.size >= MOST_RUNNING)
          throw new HermesError('busy', `${MOST_RUNNING} lanes are running. Wait for one to end.`);
        await new Promise<unknown>((resolve, reject) => {
          const run = launchLanes(
            { ...options, base, lanes: [{ ...lane, name }] },
            { adopt: true, onPlanned: resolve },
          );
          running.set(name, run);
          run.finally(() => running.delete(name)).then(resolve, reject);
        });
        return waitFor(name, wait_seconds, cancelled);
      },
    ),
    tool('wait_lane', 'Waits for a lane to end, and tells how it stands.', { name, wait_seconds }, (args, cancelled) =>
      waitFor(args.name, args.wait_seconds ?? WAIT_SECONDS, cancelled),
    ),
    tool('list_lanes', "Gives each lane's state, changes, check and conflicts.", {}, () => listLanes(options)),
    tool('lane_log', "Reads a lane's log.", { name }, (args) =>
      textOf((write) => readLaneLog(args.name, options, write)),
    ),
    tool(
      'lane_diff',
      'Shows what a lane has changed, uncommitted work included.',
      { name, stat: z.optional(z.boolean()) },
      (args) =>
        textOf((write) => {
          const decoder = new TextDecoder();
          return diffLane(args.name, { ...options, stat: args.stat, binary: false }, (bytes) =>
            write(decoder.decode(bytes, { stream: true })),
          );
        }),
    ),
    tool('stop_lane', 'Stops a lane. Its work stays.', { name }, (args) => stopLane(args.name, options)),
    tool('find_conflicts', 'Says which lanes would conflict, and suggests a landing order.', {}, () =>
      findLaneConflicts({ ...options, lanes: undefined }),
    ),
    tool(
      'land_lanes',
      'Combines lanes with trunk one by one, and moves trunk only if the check passes. Only commits land. It pushes nothing.',
      {
        names: z.array(name).check(z.minLength(1)),
        check,
        strategy: z.optional(z.enum(['squash', 'rebase', 'merge'])),
        dry_run: z.optional(z.boolean()),
      },
      async ({ names, check, strategy, dry_run }) => {
        await refuseDanger(check);
        return landLanes({ ...options, lanes: names, alsoCheck: check, strategy, dryRun: dry_run });
      },
    ),
    tool(
      'archive_lane',
      "Saves all that a lane's tree holds, and removes the tree. restore_lane undoes it.",
      { name },
      (args) => removeTree(args.name, options),
    ),
    tool('list_archives', 'Lists what can be restored.', {}, async () => ({ archives: await listArchives(options) })),
    tool('restore_lane', 'Brings back an archived or removed tree, with its uncommitted work.', { name }, (args) =>
      restoreTree(args.name, options),
    ),
  ];
  return { tools, settled: () => Promise.allSettled(running.values()) };
}
