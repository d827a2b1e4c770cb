import { describe, expect, test } from 'vitest';
import { canMount } from '../fixtures/faults/abilities.ts';
import { expectHonest, scenarios } from '../fixtures/faults/scenarios.ts';
import { onSmallDisk } from '../fixtures/faults/small-disk.ts';
import { checkpoint, count, exhaustive, TIMEOUT } from '../fixtures/faults/steps.ts';

describe.skipIf(!canMount())('a disk that is really full', { timeout: TIMEOUT }, () => {
  test.for(exhaustive ? Object.keys(scenarios) : ['create', 'remove a dirty tree'])('%s', async (name) => {
    const scenario = await scenarios[name]();
    const { repo, args } = scenario;
    const reset = checkpoint(repo);
    const codes = [];
    for (let pages = 0; codes.at(-1) !== 0; pages = exhaustive ? pages + 1 : pages * 3 + 4) {
      const result = await onSmallDisk(repo, pages, args);
      expectHonest(result, scenario, /space|write/i);
      await scenario.verify();
      codes.push(result.exitCode);
      reset();
    }
    expect(codes[0]).toBe(1);
    count(codes.length);
  });
});
