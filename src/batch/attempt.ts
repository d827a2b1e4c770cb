/** One tree of a run: a lane, or one of its attempts. */

import type { Drivers } from '../drivers/drivers.js';
import type { Work } from '../lane/job.js';
import type { Ending, LaneSpec } from '../lane/record.js';
import type { LaneRecorder } from '../lane/recorder.js';
import { withLane } from '../lane/with-lane.js';
import { CARRY_ON, checkFailure, endingAfter } from '../lane/work.js';
import type { Base } from '../worktree/base.js';
import { admit } from './admission.js';

export interface Attempt extends Pick<Work, 'checkBudget'> {
  drivers: Drivers;
  spec: LaneSpec;
  recorder: LaneRecorder;
  signal: AbortSignal;
  base: Base;
  borrowed?: boolean;
}

/** Never throws. It goes on from wherever an earlier run left it, and lets go of its tree. */
export async function runAttempt({ drivers, spec, recorder, base, borrowed, ...work }: Attempt): Promise<Ending> {
  const { name, phase, check } = recorder.record;
  const hasWorked = phase === 'agent' || phase === 'check';
  const options = {
    ...drivers.optionsFor(spec),
    ...work,
    tree: { recorder, base, borrowed, sparse: spec.sparse },
    followUp: !hasWorked ? undefined : check?.passed === false ? checkFailure(check) : CARRY_ON,
    checkOnly: phase === 'check',
    rereadsIssues: spec.issue !== undefined,
  };
  const signal = AbortSignal.any([work.signal, recorder.signal]);
  try {
    const driver = await drivers.driverFor(spec, name);
    const { isReady, hasEnded } = await admit(drivers.workspace, recorder, signal);
    const before = async (): Promise<Partial<Work>> => {
      isReady();
      return {};
    };
    return (await withLane({ ...options, before }, driver).finally(hasEnded)).ending;
  } catch (error) {
    return endingAfter(error, signal);
  }
}
