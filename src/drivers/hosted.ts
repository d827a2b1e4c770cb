/** A program that runs with our own terminal, so that it can be interactive: `hermes -w -- COMMAND`. */
import os from 'node:os';
import path from 'node:path';
import { agentNames, BUILT_IN } from '../agent/external/presets.js';
import { readIfAny } from '../base/files.js';
import { shellWord } from '../base/text.js';
import type { Driver, Outcome, Turn } from '../lane/driver.js';
import { startingFolder } from '../lifecycle/open-tree.js';
import { withoutServiceTokens } from '../process/environment.js';
import { signalProcess } from '../process/group.js';
import { teeOutput } from '../process/tee.js';
import { withProgramConfined } from './confinement.js';

export interface HostOptions {
  /** The program and its arguments. No shell reads them. */
  command: readonly string[];
  /** Sends its stdout to our stderr, leaving stdout free for a result. */
  stdoutToStderr?: boolean;
  /** Gets a function that signals the command, as soon as it runs. */
  onSpawn?: (kill: (signal: NodeJS.Signals) => void) => void;
  /** Sends it SIGTERM. */
  signal?: AbortSignal;
  /** Leave running whatever the command started. The tree then stays while they use it. */
  spareLeftovers?: boolean;
}

export interface HostResult {
  /** As a shell would report it: 128 plus the number of a signal, 127 if not found, 126 if not executable. */
  exit_code: number;
  /** Why it could not be started. */
  error?: string;
}

/** An interactive shell ignores SIGTERM, and `hermes stop` must still end it. */
const STOP_GRACE_MS = 5000;

/** The agent that a command starts, if it is one that can report through hooks. */
export const hostedAgentOf = ([program = '']: readonly string[]): 'claude' | 'codex' | undefined =>
  (['claude', 'codex'] as const).find((name) => name === path.basename(program));

export type HostedDriver = Driver<Outcome & { result: HostResult }>;

interface Extras {
  /** Ours. They go before the command's own arguments, and into no log. */
  flags?: string[];
  /** Files of ours that it must be able to write. */
  opened?: string[];
  /** A person's own command in a tree, which is no lane and is not confined. */
  isVisit?: boolean;
}

export const hostedDriver = (
  options: HostOptions & { repo?: string },
  { flags = [], opened, isVisit }: Extras = {},
): HostedDriver => ({
  takesPrompts: false,
  run(turn) {
    const run = (within: readonly string[]): ReturnType<HostedDriver['run']> => host(turn, options, flags, within);
    return isVisit ? run([]) : withProgramConfined(turn, { name: options.command[0] ?? '', opened }, run);
  },
});

/** Ctrl+C reaches bubblewrap too, which would die of it and leave the program behind. */
const passingSignals = (within: readonly string[]): readonly string[] =>
  within[0] === 'bwrap'
    ? ['env', '--ignore-signal=INT,QUIT', ...within, 'env', '--default-signal=INT,QUIT', '--']
    : within;

async function host(
  { workspace, open, recorder, signal }: Turn,
  options: HostOptions & { repo?: string },
  flags: readonly string[],
  within: readonly string[],
): ReturnType<HostedDriver['run']> {
  const [[program = '', ...args], cwd] = [options.command, startingFolder(workspace, open.tree, options)];
  const line = options.command.map(shellWord).join(' ');
  recorder.log(`$ ${line}`);
  recorder.doing(line);
  recorder.saveProgress();
  recorder.add({ type: 'described', task: line });
  const { execa } = await import('execa');
  const targets = [options.stdoutToStderr ? 2 : 1, 2] as const;
  // What it leaves running would lose its output when we exit.
  const tee = options.spareLeftovers ? undefined : await teeOutput(targets, () => recorder.output());
  if (!tee) recorder.log('[Its output goes to its terminal alone.]');
  try {
    signal.throwIfAborted();
    const [first = '', ...rest] = [...passingSignals(within), program, ...flags, ...args];
    const isAgent = agentNames(workspace.settings).includes(path.basename(program)) && program !== BUILT_IN;
    const inherited = isAgent
      ? withoutServiceTokens(open.inherit(), workspace.settings.terminal.envPassthrough)
      : open.inherit();
    const child = execa(first, rest, {
      cwd,
      env: { ...inherited, ...open.env, PWD: cwd },
      extendEnv: false,
      stdio: ['inherit', ...(tee?.fds ?? targets)] as ['inherit', 1, 2],
      cancelSignal: signal,
      forceKillAfterDelay: false,
      cleanup: false,
      reject: false,
    });
    const inner = (): string | undefined =>
      within[0] === 'bwrap' ? readIfAny(`/proc/${child.pid}/task/${child.pid}/children`) : undefined;
    options.onSpawn?.((name) => (inner() ? signalProcess(Number(inner()), name) : child.kill(name)));
    recorder.signal.addEventListener('abort', () => setTimeout(() => child.kill('SIGKILL'), STOP_GRACE_MS).unref());
    const { exitCode, signal: killedBy, code } = await child;
    if (child.pid === undefined) {
      const why = code === 'ENOENT' ? 'there is no such program' : code === 'EACCES' ? 'it is not executable' : code;
      const error = `Cannot run ${program}: ${why}.`;
      return { status: 'failed', steps: 0, error, result: { exit_code: code === 'ENOENT' ? 127 : 126, error } };
    }
    const result = { exit_code: exitCode ?? 128 + (killedBy ? os.constants.signals[killedBy] : 0) };
    if (result.exit_code === 0) return { status: 'done', steps: 1, result };
    return {
      status: killedBy ? 'interrupted' : 'failed',
      steps: 1,
      error: `its command exited with ${result.exit_code}`,
      result,
    };
  } finally {
    await tee?.end();
  }
}
