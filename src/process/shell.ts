import fs from 'node:fs';
import { StringDecoder } from 'node:string_decoder';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Environment } from './environment.js';
import { stopGroup } from './group.js';

export interface ShellOptions {
  cwd: string;
  /** The whole environment: nothing is added to it. */
  env: Environment;
  timeoutMs: number;
  signal?: AbortSignal;
  /** Gets stdout and stderr as they come. */
  onOutput: (text: string) => void;
}

export type ShellResult =
  | { end: 'exited'; exitCode: number }
  | { end: 'killed'; signal: string }
  | { end: 'timed-out' }
  | { end: 'interrupted' };

const MAX_TIMER_MS = 2 ** 31 - 1;
const DRAIN_MS = 200;

/**
 * Runs a shell command with no terminal and no input, in a process group of its own, which is killed on timeout or
 * interrupt. It returns when the shell exits, even if a background job still holds the output open.
 */
export async function runShell(command: string, options: ShellOptions): Promise<ShellResult> {
  const { execa } = await import('execa');
  if (options.signal?.aborted) return { end: 'interrupted' };
  const child = execa(fs.existsSync('/bin/bash') ? '/bin/bash' : '/bin/sh', ['-c', command], {
    cwd: options.cwd,
    env: options.env,
    extendEnv: false,
    stdin: 'ignore',
    buffer: false,
    detached: true,
    reject: false,
  });
  const { pid } = child;
  if (pid === undefined) throw new Error(`Cannot start a shell in ${options.cwd}: ${(await child).code}`);

  let listening = true;
  for (const stream of [child.stdout, child.stderr]) {
    const decoder = new StringDecoder('utf8');
    stream.on('data', (chunk: Buffer) => listening && options.onOutput(decoder.write(chunk)));
  }
  let stopped: Promise<ShellResult> | undefined;
  const stop = (end: 'timed-out' | 'interrupted'): void => {
    stopped ??= stopGroup(pid).then(() => ({ end }));
  };
  const interrupt = (): void => stop('interrupted');
  const timer = setTimeout(() => stop('timed-out'), Math.min(options.timeoutMs, MAX_TIMER_MS));
  options.signal?.addEventListener('abort', interrupt);

  const exit = await new Promise<ShellResult>((resolve) =>
    child.once('exit', (exitCode, signal) =>
      resolve(exitCode === null ? { end: 'killed', signal: String(signal) } : { end: 'exited', exitCode }),
    ),
  );
  clearTimeout(timer);
  options.signal?.removeEventListener('abort', interrupt);
  const drained = new AbortController();
  await Promise.race([child, sleep(DRAIN_MS, undefined, { signal: drained.signal })]);
  drained.abort();
  // A background server dies of SIGPIPE if its output is closed, so the pipes stay open and are read into nothing.
  listening = false;
  for (const stream of [child.stdout, child.stderr]) (stream as { unref?: () => void }).unref?.();
  return stopped ?? exit;
}
