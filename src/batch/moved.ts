/** A lane's result is its branch, to which the user may have added commits since it passed, or from which dropped some. */

import { firstFew } from '../base/text.js';
import { changeRefs, HEADS, readRefs, resolveCommit } from '../git/refs.js';
import { lanePinOf } from '../lane/overview.js';
import { hasCommits, hasPassedCheck, type LaneRecord } from '../lane/record.js';
import { readDiffstat } from '../lane/survey.js';
import { readUnsavedWork } from '../lane/uncommitted.js';
import { addEvents } from '../lane/write-log.js';
import type { Workspace } from '../worktree/workspace.js';
import type { Claim } from './claim.js';

const awaitsLanding = ({ status, state }: LaneRecord): boolean => status === 'passed' && state !== 'landed';

/** The lane itself if it has passed, or else those of its attempts that have, among which the best is yet to be chosen. */
export function resultsOf({ record, attempts }: Claim): LaneRecord[] {
  if (record.state === 'landed') return [];
  return (awaitsLanding(record) ? [record] : attempts).filter(awaitsLanding);
}

/** Its check was of another commit, so it no longer has one. `run` has all the lanes of its run. */
export async function moveResult(
  workspace: Workspace,
  record: LaneRecord,
  { head, pushed }: { head: string; pushed: string | undefined },
  run: readonly Claim[],
): Promise<void> {
  const [{ repo, tell }, pin] = [workspace, lanePinOf(record)];
  const diffstat = await readDiffstat(repo, record.base?.commit ?? head, head);
  addEvents(workspace, record, { type: 'branch-moved', head, diffstat, pushed });
  if (pin) await changeRefs(repo.git, [{ set: pin, oid: head }]);
  tell('info', `${record.branch} has changed since it passed.`);
  const begun = run
    .map((one) => one.record)
    .filter(({ needs, base }) => base && needs.includes(record.name))
    .map(({ name }) => name);
  if (begun.length > 0)
    tell('warning', `What ${firstFew(begun)} has done so far still builds on the earlier commits of ${record.name}.`);
}

/** It has a check, which has not passed on its head. */
export const lacksCheck = (record: LaneRecord): boolean =>
  Boolean(record.spec?.check.length) && !hasPassedCheck(record);

/** For a run on this machine that is resumed. A lane that has changed is checked again, unless that would commit somebody's files. */
export async function followResults(workspace: Workspace, run: readonly Claim[]): Promise<void> {
  const { repo } = workspace;
  const passed = run.flatMap((claim) => resultsOf(claim).map((record) => ({ record, claim })));
  const refs = passed.length > 0 ? await readRefs(repo.git, HEADS) : undefined;
  for (const { record, claim } of passed) {
    const head = refs?.get(HEADS + record.branch)?.oid;
    if (!head && hasCommits(record) && !(await resolveCommit(repo.git, record.head ?? '')))
      addEvents(workspace, record, {
        type: 'ended',
        status: 'failed',
        reason: 'its branch was deleted, and its commits are gone',
      });
    if (head && head !== record.head) await moveResult(workspace, record, { head, pushed: record.pushed }, run);
    if (!head || !lacksCheck(record) || (await readUnsavedWork(repo, record)).length > 0) continue;
    for (const one of new Set([record, ...claim.attempts.filter(({ name }) => name === record.tree)]))
      addEvents(workspace, one, { type: 'outdated' });
  }
}
