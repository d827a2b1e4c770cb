import { appendTrajectories } from '../agent/trajectory.js';
import { messageOf } from '../base/errors.js';
import type { RunReport } from '../batch/report.js';
import type { HomeOptions } from '../config/home.js';
import { isBusy, type LaneRecord } from '../lane/record.js';
import { trajectoriesOf } from '../session/trajectories.js';
import { withStore } from '../session/with-store.js';

/**
 * Each lane or attempt is written as it ends, and again at the end if a landing has given it more turns. One that did
 * nothing in this run, as when that was resumed, is left out.
 */
export function savingTrajectories(
  file: string,
  home: HomeOptions,
  run: (onState: (record: LaneRecord) => void) => Promise<RunReport>,
): Promise<RunReport> {
  appendTrajectories(file);
  return withStore(home, async (store) => {
    const [began, savedAt, errors] = [Date.now(), new Map<string, number>(), new Set<string>()];
    const save = (lane: string, status: string | undefined, session: string | null | undefined): void => {
      try {
        if (!session || (store.tipOf(session)?.active_at ?? 0) <= (savedAt.get(session) ?? began)) return;
        appendTrajectories(file, trajectoriesOf(store, session, { lane, status }));
        savedAt.set(session, Date.now());
      } catch (error) {
        errors.add(messageOf(error));
      }
    };
    const report = await run(({ name, state, status, session }) => isBusy(state) || save(name, status, session));
    for (const { name, status, session_id } of report.lanes.flatMap((lane) => [...lane.attempts, lane]))
      save(name, status, session_id);
    return { ...report, ok: report.ok && errors.size === 0, errors: [...report.errors, ...errors] };
  });
}
