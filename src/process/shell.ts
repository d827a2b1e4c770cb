import fs from 'node:fs';
import type { Readable } from 'node:stream';
import { StringDecoder } from 'node:string_decoder';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Environment } from './environment.js';
import { stopGroup } from './group.js';
import { noteGroupOfRun } from './leftovers.js';

export interface ShellOptions {
  cwd: string;
  /** The whole environment: nothing is added to it. */
  env: Environment;
  timeoutMs?: number;
  signal?: AbortSignal;
  /** Gets stdout and stderr as they come. */
  onOutput: (text: string, from: 'stdout' | 'stderr') => void;
  /** A program and its arguments, which then start it. */
  within?: readonly string[];
  input?: string | Readable;
  /** Gets stdout as it is, in place of `onOutput`. */
  onBytes?: (bytes: Buffer) => void;
}

/** Where a tree's commands run and its files are: on this machine, in the sandbox, in a container or on another host. */
export interface Shell {
  /** Text is read by Bash, or by `sh` where there is none. A list is a program and its arguments. */
  run(command: string | readonly string[], options: Omit<ShellOptions, 'within' | 'onBytes'>): Promise<ShellResult>;
  /** Whether `git stash` is the tree's own. */
  hasOwnStash: boolean;
  /** Files and folders of this machine that it cannot read. */
  hidden?: readonly string[];
  /** If its files are not simply those of this machine. */
  files?: ShellFiles;
}

/** All paths are absolute. The tree goes by its path on this machine. */
export interface ShellFiles {
  /** For a path that a command may have printed. */
  ourName(file: string): string;
  /** Whether the file or folder of that name on this machine is the same one, as of now. */
  isShared(file: string): Promise<boolean>;
  /** `undefined` if there is none. */
  read(file: string, mostBytes: number): Promise<Buffer | undefined>;
  write(file: string, bytes: Buffer): Promise<void>;
}

export type ShellResult =
  | { end: 'exited'; exitCode: number }
  | { end: 'killed'; signal: string }
  | { end: 'timed-out' }
  | { end: 'interrupted' };

const MAX_TIMER_MS = 2 ** 31 - 1;
const DRAIN_MS = 200;

export const inShell = (command: string): string[] => [
  fs.existsSync('/bin/bash') ? '/bin/bash' : '/bin/sh',
  '-c',
  command,
];

export const wordsOf = (command: string | readonly string[]): readonly string[] =>
  typeof command === 'string' ? inShell(command) : command;

export const bareShell: Shell = {
  run: (command, options) => runUnattended(wordsOf(command), options),
  hasOwnStash: false,
};

export function describeEnd(result: ShellResult): string {
  switch (result.end) {
    case 'exited':
      return `exited with ${result.exitCode}`;
    case 'killed':
      return `was killed by ${result.signal}`;
    case 'timed-out':
      return 'timed out';
    case 'interrupted':
      return 'was interrupted';
  }
}

const WHY_NOT: Record<string, string> = {
  ENOENT: 'there is no such program',
  EACCES: 'it is not executable',
  E2BIG: 'its arguments are too long',
};

/**
 * Runs a program with no terminal, in a process group of its own, which is killed on timeout or interrupt. It returns
 * when the program exits, even if a background job still holds the output open.
 */
export async function runUnattended(command: readonly string[], options: ShellOptions): Promise<ShellResult> {
  const { execa } = await import('execa');
  if (options.signal?.aborted) return { end: 'interrupted' };
  const [program = '', ...args] = [...(options.within ?? []), ...command];
  const child = execa(program, args, {
    cwd: options.cwd,
    env: options.env,
    extendEnv: false,
    ...(options.input === undefined ? { stdin: 'ignore' } : { input: options.input }),
    buffer: false,
    detached: true,
    reject: false,
  });
  const { pid } = child;
  if (pid === undefined) {
    const { code = '' } = await child;
    const why = fs.existsSync(options.cwd) ? (WHY_NOT[code] ?? code) : `${options.cwd} is gone`;
    throw new Error(`Cannot run ${program}: ${why}.`);
  }

  noteGroupOfRun(options.env, pid);
  let listening = true;
  for (const from of ['stdout', 'stderr'] as const) {
    const decoder = new StringDecoder('utf8');
    const take =
      (from === 'stdout' && options.onBytes) || ((chunk: Buffer) => options.onOutput(decoder.write(chunk), from));
    child[from].on('data', (chunk: Buffer) => listening && take(chunk));
  }
  let stopped: Promise<ShellResult> | undefined;
  const stop = (end: 'timed-out' | 'interrupted'): void => {
    stopped ??= stopGroup(pid).then(() => ({ end }));
  };
  const interrupt = (): void => stop('interrupted');
  const timer = setTimeout(() => stop('timed-out'), Math.min(options.timeoutMs ?? MAX_TIMER_MS, MAX_TIMER_MS));
  options.signal?.addEventListener('abort', interrupt);

  const exit = await new Promise<ShellResult>((resolve) =>
    child.once('exit', (exitCode, signal) =>
      resolve(exitCode === null ? { end: 'killed', signal: String(signal) } : { end: 'exited', exitCode }),
    ),
  );
  clearTimeout(timer);
  noteGroupOfRun(options.env, pid);
  options.signal?.removeEventListener('abort', interrupt);
  const drained = new AbortController();
  await Promise.race([child, sleep(DRAIN_MS, undefined, { signal: drained.signal })]);
  drained.abort();
  // A background server dies of SIGPIPE if its output is closed, so the pipes stay open and are read into nothing.
  listening = false;
  for (const stream of [child.stdout, child.stderr]) (stream as { unref?: () => void }).unref?.();
  return stopped ?? exit;
}
