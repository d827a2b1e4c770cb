/** One tree of a run, from its creation to its release. */

import { messageOf } from '../base/errors.js';
import { endedAs, type LaneRecord, type LaneSpec } from '../lane/record.js';
import { checkFailure, endedBy, type Job, workLane } from '../lane/work.js';
import { type OpenTree, setUpTree } from '../lifecycle/open-tree.js';
import { prepareTree } from '../lifecycle/prepare.js';
import { reopenTree } from '../lifecycle/reopen.js';
import { markRun } from '../process/leftovers.js';
import type { Base } from '../worktree/base.js';
import { checkOutTree } from '../worktree/create.js';
import { checkCone } from '../worktree/sparse.js';
import { newTreeId } from '../worktree/tree-record.js';
import type { Workspace } from '../worktree/workspace.js';

const CARRY_ON = 'Your work on this was cut short. Look at what is in your folder now, and finish the task.';

export interface Attempt extends Pick<Job, 'drivers' | 'spec' | 'recorder' | 'signal' | 'checkBudget'> {
  base: Base;
  /** On a worker: the base is another clone's to keep. */
  borrowed?: boolean;
}

/** Returns to a lane's tree, and brings it back if it has been removed. */
export function returnToLane(
  workspace: Workspace,
  record: LaneRecord,
  spec: LaneSpec,
  signal: AbortSignal,
): Promise<OpenTree> {
  const { tree: name, tree_id: id, branch, base, created_at: since } = record;
  return reopenTree(workspace, {
    name,
    id,
    branch,
    base,
    anew: base,
    since,
    sparse: spec.sparse,
    signal,
    reason: `the lane ${record.name}`,
  });
}

async function enter(workspace: Workspace, { spec, recorder, base, borrowed, signal }: Attempt): Promise<OpenTree> {
  const { name, phase, tree_id = newTreeId(), markers = [] } = recorder.record;
  for (const token of markers) await markRun(token).stopLeftovers();
  const setup = markRun();
  recorder.update({
    state: 'working',
    activity: 'setting up',
    base,
    tree_id,
    phase: phase ?? 'setup',
    markers: [setup.token],
    archive: undefined,
  });
  recorder.log(phase ? '[continued]' : `[started from ${base.description}]`);
  if (phase === undefined) {
    const cone = spec.sparse?.length ? await checkCone(workspace.repo, base.commit, spec.sparse) : undefined;
    return setUpTree(
      workspace,
      await checkOutTree(workspace, { name, id: tree_id, base, borrowed, cone, signal }),
      { signal },
      setup,
    );
  }
  const lane = await returnToLane(workspace, recorder.record, spec, signal);
  if (phase !== 'setup') return lane;
  await prepareTree(workspace, lane.tree, { env: lane.env, signal }).catch(async (error: unknown) => {
    await lane.release();
    throw error;
  });
  return lane;
}

/** Never throws. Returns how it ended, with its tree let go of. */
export async function runAttempt(attempt: Attempt): Promise<Partial<LaneRecord>> {
  const { drivers, recorder } = attempt;
  const signal = AbortSignal.any([attempt.signal, recorder.signal]);
  if (signal.aborted) return endedBy(signal.reason);
  const workspace = drivers.workspaceOf(recorder);
  const { phase, check, duration_ms } = recorder.record;
  const began = Date.now();
  let ending: Partial<LaneRecord>;
  try {
    const lane = await enter(workspace, { ...attempt, signal });
    try {
      recorder.redact = await drivers.redactorFor(lane.tree.path);
      recorder.note({ markers: [...(recorder.record.markers ?? []), lane.marker] });
      const followUp =
        phase === undefined || phase === 'setup' || phase === 'adopted'
          ? undefined
          : check?.passed === false
            ? checkFailure(check)
            : CARRY_ON;
      ending = await workLane({ ...attempt, lane, followUp, checkOnly: phase === 'check' });
    } finally {
      // With commits it stays in any case, so the judge need not be asked.
      const isEmpty = recorder.record.head === attempt.base.commit && phase !== 'adopted';
      await (isEmpty ? lane.end() : lane.release()).catch((error: unknown) =>
        workspace.tell('warning', messageOf(error)),
      );
    }
  } catch (error) {
    ending = signal.aborted ? endedBy(signal.reason) : endedAs('failed', messageOf(error));
  }
  return { ...ending, duration_ms: duration_ms + Date.now() - began };
}
