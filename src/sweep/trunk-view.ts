/** One reading of trunk for a whole sweep, so that each merge is proved only once. */
import { messageOf } from '../base/errors.js';
import { HEADS, type Ref, readRefs } from '../git/refs.js';
import { readBranchRefs, remotesOf, type Trunk, tipsOf, trackingRef, trunkAmong } from '../git/trunk.js';
import { proveMerges } from '../proof/merge-proof.js';
import type { ProofCache } from '../proof/proof-cache.js';
import type { Workspace } from '../worktree/workspace.js';
import type { Merge } from './judge.js';

/** Trunk as it was at one moment. Each head is proved against it at most once. */
export interface TrunkView {
  trunk: Trunk | undefined;
  tips: string[];
  /** Local and remote-tracking branches. */
  refs: ReadonlyMap<string, Ref>;
  /** Never throws: a failure is the state `unknown`. */
  merges(heads: readonly string[]): Promise<(head: string) => Merge>;
  /** Why a proof could not be made, if one could not. */
  failure(): string | undefined;
  /** Whether trunk is still where it was, and no proof has failed. If so, proving again would give the same. */
  stillHolds(): Promise<boolean>;
}

export async function viewTrunk({ repo, repoSettings }: Workspace, cache?: ProofCache): Promise<TrunkView> {
  const refs = await readBranchRefs(repo);
  const trunk = trunkAmong(repo, refs, repoSettings?.trunk);
  const tips = tipsOf(trunk);
  const known = new Map<string, Merge>();
  let failure: string | undefined;
  let proving = Promise.resolve();
  const prove = async (heads: readonly string[]): Promise<void> => {
    const open = trunk ? heads.filter((head) => !known.has(head)) : [];
    try {
      for (const [head, proof] of await proveMerges(repo, tips, open, cache)) known.set(head, proof);
    } catch (error) {
      failure = messageOf(error);
      if (cache) Object.assign(cache, { landed: {}, misses: {} });
      for (const head of open) known.set(head, { state: 'unknown', cause: failure });
    }
  };
  return {
    trunk,
    tips,
    refs,
    failure: () => failure,
    async merges(heads) {
      proving = proving.then(() => prove(heads));
      await proving;
      return (head) => known.get(head) ?? { state: 'no-trunk', configured: repoSettings?.trunk };
    },
    async stillHolds() {
      if (!trunk || failure) return false;
      const onRemotes = remotesOf(repo).flatMap((remote) =>
        [trunk.branch, 'HEAD'].map((one) => trackingRef(remote, one)),
      );
      const names = [HEADS + trunk.branch, ...onRemotes];
      const now = await readRefs(repo.git, ...names);
      return names.every((name) => JSON.stringify(now.get(name)) === JSON.stringify(refs.get(name)));
    },
  };
}
