import os from 'node:os';
import type { Environment } from '../process/environment.js';

export interface HostOptions {
  /** The program and its arguments. No shell reads them. */
  command: readonly string[];
  /** Sends its stdout to our stderr, leaving stdout free for a result. */
  stdoutToStderr?: boolean;
  /** Gets a function that signals the command, as soon as it runs. */
  onSpawn?: (kill: (signal: NodeJS.Signals) => void) => void;
  /** Sends it SIGTERM. */
  signal?: AbortSignal;
}

export interface HostResult {
  /** As a shell would report it: 128 plus the number of a signal, 127 if not found, 126 if not executable. */
  exit_code: number;
  /** Why it could not be started. */
  error?: string;
}

/** Runs a program with our own terminal, so that it can be interactive. */
export async function host(cwd: string, env: Environment, options: HostOptions): Promise<HostResult> {
  const [program = '', ...args] = options.command;
  const { execa } = await import('execa');
  options.signal?.throwIfAborted();
  const child = execa(program, args, {
    cwd,
    env: { ...env, PWD: cwd },
    extendEnv: false,
    stdio: ['inherit', options.stdoutToStderr ? 2 : 'inherit', 'inherit'],
    cancelSignal: options.signal,
    forceKillAfterDelay: false,
    cleanup: false,
    reject: false,
  });
  options.onSpawn?.((signal) => child.kill(signal));
  const { exitCode, signal, code } = await child;
  if (child.pid === undefined) {
    const why = code === 'ENOENT' ? 'there is no such program' : code === 'EACCES' ? 'it is not executable' : code;
    return { exit_code: code === 'ENOENT' ? 127 : 126, error: `Cannot run ${program}: ${why}.` };
  }
  return { exit_code: exitCode ?? 128 + (signal ? os.constants.signals[signal] : 0) };
}
