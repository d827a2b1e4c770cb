/** What passes between a process that runs an operation and the one that started it. Both are the same version. */

import { type ErrorCode, HermesError, messageOf } from '../base/errors.js';
import { withoutUrlCredentials } from '../base/text.js';
import type { Question } from '../lane/record.js';
import type { Notice } from '../worktree/workspace.js';
import type { OPERATIONS, OperationResult } from './table.js';

export type OperationKind = keyof typeof OPERATIONS;

export type OperationCall = {
  [K in OperationKind]: { kind: K; args: Parameters<(typeof OPERATIONS)[K]>[0] };
}[OperationKind];

export type OperationRequest = OperationCall & {
  options: { profile?: string; repo?: string; acceptHooks?: boolean; apiKey?: string; ask?: boolean };
};

export interface Problem {
  code: ErrorCode;
  message: string;
  hint?: string;
}

export const problemOf = (error: unknown): Problem => ({
  code: 'failed',
  ...(error instanceof HermesError && { code: error.code, hint: error.hint }),
  message: withoutUrlCredentials(messageOf(error)),
});

export type OperationReport =
  | { type: 'begun'; lanes: string[] }
  | { type: 'waiting'; isWaiting: boolean }
  | { type: 'notice'; notice: Notice }
  /** `null` withdraws it. */
  | { type: 'question'; question: Question | null }
  | { type: 'ended'; result: OperationResult }
  | { type: 'failed'; problem: Problem };

export interface OperationAnswer {
  id: string;
  approved: boolean;
}
