/** Another maker's agent, run headless. Each turn is a new process, which resumes the lane's conversation if it can. */

import type { AgentEvent } from '../agent/events.js';
import { mentions } from '../agent/external/command-line.js';
import type { ExternalAgent } from '../agent/external/presets.js';
import type { Conversation, ExternalRun } from '../agent/external/transcript.js';
import { noUsage } from '../agent/messages.js';
import type { TurnResult } from '../agent/options.js';
import type { Approve } from '../agent/tools/tool.js';
import type { Driver, Turn } from '../lane/driver.js';
import { approveInLane } from '../lane/questions.js';
import type { LaneRecorder } from '../lane/recorder.js';
import { startingFolder } from '../lifecycle/open-tree.js';
import { withoutServiceTokens } from '../process/environment.js';
import { clearFinishedPick, commitFolders } from './commit-folders.js';
import { withProgramConfined } from './confinement.js';

export interface Watching {
  /** Where the user stands. The agent starts in the tree's counterpart of that. */
  from: Parameters<typeof startingFolder>[2];
  onEvent(event: AgentEvent): void;
  onOutput(line: string): void;
}

const conversationIn = (recorder: LaneRecorder): Conversation => ({
  get id() {
    return recorder.record.agent_session;
  },
  get totals() {
    return recorder.record.agent_totals ?? noUsage();
  },
  opened(agent_session) {
    if (agent_session !== this.id)
      recorder.add({ type: 'agent-session-opened', agent_session, agent_totals: noUsage() });
  },
  totalled: (agent_totals) => recorder.add({ type: 'agent-totals-reported', agent_totals }),
});

function runOf({ workspace, open, recorder, signal, prompt, onEvent }: Turn, watching?: Watching): ExternalRun {
  const cwd = watching ? startingFolder(workspace, open.tree, watching.from) : open.tree.path;
  return {
    cwd,
    env: { ...withoutServiceTokens(open.inherit(), workspace.settings.terminal.envPassthrough), ...open.env, PWD: cwd },
    redact: recorder.redact,
    signal,
    conversation: conversationIn(recorder),
    prompt,
    onEvent(event) {
      onEvent(event);
      watching?.onEvent(event);
    },
    onOutput(line) {
      recorder.doing(line);
      recorder.log(line);
      watching?.onOutput(line);
    },
  };
}

/** Only an agent that speaks the Agent Client Protocol can ask for approval. */
export const otherAgentDriver = (
  agent: ExternalAgent,
  { approve, watching }: { approve?: Approve; watching?: Watching },
): Driver<TurnResult> => ({
  takesPrompts: true,
  run: (turn) =>
    withProgramConfined(turn, agent, async (within) => {
      const run = { ...runOf(turn, watching), within };
      if (agent.acp)
        return (await import('./acp.js')).runAcpTurn(agent, run, approve && approveInLane(turn.recorder, approve));
      const isConfined = [agent.headless, agent.resume].some((words) => mentions(words, 'git_folder'));
      const folders = isConfined ? commitFolders(turn.workspace.repo, turn.open.tree) : [];
      const result = await (await import('../agent/external/run.js')).runExternal(agent, run, folders);
      if (isConfined) await clearFinishedPick(turn.workspace.repo, turn.open.tree);
      return result;
    }),
});
