/** A result belongs to a commit: a check that passed says nothing of a later commit, or of files that are not committed. */
import type { Repository } from '../git/repository.js';
import type { KnownLane } from './overview.js';
import { hasCommits, hasPassedCheck } from './record.js';
import { readUncommitted } from './uncommitted.js';

/** A lane that landed or changed nothing has no branch left, and stands as it ended. */
export function hasPassedOnHead({ record, head }: KnownLane): boolean {
  if (!record || !hasPassedCheck(record)) return false;
  return head ? head === record.head : record.state === 'landed' || !hasCommits(record);
}

/** True only while its tree is clean, and a check has passed on exactly its head. */
export async function isVerified(repo: Repository, lane: KnownLane): Promise<boolean> {
  if (!hasPassedOnHead(lane)) return false;
  return (
    !lane.tree ||
    readUncommitted(repo, lane.tree).then(
      (files) => Object.keys(files).length === 0,
      () => false,
    )
  );
}
