/** A repository together with the user's settings, which nearly every command begins by opening. */
import fs from 'node:fs';
import path from 'node:path';
import { HermesError } from '../base/errors.js';
import { deleteFolder } from '../base/files.js';
import { type Home, type HomeOptions, resolveHome } from '../config/home.js';
import { loadRepoSettings, loadSettings, type RepoSettings, type Settings } from '../config/settings.js';
import { openRepository, type Repository } from '../git/repository.js';
import { disown, isHeld, ownedName, withFairMutex, withMutex } from '../process/mutex.js';
import type { InstallReading } from './dependencies/install-files.js';
import { checkBranchPrefix } from './names.js';
import { treesDirFor } from './places.js';

/** `progress` replaces the previous progress line; an empty message clears it. `output` is a command's own text. */
export interface Notice {
  level: 'info' | 'warning' | 'progress' | 'output';
  message: string;
}

export interface HookRequest {
  kind: 'setup' | 'teardown' | 'check';
  commands: string[];
  /** Where they are from, if not from `.hermes/worktrees.yaml`. */
  origin?: string;
}

export interface WorkspaceOptions extends HomeOptions {
  /** Any folder in the repository. Defaults to the current one. */
  repo?: string;
  /** Runs the repository's `setup` and `teardown` commands without approval, for this call only. */
  acceptHooks?: boolean;
  /** Asked about commands that are not approved yet. A yes is remembered. */
  approveHook?: (request: HookRequest) => Promise<boolean>;
  onNotice?: (notice: Notice) => void;
  /** The Redis or Valkey server for lanes that run on other machines, as a URL. */
  queue?: string;
}

/** A repository, with the settings and the listener of one command. */
export interface Workspace extends Pick<WorkspaceOptions, 'acceptHooks' | 'approveHook' | 'queue'> {
  repo: Repository;
  home: Home;
  settings: Settings;
  /** From the main checkout. */
  repoSettings: RepoSettings | undefined;
  tell(level: Notice['level'], message: string): void;
  /** Set in a run, whose trees share their readings of the main checkout's installs, and hand their installs on. */
  inRun?: { installReadings: Map<string, Promise<InstallReading>> };
}

export async function openWorkspace(options: WorkspaceOptions, loaded?: Settings): Promise<Workspace> {
  const tell: Workspace['tell'] = (level, message) => options.onNotice?.({ level, message });
  const warn = (message: string): void => tell('warning', message);
  const home = resolveHome(options);
  const [settings, found] = await Promise.all([
    loaded ?? loadSettings(home, warn),
    openRepository(options.repo ?? process.cwd()),
  ]);
  const whereUserStands = found.bare ? await loadRepoSettings(found.here?.path ?? found.root, warn) : undefined;
  const repoSettings = whereUserStands ?? (found.main && (await loadRepoSettings(found.main.path, warn)));
  const treesDir = treesDirFor(found, settings.worktrees.root);
  const repo = {
    ...found,
    treesDir,
    treesDirs: [...new Set([treesDir, ...found.treesDirs])],
    branchPrefix: checkBranchPrefix(repoSettings?.branchPrefix ?? settings.worktrees.branchPrefix),
  };
  return {
    repo,
    home,
    settings,
    repoSettings,
    tell,
    acceptHooks: options.acceptHooks,
    approveHook: options.approveHook,
    queue: options.queue,
  };
}

/**
 * - `registry`: registrations, branches, tree locks and the repository's config. Held briefly.
 * - `removal`: removals, restores and their recovery. Taken before `registry`, and never by a launch, so that no
 *   sweep can delay an agent.
 * - `sweep`: the one background sweep.
 * - `warm`: the one process that makes spares.
 * - `land`: the one merge queue.
 * - `lanes`: the claiming of lanes' names.
 * - `queue`: the copying of remote lanes' states into their records.
 * - `snapshots`: the making, repair and dropping of dependency snapshots.
 * - `labelled`: the list of issues for which a label has started a lane.
 * - `teardown-*`: one tree, from before its teardown until it is gone.
 */
export type LockName =
  | 'registry'
  | 'removal'
  | 'sweep'
  | 'warm'
  | 'land'
  | 'lanes'
  | 'queue'
  | 'snapshots'
  | 'labelled'
  | `teardown-${string}`;

function lockPath(repo: Repository, name: LockName): string {
  return path.join(repo.stateDir, 'locks', name);
}

export function withLock<T>(repo: Repository, name: LockName, work: () => Promise<T>, waitMs?: number): Promise<T> {
  const lock = lockPath(repo, name);
  return name === 'removal' && waitMs === undefined ? withFairMutex(lock, work) : withMutex(lock, work, waitMs);
}

export function isLocked(repo: Repository, name: LockName): Promise<boolean> {
  return isHeld(lockPath(repo, name));
}

export function scratchParent(repo: Repository): string {
  return path.join(repo.stateDir, 'tmp');
}

/** A private folder. One left by a crash is deleted by a later sweep. */
export async function makeScratch(parent: string): Promise<string> {
  const scratch = path.join(parent, `hermes-${await ownedName()}`);
  fs.mkdirSync(parent, { recursive: true });
  fs.mkdirSync(scratch, { mode: 0o700 });
  return scratch;
}

export async function dropScratch(scratch: string): Promise<void> {
  await deleteFolder(scratch).catch(() => disown(scratch));
}

export async function withScratch<T>(parent: string, work: (scratch: string) => Promise<T>): Promise<T> {
  const scratch = await makeScratch(parent);
  try {
    return await work(scratch);
  } finally {
    await dropScratch(scratch);
  }
}

/** Outside a repository there is none. */
export async function workspaceIfAny(options: WorkspaceOptions, settings: Settings): Promise<Workspace | undefined> {
  try {
    return await openWorkspace(options, settings);
  } catch (error) {
    if (error instanceof HermesError && error.code === 'not-a-repository') return undefined;
    throw error;
  }
}
