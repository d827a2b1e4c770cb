/** Splits a run's lanes among the machines of a CI matrix. */
import { HermesError } from '../base/errors.js';
import type { LaneSpec } from '../lane/record.js';
import { MAX_LANES } from './plan.js';

/** Lanes that need each other stay together. Each such group goes to the shard that has the least so far. */
export function shardOf(specs: readonly LaneSpec[], { index, count }: { index: number; count: number }): LaneSpec[] {
  if (!(Number.isInteger(index) && Number.isInteger(count) && index >= 1 && index <= count && count <= MAX_LANES)) {
    throw new HermesError(
      'usage',
      `A shard is I/N, with I from 1 to N and N up to ${MAX_LANES}, not ${index}/${count}.`,
    );
  }
  const groups = new Map(specs.map((spec) => [spec.key, new Set([spec])]));
  for (const { key, needs } of specs) {
    const joined = new Set([key, ...needs].flatMap((one) => [...(groups.get(one) ?? [])]));
    for (const member of joined) groups.set(member.key, joined);
  }
  const shards = Array.from({ length: count }, (): LaneSpec[] => []);
  for (const group of new Set(groups.values()))
    shards.reduce((least, one) => (one.length < least.length ? one : least)).push(...group);
  return specs.filter((spec) => shards[index - 1]?.includes(spec));
}
