/** A spare is a tree that is ready for a launch to take: checked out, set up, held, and never yet worked in. */
import { createHash } from '../base/hash.js';
import { DAY_MS } from '../base/text.js';
import { adminDirsOf, type Location, locate, treeGit } from '../git/registrations.js';
import type { Repository } from '../git/repository.js';
import { dropHold, isInForce, putHold, readHolds, SPARE_HOLD } from './holds.js';
import { lockReasonOf, replaceLock } from './tree-lock.js';
import { readTreeRecord } from './tree-record.js';
import { withLock } from './workspace.js';

const SPARE_DAYS = 7;

export function holdAsSpare(adminDir: string): void {
  putHold(adminDir, { id: SPARE_HOLD, reason: 'a spare', until: Date.now() + SPARE_DAYS * DAY_MS });
}

/** It is an ordinary tree from then on. */
export function retireSpare(adminDir: string): void {
  dropHold(adminDir, SPARE_HOLD);
}

/** Those that a launch could take now, oldest first. */
export function findSpares(repo: Repository): Location[] {
  return adminDirsOf(repo)
    .flatMap((adminDir) => {
      const [hold, another] = readHolds(adminDir);
      const free = hold?.id === SPARE_HOLD && !another && isInForce(hold, Date.now());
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
): Promise<Location | undefined> {
  if (!findSpares(repo).some(wanted)) return undefined;
  return withLock(repo, 'registry', async () => {
    const spare = findSpares(repo).find((one) => wanted(one) && replaceLock(one.adminDir, undefined, lock));
    if (spare) retireSpare(spare.adminDir);
    return spare;
  });
}

/** Differs once HEAD has moved, or git sees other changes than it did. */
export async function statusDigest(repo: Repository, tree: Location): Promise<string> {
  const git = treeGit(repo, tree);
  const status = ['status', '--porcelain=v2', '--branch', '--no-ahead-behind', '-z', '--no-renames'];
  // Apart, git looks at the tracked files and for untracked ones at the same time.
  const answers = await Promise.all([
    git.text([...status, '--untracked-files=no', '--ignore-submodules=none']),
    git.text(['ls-files', '-z', '--others', '--exclude-standard']),
  ]);
  return createHash('sha1').update(answers.join('\0')).digest('hex');
}

export async function isAsPrepared(repo: Repository, spare: Location): Promise<boolean> {
  return (await statusDigest(repo, spare)) === readTreeRecord(spare.adminDir).spare?.status;
}
