import { type ModelConfig, type ModelOptions, resolveModel } from '../agent/model-config.js';
import { secretsOf } from '../agent/secrets.js';
import { HermesError } from '../base/errors.js';
import { realPath } from '../base/files.js';
import { loadEnvFile } from '../config/env-file.js';
import { type HomeOptions, resolveHome } from '../config/home.js';
import { loadSettings, type Settings } from '../config/settings.js';
import { locate, readHead } from '../git/registrations.js';
import { type Cast, type ConversationOptions, type ConversationResult, converse } from '../lane/conversation.js';
import { type HostOptions, type HostResult, host } from '../lane/host.js';
import { type LaneOptions, type LaneResult, runLane } from '../lane/lane.js';
import { summarizeWork, type WorkSummary } from '../lane/work-summary.js';
import { treeEnvironment } from '../worktree/ports.js';
import { retireSpare } from '../worktree/spares.js';
import { openWorkspace, type Workspace, type WorkspaceOptions } from '../worktree/workspace.js';

interface RunOptions extends WorkspaceOptions {
  /** The new tree's name. */
  name?: string;
  /** What the new tree starts from. */
  base?: string;
  /** The only folders to check out. */
  sparse?: readonly string[];
}

export interface TaskOptions extends RunOptions, ModelOptions, ConversationOptions {
  /** Work in a new tree. Defaults to true if `name`, `base` or `sparse` is given, and otherwise to the `worktree` setting. */
  worktree?: boolean;
}

export type TaskResult = ConversationResult & LaneResult;

export interface CommandOptions extends RunOptions, HostOptions {
  /** Leave running whatever the command started. The tree then stays while they use it. */
  spareLeftovers?: boolean;
}

export type CommandResult = HostResult & LaneResult;

/** What the CLI adds to a run. */
export type Launch = Pick<LaneOptions, 'onCreated'>;

/** The endpoint, model and key, from the options, the environment, the profile's `.env` and its config, in that order. */
export async function loadModel(options: HomeOptions & ModelOptions = {}): Promise<ModelConfig> {
  const home = resolveHome(options);
  return resolveModel(options, await loadSettings(home, () => {}), await loadEnvFile(home));
}

export async function launchTask(options: TaskOptions, launch: Launch = {}): Promise<TaskResult> {
  if (!options.prompt.trim()) throw new HermesError('usage', 'The prompt is empty.');
  const warn = (message: string): void => options.onNotice?.({ level: 'warning', message });
  const home = resolveHome(options);
  const [settings, variables] = await Promise.all([loadSettings(home, warn), loadEnvFile(home)]);
  const { workspace, ownTree } = await choosePlace(options, settings);
  // Before the tree, so that what is wrong with either leaves nothing behind.
  const model = resolveModel(options, settings, variables);
  const store = (await import('../session/store.js')).openSessionStore(home);
  const cast: Cast = { model, settings, store, warn, secrets: secretsOf(variables) };
  try {
    if (!workspace || !ownTree) return await workInPlace(workspace, cast, options);
    const { name, base, sparse, signal } = options;
    return await runLane(workspace, { name, base, sparse, signal, ...launch }, async ({ tree, env, neverStarted }) => {
      const notes =
        `You are in a git worktree of your own, on the branch ${tree.branch}, made from ${tree.base.description}. ` +
        'Other agents may be working in other trees of this repository. Stay on this branch, and commit finished work ' +
        `to it. Servers should listen on ports ${env.HERMES_PORT} to ${Number(env.HERMES_PORT) + 9}.`;
      const place = {
        dir: tree.path,
        env,
        notes,
        repo: workspace.repo.root,
        tree: tree.name,
        branch: tree.branch ?? undefined,
      };
      const result = await converse(cast, place, options);
      if (result.steps === 0) neverStarted();
      return result;
    });
  } finally {
    store.close();
  }
}

async function choosePlace(
  options: TaskOptions,
  settings: Settings,
): Promise<{ workspace?: Workspace; ownTree: boolean }> {
  const named = (options.name ?? options.base ?? options.sparse) !== undefined;
  if (named && options.worktree === false)
    throw new HermesError('usage', '--name, --base and --sparse need a new tree.');
  if (named || options.worktree) return { workspace: await openWorkspace(options, settings), ownTree: true };
  try {
    const workspace = await openWorkspace(options, settings);
    const { here } = workspace.repo;
    // Someone who stands in a tree means to carry on there.
    const inTree = here !== undefined && locate(workspace.repo, here.gitDir)?.place === 'tree';
    return { workspace, ownTree: options.worktree === undefined && settings.worktree && !inTree };
  } catch (error) {
    if (error instanceof HermesError && error.code === 'not-a-repository' && options.repo === undefined)
      return { ownTree: false };
    throw error;
  }
}

async function workInPlace(workspace: Workspace | undefined, cast: Cast, options: TaskOptions): Promise<TaskResult> {
  const cwd = realPath(options.repo ?? process.cwd());
  const unknown: WorkSummary = { branch: null, head: null, changed_files: [], commits: [] };
  const noTree = { tree: null, path: null, base: null, cleanup: null };
  const here = workspace?.repo.here;
  if (!workspace || !here) return { ...(await converse(cast, { dir: cwd }, options)), ...noTree, ...unknown };

  const { repo } = workspace;
  const { head, branch } = await readHead(repo.git.at(here.gitDir));
  const location = locate(repo, here.gitDir);
  // A spare is never handed on once an agent has been in it.
  if (location) retireSpare(location.adminDir);
  const env = location?.place === 'tree' ? treeEnvironment({ ...location, branch }) : undefined;
  const place = { dir: here.path, cwd, env, repo: repo.root, tree: env?.HERMES_TREE, branch: branch ?? undefined };
  const result = await converse(cast, place, options);
  const summary = await summarizeWork(repo, { adminDir: here.gitDir, path: here.path }, head).catch(() => unknown);
  return { ...result, ...noTree, ...summary };
}

export async function launchCommand(options: CommandOptions, launch: Launch = {}): Promise<CommandResult> {
  if (!options.command[0]) throw new HermesError('usage', 'There is no command to run.');
  const { name, base, sparse, signal, spareLeftovers } = options;
  const workspace = await openWorkspace(options);
  return runLane(
    workspace,
    { name, base, sparse, signal, spareLeftovers, ...launch },
    async ({ tree, env, neverStarted }) => {
      const result = await host(tree.path, env, options);
      if (result.error) neverStarted();
      return result;
    },
  );
}

/** Runs the built-in agent on a prompt, as `hermes -z` does. A failure of the model is a result, not an error. */
export function runTask(options: TaskOptions): Promise<TaskResult> {
  return launchTask(options);
}

/** Runs a program in a new tree, as `hermes -w -- COMMAND` does. */
export function runCommand(options: CommandOptions): Promise<CommandResult> {
  return launchCommand(options);
}
