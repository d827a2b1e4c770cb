/** Lets a lane of a run carry on in a tree that is already there. */
import { HermesError } from '../base/errors.js';
import { firstFew } from '../base/text.js';
import { branchHead } from '../git/refs.js';
import { readRegistration, treeGit } from '../git/registrations.js';
import { gitDirOf } from '../git/repository.js';
import { treePath } from '../git/trees-dirs.js';
import { readRecord } from '../lane/read-log.js';
import { isBusy, type LaneRecord } from '../lane/record.js';
import { baseOf } from '../worktree/base.js';
import { readLivingHolds } from '../worktree/holds.js';
import { isOnOwnBranch } from '../worktree/names.js';
import { readTreeLock } from '../worktree/tree-lock.js';
import { readTreeRecord } from '../worktree/tree-record.js';
import type { Workspace } from '../worktree/workspace.js';

/** What a new task takes over from the tree of that name, if there is one. Throws unless that is ours, and idle. */
export async function adoptTree(workspace: Workspace, name: string): Promise<Partial<LaneRecord> | undefined> {
  const { repo } = workspace;
  const adminDir = gitDirOf(treePath(repo, name));
  const tree = adminDir && (await readRegistration(repo, adminDir));
  if (!tree && (await branchHead(repo.git, repo.branchPrefix + name)))
    throw new HermesError(
      'exists',
      `${name} has a branch but no tree. Restore the lane first, or choose another name.`,
    );
  if (!tree) return undefined;
  const { id, base = tree.head } = readTreeRecord(tree.adminDir);
  const [record, lock, holds] = await Promise.all([
    readRecord(repo, name),
    readTreeLock(workspace, tree),
    readLivingHolds(tree.adminDir),
  ]);
  if ((record && isBusy(record.state)) || /live|foreign/.test(lock.state) || holds.length > 0)
    throw new HermesError('busy', `The tree ${name} is in use, or locked. Nothing was started.`);
  if (!id || !base || !tree.branch || !isOnOwnBranch(repo, tree))
    throw new HermesError('exists', `The tree ${name} is not on a lane's branch. Nothing was started.`);
  // The lane's commit takes the files, so a version that is only in the index would be lost.
  const entries = await treeGit(repo, tree).fields([
    'status',
    '--porcelain',
    '-z',
    '--no-renames',
    '--untracked-files=no',
  ]);
  const halfStaged = entries.filter((entry) => /^\S\S /.test(entry)).map((entry) => entry.slice(3));
  if (halfStaged.length > 0)
    throw new HermesError(
      'usage',
      `${firstFew(halfStaged)} changed after being staged. Commit or stage that first. Nothing was started.`,
    );
  const earlier = record?.tree_id === id ? record : undefined;
  const session = earlier?.kind === 'batch' ? earlier.session : undefined;
  return {
    tree_id: id,
    branch: tree.branch,
    base: earlier?.base ?? baseOf('its base', base, 'given'),
    session,
    phase: 'adopted',
    spec: earlier?.spec,
  };
}
