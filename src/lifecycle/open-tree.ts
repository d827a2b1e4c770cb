/** A tree while something works in it: locked and set up, and afterwards removed if nothing in it needs keeping. */

import path from 'node:path';
import { messageOf } from '../base/errors.js';
import { isInside, lstatIfAny, realPath } from '../base/files.js';
import type { Environment } from '../process/environment.js';
import { markRun, type RunMarker } from '../process/leftovers.js';
import { placeOf } from '../sandbox/place.js';
import { useShell } from '../sandbox/shell.js';
import { recover } from '../sweep/recover.js';
import { makeTree, type NewTree, type TreeRequest } from '../worktree/create.js';
import { inheritedIn, treeEnvironment } from '../worktree/environment.js';
import { holdWhileAlive } from '../worktree/holds.js';
import { releaseLock, startHeartbeat } from '../worktree/tree-lock.js';
import type { Workspace } from '../worktree/workspace.js';
import { type LaneResult, type LaneTree, leave, summarize } from './leave.js';
import type { LeaveLater } from './leave-later.js';
import { prepareTree } from './prepare.js';

export interface OpenTree {
  tree: LaneTree;
  /** To add to the environment of whatever runs in the tree. */
  env: Record<string, string>;
  /** An environment, or else ours, with nothing in it that leads to the main checkout. */
  inherit(base?: Environment): Environment;
  /** What the tree lacks, a sentence each. */
  notReady?: string[];
  /** The token in `env` that marks those processes. */
  marker: string;
  /** Says that nothing was done, so the tree may go whatever `setup` wrote in it. */
  neverStarted(): void;
  /** Stops what the work has left running. */
  stopLeftovers(): Promise<number>;
  /** In place of `end`: lets go of the tree, and reports nothing. */
  release(): Promise<void>;
  /** With `keep`, the tree is only let go of. */
  end(keep?: boolean, later?: LeaveLater): Promise<LaneResult>;
  /**
   * In place of `end`: unlocks the tree, and holds it while `takeOver` has another process open it. That gets the token
   * of what `setup` left running. If it throws, the lane is still ours to end.
   */
  handOver<T>(takeOver: (setupMarker?: string) => Promise<T>): Promise<T>;
}

export interface TreeOptions extends TreeRequest {
  /** Start from a copy of the HEAD and the uncommitted work of the checkout that the user stands in. */
  carry?: boolean;
  /** Called once the tree exists, before `setup`. */
  onCreated?: (workspace: Workspace) => Promise<void>;
  /** Leave running what the work started. The tree then stays while they use it. */
  spareLeftovers?: boolean;
  leaveLater?: LeaveLater;
}

/** A setup that fails on what its first run left in a spare may well work in a new checkout. */
export function mayStartAfresh({ tell }: Workspace, tree: NewTree, error: unknown, signal?: AbortSignal): boolean {
  if (!tree.spare || signal?.aborted) return false;
  tell('warning', `${messageOf(error)}. That was in a spare, so a new checkout is tried.`);
  return true;
}

export interface TreeUse {
  setup: RunMarker;
  spareLeftovers?: boolean;
  leaveLater?: LeaveLater;
  /** Called before the tree is judged. */
  beforeLeaving?(): void | Promise<void>;
}

