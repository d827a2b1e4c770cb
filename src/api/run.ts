/** The library's functions that run one prompt or one command. */
import { type ModelConfig, type ModelOptions, resolveModel } from '../agent/model-config.js';
import { appendTrajectories } from '../agent/trajectory.js';
import { HermesError } from '../base/errors.js';
import { exists } from '../base/files.js';
import { loadEnvFile } from '../config/env-file.js';
import { type HomeOptions, resolveHome } from '../config/home.js';
import { loadSettings } from '../config/settings.js';
import type { Launch, TreeChoice } from '../conversation/open-session.js';
import { type HostOptions, type HostResult, hostedAgentOf, hostedDriver } from '../drivers/hosted.js';
import { socketFile } from '../gateway/address.js';
import { resultOf, withLane } from '../lane/with-lane.js';
import type { LaneResult } from '../lifecycle/leave.js';
import { trajectoriesOf } from '../session/trajectories.js';
import type { TaskOptions, TaskResult } from '../task/task.js';
import { openWorkspace, type WorkspaceOptions } from '../worktree/workspace.js';

export interface CommandOptions extends WorkspaceOptions, TreeChoice, HostOptions {}

export type CommandResult = HostResult & LaneResult;

/** The endpoint, model and key, from the options, the environment, the profile's `.env` and its config, in that order. */
export async function loadModel(options: HomeOptions & ModelOptions = {}): Promise<ModelConfig> {
  const home = resolveHome(options);
  return resolveModel(options, await loadSettings(home, () => {}), await loadEnvFile(home));
}

/** With a `version`, a resumed session's turn goes to the gateway if one is running, so that its viewers see it. */
export async function launchTask(given: TaskOptions, launch: Launch & { version?: string } = {}): Promise<TaskResult> {
  const { prompt, images, trajectories } = given;
  const options = images
    ? { ...given, prompt: await (await import('../agent/images.js')).withAttached(prompt, images, resolveHome(given)) }
    : given;
  if (trajectories) appendTrajectories(trajectories);
  const [{ withSession, workHere }, { pruneSessionsIfDue }] = await Promise.all([
    import('../task/task.js'),
    import('../conversation/prune-sessions.js'),
  ]);
  return withSession(options, launch, async (open) => {
    const { version } = launch;
    const result = await (version && !open.folder && exists(socketFile(open.home))
      ? (await import('../gateway/finite.js')).workInGateway(open, options, version)
      : workHere(open, options));
    if (trajectories) appendTrajectories(trajectories, trajectoriesOf(open.context.store, result.session_id));
    await pruneSessionsIfDue(open.context.store, open.context.settings, (level, message) =>
      options.onNotice?.({ level, message }),
    );
    return result;
  });
}

/** With `cli`, which is our own program, a Claude Code or Codex reports to its lane. */
export async function launchCommand(
  options: CommandOptions,
  { onCreated, leaveLater, cli }: Launch & { cli?: string } = {},
): Promise<CommandResult> {
  if (!options.command[0]) throw new HermesError('usage', 'There is no command to run.');
  const { name, base, branch, sparse, carry, signal, spareLeftovers } = options;
  const workspace = await openWorkspace(options);
  const agent = hostedAgentOf(options.command);
  const driver =
    agent && cli
      ? (await import('../drivers/hosted-agent.js')).hostedAgentDriver(options, agent, cli)
      : hostedDriver(options);
  const tree = {
    kind: 'command',
    agent,
    new: { name, base, branch, sparse, carry, spareLeftovers, onCreated, leaveLater },
  } as const;
  const lane = await withLane({ workspace, tree, signal }, driver);
  return resultOf({ ...lane, outcome: lane.outcome?.result });
}

/** Runs the built-in agent on a prompt, as `hermes -z` does. A failure of the model is a result, not an error. */
export function runTask(options: TaskOptions): Promise<TaskResult> {
  return launchTask(options);
}

/** Runs a program in a new tree, as `hermes -w -- COMMAND` does. */
export function runCommand(options: CommandOptions): Promise<CommandResult> {
  return launchCommand(options);
}
