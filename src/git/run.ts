import { HermesError } from '../base/errors.js';
import { MINUTE_MS, withoutUrlCredentials } from '../base/text.js';
import { childEnvironment, type Environment } from '../process/environment.js';
import { stopGroup } from '../process/group.js';
import { startGit } from './start.js';

export interface GitOptions {
  input?: string | Uint8Array | Iterable<Uint8Array> | AsyncIterable<Uint8Array>;
  env?: Environment;
  /** `key=value` settings for this call alone. */
  config?: readonly string[];
  cwd?: string;
  timeoutMs?: number;
  signal?: AbortSignal;
  /** Exit codes, besides 0, that are answers rather than failures. */
  allow?: readonly number[];
  /** Run the user's hooks, wherever they have configured them. */
  hooks?: boolean;
}

/** Whatever the user has configured, our git runs none of their hooks, trusts no cache and starts no housekeeping. */
const NEUTRAL_CONFIG = [
  'core.hooksPath=/dev/null',
  'core.fsmonitor=false',
  'core.untrackedCache=false',
  'core.ignoreStat=false',
  'core.trustctime=true',
  'core.checkStat=default',
  'color.ui=false',
  'log.showSignature=false',
  'i18n.logOutputEncoding=UTF-8',
  'submodule.recurse=false',
  'gc.auto=0',
  'maintenance.auto=false',
];

const STOPS_HOOKS = /^(core\.hooksPath|hook\..+\.enabled)=/;

const NEUTRAL_ENVIRONMENT: Environment = {
  LC_ALL: 'C',
  GIT_OPTIONAL_LOCKS: '0',
  GIT_TERMINAL_PROMPT: '0',
  GCM_INTERACTIVE: 'never',
  // Replacements and grafts can make a commit look like an ancestor of trunk when it is not.
  GIT_NO_REPLACE_OBJECTS: '1',
  GIT_GRAFT_FILE: '/dev/null/none',
  GIT_EXTERNAL_DIFF: undefined,
  GIT_DIFF_OPTS: undefined,
  GIT_LITERAL_PATHSPECS: undefined,
  GIT_GLOB_PATHSPECS: undefined,
  GIT_NOGLOB_PATHSPECS: undefined,
  GIT_ICASE_PATHSPECS: undefined,
};

/** Makes new objects and refs reach the disk before the call returns. */
export const DURABLE: readonly string[] = ['core.fsync=committed,reference', 'core.fsyncMethod=fsync'];

const TIMEOUT_MS = 30 * MINUTE_MS;
const MAX_STDERR = 8192;

/** Git was ended by a signal, so it may have left its lock files. */
export class GitKilled extends HermesError {}

interface Defaults extends Pick<GitOptions, 'config' | 'env'> {
  commonDir?: string;
}

/** The one git runner. Every call throws unless git exits with 0 or an allowed code. */
export class Git {
  readonly #cwd: string;
  readonly #location: readonly string[];
  readonly #defaults: Defaults;

  constructor(cwd: string, location: readonly string[] = [], defaults: Defaults = {}) {
    this.#cwd = cwd;
    this.#location = location;
    this.#defaults = defaults;
  }

  /** The git directory that all worktrees share, once the repository is known. */
  get commonDir(): string | undefined {
    return this.#defaults.commonDir;
  }

