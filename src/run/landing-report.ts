/** The report of a run that lands: its lanes' results, with what became of each at its landing. */
import { shellWord } from '../base/text.js';
import { type EndedClaim, newerRecord, type RunReport, reportRun } from '../batch/report.js';
import { hasLanded, type Landing } from '../lane/landing.js';
import { readRecords } from '../lane/read-log.js';
import { adviceOnConflict } from '../lane/status.js';
import type { Workspace } from '../worktree/workspace.js';

function adviceOnBlock({ name, reason }: Landing): string {
  // Whether to pass these depends on what the lane would bring.
  if (/pass --(allow-revert|with-base)$/.test(reason)) return `hermes diff ${shellWord(name)}`;
  return `hermes land ${shellWord(name)}${reason.includes('uncommitted work') ? ' --commit' : ''}`;
}

/** A run that lands is good only if each lane that passed has landed, in this run or before it was resumed. */
export async function withLandings(
  workspace: Workspace,
  ended: readonly EndedClaim[],
  errors: string[],
  landings: ReadonlyMap<string, Landing>,
): Promise<RunReport> {
  const records = new Map((await readRecords(workspace.repo)).map((record) => [record.name, record]));
  const now = ended.map(({ record, attempts }) => ({
    record: newerRecord(record, records.get(record.name)),
    attempts,
  }));
  const report = await reportRun(workspace, now, errors);
  const isLeft = ({ record }: EndedClaim): boolean =>
    record.status === 'passed' && record.state !== 'landed' && landings.get(record.name)?.status !== 'already-landed';
  return {
    ...report,
    ok: report.ok && !now.some(isLeft),
    // That a lane conflicts or is blocked is in no record.
    needs_person: now.flatMap((lane) => {
      const [{ name }, landing] = [lane.record, landings.get(lane.record.name)];
      const known = report.needs_person.find((one) => one.name === name);
      if (!landing || hasLanded(landing) || landing.status === 'cancelled') return known ?? [];
      const next =
        landing.status === 'conflict' ? adviceOnConflict(name, lane.record) : (known?.next ?? adviceOnBlock(landing));
      return { name, reason: landing.reason, next };
    }),
    landings: report.lanes.flatMap(({ name }) => landings.get(name) ?? []),
  };
}
