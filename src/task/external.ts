import type { TurnResult } from '../agent/agent.js';
import type { AgentEvent } from '../agent/events.js';
import { checkInstalled, findAgent } from '../agent/external/presets.js';
import { runExternal } from '../agent/external/run.js';
import { HermesError } from '../base/errors.js';
import { resolveHome } from '../config/home.js';
import { loadSettings } from '../config/settings.js';
import type { Launch, TreeChoice } from '../conversation/open-session.js';
import { Drivers } from '../drivers/drivers.js';
import { followTurn } from '../lane/follow-turn.js';
import type { LaneResult } from '../lifecycle/leave.js';
import { openTree, startingFolder, thenEnd } from '../lifecycle/open-tree.js';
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
  onEvent(event: AgentEvent): void;
  onOutput(line: string): void;
}

/** One prompt for another agent, in a new tree. */
export async function launchExternal(
  task: ExternalTask,
  { onCreated }: Launch,
): Promise<TurnResult & LaneResult & { session_id: null }> {
  const { prompt, name, base, branch, sparse, signal } = task;
  if (!prompt.trim()) throw new HermesError('usage', 'The prompt is empty.');
  const workspace = await openWorkspace(task);
  const found = findAgent(task.agent, workspace.settings, task);
  const agent = { ...found, headless: [...found.headless, ...task.extra] };
  checkInstalled(agent, agent.headless);
  const drivers = await Drivers.load(workspace, {});
  const lane = await openTree(workspace, { name, base, branch, sparse, signal, onCreated });
  return thenEnd(lane, async () => {
    const redact = await drivers.redactorFor(lane.tree.path);
    const turn = await followTurn(
      workspace,
      lane.tree,
      { kind: 'task', prompt, redact, agent: agent.name },
      (recorder) =>
        runExternal(agent, prompt, {
          ...{ cwd: startingFolder(workspace, lane.tree, task), env: { ...lane.inherit(), ...lane.env }, redact },
          signal: recorder ? AbortSignal.any([signal, recorder.signal]) : signal,
          onEvent(event) {
            recorder?.onEvent(event);
            task.onEvent(event);
          },
          onOutput(line) {
            recorder?.log(line);
            task.onOutput(line);
          },
        }),
    );
    if (turn.steps === 0) lane.neverStarted();
    return { ...turn, session_id: null };
  });
}
