/** Which issues still need a lane. No issue gets two. */
import { laneOfIssue } from '../batch/plan.js';
import type { Issue } from '../forge/forge.js';
import { HEADS, readRefs } from '../git/refs.js';
import { readRecords } from '../lane/read-log.js';
import { issuesOf, type LaneRecord } from '../lane/record.js';
import { fetchBranches, findDestination } from '../publish/destination.js';
import type { Workspace } from '../worktree/workspace.js';

/** By issue: its lane here, or its branch here or on the remote, as from another machine. `counts` can leave records out. */
export async function lanesOfIssues(
  workspace: Workspace,
  issues: readonly Issue[],
  counts: (record: LaneRecord) => boolean = () => true,
): Promise<Map<number, string>> {
  const { repo } = workspace;
  const [records, taken] = [await readRecords(repo), new Map<number, string>()];
  for (const record of records)
    if (record.kind !== 'attempt' && counts(record))
      for (const number of issuesOf(record)) taken.set(number, record.name);
  const ignored = new Set(records.filter((one) => !counts(one)).map(({ name }) => name));
  const rest = issues.filter(({ number }) => !taken.has(number) && !ignored.has(laneOfIssue(number)));
  if (rest.length === 0) return taken;
  const branchOf = ({ number }: Issue): string => repo.branchPrefix + laneOfIssue(number);
  const [here, destination] = [
    await readRefs(repo.git, HEADS),
    await findDestination(workspace, false).catch(() => undefined),
  ];
  const there = destination && (await fetchBranches(repo, destination.remote, rest.map(branchOf)));
  for (const issue of rest) {
    if (here.has(HEADS + branchOf(issue))) taken.set(issue.number, branchOf(issue));
    else if (there?.has(branchOf(issue))) taken.set(issue.number, `${destination?.remote}/${branchOf(issue)}`);
  }
  return taken;
}
