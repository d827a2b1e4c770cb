import { setTimeout as sleep } from 'node:timers/promises';

/** Signals a process, or a group when `id` is negative. False if there is none that we may signal. */
export function signalProcess(id: number, signal: NodeJS.Signals | 0): boolean {
  try {
    return process.kill(id, signal);
  } catch {
    return false;
  }
}

/** Ends the process group that `leader` leads: SIGTERM, so that git drops its locks, then SIGKILL. */
export async function stopGroup(leader: number, graceMs = 1000): Promise<void> {
  if (!signalProcess(-leader, 'SIGTERM')) return;
  for (let waited = 0; waited < graceMs; waited += 20) {
    await sleep(20);
    if (!signalProcess(-leader, 0)) return;
  }
  signalProcess(-leader, 'SIGKILL');
}
