import { appendTrajectories } from '../agent/trajectory.js';
import { messageOf } from '../base/errors.js';
import type { RunReport } from '../batch/report.js';
import type { HomeOptions } from '../config/home.js';
import { trajectoriesOf } from '../session/trajectories.js';
import { withStore } from '../session/with-store.js';

/** Each attempt counts as a lane. One that did nothing in this run, as when that was resumed, is left out. */
export async function savingTrajectories(
  file: string,
  home: HomeOptions,
  run: () => Promise<RunReport>,
): Promise<RunReport> {
  appendTrajectories(file);
  const [began, report] = [Date.now(), await run()];
  const lanes = report.lanes.flatMap((lane) => (lane.attempts.length > 0 ? lane.attempts : lane));
  try {
    await withStore(home, (store) => {
      for (const { name, status, session_id } of lanes)
        if (session_id && (store.tipOf(session_id)?.active_at ?? 0) >= began)
          appendTrajectories(file, trajectoriesOf(store, session_id, { lane: name, status }));
    });
    return report;
  } catch (error) {
    return { ...report, ok: false, errors: [...report.errors, messageOf(error)] };
  }
}
