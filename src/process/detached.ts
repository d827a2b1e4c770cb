import os from 'node:os';
import type { Environment } from './environment.js';
import { RUN_MARKER } from './leftovers.js';

/** Starts a program that is part of no run, and outlives us. Returns its PID, if it could be started. */
export async function startDaemon(
  program: string,
  args: readonly string[],
  env: Environment,
): Promise<number | undefined> {
  const { execa } = await import('execa');
  const child = execa(program, args, {
    cwd: '/',
    env: { ...env, [RUN_MARKER]: undefined },
    extendEnv: false,
    stdio: 'ignore',
    detached: true,
    reject: false,
  });
  if (child.pid !== undefined) child.unref();
  return child.pid;
}

/** The same, at low priority. */
export async function startDetached(program: string, args: readonly string[], env: Environment): Promise<boolean> {
  const pid = await startDaemon(program, args, env);
  if (pid === undefined) return false;
  try {
    os.setPriority(pid, os.constants.priority.PRIORITY_BELOW_NORMAL);
  } catch {
    // It has finished already, or we run at a lower priority still.
  }
  return true;
}
