/** Runs our own shell scripts at the far end of a link: in a container, on another host, or here. */
import type { Readable } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import { setTimeout as sleep } from 'node:timers/promises';
import { stripVTControlCharacters } from 'node:util';
import { execa } from 'execa';
import { HermesError } from '../../base/errors.js';
import { GB, MINUTE_MS, printableLine } from '../../base/text.js';
import { childEnvironment } from '../../process/environment.js';

export interface Link {
  /** For messages. */
  name: string;
  /** The program and arguments that run `READER` there. */
  argv: readonly string[];
  /** The exit code by which that program says that it has lost its connection, if it can lose one. */
  lostCode?: number;
}

/**
 * The script comes as the first line of the input. So no value shows in a list of processes, no login shell has to
 * understand our quoting, and a script that arrives in part is not run.
 */
export const READER = ['sh', '-c', 'IFS= read -r line || exit 1; eval "$(printf %b "$line")"'];

export const HERE: Link = { name: 'this machine', argv: READER };

export const asLine = (script: string): string => `${script.replaceAll('\\', '\\\\').replaceAll('\n', '\\n')}\n`;

export class LinkLost extends HermesError {}

export class ScriptFailed extends HermesError {
  readonly exitCode: number | undefined;

  constructor(message: string, exitCode: number | undefined) {
    super('failed', message);
    this.exitCode = exitCode;
  }
}

/** What a program said last is mostly the cause. */
export const lastLineOf = (text: string): string =>
  printableLine(text.trim().split(/\r?\n/).at(-1) ?? '')
    .replace(/^(error|fatal):\s*/i, '')
    .replace(/\.$/, '')
    .slice(0, 400);

export const RECONNECT_MS = MINUTE_MS;

/** Waits longer after each failure. */
export const pauseAfter = (failures: number, signal?: AbortSignal): Promise<void> =>
  sleep(Math.min(100 * 2 ** failures, 3000) * (0.5 + Math.random()), undefined, { signal }).catch(() => {});

export interface Calling {
  /** What the script reads. It is asked for again with each try. */
  input?: () => Buffer | Readable | AsyncIterable<Uint8Array>;
  /** A file for its output. */
  into?: string;
  /** For how long a lost connection is tried again. The script must then be safe to repeat. */
  patienceMs?: number;
}

/** Gives its output. The script stops at the first command that fails. */
export async function call(
  link: Link,
  script: string,
  { input, into, patienceMs = RECONNECT_MS }: Calling = {},
): Promise<Buffer> {
  const [program = '', ...args] = link.argv;
  let deadline: number | undefined;
  for (let failures = 0; ; failures++) {
    const child = execa(program, args, {
      ...{ cwd: '/', env: childEnvironment(), extendEnv: false, encoding: 'buffer', stripFinalNewline: false },
      // Ctrl+C must not cut short what brings the work back.
      ...{ detached: true, reject: false, maxBuffer: GB, timeout: 30 * MINUTE_MS },
      ...(into ? { stdout: { file: into }, buffer: { stdout: false } } : {}),
    } as const);
    const feeding = pipeline(async function* () {
      yield asLine(`set -e\n${script}`);
      const data = input?.();
      if (data) yield* Buffer.isBuffer(data) ? [data] : data;
    }, child.stdin).catch(() => {});
    const { exitCode, stdout, stderr, code } = await child;
    await feeding;
    if (exitCode === 0) return Buffer.from(stdout ?? []);
    const cause = code === 'ENOENT' ? `${program} is not installed` : lastLineOf(Buffer.from(stderr ?? []).toString());
    if (exitCode === undefined || exitCode !== link.lostCode)
      throw new ScriptFailed(`On ${link.name}: ${cause || `a script ended with ${exitCode ?? 'a signal'}`}.`, exitCode);
    deadline ??= Date.now() + patienceMs;
    if (Date.now() >= deadline)
      throw new LinkLost('failed', `Cannot reach ${link.name}: ${cause || 'the connection was closed'}.`);
    await pauseAfter(failures);
  }
}

/** Runs an engine's own command, and gives its output. `failure` begins the error. */
export async function runEngine([program = '', ...args]: readonly string[], failure: string): Promise<string> {
  const env = childEnvironment();
  const options = {
    cwd: '/',
    env,
    extendEnv: false,
    stdin: 'ignore',
    detached: true,
    reject: false,
    timeout: 30 * MINUTE_MS,
  } as const;
  const { failed, code, stdout, stderr } = await execa(program, args, options);
  if (!failed) return stdout;
  // Engines end with advice, or with a summary that has lost the cause.
  const lines = stripVTControlCharacters(stderr).split('\n');
  const said =
    lines.find((line) => /^FATAL/.test(line)) ??
    lines.find((line) => /^(docker: )?(error|cannot)/i.test(line)) ??
    stderr;
  throw new HermesError(
    'config',
    `${failure}: ${code === 'ENOENT' ? `${program} is not installed` : lastLineOf(said)}.`,
  );
}
