/** A lane's result is its branch, to which the user may have added commits since it passed, or from which dropped some. */
import { firstFew } from '../base/text.js';
import { HEADS, readRefs } from '../git/refs.js';
import { type LaneRecord, writeRecord } from '../lane/record.js';
import { readDiffstat } from '../lane/survey.js';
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
  { repo, tell }: Workspace,
  record: LaneRecord,
  head: string,
  run: readonly Claim[],
): Promise<void> {
  writeRecord(
    repo,
    Object.assign(record, {
      head,
      diffstat: await readDiffstat(repo, record.base?.commit ?? head, head),
      check: undefined,
    }),
  );
  tell('info', `${record.branch} has changed since it passed. It is taken as it is now, with no new check.`);
  const begun = run
    .map((one) => one.record)
    .filter(({ needs, base }) => base && needs.includes(record.name))
    .map(({ name }) => name);
  if (begun.length > 0)
    tell('warning', `What ${firstFew(begun)} has done so far still builds on the earlier commits of ${record.name}.`);
}

/** For a run on this machine that is resumed. */
export async function followResults(workspace: Workspace, run: readonly Claim[]): Promise<void> {
  const passed = run.flatMap(resultsOf);
  const refs = passed.length > 0 ? await readRefs(workspace.repo.git, HEADS) : undefined;
  for (const record of passed) {
    const head = refs?.get(HEADS + record.branch)?.oid;
    if (head && head !== record.head) await moveResult(workspace, record, head, run);
  }
}
