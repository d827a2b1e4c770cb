import { lookUp, readGraph } from '../git/objects.js';
import { type Repository, shallowCuts } from '../git/repository.js';
import { type Landing, proveByContent } from './content-proof.js';
import { eachDiff } from './diffs.js';
import { type Fork, forkAt } from './fork.js';
import type { ProofCache } from './proof-cache.js';

export type MergeProof =
  | { state: 'ancestor' }
  | ({ state: 'landed'; commits: number } & Landing)
  | { state: 'unmerged'; commits: number }
  /** A shallow clone ends before the merge base. */
  | { state: 'cut-off' };

/** Judges all heads at once against the trunk tips. Throws if git fails. `cache` is read and brought up to date. */
export async function proveMerges(
  repo: Repository,
  tips: readonly string[],
  heads: Iterable<string>,
  cache?: ProofCache,
): Promise<Map<string, MergeProof>> {
  const proofs = new Map<string, MergeProof>([...heads].map((head) => [head, { state: 'ancestor' }]));
  if (proofs.size === 0) return proofs;
  const graph = await readGraph(repo.git, proofs.keys(), tips);
  const forks = [...proofs.keys()].filter((head) => graph.has(head)).map((head) => forkAt(graph, head));
  if (forks.length === 0) return proofs;
  const cuts = new Set(shallowCuts(repo.commonDir));
  if (cache) await revalidate(repo, cache, tips);

  const landed = new Map(Object.entries(cache?.landed ?? {}));
  const unknown = forks.filter(({ head, own }) => !landed.has(head) && cache?.misses[head]?.own !== own.size);
  const paths = new Map<string, string[]>();
  for (const tip of unknown.length > 0 ? await independent(repo, tips) : []) {
    const open = unknown.map(({ head }) => head).filter((head) => !landed.has(head));
    const against = tips.length === 1 || open.length === 0 ? graph : await readGraph(repo.git, open, [tip]);
    const related = open.map((head) => forkAt(against, head)).filter(({ points }) => points.length > 0);
    const found = await proveByContent(repo, tip, related);
    for (const [head, landing] of found.landed) landed.set(head, landing);
    for (const [head, files] of found.paths) paths.set(head, [...(paths.get(head) ?? []), ...files]);
  }

  for (const fork of forks) {
    const { head, own } = fork;
    const landing = landed.get(head);
    if (landing) proofs.set(head, { state: 'landed', commits: own.size, ...landing });
    else proofs.set(head, isCutOff(fork, cuts) ? { state: 'cut-off' } : { state: 'unmerged', commits: own.size });
    const files = paths.get(head);
    if (cache && landing) cache.landed[head] = landing;
    else if (cache && files && cuts.size === 0) cache.misses[head] = { own: own.size, paths: files };
  }
  return proofs;
}

/** Either the branch's own history is cut, or trunk's is cut before the two meet. */
function isCutOff({ own, points }: Fork, cuts: ReadonlySet<string>): boolean {
  return cuts.size > 0 && (points.length === 0 || [...own.keys()].some((commit) => cuts.has(commit)));
}

/** A tip that is on the other's line adds nothing. */
async function independent(repo: Repository, tips: readonly string[]): Promise<readonly string[]> {
  if (tips.length < 2) return tips;
  const ahead = await repo.git.lines(['rev-list', '--first-parent', '--left-right', `${tips[0]}...${tips[1]}`]);
  const left = ahead.some((line) => line.startsWith('<'));
  const right = ahead.some((line) => line.startsWith('>'));
  return tips.filter((_, at) => (at === 0 ? left : right));
}

/** Drops what trunk's moves since the cache was written may have changed. */
async function revalidate(repo: Repository, cache: ProofCache, tips: readonly string[]): Promise<void> {
  const covered = cache.tips;
  cache.tips = [...tips];
  if (covered.join() === tips.join()) return;
  const intact = covered.length > 0 && (await lookUp(repo.git, covered)).every((oid, at) => oid === covered[at]);
  if (!intact || (await readGraph(repo.git, covered, tips)).size > 0) {
    Object.assign(cache, { landed: {}, misses: {} });
    return;
  }
  const spans = [...(await readGraph(repo.git, tips, covered))].map(([to, [from = to]]) => ({ from, to }));
  const touched = new Set<string>();
  await eachDiff(repo.git, spans, (diff) => {
    for (const file of diff.keys()) touched.add(file);
  });
  const standing = Object.entries(cache.misses).filter(([, miss]) => !miss.paths.some((file) => touched.has(file)));
  cache.misses = Object.fromEntries(standing);
}
