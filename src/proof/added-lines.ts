/**
 * A quick way to rule a trial merge out. A clean merge keeps every line that a side added, so a commit whose copy of a
 * file lacks one of them does not hold that change. Looking for lines costs a fraction of merging.
 */
import { MB } from '../base/text.js';
import { readObjects } from '../git/objects.js';
import type { Git } from '../git/run.js';

export interface Claim {
  container: string;
  base: string;
  head: string;
  /** Some of the paths that `head` changed. */
  paths: readonly string[];
}

/** How many paths of a claim are worth a look. */
export const SAMPLED_PATHS = 2;
const MAX_BYTES = 4 * MB;
const MAX_SEARCHES = 50;

/** The claims that are certainly false. Where a file is missing, as after a rename, or is too large, it says nothing. */
export async function findRefuted<T extends Claim>(git: Git, claims: readonly T[]): Promise<Set<T>> {
  const changes = new Map<string, { base: string; head: string; file: string; claims: T[] }>();
  for (const claim of claims) {
    const { base, head } = claim;
    for (const file of claim.paths.filter((one) => /^[ -~]+$/.test(one))) {
      const change = changes.get(`${base} ${head} ${file}`) ?? { base, head, file, claims: [] };
      changes.set(`${base} ${head} ${file}`, change);
      change.claims.push(claim);
    }
  }

  const refuted = new Set<T>();
  let before: string | undefined;
  let lines: string[] = [];
  const reads = [...changes.values()].flatMap(({ base, head, file, claims }) => {
    const read = (commit: string, take: (text?: string) => unknown) => ({ name: `${commit}:${file}`, take });
    return [
      read(base, (text) => (before = text)),
      read(head, (text) => (lines = before === undefined || text === undefined ? [] : newLines(before, text))),
      ...claims.map((claim) =>
        read(claim.container, (text) => text !== undefined && lacksNewLine(text, lines, before) && refuted.add(claim)),
      ),
    ];
  });
  const names = reads.map(({ name }) => name);
  await readObjects(
    git,
    names,
    (at, size, type) => {
      let text = type === 'blob' && size <= MAX_BYTES ? '' : undefined;
      return {
        write(chunk) {
          if (text !== undefined) text += chunk.toString('latin1');
        },
        end: () => reads[at]?.take(text),
      };
    },
    (at) => reads[at]?.take(),
  );
  return refuted;
}

/** The lines of `after` that are not lines of `before`, looking only between what they share at either end. The outer two may be cut short. */
function newLines(before: string, after: string): string[] {
  const step = 1024;
  let [start, tail] = [0, 0];
  while (start < after.length && before.slice(start, start + step) === after.slice(start, start + step)) start += step;
  const ending = (text: string): string => text.slice(-tail - step, text.length - tail);
  while (tail < after.length - start && ending(before) === ending(after)) tail += step;
  const linesOf = (text: string): string[] => text.slice(start, Math.max(start, text.length - tail)).split('\n');
  const old = new Set(linesOf(before));
  return linesOf(after).filter((line) => !old.has(line));
}

/** Whether one of the lines is neither in `text` nor in `before`. They mostly come in order, so one pass finds them. */
function lacksNewLine(text: string, lines: readonly string[], before = ''): boolean {
  let [from, searches] = [0, 0];
  for (const line of lines) {
    let at = text.indexOf(line, from);
    if (at < 0 && ++searches > MAX_SEARCHES) return false;
    if (at < 0) at = text.indexOf(line);
    if (at < 0 && !before.includes(line)) return true;
    if (at >= 0) from = at + line.length;
  }
  return false;
}
