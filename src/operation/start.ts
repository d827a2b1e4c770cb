/** Starts an operation in a process of its own, which goes on when we have gone. */

import { execaNode } from 'execa';
import { HermesError } from '../base/errors.js';
import { childEnvironment } from '../process/environment.js';
import { RUN_MARKER } from '../process/leftovers.js';
import type { OperationAnswer, OperationReport, OperationRequest } from './messages.js';
import type { OperationResult } from './table.js';

export interface Operation {
  /** Gives the names of the lanes that it has started, if any. Rejects if it fails before it has begun. */
  begun: Promise<string[]>;
  ended: Promise<OperationResult>;
  answer(answer: OperationAnswer): void;
  /** As Ctrl+C would: its work stays. */
  interrupt(): void;
  /** We hear no more of it, and do not wait for it. */
  leave(): void;
}

/** The request goes over a pipe, so that `ps` shows no text and no key. */
export function startOperation(
  cli: string,
  request: OperationRequest,
  onReport?: (report: OperationReport) => void,
): Operation {
  const child = execaNode(cli, ['__operation'], {
    ipcInput: { ...request },
    env: { ...childEnvironment(), [RUN_MARKER]: undefined },
    ...({ extendEnv: false, stdio: 'ignore', buffer: false, detached: true, reject: false } as const),
  });
  let onBegun = (_lanes: string[]): void => {};
  const ended = (async (): Promise<OperationResult> => {
    for await (const message of child.getEachMessage()) {
      const report = message as OperationReport;
      if (report.type === 'ended') return report.result;
      if (report.type === 'failed') throw new HermesError(report.problem.code, report.problem.message, report.problem);
      if (report.type === 'begun') onBegun(report.lanes);
      onReport?.(report);
    }
    throw new HermesError('failed', 'Its process ended before it had finished.');
  })();
  const begun = new Promise<string[]>((resolve, reject) => {
    onBegun = resolve;
    ended.then(() => resolve([]), reject);
  });
  begun.catch(() => {});
  return {
    begun,
    ended,
    answer: (answer) => void (child.connected && child.sendMessage({ ...answer }).catch(() => {})),
    interrupt: () => void child.kill('SIGTERM'),
    leave() {
      if (child.connected) child.disconnect();
      child.unref();
    },
  };
}
