/** A lane whose branch is on the remote already would pay its model, and then be refused at the push. */
import { isAncestor, mergeBase } from '../git/merges.js';
import { changeRefs, HEADS } from '../git/refs.js';
import { readDiffstat } from '../lane/survey.js';
import { fetchBranches, remoteBranchOf } from '../publish/destination.js';
import { baseOf } from '../worktree/base.js';
import type { Workspace } from '../worktree/workspace.js';
import type { Claim } from './claim.js';

/** With `resume`, that branch is taken as the lane's work, to be checked. Gives why each other such lane must not start. */
export async function settlePushedBefore(
  { repo, tell }: Workspace,
  remote: string,
  claims: readonly Claim[],
  resume = false,
): Promise<Map<string, string>> {
  const fresh = claims.filter(({ record }) => !record.phase && !record.head);
  // A remote that cannot be reached now may be by the time of the push.
  const tips = await fetchBranches(
    repo,
    remote,
    fresh.map(({ record }) => remoteBranchOf(record)),
  ).catch(() => undefined);
  const refusals = new Map<string, string>();
  for (const { record, attempts } of fresh) {
    const [branch, start] = [remoteBranchOf(record), record.run.base];
    const tip = tips?.get(branch);
    if (!tip || (await isAncestor(repo.git, tip, start.commit))) continue;
    if (!resume || attempts.length > 0) {
      const advice = attempts.length > 0 ? 'Delete it there' : 'Pass --resume to go on from it';
      refusals.set(record.name, `${remote} has a branch ${branch} already. ${advice}, or give the lane another name`);
      continue;
    }
    const fork = (await mergeBase(repo.git, tip, start.commit)) ?? start.commit;
    await changeRefs(repo.git, [{ create: HEADS + record.branch, oid: tip }]);
    const base = fork === start.commit ? start : baseOf('its start', fork, 'given');
    Object.assign(record, {
      phase: 'check',
      base,
      head: tip,
      pushed: tip,
      diffstat: await readDiffstat(repo, fork, tip),
    });
    tell('info', `${record.name} goes on from ${remote}/${branch}, which an earlier run pushed.`);
  }
  return refusals;
}
