/** This only starts the git process, in the cheapest way that suits the command. Callers use the runner in run.ts. */
import { type ChildProcess, spawn } from 'node:child_process';
import { once } from 'node:events';
import { HermesError } from '../base/errors.js';
import type { RunningGit, StartOptions } from './running.js';

/** Local queries start without execa, which takes longer to load than Node does to start, and doubles the cost of each. */
const QUERY =
  /^(cat-file|check-(attr|ignore)|config( --local)? --list|diff-tree|for-each-ref|log|ls-(files|tree)|merge-(base|tree)|patch-id|rev-(list|parse)|status|symbolic-ref|worktree list)( |$)/;

/** These, like the queries, reach no network and give their stdout to no program of the user's. */
const LOCAL_CHANGE =
  /^(add|commit(-tree)?|diff(-files|-index)?|hash-object|read-tree|update-(index|ref)|worktree add|write-tree)( |$)/;
/** A command that starts only a few gains nothing by shells. */
const BEFORE_SHELLS = 16;
let started = 0;

/**
 * Git gets a session of its own: it cannot prompt on our terminal, Ctrl+C cannot tear a ref update, and a timeout can
 * end its helpers too.
 */
export async function startGit(args: readonly string[], options: StartOptions): Promise<RunningGit> {
  const { before, cwd, env } = options;
  const verb = args.slice(0, 3).join(' ');
  if (
    ++started > BEFORE_SHELLS &&
    process.platform === 'linux' &&
    !options.runsHooks &&
    (QUERY.test(verb) || LOCAL_CHANGE.test(verb))
  ) {
    const running = (await import('./shell-pool.js')).startInShell([...before, ...args], options);
    if (running) return running;
  }
  const stdio = [options.input === undefined ? 'ignore' : 'pipe', 'pipe', 'pipe'] as const;
  const how = { cwd, env, detached: true };
  let child: Pick<ChildProcess, 'pid' | 'stdin' | 'stdout' | 'stderr' | 'on'>;
  let whyNot: () => Promise<{ code?: string }>;
  if (QUERY.test(verb)) {
    const spawned = spawn('git', [...before, ...args], { ...how, stdio: [...stdio] });
    [child, whyNot] = [spawned, async () => (await once(spawned, 'error'))[0]];
  } else {
    const { execa } = await import('execa');
    const spawned = execa('git', [...before, ...args], {
      ...how,
      stdio,
      extendEnv: false,
      buffer: false,
      reject: false,
    });
    [child, whyNot] = [spawned, async () => await spawned];
  }
  const { pid, stdin, stdout, stderr } = child;
  if (pid === undefined || !stdout || !stderr) {
    const cause = await whyNot();
    const hint = cause.code === 'ENOENT' ? 'Check that git 2.39 or newer is installed and on the PATH.' : undefined;
    throw new HermesError('git', `Cannot start git in ${cwd} (${cause.code})`, { hint, cause });
  }
  const ended: RunningGit['ended'] = new Promise((resolve) =>
    child.on('close', (exitCode, signal) => resolve({ exitCode, signal })),
  );
  return { pid, stdin, stdout, stderr, ended };
}
