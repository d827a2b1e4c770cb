import { messageOf } from '../base/errors.js';
import { findTrunk, type Trunk, tipsOf } from '../git/trunk.js';
import { proveMerges } from '../proof/merge-proof.js';
import type { ProofCache } from '../proof/proof-cache.js';
import type { Workspace } from '../worktree/workspace.js';
import type { Merge } from './judge.js';

/** Trunk as it was at one moment. Each head is proved against it at most once. */
export interface TrunkView {
  trunk: Trunk | undefined;
  tips: string[];
  /** Never throws: a failure is the state `unknown`. */
  merges(heads: readonly string[]): Promise<(head: string) => Merge>;
}

export async function viewTrunk({ repo, repoSettings }: Workspace, cache?: ProofCache): Promise<TrunkView> {
  const trunk = await findTrunk(repo, repoSettings?.trunk);
  const tips = tipsOf(trunk);
  const known = new Map<string, Merge>();
  return {
    trunk,
    tips,
    async merges(heads) {
      const open = trunk ? heads.filter((head) => !known.has(head)) : [];
      try {
        for (const [head, proof] of await proveMerges(repo, tips, open, cache)) known.set(head, proof);
      } catch (error) {
        if (cache) Object.assign(cache, { landed: {}, misses: {} });
        for (const head of open) known.set(head, { state: 'unknown', cause: messageOf(error) });
      }
      return (head) => known.get(head) ?? { state: 'no-trunk', configured: repoSettings?.trunk };
    },
  };
}
