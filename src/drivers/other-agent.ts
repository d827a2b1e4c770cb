/** Another maker's agent, run headless. Each turn is a new process, which remembers nothing. */
import type { TurnResult } from '../agent/agent.js';
import type { AgentEvent } from '../agent/events.js';
import type { ExternalAgent } from '../agent/external/presets.js';
import type { Driver } from '../lane/driver.js';
import { startingFolder } from '../lifecycle/open-tree.js';

export interface Watching {
  /** Where the user stands. The agent starts in the tree's counterpart of that. */
  from: Parameters<typeof startingFolder>[2];
  onEvent(event: AgentEvent): void;
  onOutput(line: string): void;
}

export const otherAgentDriver = (agent: ExternalAgent, watching?: Watching): Driver<TurnResult> => ({
  takesPrompts: true,
  async run({ workspace, open, recorder, signal, prompt, onEvent }) {
    const { runExternal } = await import('../agent/external/run.js');
    return runExternal(agent, prompt(), {
      cwd: watching ? startingFolder(workspace, open.tree, watching.from) : open.tree.path,
      env: { ...open.inherit(), ...open.env },
      redact: recorder.redact,
      signal,
      onEvent(event) {
        onEvent(event);
        watching?.onEvent(event);
      },
      onOutput(line) {
        recorder.doing(line);
        recorder.log(line);
        watching?.onOutput(line);
      },
    });
  },
});
