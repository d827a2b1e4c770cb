/** A lane that needs others starts from their results, and is skipped if one did not pass. */
import { firstFew } from '../base/text.js';
import { commitTree } from '../git/commits.js';
import { isAncestor, mergeCommits } from '../git/merges.js';
import { mergingGit, type Repository } from '../git/repository.js';
import type { Ending } from '../lane/record.js';
import { isGood, type LaneRecord } from '../lane/record.js';
import { type Base, baseOf } from '../worktree/base.js';

type Need = Pick<LaneRecord, 'name' | 'status' | 'head'>;

/** How a lane ends if one of its needs did not pass. */
export function skippedFor(results: readonly Need[]): Ending | undefined {
  const bad = results.filter(({ status }) => !isGood(status)).map((one) => one.name);
  return bad.length > 0 ? { status: 'skipped', reason: `it needs ${firstFew(bad)}, which did not pass` } : undefined;
}

/** The commit that holds the work of all that a lane needs, or how it ends if they conflict. */
export async function mergeNeeds(
  repo: Repository,
  name: string,
  start: Base,
  results: readonly Need[],
): Promise<Base | Ending> {
  if (results.length === 0) return start;
  let commit = start.commit;
  for (const { head = commit } of results) {
    if (await isAncestor(repo.git, commit, head)) commit = head;
    else if (!(await isAncestor(repo.git, head, commit))) {
      const [{ tree = '', conflicts } = {}] = await mergeCommits(mergingGit(repo), [[commit, head]]);
      if (conflicts) return { status: 'failed', reason: `the lanes that it needs conflict in ${firstFew(conflicts)}` };
      commit = await commitTree(repo, {
        tree,
        parents: [commit, head],
        message: `Merge the lanes that ${name} needs`,
      });
    }
  }
  return baseOf(`the result of ${firstFew(results.map((one) => one.name))}`, commit, 'given');
}
