/** What a way of starting git is given, and what it gives back. */
import type { Readable, Writable } from 'node:stream';
import type { Environment } from '../process/environment.js';

export interface StartOptions {
  /** Git's own options, which go before the command. */
  before: readonly string[];
  cwd: string;
  env: Environment;
  /** It is written to `stdin` by the caller, if there is a `stdin`. */
  input?: unknown;
  runsHooks?: boolean;
}

export interface RunningGit {
  pid: number;
  stdin: Writable | null;
  stdout: Readable;
  stderr: Readable;
  ended: Promise<{ exitCode: number | null; signal: string | null }>;
  /** To call once its output has been read to the end, unless it was stopped. `pid` may then be another command's. */
  release?(): void;
}
