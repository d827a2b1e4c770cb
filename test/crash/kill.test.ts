import { expect, test } from 'vitest';
import { scenarios } from '../fixtures/faults/scenarios.ts';
import { atEachStep, changesSomething, TIMEOUT } from '../fixtures/faults/steps.ts';

test.for(Object.keys(scenarios))('SIGKILL at any step: %s', { timeout: TIMEOUT }, async (name) => {
  const scenario = await scenarios[name]();
  await atEachStep(scenario, { action: 'kill' }, { always: changesSomething, sample: 2 }, async ({ signal }) => {
    expect(signal).toBe('SIGKILL');
    await scenario.verify();
  });
});
