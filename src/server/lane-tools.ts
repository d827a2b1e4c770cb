/** What `hermes mcp serve` offers. No argument can discard work, push, skip an approval or accept a repository's commands. */

import path from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import * as z from 'zod/mini';
import { dangerOf } from '../agent/guard/danger.js';
import { OutputBuffer } from '../agent/tools/clip.js';
import { described } from '../agent/tools/tool.js';
import { listArchives, restoreTree } from '../api/archives.js';
import { checkLanes, commitLane, sendToLane, syncLanes, undoTurn } from '../api/follow-up.js';
import { diffLane, findLaneConflicts, listLanes, readLaneLog, stopLane } from '../api/lanes.js';
import { createTree, removeTree } from '../api/trees.js';
import { HermesError } from '../base/errors.js';
import { randomHex } from '../base/files.js';
import { loadRedactor } from '../extension/secrets.js';
import { mainFolder } from '../git/repository.js';
import { landLanes } from '../land/land.js';
import { findLane, readOverview } from '../lane/overview.js';
import { isBusy } from '../lane/record.js';
import { describeLane, describeNow } from '../lane/status.js';
import { childEnvironment } from '../process/environment.js';
import type { RunLanesOptions } from '../run/options.js';
import { launchLanes } from '../run/run-lanes.js';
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
  const running = new Map<string, Promise<unknown>>();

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
      if (isOver || !(isBusy(info.state) || running.has(lane)))
        return { ...(await describeNow(workspace, lane)), answer: found.record?.answer ?? null };
      await Promise.race([sleep(Math.min(500, deadline - Date.now())), ...[running.get(lane) ?? []].flat()]);
    }
  }

  /** Returns once the work has begun, and leaves it running. */
  function start(lane: string, work: (onBegun: () => void) => Promise<unknown>): Promise<unknown> {
    if (running.has(lane)) throw new HermesError('busy', `The lane ${lane} is still running.`);
    if (running.size >= MOST_RUNNING)
      throw new HermesError('busy', `${MOST_RUNNING} lanes are running. Wait for one to end.`);
    return new Promise<unknown>((resolve, reject) => {
      const run = work(() => resolve(undefined)).finally(() => running.delete(lane));
      running.set(lane, run);
      run.then(resolve, reject);
    });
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
        await start(name, (onPlanned) =>
          launchLanes({ ...options, base, lanes: [{ ...lane, name }] }, { adopt: true, onPlanned }),
        );
        return waitFor(name, wait_seconds, cancelled);
      },
    ),
    tool(
      'send_lane',
      "Gives a lane's agent another turn in its own conversation. Its work is then committed and checked. If the lane is still working when this returns, use wait_lane.",
      { name, text: z.string(), wait_seconds },
      async ({ name, text, wait_seconds = WAIT_SECONDS }, cancelled) => {
        await start(name, (onQueued) => sendToLane(name, text, { ...options, onQueued }));
        return waitFor(name, wait_seconds, cancelled);
      },
    ),
    tool('check_lane', "Runs a lane's check now, on its tree as it is.", { name, check }, async (args) => {
      await refuseDanger(args.check);
      return checkLanes([args.name], { ...options, check: args.check });
    }),
    tool('commit_lane', "Commits what is in a lane's tree.", { name, message: z.optional(name) }, (args) =>
      commitLane(args.name, { ...options, message: args.message }),
    ),
    tool(
      'sync_lanes',
      'Brings trunk into lanes, keeping uncommitted work. A conflict leaves the tree as it was, and names the files. It rewrites no pushed commit.',
      { names: z.array(name).check(z.minLength(1)) },
      ({ names }) => syncLanes({ ...options, lanes: names }),
    ),
    tool(
      'undo_lane',
      "Puts back a lane's files and commits as before its last turn. A second call takes that back.",
      { name },
      (args) => undoTurn(args.name, options),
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
      {
        name,
        stat: z.optional(z.boolean()),
        turn: described(z.optional(z.int().check(z.gte(1))), 'Only what that turn changed.'),
      },
      (args) =>
        textOf((write) => {
          const decoder = new TextDecoder();
          return diffLane(args.name, { ...options, stat: args.stat, turn: args.turn, binary: false }, (bytes) =>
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
      'Combines lanes with trunk, and moves trunk only if the check passes. Only commits land. It pushes nothing.',
      {
        names: z.array(name).check(z.minLength(1)),
        check,
        strategy: z.optional(z.enum(['squash', 'rebase', 'merge'])),
        dry_run: z.optional(z.boolean()),
        commit: described(z.optional(z.boolean()), 'First commit what is uncommitted.'),
      },
      async ({ names, check, strategy, dry_run, commit }) => {
        await refuseDanger(check);
        return landLanes({ ...options, lanes: names, alsoCheck: check, strategy, commit, dryRun: dry_run });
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
