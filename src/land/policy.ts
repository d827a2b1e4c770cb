/**
 * How many of the waiting lanes to check together. All are tried at once, and a failure is halved until the first lane
 * that breaks the check is found. The next batch is as long as the runs of good lanes have been, and doubles with each
 * pass. Nothing here has any effect.
 */

export interface Policy {
  /** The next batch's length, and the most that it may be. */
  size: number;
  most: number;
  /** The first so many waiting lanes are known to fail together. 0 if nothing is known. */
  suspects: number;
  landed: number;
  blamed: number;
}

/** `landed`: how many lanes of the same run have landed before, which says how good the rest are likely to be. */
export const newPolicy = (most = Number.MAX_SAFE_INTEGER, landed = 0): Policy => ({
  size: most,
  most,
  suspects: 0,
  landed,
  blamed: 0,
});

/** The lengths of the prefixes to check next, shortest first. With none, the first lane is to blame. */
export function prefixesOf({ size, suspects }: Policy, waiting: number, jobs = 1): number[] {
  const [span, parts] = suspects > 0 ? [suspects, jobs + 1] : [Math.min(waiting, size * jobs), jobs];
  const lengths = Array.from({ length: jobs }, (_, at) => Math.floor((span * (at + 1)) / parts));
  return [...new Set(lengths)].filter((length) => length > 0);
}

/** The longest prefix that passed lands, even if a shorter one failed: a later lane has then mended an earlier. */
export function afterChecks(
  policy: Policy,
  results: readonly { length: number; passed: boolean }[],
): { policy: Policy; lands: number } {
  const lands = results.findLast(({ passed }) => passed)?.length ?? 0;
  const failing = results.find(({ length }) => length > lands)?.length ?? policy.suspects;
  const size = failing === 0 ? Math.min(policy.most, 2 * policy.size) : policy.size;
  return { lands, policy: { ...policy, size, suspects: Math.max(0, failing - lands), landed: policy.landed + lands } };
}

export function afterBlame(policy: Policy): Policy {
  const blamed = policy.blamed + 1;
  return {
    ...policy,
    blamed,
    suspects: 0,
    size: Math.min(policy.most, Math.max(1, Math.floor(policy.landed / blamed))),
  };
}

/** If no further lane is bad. */
export function checksLeft({ size, most, suspects }: Policy, waiting: number): number {
  let checks = suspects > 0 ? Math.ceil(Math.log2(suspects)) + 1 : 0;
  for (let [left, next] = [waiting - (suspects > 0 ? 1 : 0), size]; left > 0; next = Math.min(most, 2 * next)) {
    left -= next;
    checks += 1;
  }
  return checks;
}