  /** Names both folders, so that git cannot fall back on the repository around a broken tree. */
  at(gitDir: string, workTree?: string): Git {
    const location = [`--git-dir=${gitDir}`, ...(workTree ? [`--work-tree=${workTree}`] : [])];
    return new Git(workTree ?? this.#cwd, location, this.#defaults);
  }

  async text(args: readonly string[], options: GitOptions = {}): Promise<string> {
    const chunks: Buffer[] = [];
    for await (const chunk of this.stream(args, options)) chunks.push(chunk);
    return Buffer.concat(chunks).toString();
  }

  async line(args: readonly string[], options: GitOptions = {}): Promise<string> {
    return (await this.text(args, options)).replace(/\n$/, '');
  }

  async lines(args: readonly string[], options: GitOptions = {}): Promise<string[]> {
    return (await this.text(args, options)).split('\n').filter(Boolean);
  }

  /** The NUL-terminated fields of `-z` output. */
  async fields(args: readonly string[], options: GitOptions = {}): Promise<string[]> {
    return (await this.text(args, options)).split('\0').slice(0, -1);
  }

  /** Hands over each record as it arrives, for output too large to hold. */
  async each(
    args: readonly string[],
    options: GitOptions & { separator: '\0' | '\n'; encoding?: BufferEncoding },
    take: (record: string) => void,
  ): Promise<void> {
    let rest: Buffer = Buffer.alloc(0);
    const separator = options.separator.charCodeAt(0);
    for await (const chunk of this.stream(args, options)) {
      const data = rest.length > 0 ? Buffer.concat([rest, chunk]) : chunk;
      const end = data.lastIndexOf(separator);
      if (end >= 0) for (const record of data.toString(options.encoding, 0, end).split(options.separator)) take(record);
      rest = data.subarray(end + 1);
    }
  }

  async *stream(args: readonly string[], options: GitOptions = {}): AsyncGenerator<Buffer> {
    options.signal?.throwIfAborted();
    const config = [...NEUTRAL_CONFIG, ...(this.#defaults.config ?? []), ...(options.config ?? [])].filter(
      (setting) => !(options.hooks && STOPS_HOOKS.test(setting)),
    );
    const {
      pid,
      stdin,
      stdout,
      stderr: errors,
      ended,
      release,
    } = await startGit(args, {
      before: [...config.flatMap((setting) => ['-c', setting]), ...this.#location],
      cwd: options.cwd ?? this.#cwd,
      env: { ...childEnvironment(), ...NEUTRAL_ENVIRONMENT, ...this.#defaults.env, ...options.env },
      input: options.input,
      runsHooks: options.hooks,
    });
    let stderr = '';
    errors.on('data', (chunk: Buffer) => {
      stderr = (stderr + chunk).slice(-MAX_STDERR);
    });
    let failure: unknown;
    let stopping: Promise<void> | undefined;
    const stop = (reason: unknown): void => {
      failure ??= reason;
      stopping ??= stopGroup(pid, 500).then(() => {
        // A helper that left the group, such as an ssh master, may still hold the pipes.
        stdout.destroy();
        errors.destroy();
      });
    };
    const timeoutMs = options.timeoutMs ?? TIMEOUT_MS;
    const timedOut = (): void => stop(new HermesError('git', `git ${args[0]} gave no answer in ${timeoutMs / 1000} s`));
    const timer = setTimeout(timedOut, timeoutMs);
    const abort = (): void => stop(options.signal?.reason);
    options.signal?.addEventListener('abort', abort);
    if (options.signal?.aborted) abort();
    const fed = stdin && feed(stdin, options.input).catch(stop);

    let finished = false;
    try {
      yield* stdout as AsyncIterable<Buffer>;
      const { exitCode, signal } = await ended;
      // The source of the input may be waiting for an answer that a git which has failed will never give.
      if (exitCode === 0) await fed;
      finished = true;
      if (failure) throw failure;
      if (exitCode === 0 || (exitCode !== null && options.allow?.includes(exitCode))) return;
      if (signal) throw new GitKilled('git', `git ${args[0]} failed: it was killed by ${signal}`);
      throw new HermesError('git', `git ${args[0]} failed: ${gist(stderr) || `exit code ${exitCode}`}`);
    } catch (error) {
      throw failure ?? error;
    } finally {
      clearTimeout(timer);
      options.signal?.removeEventListener('abort', abort);
      if (!finished) stop(undefined);
      if (!stopping) release?.();
      await stopping;
    }
  }
}

/** Write errors are left to git's exit code; an error from the source of the input is thrown. */
async function feed(stdin: NodeJS.WritableStream, input: GitOptions['input']): Promise<void> {
  stdin.on('error', () => {});
  const chunks = typeof input === 'string' || input instanceof Uint8Array ? [input] : (input ?? []);
  for await (const chunk of chunks) {
    if (await new Promise((resolve) => stdin.write(chunk, resolve))) break;
  }
  stdin.end();
}

function gist(stderr: string): string {
  const lines = stderr.split(/[\r\n]+/).filter((line) => line.trim() && !line.startsWith('hint:'));
  const errors = lines.filter((line) => /^(fatal|error):/.test(line));
  // A push that is refused says why in neither.
  const refusal = lines.find((line) => /^ ! \[(remote )?rejected]/.test(line));
  // If a hook here refused it, the cause is what that said last.
  const ownRefusal = errors[0]?.startsWith('error: failed to push') ? lines.slice(-2) : errors;
  const fromServer = lines.filter((line) => line.startsWith('remote: ') && !/^remote:\s*(\w+:\s*)?$/.test(line));
  const said = refusal ? [refusal, ...fromServer] : ownRefusal;
  const chosen = (said.length > 0 ? said : lines)
    .slice(0, 2)
    .map((line) => line.replace(/^(fatal|error): |^ ! /, '').trimEnd());
  return withoutUrlCredentials(chosen.join('; ')).replace(/\.$/, '');
}

/** Input for a `--stdin` option. */
export function linesOf(items: Iterable<string>, terminator = '\n'): string {
  return [...items].map((item) => item + terminator).join('');
}
