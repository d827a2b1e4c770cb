import os from 'node:os';
import type { Environment } from './environment.js';
import { RUN_MARKER } from './leftovers.js';

/** Starts a program at low priority, as part of no run, and forgets it. False if it could not be started. */
export async function startDetached(program: string, args: readonly string[], env: Environment): Promise<boolean> {
  const { execa } = await import('execa');
  const child = execa(program, args, {
    cwd: '/',
    env: { ...env, [RUN_MARKER]: undefined },
    extendEnv: false,
    stdio: 'ignore',
    detached: true,
    reject: false,
  });
  if (child.pid === undefined) return false;
  child.unref();
  try {
    os.setPriority(child.pid, os.constants.priority.PRIORITY_BELOW_NORMAL);
  } catch {
    // It has finished already, or we run at a lower priority still.
  }
  return true;
}
