/** Tells whether a lane is still what a person saw when they decided what to do with it. */

import { HermesError } from '../base/errors.js';
import { createHash } from '../base/hash.js';
import { firstFew } from '../base/text.js';
import type { Workspace } from '../worktree/workspace.js';
import { findLanes, type KnownLane, readOverview } from './overview.js';
import { isBusy } from './record.js';
import { withSurvey } from './survey.js';

/** `files` is the commit that a survey gave it. A lane at work changes all the time, so there only the turn counts. */
export function versionOf({ record, head, tree }: KnownLane, files: string | undefined): string {
  const turn = [record?.created_at, record?.ended_at];
  const facts = record && isBusy(record.state) ? turn : [...turn, record?.state, tree?.path, head, files ?? head];
  return createHash('sha1').update(JSON.stringify(facts)).digest('hex').slice(0, 16);
}

/** Throws unless each lane still has the version that was shown. */
export async function refuseIfChanged(
  workspace: Workspace,
  shown: readonly (readonly [name: string, version: string])[],
): Promise<void> {
  const [overview, versions] = [await readOverview(workspace), new Map(shown)];
  const lanes = findLanes(overview, [...versions.keys()]);
  const surveyed = await withSurvey(workspace.repo, overview, lanes, async (survey) => survey.lanes);
  const changed = lanes.filter(
    (lane) => versionOf(lane, surveyed.find((one) => one.lane === lane)?.commit) !== versions.get(lane.name),
  );
  if (changed.length === 0) return;
  const what = changed.length === 1 ? 'has changed since it was' : 'have changed since they were';
  throw new HermesError('busy', `${firstFew(changed.map(({ name }) => name))} ${what} shown, so nothing was done.`, {
    hint: 'Look again first.',
  });
}
