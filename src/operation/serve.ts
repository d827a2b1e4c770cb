/** Runs the one operation that this process was started for. */

import { getOneMessage, sendMessage } from 'execa';
import type { Approve } from '../agent/tools/tool.js';
import { randomHex } from '../base/files.js';
import { untilWithdrawn } from '../lane/questions.js';
import type { Notice } from '../worktree/workspace.js';
import { type OperationAnswer, type OperationReport, type OperationRequest, problemOf } from './messages.js';
import { OPERATIONS, type OperationContext } from './table.js';

/** Whoever started it may have gone. */
async function report(message: OperationReport): Promise<void> {
  if (process.connected) await sendMessage({ ...message }).catch(() => {});
}

/** With nobody left to ask, the answer is no. */
const approve: Approve = async ({ command, reason }, signal) => {
  if (!process.connected) return false;
  const id = randomHex(16);
  const answer = getOneMessage({
    filter: (message) => (message as unknown as OperationAnswer).id === id,
    reference: false,
  });
  await report({ type: 'question', question: { id, kind: 'approval', text: command, reason, choices: [] } });
  const keepAlive = setInterval(() => {}, 60_000);
  const given = await Promise.race([answer.catch(() => undefined), untilWithdrawn(signal)]);
  clearInterval(keepAlive);
  await report({ type: 'question', question: null });
  return (given as OperationAnswer | undefined)?.approved === true;
};

export async function serveOperation({
  signal,
  ...launch
}: Pick<OperationContext, 'version' | 'onLaunch'> & { signal: AbortSignal }): Promise<void> {
  const { kind, args, options } = (await getOneMessage()) as unknown as OperationRequest;
  let hasBegun = false;
  const begin = (lanes: string[] = []): void => {
    if (!hasBegun) void report({ type: 'begun', lanes });
    hasBegun = true;
  };
  const onWaiting = (isWaiting: boolean): void => void report({ type: 'waiting', isWaiting });
  const onNotice = (notice: Notice): void => void (notice.level === 'output' || report({ type: 'notice', notice }));
  try {
    const context = { ...launch, begin, approve, onWaiting, options: { ...options, signal, onNotice } };
    await report({ type: 'ended', result: await OPERATIONS[kind](args as never, context) });
  } catch (error) {
    await report({ type: 'failed', problem: problemOf(error) });
  }
  if (process.connected) process.disconnect?.();
}
