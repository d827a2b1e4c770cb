/** Follow-ups for a lane that is at work wait their turn, in the order in which they came. Each holds a ticket, which is a file. */

import fs from 'node:fs';
import path from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { namesIn } from '../base/files.js';
import type { Repository } from '../git/repository.js';
import { isAbandoned, putLastTicket } from '../process/mutex.js';
import { lanesFolder } from '../worktree/lane-files.js';

const POLL_MS = 200;

/** Returns once `isFree` for the holder of the oldest ticket. The caller gives its ticket up when it has the lane, or no longer wants it. */
export async function waitInLine(
  repo: Repository,
  name: string,
  { isFree, onQueued, signal }: { isFree(): Promise<boolean>; onQueued(mustWait: boolean): void; signal?: AbortSignal },
): Promise<() => void> {
  const folder = path.join(lanesFolder(repo), '.waiting', name);
  const { file: ticket, remove: leave } = await putLastTicket(folder);
  const isFirst = async (): Promise<boolean> => {
    for (const other of namesIn(folder).sort()) {
      if (other === path.basename(ticket)) break;
      if (!(await isAbandoned(path.join(folder, other)))) return false;
      fs.rmSync(path.join(folder, other), { force: true });
    }
    return true;
  };
  try {
    for (let round = 0; ; round++) {
      const mayGo = (await isFirst()) && (await isFree());
      if (round === 0) onQueued(!mayGo);
      if (mayGo) return leave;
      await sleep(POLL_MS, undefined, { signal });
    }
  } catch (error) {
    leave();
    throw signal?.aborted ? signal.reason : error;
  }
}
