/** Moves the branches of remote lanes, in the submitter's clone, to their results. Nothing here loads Redis. */
import { isKnownAncestor } from '../git/merges.js';
import { changeRefs, HEADS, type RefChange, readRefs } from '../git/refs.js';
import { branchesInUse } from '../git/registrations.js';
import { type Workspace, withLock } from '../worktree/workspace.js';

export interface Arrival {
  branch: string;
  /** The result, which this clone has. */
  head: string;
}

/** Only ever forward, and never one that is checked out. Returns those that still lack their result. */
export function advanceBranches({ repo, tell }: Workspace, arrivals: readonly Arrival[]): Promise<Set<string>> {
  return withLock(repo, 'registry', async () => {
    const [refs, used] = await Promise.all([readRefs(repo.git, HEADS), branchesInUse(repo)]);
    const [changes, left] = [[] as RefChange[], new Set<string>()];
    for (const { branch, head } of arrivals) {
      const [ref, from] = [HEADS + branch, refs.get(HEADS + branch)?.oid];
      if (!from) changes.push({ create: ref, oid: head });
      else if (from === head || (await isKnownAncestor(repo.git, head, from))) continue;
      else if (!used.has(branch) && (await isKnownAncestor(repo.git, from, head)))
        changes.push({ move: ref, from, oid: head });
      else {
        left.add(branch);
        const why = used.has(branch) ? 'is checked out' : 'has other commits';
        tell('warning', `${branch} ${why} here, so it lacks the lane's result. On it, run: git merge ${head}`);
      }
    }
    await changeRefs(repo.git, changes);
    return left;
  });
}
