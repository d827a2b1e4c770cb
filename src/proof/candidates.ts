/** Pure searches of trunk's changes for the commit that may hold a branch's net change. */
import type { Diff } from './diffs.js';
import type { TrunkChanges } from './trunk-line.js';

/** The first position, from `start` on, at which every path has exactly the branch's blob and mode. */
export function findIdentical(net: Diff, start: number, { touches }: TrunkChanges): number | undefined {
  const gains = new Map<number, number>();
  for (const [file, wanted] of net) {
    let matching = false;
    for (const { position, value } of touches.get(file) ?? []) {
      if (position < start || matching === (value === wanted)) continue;
      matching = !matching;
      gains.set(position, (gains.get(position) ?? 0) + (matching ? 1 : -1));
    }
  }
  let matched = 0;
  for (const [position, gain] of [...gains].sort(([a], [b]) => a - b)) {
    matched += gain;
    if (matched === net.size) return position;
  }
  return undefined;
}

export interface Candidate {
  position: number;
  /** How many of the branch's paths it changed. */
  overlap: number;
  /** How many paths it changed in all. */
  width: number;
}

/**
 * Commits that could hold the change, likeliest first. None can until trunk has touched every one of its paths, which
 * dismisses most unmerged branches without a trial.
 */
export function rankCandidates(net: Diff, start: number, { touches, widths }: TrunkChanges): Candidate[] {
  const overlaps = new Map<number, { overlap: number; identical: number }>();
  let earliest = start;
  for (const [file, wanted] of net) {
    const later = (touches.get(file) ?? []).filter(({ position }) => position >= start);
    if (!later[0]) return [];
    earliest = Math.max(earliest, later[0].position);
    for (const { position, value } of later) {
      const { overlap = 0, identical = 0 } = overlaps.get(position) ?? {};
      overlaps.set(position, { overlap: overlap + 1, identical: identical + Number(value === wanted) });
    }
  }
  return [...overlaps]
    .filter(([position]) => position >= earliest)
    .map(([position, { overlap, identical }]) => {
      const width = widths[position] ?? overlap;
      // The commit that completes the set of paths is the last of a rebased series, however little it overlaps.
      const score = (overlap + identical) / (net.size + width - overlap) + (position === earliest ? 0.5 : 0);
      return { position, overlap, width, score };
    })
    .sort((a, b) => b.score - a.score || a.position - b.position);
}
