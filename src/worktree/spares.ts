/** A spare is a tree that is ready for a launch to take: checked out, set up, held, and never yet worked in. */
import { DAY_MS } from '../base/text.js';
import { adminDirsOf, type Location, locate } from '../git/registrations.js';
import type { Repository } from '../git/repository.js';
import { dropHold, isInForce, putHold, readHolds, SPARE_HOLD } from './holds.js';
import { lockReasonOf, replaceLock } from './tree-lock.js';
import { withLock } from './workspace.js';

const SPARE_DAYS = 7;

/** With `days` of 0 the hold has lapsed, and the next sweep removes the spare if it is still unused. */
export function holdAsSpare(adminDir: string, days = SPARE_DAYS): void {
  putHold(adminDir, { id: SPARE_HOLD, reason: 'a spare', until: Date.now() + days * DAY_MS });
}

/** It is an ordinary tree from then on. */
export function retireSpare(adminDir: string): void {
  dropHold(adminDir, SPARE_HOLD);
}

/** Those that a launch could take now, oldest first. */
export function findSpares(repo: Repository, lapsedToo = false): Location[] {
  return adminDirsOf(repo)
    .flatMap((adminDir) => {
      const [hold, another] = readHolds(adminDir);
      const free = hold?.id === SPARE_HOLD && !another && (lapsedToo || isInForce(hold, Date.now()));
      const tree = free && lockReasonOf(adminDir) === undefined ? locate(repo, adminDir) : undefined;
      return tree?.place === 'tree' && tree.folder === 'linked' && !tree.moved ? { tree, until: hold?.until ?? 0 } : [];
    })
    .sort((a, b) => a.until - b.until)
    .map(({ tree }) => tree);
}

/** Locks a spare and ends its hold, so that nobody else can have it. */
export async function takeSpare(
  repo: Repository,
  lock: string,
  wanted: (spare: Location) => boolean,
  lapsedToo = false,
): Promise<Location | undefined> {
  if (!findSpares(repo, lapsedToo).some(wanted)) return undefined;
  return withLock(repo, 'registry', async () => {
    const spare = findSpares(repo, lapsedToo).find((one) => wanted(one) && replaceLock(one.adminDir, undefined, lock));
    if (spare) retireSpare(spare.adminDir);
    return spare;
  });
}
