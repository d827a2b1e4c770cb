/** The built-in agent in a folder, with every message saved as it happens. */
import type { AgentOptions, TurnResult } from '../agent/agent.js';
import type { ModelConfig } from '../agent/model-config.js';
import { redactAll, redactor, secretsOf } from '../agent/secrets.js';
import { messageOf } from '../base/errors.js';
import { loadProjectEnvFiles } from '../config/env-file.js';
import type { Settings } from '../config/settings.js';
import type { SessionStore } from '../session/store.js';

export interface ConversationOptions
  extends Pick<AgentOptions, 'maxTurns' | 'toolsets' | 'yolo' | 'approve' | 'onEvent'> {
  /** Passed to the model as it is. */
  prompt: string;
  /** Given each turn's result, returns the next prompt, or `undefined` to stop. Without it there is one turn. */
  nextPrompt?: (last: TurnResult) => Promise<string | undefined>;
  signal?: AbortSignal;
}

export interface Cast {
  model: ModelConfig;
  settings: Settings;
  secrets: string[];
  store: SessionStore;
  warn(message: string): void;
}

export interface Place extends Pick<AgentOptions, 'dir' | 'cwd' | 'env' | 'notes'> {
  repo?: string;
  tree?: string;
  branch?: string;
}

/** The last turn's status and answer, with the steps and usage of all turns. */
export interface ConversationResult extends TurnResult {
  session_id: string;
}

export async function converse(cast: Cast, place: Place, options: ConversationOptions): Promise<ConversationResult> {
  const { model, settings, store, secrets } = cast;
  const { repo, tree, branch, ...where } = place;
  const id = store.createSession({
    cwd: where.cwd ?? where.dir,
    model: model.model,
    provider: model.provider,
    repo,
    tree,
    branch,
  });
  let warned = false;
  // A full disk or a locked database should cost the transcript, not the work.
  const save = (write: () => void): void => {
    try {
      write();
    } catch (error) {
      if (!warned) cast.warn(`The transcript will be incomplete. ${messageOf(error)}`);
      warned = true;
    }
  };
  // Hidden from what is stored and shown, but not from the model, which would write the placeholder back to the file.
  const hide = redactor((await loadProjectEnvFiles(where.dir)).flatMap(secretsOf));
  const { createAgent } = await import('../agent/agent.js');
  const agent = createAgent({
    ...where,
    model,
    secrets,
    maxTurns: options.maxTurns ?? settings.agent.maxTurns,
    toolsets: options.toolsets,
    yolo: options.yolo,
    approve: options.approve,
    envPassthrough: settings.terminal.envPassthrough,
    terminalTimeoutSeconds: settings.terminal.timeoutSeconds,
    onEvent(seen) {
      const event = redactAll(seen, hide);
      if (event.type === 'message') save(() => store.appendMessage(id, event.message));
      options.onEvent?.(event);
    },
  });

  const usage = { input_tokens: 0, output_tokens: 0, total_tokens: 0 };
  let steps = 0;
  for (let prompt = options.prompt; ; ) {
    const turn = await agent.send(prompt, { signal: options.signal });
    save(() => store.endSession(id, turn));
    steps += turn.steps;
    for (const key of Object.keys(usage) as (keyof typeof usage)[]) usage[key] += turn.usage[key];
    const next = turn.status === 'interrupted' || steps === 0 ? undefined : await options.nextPrompt?.(turn);
    if (next === undefined) return { ...turn, answer: hide(turn.answer), steps, usage, session_id: id };
    prompt = next;
  }
}
