const MAX_EXPANSIONS = 256;

/** `a.{js,ts}` gives `a.js` and `a.ts`, as in a shell. Past the limit, the remaining braces stay as they are. */
export function expandBraces(pattern: string): string[] {
  const results = [pattern];
  for (let index = 0; index < results.length && results.length < MAX_EXPANSIONS; ) {
    const word = results[index] ?? '';
    const group = /\{([^{},]*,[^{}]*)\}/.exec(word);
    if (!group) {
      index += 1;
      continue;
    }
    const [before, after] = [word.slice(0, group.index), word.slice(group.index + group[0].length)];
    results.splice(index, 1, ...(group[1] ?? '').split(',').map((choice) => before + choice + after));
  }
  return results;
}
