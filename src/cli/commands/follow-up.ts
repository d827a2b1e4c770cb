/** `hermes send`, `check`, `commit`, `sync`, `pick` and `undo`. */

import { agentProgress } from '../../agent/progress.js';
import * as api from '../../api/follow-up.js';
import { HermesError } from '../../base/errors.js';
import { shellWord } from '../../base/text.js';
import { isGood } from '../../lane/record.js';
import {
  adviceAfterSync,
  describeChecked,
  describeCommitted,
  describeSynced,
  describeUndone,
} from '../../print/follow-up.js';
import { print, printJson, printValue, say, writeError } from '../../print/output.js';
import { askToRun, canAsk } from '../ask.js';
import { startSweep } from '../background.js';
import type { CommonFlags } from '../flags.js';
import { workspaceOptions } from '../flags.js';
import { watchInterrupts } from '../interrupt.js';
import { readPromptFile } from '../prompt-file.js';
import { thisProgram } from '../this-program.js';

interface Flags extends CommonFlags {
  apiKey?: string;
  check?: string[];
}

function optionsOf(flags: Flags): api.SendOptions & { signal: AbortSignal } {
  const [{ signal }, { apiKey, check }] = [watchInterrupts(), flags];
  return { ...workspaceOptions(flags, signal), signal, apiKey, check, approve: canAsk() ? askToRun : undefined };
}

export async function send(
  name: string,
  given: string,
  flags: Flags & { detach?: boolean; verbose?: boolean },
): Promise<void> {
  const text = given === '-' ? await readPromptFile('-') : given;
  if (flags.detach) return sendDetached(name, text, flags);
  const options = {
    ...optionsOf(flags),
    onEvent: agentProgress({ verbose: flags.verbose ?? false, write: writeError }),
  };
  const lane = await api.sendToLane(name, text, options);
  if (flags.json) printJson(lane);
  else {
    if (lane.answer) printValue(lane.answer);
    for (const line of describeChecked(lane)) say(line);
  }
  options.signal.throwIfAborted();
  if (!isGood(lane.status ?? '')) process.exitCode = 1;
}

/** Returns once the other process has its place in line. */
async function sendDetached(name: string, text: string, flags: Flags): Promise<void> {
  const { startOperation } = await import('../../operation/start.js');
  const { profile, repo, acceptHooks, apiKey, check } = flags;
  const request = {
    kind: 'send',
    args: { name, text, check },
    options: { profile, repo, acceptHooks, apiKey },
  } as const;
  const operation = startOperation(thisProgram().cli, request);
  await operation.begun.finally(operation.leave);
  if (flags.json) printJson({ name, queued: true });
  else print(`Sent. Follow it with \`hermes logs -f ${shellWord(name)}\`.`);
}

/** The other end of `startOperation`. */
export async function serveDetached(): Promise<void> {
  const { signal } = watchInterrupts();
  await (await import('../../operation/serve.js')).serveOperation({
    signal,
    version: thisProgram().version,
    onLaunch: startSweep,
  });
}

export async function pick(name: string, flags: Flags): Promise<void> {
  const lane = await api.pickAttempt(name, workspaceOptions(flags));
  if (flags.json) printJson(lane);
  else print(`${name} now stands for ${lane.name}.`, ...describeChecked(lane));
}

export async function check(names: string[], flags: Flags): Promise<void> {
  const report = await api.checkLanes(names, optionsOf(flags));
  if (flags.json) printJson(report);
  else print(...report.lanes.flatMap(describeChecked));
  if (!report.ok) process.exitCode = 1;
}

export async function commit(name: string, flags: Flags & { message?: string }): Promise<void> {
  const committed = await api.commitLane(name, { ...optionsOf(flags), message: flags.message });
  if (flags.json) printJson(committed);
  else print(describeCommitted(committed));
}

export async function sync(
  names: string[],
  flags: Flags & Partial<Record<'all' | 'rebase' | 'merge' | 'fix', boolean>>,
): Promise<void> {
  if (flags.all && names.length > 0) throw new HermesError('usage', 'Name some lanes or pass --all, not both.');
  const options = optionsOf(flags);
  const report = await api.syncLanes({
    ...options,
    ...{ lanes: flags.all ? 'all' : names, fix: flags.fix },
    strategy: flags.rebase ? 'rebase' : flags.merge ? 'merge' : undefined,
    onSynced: (lane) => (flags.json ? say : print)(describeSynced(lane)),
  });
  if (flags.json) printJson(report);
  for (const line of await adviceAfterSync(options, report, flags.fix)) say(line);
  options.signal.throwIfAborted();
  if (!report.ok) process.exitCode = 1;
}

export async function undo(name: string | undefined, flags: Flags & { turn?: number; redo?: boolean }): Promise<void> {
  const undone = await api.undoTurn(name, { ...optionsOf(flags), turn: flags.turn, redo: flags.redo });
  if (flags.json) printJson(undone);
  else print(...describeUndone(undone));
}
