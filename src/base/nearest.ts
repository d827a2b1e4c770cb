/** What someone who gave a wrong name probably meant, for names of every kind. */
import { closest, distance } from 'fastest-levenshtein';

const LONGEST_WORD = 120;
const MOST_EDITS = 3;
const SHORTEST_PART = 3;

/** The choice that is a typo away, or else the nearest of those that `word` is a part of. Case does not count. */
export function nearest(word: string, choices: readonly string[]): string | undefined {
  if (choices.length === 0 || word.length > LONGEST_WORD) return undefined;
  const [wanted, folded] = [word.toLowerCase(), choices.map((choice) => choice.toLowerCase())];
  const best = closest(wanted, folded);
  // With more edits than this, too little of the word is left to tell what was meant.
  const allowed = Math.min(MOST_EDITS, Math.ceil(wanted.length / 2), Math.max(wanted.length, best.length) - 1);
  if (distance(wanted, best) <= allowed) return choices[folded.indexOf(best)];
  const wholes = wanted.length < SHORTEST_PART ? [] : folded.filter((choice) => choice.includes(wanted));
  return wholes.length > 0 ? choices[folded.indexOf(closest(wanted, wholes))] : undefined;
}

/** A question to put after the sentence that refuses `word`, with the space between them. Empty if nothing is near. */
export function didYouMean(word: string, choices: readonly string[]): string {
  const meant = nearest(word, choices);
  return meant === undefined ? '' : ` Did you mean ${meant}?`;
}
