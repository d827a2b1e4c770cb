export type ErrorCode =
  | 'usage'
  | 'config'
  | 'not-a-repository'
  | 'not-found'
  | 'exists'
  | 'busy'
  | 'git'
  | 'model'
  | 'unknown-turn'
  | 'failed';

/** A failure that the user can act on: `message` says what happened and what was kept, `hint` what to do next. */
export class HermesError extends Error {
  override readonly name: string = 'HermesError';
  readonly code: ErrorCode;
  readonly hint: string | undefined;

  constructor(code: ErrorCode, message: string, options: { hint?: string; cause?: unknown } = {}) {
    super(message, { cause: options.cause });
    this.code = code;
    this.hint = options.hint;
  }
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** Whether `error` is a system error with one of these codes, such as `ENOENT`. */
export function hasCode(error: unknown, ...codes: string[]): boolean {
  return error instanceof Error && 'code' in error && codes.includes(String(error.code));
}
