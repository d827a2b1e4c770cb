/** Another maker's agent in a new tree: `hermes -w --agent NAME`. */

import type { AgentEvent } from '../agent/events.js';
import { checkInstalled, findAgent } from '../agent/external/presets.js';
import type { TurnResult } from '../agent/options.js';
import type { Approve } from '../agent/tools/tool.js';
import { HermesError } from '../base/errors.js';
import { resolveHome } from '../config/home.js';
import { loadSettings } from '../config/settings.js';
import type { Launch, TreeChoice } from '../conversation/open-session.js';
import { otherAgentDriver } from '../drivers/other-agent.js';
import { resultOf, withLane } from '../lane/with-lane.js';
import type { LaneResult } from '../lifecycle/leave.js';
import { openWorkspace, type WorkspaceOptions } from '../worktree/workspace.js';

export interface AgentChoice extends WorkspaceOptions {
  agent: string;
  model?: string;
  yolo?: boolean;
  /** Further arguments for its program. */
  extra: readonly string[];
}

/** The command that starts another agent at a terminal. */
export async function interactiveCommand(choice: AgentChoice): Promise<string[]> {
  const agent = findAgent(choice.agent, await loadSettings(resolveHome(choice), () => {}), choice);
  if (!agent.interactive)
    throw new HermesError('usage', `The agent ${agent.name} has no \`interactive\` command. Give it a prompt with -z.`);
  checkInstalled(agent, agent.interactive);
  return [...agent.interactive, ...choice.extra];
}

export interface ExternalTask extends AgentChoice, TreeChoice {
  prompt: string;
  signal: AbortSignal;
  approve?: Approve;
  onEvent(event: AgentEvent): void;
  onOutput(line: string): void;
}

/** One prompt for another agent, in a new tree. */
export async function launchExternal(
  task: ExternalTask,
  { onCreated, leaveLater }: Launch,
): Promise<TurnResult & LaneResult & { session_id: null }> {
  const { prompt, name, base, branch, sparse, carry, signal } = task;
  if (!prompt.trim()) throw new HermesError('usage', 'The prompt is empty.');
  const workspace = await openWorkspace(task);
  const found = findAgent(task.agent, workspace.settings, task);
  const agent = { ...found, headless: [...found.headless, ...task.extra] };
  checkInstalled(agent, agent.headless);
  const tree = {
    kind: 'task',
    agent: agent.name,
    new: { name, base, branch, sparse, carry, onCreated, leaveLater },
  } as const;
  const driver = otherAgentDriver(agent, { approve: task.approve, watching: { ...task, from: task } });
  const lane = await withLane({ workspace, tree, prompt, signal }, driver);
  return { ...resultOf(lane), session_id: null };
}
