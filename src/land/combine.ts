/** Makes the commit that trunk would move to. */

import { commitTree, readCommits } from '../git/commits.js';
import { isAncestor, mergeCommits } from '../git/merges.js';
import { mergingGit, type Repository } from '../git/repository.js';
import type { LandedParts } from '../worktree/landed.js';
import type { CheckTree } from './check-tree.js';
import { squashMessage } from './squash-message.js';

export type Strategy = 'squash' | 'rebase' | 'merge';

export interface Combining {
  name: string;
  head: string;
  onto: string;
  landed: LandedParts;
  /** For a squash of several commits. Defaults to the first one's subject. */
  subject?: string;
}

export type Combined = { commit: string } | { conflicts: string[] } | { already: true };

/** A commit with trunk's files, from which a merge with the lane brings only what has not landed. */
export function trunkSide(repo: Repository, { onto, landed }: Combining): Promise<string> | string {
  if (landed.hidden.length === 0) return onto;
  return commitTree(repo, {
    tree: `${onto}^{tree}`,
    parents: [...new Set([onto, ...landed.hidden])],
    message: 'Join trunk with the work that has landed on it',
  });
}

export async function combine(
  repo: Repository,
  lane: Combining,
  strategy: Strategy,
  checkTree: CheckTree | undefined,
): Promise<Combined> {
  const { name, head, onto, landed } = lane;
  const [[{ tree = '', conflicts } = {}], ontoTree] = await Promise.all([
    mergeCommits(mergingGit(repo), [[await trunkSide(repo, lane), head]]),
    repo.git.line(['rev-parse', '--verify', `${onto}^{tree}`]),
  ]);
  if (conflicts) return { conflicts };
  if (tree === ontoTree) return { already: true };
  if (strategy === 'merge')
    return { commit: await commitTree(repo, { tree, parents: [onto, head], message: `Merge the lane ${name}` }) };

  const all = await readCommits(repo, head, [onto, ...landed.all]);
  const commits = all.filter(({ parents }) => parents.length < 2);
  // A rebase would drop the lane's merges, and with them how their conflicts were resolved.
  if (strategy === 'rebase' && checkTree && commits.length === all.length) {
    if (landed.all.length === 0 && (await isAncestor(repo.git, onto, head))) return { commit: head };
    const rebased = await checkTree.rebase(head, landed.all[0] ?? onto, onto);
    // Commit by commit, git may come to other files than the merge did, as when trunk has reverted one of them.
    if (!('commit' in rebased) || (await repo.git.line(['rev-parse', `${rebased.commit}^{tree}`])) === tree)
      return rebased;
  }
  const [message, author] = [squashMessage(commits, lane.subject, name), commits[0]?.author];
  return { commit: await commitTree(repo, { tree, parents: [onto], message, author }) };
}