/** For a tree that this process has locked or holds. */
export function useTree(
  workspace: Workspace,
  tree: LaneTree,
  { setup, spareLeftovers, leaveLater, beforeLeaving }: TreeUse,
): OpenTree {
  const stopHeartbeat = tree.lock ? startHeartbeat(tree.adminDir) : undefined;
  const run = markRun();
  const letGoOfShell = useShell(placeOf(workspace, tree));
  let started = true;
  const unlock = (): void => {
    stopHeartbeat?.();
    if (tree.lock) releaseLock(tree.adminDir, tree.lock);
  };
  const stopProcesses = async (): Promise<void> => {
    const stopped = await setup.stopLeftovers(...(spareLeftovers ? [] : [run]));
    if (stopped > 0) workspace.tell('info', 'Stopped the processes that were left running.');
    await letGoOfShell();
    await beforeLeaving?.();
  };
  return {
    tree,
    stopLeftovers: () => run.stopLeftovers(),
    release: () => stopProcesses().finally(unlock),
    env: { ...treeEnvironment(tree), ...run.env },
    inherit: (base) => inheritedIn(workspace.repo, tree, base),
    marker: run.token,
    neverStarted() {
      started = false;
    },
    async end(keep, later = leaveLater) {
      try {
        await stopProcesses();
        if (!keep) return await leave(workspace, tree, started, later);
        return {
          tree: tree.name,
          path: tree.path,
          base: tree.base,
          ...(await summarize(workspace, tree)),
          cleanup: null,
        };
      } finally {
        unlock();
      }
    },
    async handOver(takeOver) {
      const letGo = await holdWhileAlive(tree.adminDir, 'a session that is starting');
      unlock();
      const result = await takeOver(setup.token).finally(letGo);
      await letGoOfShell();
      await beforeLeaving?.();
      return result;
    },
  };
}

export interface Opening extends Pick<TreeOptions, 'signal' | 'spareLeftovers' | 'leaveLater'> {
  /** Marks what `setup` starts. */
  setup?: RunMarker;
  /** Called once the tree exists, before `setup`, and again if a spare has to give way to a new checkout. */
  onCreated?(tree: NewTree): unknown;
}

/** Makes a tree and sets it up. If that fails, the tree goes. */
export async function openNewTree(
  workspace: Workspace,
  make: (useSpares: boolean) => Promise<NewTree>,
  { signal, spareLeftovers, leaveLater, setup = markRun(), onCreated }: Opening,
): Promise<OpenTree> {
  for (let useSpares = true; ; useSpares = false) {
    const tree = await make(useSpares);
    const open = useTree(workspace, tree, { setup, spareLeftovers, leaveLater, beforeLeaving: () => tree.told });
    try {
      await onCreated?.(tree);
      open.notReady = (await prepareTree(workspace, tree, { env: setup.env, signal })).notReady;
      return open;
    } catch (error) {
      open.neverStarted();
      await open.end();
      if (!mayStartAfresh(workspace, tree, error, signal)) throw error;
    }
  }
}

/** As `hermes -w` does. */
export async function openTree(workspace: Workspace, options: TreeOptions, opening: Opening = {}): Promise<OpenTree> {
  await recover(workspace, { wait: false });
  const carried = options.carry ? await (await import('./carry.js')).pickUp(workspace, options) : undefined;
  const onCreated = async (tree: NewTree): Promise<void> => {
    await carried?.putInto(tree);
    await opening.onCreated?.(tree);
    await options.onCreated?.(workspace);
  };
  const make = (useSpares: boolean): Promise<NewTree> =>
    makeTree(workspace, { ...options, base: carried?.head ?? options.base, createBranch: true }, useSpares && !carried);
  return openNewTree(workspace, make, { ...options, ...opening, onCreated });
}

/** Ends the lane, or whatever else was opened, however the work ends. */
export async function thenEnd<T>(open: Pick<OpenTree, 'end'>, work: () => Promise<T>): Promise<T & LaneResult> {
  const result = await work().catch(async (error: unknown) => {
    await open.end();
    throw error;
  });
  return { ...result, ...(await open.end()) };
}

/** The tree's counterpart of the folder that the user stands in. `repo` names a repository and no place in it. */
export function startingFolder(
  { repo: { here } }: Workspace,
  tree: Pick<LaneTree, 'path'>,
  { repo, dir }: { repo?: string; dir?: string },
): string {
  const from = repo === undefined ? realPath(dir ?? process.cwd()) : undefined;
  const folder = here && from && isInside(here.path, from) && path.join(tree.path, path.relative(here.path, from));
  return folder && lstatIfAny(folder)?.isDirectory() && realPath(folder) === folder ? folder : tree.path;
}
