/** Clears up after the lanes that are through, through the one remover, which archives whatever a tree holds besides. */
import { dropPins, pinOf } from '../archive/pins.js';
import { messageOf } from '../base/errors.js';
import { readRegistrations } from '../git/registrations.js';
import type { KnownLane } from '../lane/overview.js';
import { lanePinOf } from '../lane/overview.js';
import type { LaneRecord } from '../lane/record.js';
import { branchPrefixOf } from '../lane/record.js';
import { reapBranches } from '../sweep/branches.js';
import { rulesFor } from '../sweep/plan.js';
import type { Outcome } from '../sweep/remove.js';
import { removeTrees } from '../sweep/remove-trees.js';
import type { Workspace } from '../worktree/workspace.js';

/** The remover drops the pins of the trees that it takes. But a tree may stay, and a lane from another machine has none. */
function pinsOfLanded(record: LaneRecord): string[] {
  const [own, id] = [lanePinOf(record), record.queue && record.run?.id];
  return [...(own ? [own] : []), ...(id ? [record.tree, ...(record.attempts ?? [])].map((one) => pinOf(one, id)) : [])];
}

interface Reclaimed {
  removed: Set<KnownLane>;
  /** A fault, such as a full disk, has kept a tree. */
  hasFailed: boolean;
  /** A tree has gone without its branch. After a landing that is a fault too. */
  hasKeptBranch: boolean;
}

/** The attempts that lost go too. The tree `own` stays. */
export async function reclaim(
  workspace: Workspace,
  lanes: readonly KnownLane[],
  own: string | undefined,
): Promise<Reclaimed> {
  const { repo, tell, settings } = workspace;
  const options = {
    rules: rulesFor(workspace, settings.worktrees.archiveDirty ? 'remove' : 'exit'),
    deleteLater: true,
  };
  const trees = new Map(
    (await readRegistrations(repo)).filter(({ place }) => place === 'tree').map((tree) => [tree.name, tree]),
  );
  const mainOf = ({ name, record, tree }: KnownLane): string => tree?.name ?? record?.tree ?? name;
  const going = lanes.filter(({ name }) => name !== own);
  const names = new Set(going.flatMap((lane) => [mainOf(lane), ...(lane.record?.attempts ?? [])]));
  const jobs = [...names].flatMap((name) => trees.get(name) ?? []).map((tree) => ({ tree, options }));
  const outcomes = await removeTrees(workspace, jobs, ({ name }) => {
    tell('progress', `Removing ${name}`);
    return true;
  });
  const gone = new Set<string>();
  let [hasFailed, hasKeptBranch] = [false, false];
  for (const [at, { tree }] of jobs.entries()) {
    const outcome = outcomes[at] as Outcome;
    if (outcome.status === 'kept' || outcome.status === 'failed')
      tell('info', `Kept ${tree.path}: ${outcome.verdict.reason}.`);
    else gone.add(tree.name);
    hasKeptBranch ||=
      outcome.status === 'removed' &&
      !outcome.archive &&
      !outcome.branchDeleted &&
      tree.branch === repo.branchPrefix + tree.name;
    hasFailed ||= outcome.status === 'failed';
    if (outcome.status === 'removed' && outcome.archive)
      tell(
        'info',
        `Archived ${tree.name} (${outcome.verdict.reason}). \`hermes worktree restore ${tree.name}\` brings it back.`,
      );
  }
  const removed = new Set(going.filter((lane) => gone.has(mainOf(lane))));
  // One from another machine, or whose tree has gone already, has only a branch here. That goes only if it is proved merged, as in a prune.
  for (const lane of going) {
    const { record, tree, branch, head } = lane;
    if (tree || !record || !head || branch !== branchPrefixOf(record) + record.tree) continue;
    const [verdict] = await reapBranches(workspace, [{ name: branch, head, verdict: 'delete', reason: '' }]).catch(
      () => [],
    );
    if (verdict?.verdict === 'delete') removed.add(lane);
  }
  await dropPins(
    repo,
    lanes.flatMap(({ record }) => (record ? pinsOfLanded(record) : [])),
  ).catch((error: unknown) => tell('warning', messageOf(error)));
  return { removed, hasFailed, hasKeptBranch };
}
