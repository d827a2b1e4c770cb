/**
 * Starts git from small shells that stay. On Linux, Node forks itself for each process, on its one thread, at a cost that
 * grows with its memory: 5 ms in a large run, against a tenth of that for a shell.
 */
import { type ChildProcessWithoutNullStreams, spawn } from 'node:child_process';
import type { Socket } from 'node:net';
import os from 'node:os';
import { PassThrough } from 'node:stream';
import { exists, randomHex } from '../base/files.js';
import type { Environment } from '../process/environment.js';
import type { RunningGit, StartOptions } from './running.js';

const [IDLE_MS, MOST_IDLE, MOST_INPUT_BYTES] = [1000, 32, 16_384];
/** The shell exits with 128 and a signal's number. Git's own 129 is for a wrong use. */
const SIGNALS = new Map(
  Object.entries(os.constants.signals).flatMap(([name, number]) => (number > 1 ? [[128 + number, name]] : [])),
);

const quoted = (word: string): string => `'${word.replaceAll("'", `'\\''`)}'`;
const escaped = (bytes: Buffer): string =>
  bytes
    .toString('latin1')
    .replace(/[^\w ./:^{}\n\t-]/g, (one) => `\\0${one.charCodeAt(0).toString(8).padStart(3, '0')}`);

const idle: Shell[] = [];

class Shell {
  readonly child: ChildProcessWithoutNullStreams;
  readonly env: Environment;
  /** Ends each command's output, on both streams. */
  readonly #mark = randomHex(24);
  #timer: NodeJS.Timeout | undefined;

  constructor(env: Environment) {
    this.env = env;
    this.child = spawn('/bin/sh', ['-s'], { cwd: '/', env, detached: true });
    this.child.on('error', () => {}).on('exit', () => this.#retire());
    this.child.stdin?.on('error', () => {});
  }

  #retire(): void {
    if (idle.includes(this)) idle.splice(idle.indexOf(this), 1);
    this.child.stdin.end();
  }

  #keepProcessAlive(how: 'ref' | 'unref'): void {
    const { child } = this;
    for (const handle of [child, ...([child.stdin, child.stdout, child.stderr] as Socket[])]) handle[how]();
  }

  /** The shell reads a line whole before it runs any of it, so one that our death cuts short does nothing. */
  run(command: string): RunningGit {
    const [{ child }, mark] = [this, this.#mark];
    const [stdout, stderr] = [new PassThrough(), new PassThrough()];
    let [held, errors, code]: [Buffer, string, number | undefined] = [Buffer.alloc(0), '', undefined];
    clearTimeout(this.#timer);
    this.#keepProcessAlive('ref');
    const ended: RunningGit['ended'] = new Promise((resolve) => {
      const end = (exitCode: number | null, signal: string | null): void => {
        child.stdout.off('data', onOutput);
        child.stderr.off('data', onErrors);
        child.off('close', onClose);
        // Before stdout ends, as with a process of its own.
        stderr.emit('data', errors.replace(mark, ''));
        stdout.end();
        resolve({ exitCode, signal });
      };
      const endIfDone = (): void => {
        const signal = SIGNALS.get(code ?? 0) ?? null;
        if (code !== undefined && errors.includes(mark)) end(signal ? null : code, signal);
      };
      const onOutput = (chunk: Buffer): void => {
        const all = held.length > 0 ? Buffer.concat([held, chunk]) : chunk;
        const cut = Math.max(0, all.length - mark.length - 3);
        held = all.subarray(cut);
        if (held.length === mark.length + 3 && held.toString('latin1', 0, mark.length) === mark)
          code = Number(held.toString('latin1', mark.length));
        if (cut > 0 && !stdout.write(all.subarray(0, cut)) && code === undefined) child.stdout.pause();
        endIfDone();
      };
      const onErrors = (chunk: Buffer): void => {
        errors = (errors + chunk).slice(-MOST_INPUT_BYTES);
        endIfDone();
      };
      const onClose = (_: unknown, signal: string | null): void => end(null, signal ?? 'the end of its shell');
      stdout.on('drain', () => child.stdout.resume()).on('close', () => child.stdout.resume());
      child.stdout.on('data', onOutput).resume();
      child.stderr.on('data', onErrors);
      child.on('close', onClose);
    });
    child.stdin.write(`{ ${command}; printf '${mark}%03d' $?; printf ${mark} >&2; }\n`);
    return { pid: child.pid ?? 0, stdin: null, stdout, stderr, ended, release: () => this.#rest() };
  }

  #rest(): void {
    this.#keepProcessAlive('unref');
    if (!this.child.stdin.writable || idle.push(this) > MOST_IDLE) this.#retire();
    else this.#timer = setTimeout(() => this.#retire(), IDLE_MS).unref();
  }
}

/** `undefined` if it has to be started in the usual way. */
export function startInShell(args: readonly string[], { cwd, env, input }: StartOptions): RunningGit | undefined {
  const bytes = typeof input === 'string' || input instanceof Uint8Array ? Buffer.from(input) : undefined;
  if (input !== undefined && (!bytes || bytes.length > MOST_INPUT_BYTES)) return undefined;
  const had = idle.at(-1)?.env ?? env;
  const changed = [...new Set([...Object.keys(had), ...Object.keys(env)])].filter((name) => had[name] !== env[name]);
  const settings = changed.map((name) =>
    env[name] === undefined ? `unset ${name}` : `export ${name}=${quoted(env[name])}`,
  );
  const steps = [`cd -P ${quoted(cwd)}`, ...settings, `exec git ${args.map(quoted).join(' ')}`].join(' && ');
  if (
    steps.includes('\0') ||
    changed.some((name) => !/^[a-z_]\w*$/i.test(name)) ||
    !cwd.startsWith('/') ||
    !exists(cwd)
  )
    return undefined;
  const shell = idle.pop() ?? new Shell(env);
  if (shell.child.pid === undefined) return undefined;
  // Git never exits with 125, so a step that fails is not taken for its answer.
  const git = `(${steps}; exit 125)`;
  return shell.run(bytes ? `printf %b '${escaped(bytes)}' | ${git}` : `${git} </dev/null`);
}
