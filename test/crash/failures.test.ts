import { describe, test } from 'vitest';
import { expectHonest, scenarios } from '../fixtures/faults/scenarios.ts';
import { atEachStep, changesRefs, changesSomething, isGit, TIMEOUT } from '../fixtures/faults/steps.ts';

describe.for(Object.keys(scenarios))('%s', { timeout: TIMEOUT }, (name) => {
  const survives = async (action, choice, cause) => {
    const scenario = await scenarios[name]();
    await atEachStep(scenario, { action }, choice, async (result) => {
      expectHonest(result, scenario, cause);
      await scenario.verify();
    });
  };

  test('git fails at any call', () => survives('fail', { where: isGit, always: changesRefs, sample: 1 }, /injected/));

  test('git changes refs and then fails', () => survives('fail-late', { where: changesRefs, sample: 1 }, /injected/));

  test('any one file operation fails', () =>
    survives('fail', { where: (step) => !isGit(step), sample: 2 }, /no space/));

  test('the disk stays full from any change on', () =>
    survives('stay-full', { where: (step) => !isGit(step) && changesSomething(step), sample: 1 }, /no space/));
});
