/**
 * Runs a command at the far end of a link. Its output and exit code go to files there, and we follow those. So it
 * outlasts a lost connection, and a second try joins it and does not start it again.
 */
import { StringDecoder } from 'node:string_decoder';
import { HermesError } from '../../base/errors.js';
import { randomHex } from '../../base/files.js';
import { shellWord } from '../../base/text.js';
import { childEnvironment, type Environment } from '../../process/environment.js';
import { RUN_MARKER } from '../../process/leftovers.js';
import { inShell, runUnattended, type ShellOptions, type ShellResult } from '../../process/shell.js';
import { asLine, call, type Link, LinkLost, lastLineOf, pauseAfter, RECONNECT_MS } from './link.js';

/** Every process has `NAME,JOB` in it. */
const JOB_MARKER = 'HERMES_JOB';

/** The rest of an environment describes this machine, and stays here. */
const PASSED =
  /^(HERMES_(TREE|TREE_PATH|BRANCH|PORT|RUN)|COMPOSE_PROJECT_NAME|CI|TERM|NO_COLOR|DEBIAN_FRONTEND|(GIT_|MAN)?PAGER|VISUAL|(GIT_(SEQUENCE_)?)?EDITOR|GIT_TERMINAL_PROMPT|GIT_(AUTHOR|COMMITTER)_(NAME|EMAIL))$/;

const FOLLOW = `follow() {
  polls=0
  while :; do
    ended=; if [ -f "$job/status" ] || { [ $polls -gt 20 ] && ! kill -0 "$(cat "$job/pid")"; }; then ended=1; fi
    size=$(($(wc -c < "$job/out") + 0))
    if [ $size -gt $at ]; then tail -c +$((at + 1)) "$job/out" | head -c $((size - at)) || exit 1; at=$size; fi
    [ -z "$ended" ] || return 0
    polls=$((polls + 1)); if [ $polls -lt 20 ]; then sleep 0.01; elif [ $polls -lt 60 ]; then sleep 0.05; else sleep 0.2; fi
  done
}`;

/** The command itself is not put in the background, where a shell would make it deaf to SIGINT. */
const START = `if mkdir "$job" 2> /dev/null; then
  echo $$ > "$job/pid"; : > "$job/out"; mkfifo "$job/pipe" || exit 1
  { cat "$job/pipe" >> "$job/out"; : > "$job/closed"; } < /dev/null > /dev/null 2>&1 &
  follow 2> /dev/null & follower=$!
  { (command_) < /dev/null > "$job/pipe" 2>&1; status=$?; } 2> /dev/null
  polls=0; until [ -f "$job/closed" ] || [ $polls -ge 40 ]; do sleep 0.005; polls=$((polls + 1)); done
  echo $status > "$job/ending"; mv "$job/ending" "$job/status"; wait $follower || exit 1
else follow 2> /dev/null || exit 1; fi
echo "hermes-status=$(cat "$job/status" 2> /dev/null)." >&2`;

/** Prints how many processes matched. `group` also ends those that have cleared their environment. */
const stopScript = (pattern: string, group = ''): string => `set +e; group=${group}
marked() { for file in $(grep -l -s -E ${shellWord(pattern)} /proc/[0-9]*/environ); do file=\${file%/*}; echo \${file##*/}; done; }
send() { kill -$1 $2 \${group:+-$group} 2> /dev/null; }
found=$(marked); set -- $found; echo $#; send TERM "$found"
polls=0; while [ -n "$(marked)" ] && [ $polls -lt 20 ]; do sleep 0.1; polls=$((polls + 1)); done
send KILL "$(marked)"; exit 0`;

export interface Far {
  link: Link;
  /** The container's or remote folder's. */
  name: string;
  /** A folder there for the files of jobs. */
  jobs: string;
  passthrough: readonly string[];
  /** A path of this machine as it is called there. */
  theirName(file: string): string;
}

/** Throws unless the far end has the programs that our scripts use, and says nothing of its own accord. */
export async function requireTools(link: Link, ...more: string[]): Promise<void> {
  const tools = ['cat', 'grep', 'head', 'mkdir', 'mkfifo', 'mv', 'rm', 'sleep', 'tail', 'wc', ...more];
  const script = `printf lacks; for tool in ${tools.join(' ')}; do command -v $tool > /dev/null || printf ' %s' $tool; done`;
  const printed = String(await call(link, script, { patienceMs: 0 }));
  if (printed === 'lacks') return;
  const problem = /^lacks[a-z ]*$/.test(printed) ? `it ${printed}` : "its shell's start-up files print something";
  throw new HermesError('config', `Commands cannot run on ${link.name}: ${problem}.`);
}

export async function stopEverything({ link, name }: Pick<Far, 'link' | 'name'>, patienceMs?: number): Promise<void> {
  await call(link, stopScript(`${JOB_MARKER}=${name},`), { patienceMs });
}

export class Jobs {
  readonly #far: Far;
  readonly #tokens = new Set<string>();
  #spent: string[] = [];

