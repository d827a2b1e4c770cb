/** A finite run of the built-in agent, in this process. */

import { addUsage, noUsage } from '../agent/messages.js';
import type { TurnResult } from '../agent/options.js';
import { HermesError } from '../base/errors.js';
import { randomHex } from '../base/files.js';
import type { Listeners } from '../conversation/conversation.js';
import { type Launch, type OpenSession, openSession, type SessionChoice } from '../conversation/open-session.js';
import { Runner } from '../conversation/runner.js';
import { returnToFolder } from '../conversation/working-folder.js';
import type { LaneResult } from '../lifecycle/leave.js';
import { thenEnd } from '../lifecycle/open-tree.js';
import type { TurnOutcome } from '../session/turns.js';

export interface TaskOptions extends SessionChoice, Listeners {
  /** Passed to the model as it is. */
  prompt: string;
  /** Files, which go with the prompt. */
  images?: readonly string[];
  /** A file that gains the session afterwards, as ShareGPT JSON Lines. */
  trajectories?: string;
  /** Given each turn's result, returns the next prompt, or `undefined` to stop. Without it there is one turn. */
  nextPrompt?: (last: TurnResult) => Promise<string | undefined>;
}

/** The last turn's status and answer, with the steps and usage of all turns. */
export type TaskResult = TurnOutcome & LaneResult;

export type Ask = (prompt: string, key: string) => Promise<TurnOutcome>;

/** Lends the session, and closes its database afterwards. */
export async function withSession<T>(
  options: TaskOptions,
  launch: Launch,
  work: (open: OpenSession) => Promise<T>,
): Promise<T> {
  if (!options.prompt.trim()) throw new HermesError('usage', 'The prompt is empty.');
  const open = await openSession(options, launch);
  try {
    return await work(open);
  } finally {
    open.context.store.close();
  }
}

async function askInTurn(options: Pick<TaskOptions, 'prompt' | 'nextPrompt'>, ask: Ask): Promise<TurnOutcome> {
  let usage = noUsage();
  let steps = 0;
  for (let { prompt } = options; ; ) {
    const turn = await ask(prompt, randomHex(24));
    steps += turn.steps;
    usage = addUsage(usage, turn.usage);
    const next = turn.status === 'interrupted' || steps === 0 ? undefined : await options.nextPrompt?.(turn);
    if (next === undefined) return { ...turn, steps, usage };
    prompt = next;
  }
}

/** Opens the session's folder, lends the means to ask in it, and leaves it. */
export async function workHere(
  { context, session, folder: fresh }: OpenSession,
  options: TaskOptions,
  talk: (ask: Ask) => Promise<TurnOutcome> = (ask) => askInTurn(options, ask),
): Promise<TaskResult> {
  const folder = fresh ?? (await returnToFolder(context, session, options));
  const runner = new Runner(context, session, folder, options);
  return thenEnd(folder, async () => {
    const result = await talk((prompt, key) => runner.ask(prompt, key, options.signal)).finally(() =>
      runner.conversation.close(),
    );
    if (fresh && result.steps === 0) folder.neverStarted();
    return result;
  });
}
