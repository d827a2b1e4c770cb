import fc from 'fast-check';
import { expect, test } from 'vitest';
import { afterBlame, afterChecks, newPolicy, prefixesOf } from '../../src/land/policy.ts';

/** Runs the policy on lanes 0 to n - 1. `breaks` tells whether a set of lanes fails the check. */
function simulate(n, breaks, { most, jobs } = {}) {
  const [waiting, landed, checked] = [Array.from({ length: n }, (_, at) => at), [], []];
  let policy = newPolicy(most);
  while (waiting.length > 0) {
    const lengths = prefixesOf(policy, waiting.length, jobs);
    if (lengths.length === 0) {
      waiting.shift();
      policy = afterBlame(policy);
      continue;
    }
    const trees = lengths.map((length) => [...landed, ...waiting.slice(0, length)]);
    checked.push(...trees.map(String));
    const next = afterChecks(
      policy,
      trees.map((tree, at) => ({ length: lengths[at], passed: !breaks(tree) })),
    );
    landed.push(...waiting.splice(0, next.lands));
    policy = next.policy;
    if (next.lands > 0 && (breaks(landed) || !checked.includes(String(landed))))
      throw new Error(`trunk was moved to ${landed}`);
  }
  return { landed, checked };
}

test('it lands the lanes that one check for each would, and checks no tree twice', () => {
  // Each group fails once all of it is in: one bad lane, or several that clash.
  const groups = fc.array(fc.uniqueArray(fc.nat(39), { minLength: 1, maxLength: 3 }), { maxLength: 12 });
  const options = fc.record({
    most: fc.option(fc.integer({ min: 1, max: 20 }), { nil: undefined }),
    jobs: fc.integer({ min: 1, max: 5 }),
  });
  fc.assert(
    fc.property(fc.nat(40), groups, options, (n, bad, chosen) => {
      const breaks = (tree) => bad.some((group) => group.every((lane) => tree.includes(lane)));
      const oneByOne = [];
      for (let lane = 0; lane < n; lane++) if (!breaks([...oneByOne, lane])) oneByOne.push(lane);
      const { landed, checked } = simulate(n, breaks, chosen);
      expect([landed, new Set(checked).size]).toEqual([oneByOne, checked.length]);
    }),
    { seed: 17, numRuns: 2000 },
  );
});

test.each([
  [100, 0, 1],
  [100, 1, 15],
  [100, 3, 29],
  [100, 10, 63],
  [100, 100, 106],
  [64, 2, 21],
])('%i lanes of which %i are bad take at most %i checks', (n, amount, most) => {
  const samples = fc.sample(fc.shuffledSubarray([...Array(n).keys()], { minLength: amount, maxLength: amount }), {
    seed: 17,
    numRuns: amount % 100 ? 3000 : 1,
  });
  const counts = samples.map((bad) => simulate(n, (tree) => bad.some((lane) => tree.includes(lane))).checked.length);
  expect(Math.max(...counts)).toBeLessThanOrEqual(most);
});

test('with a batch of 1, each lane has its own check', () => {
  expect(simulate(9, (tree) => tree.includes(4), { most: 1 }).checked).toHaveLength(9);
});