  constructor(far: Far) {
    this.#far = far;
  }

  readonly stopLeftovers = async (tokens: readonly string[]): Promise<number> => {
    const used = tokens.filter((token) => this.#tokens.has(token));
    if (used.length === 0) return 0;
    // What cannot be reached now is stopped when the place is ended.
    const script = stopScript(`${RUN_MARKER}=[0-9a-f,]*(${used.join('|')})`);
    return call(this.#far.link, script, { patienceMs: 2000 }).then(
      (printed) => Number(String(printed)) || 0,
      () => 0,
    );
  };

  #commandScript(id: string, command: string | readonly string[], cwd: string, env: Environment): string {
    const { name, passthrough, theirName } = this.#far;
    const passed = Object.entries({ ...env, HERMES_TREE_PATH: env.HERMES_TREE_PATH && theirName(env.HERMES_TREE_PATH) })
      .filter(
        ([key, value]) =>
          value !== undefined && /^[A-Za-z_]\w*$/.test(key) && (PASSED.test(key) || passthrough.includes(key)),
      )
      .map(([key, value]) => `${key}=${shellWord(value ?? '')}`);
    // A lane's command names this machine's shell, which may be elsewhere there, or missing.
    const text =
      typeof command === 'string'
        ? command
        : String(command) === String(inShell(command[2] ?? ''))
          ? command[2]
          : undefined;
    const words =
      text !== undefined
        ? `"$(command -v bash || echo sh)" -c ${shellWord(text)}`
        : [command].flat().map(shellWord).join(' ');
    return `command_() {
      cd ${shellWord(theirName(cwd))} || exit 1
      [ -w "$HOME" ] && [ "$HOME" != / ] || { export HOME=$jobs/home; mkdir -p "$HOME"; }
      export ${JOB_MARKER}=${name},${id} ${passed.join(' ')}
      exec ${words}
    }`;
  }

  async run(command: string | readonly string[], options: ShellOptions): Promise<ShellResult> {
    const [{ link, name, jobs }, id] = [this.#far, randomHex(12)];
    const { cwd, env, signal, timeoutMs, onOutput } = options;
    if (signal?.aborted) return { end: 'interrupted' };
    if ([command].flat().some((word) => word.includes('\0'))) throw new Error('A command cannot hold a NUL character.');
    for (const token of env[RUN_MARKER]?.split(',') ?? []) this.#tokens.add(token);
    const place = `jobs=${shellWord(jobs)}; job=$jobs/${id}; mkdir -p -m 700 "$jobs"`;
    // A job's folder stays, so that a first try which arrives late finds that it has been run.
    const tidy = this.#spent.splice(0).map((one) => `rm -f "$jobs/${one}/out"`);
    const deadline = Date.now() + (timeoutMs ?? Number.POSITIVE_INFINITY);
    const decoder = new StringDecoder('utf8');
    let [at, lostAt] = [0, 0];
    for (let failures = 0; ; failures++) {
      const [began, parts] = [
        Date.now(),
        [place, ...tidy, `at=${at}`, FOLLOW, this.#commandScript(id, command, cwd, env), START],
      ];
      let said = '';
      const result = await runUnattended(link.argv, {
        ...{
          cwd: '/',
          env: childEnvironment(),
          input: asLine(parts.join('\n')),
          signal,
          timeoutMs: Math.max(deadline - began, 1),
        },
        onOutput: (text) => (said = (said + text).slice(-4000)),
        onBytes(bytes) {
          at += bytes.length;
          lostAt = 0;
          onOutput(decoder.write(bytes), 'stdout');
        },
      });
      if (result.end === 'timed-out' || result.end === 'interrupted') {
        const group = '$(cat "$job/pid" 2> /dev/null)';
        await call(link, `${place}; mkdir -p "$job"\n${stopScript(`${JOB_MARKER}=${name},${id}`, group)}`, {
          patienceMs: 2000,
        }).catch(() => {});
        return result;
      }
      const status = /hermes-status=(\d*)\./.exec(said)?.[1];
      const exitCode = result.end === 'exited' ? result.exitCode : undefined;
      if (status !== undefined && exitCode === 0) {
        this.#spent.push(id);
        return status === '' ? { end: 'killed', signal: 'a signal' } : { end: 'exited', exitCode: Number(status) };
      }
      // A connection that lasted was a good one, even if the command said nothing.
      if (lostAt === 0 || Date.now() - began > RECONNECT_MS / 2) [lostAt, failures] = [Date.now(), 0];
      // Without a connection to lose, one more try tells a command that killed our script from a container that is gone.
      if (exitCode === link.lostCode ? Date.now() - lostAt > RECONNECT_MS : failures > 0)
        throw new LinkLost(
          'failed',
          `Lost ${link.name} while a command ran: ${lastLineOf(said) || 'it ended'}. The command was not run again.`,
        );
      await pauseAfter(failures, signal);
    }
  }
}
