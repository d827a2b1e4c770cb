/** A scratch folder with a home of its own, and the means to run and time programs in it. */
import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import fs from 'node:fs';
import path from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';

export interface Timed {
  seconds: number;
  /** Until the first byte on stdout. */
  firstOutput: number;
  stdout: string;
}

export class Lab {
  readonly dir: string;
  readonly home: string;
  /** Nothing is inherited: a variable such as NODE_EXTRA_CA_CERTS triples the time of `node -e 0`. */
  readonly env: Record<string, string>;

  constructor(dir: string) {
    this.dir = dir;
    this.home = path.join(dir, 'hermes-home');
    this.env = { PATH: process.env.PATH ?? '', HOME: dir, HERMES_HOME: this.home, GIT_CONFIG_NOSYSTEM: '1' };
    const config = '[user]\nname = Bench\nemail = bench@example.invalid\n[gc]\nauto = 0\n[maintenance]\nauto = false\n';
    fs.writeFileSync(path.join(dir, '.gitconfig'), config);
    this.resetHome();
  }

  /** Empties the home, and with it the verdict cache. */
  resetHome(config?: string): void {
    fs.rmSync(this.home, { recursive: true, force: true });
    fs.mkdirSync(this.home);
    if (config) fs.writeFileSync(path.join(this.home, 'config.yaml'), config);
  }

  run(cwd: string, program: string, args: readonly string[], input?: string): string {
    const options = { cwd, env: this.env, input, encoding: 'utf8', stdio: 'pipe', maxBuffer: 1 << 30 } as const;
    return execFileSync(program, args, options).trimEnd();
  }

  git(cwd: string, args: readonly string[], input?: string): string {
    return this.run(cwd, 'git', args, input);
  }

  /** Throws unless it exits with 0. */
  async time(cwd: string, program: string, args: readonly string[], env: Record<string, string> = {}): Promise<Timed> {
    const started = performance.now();
    const elapsed = (): number => (performance.now() - started) / 1000;
    const child = spawn(program, args, { cwd, env: { ...this.env, ...env }, stdio: ['ignore', 'pipe', 'pipe'] });
    let firstOutput: number | undefined;
    let [stdout, stderr] = ['', ''];
    child.stdout.on('data', (chunk) => {
      firstOutput ??= elapsed();
      stdout += chunk;
    });
    child.stderr.on('data', (chunk) => {
      stderr += chunk;
    });
    const [code] = await once(child, 'close');
    if (code !== 0) throw new Error(`${program} ${args.join(' ')} exited with ${code}:\n${stderr}`);
    return { seconds: elapsed(), firstOutput: firstOutput ?? Number.NaN, stdout };
  }

  hermes(cwd: string, args: readonly string[], env?: Record<string, string>): Promise<Timed> {
    return this.time(cwd, process.execPath, [process.env.HERMES_BIN ?? '', ...args], env);
  }

  /** Runs `body` in one shell for each of the items, which it sees as `$x`. */
  loop(cwd: string, items: readonly string[], body: string): Promise<Timed> {
    return this.time(cwd, 'sh', ['-ec', `for x; do ${body}; done >/dev/null`, 'sh', ...items]);
  }

  /** Waits for our background processes and for the disk, so that one measurement does not pay for another. */
  async settle(): Promise<void> {
    while (this.run('/', 'ps', ['-Aww', '-o', 'args=']).includes(this.dir)) await sleep(100);
    this.run('/', 'sync', []);
  }
}

export function median(values: readonly number[]): number {
  const sorted = [...values].sort((a, b) => a - b);
  return ((sorted[(sorted.length - 1) >> 1] ?? Number.NaN) + (sorted[sorted.length >> 1] ?? Number.NaN)) / 2;
}

/** A run that did not do its job must not pass for a fast one. */
export function expectCount(what: string, found: number, wanted: number): void {
  if (found !== wanted) throw new Error(`Expected ${wanted} ${what}, and found ${found}.`);
}
