/**
 * Takes a checkout from one captured state to another, for `undo`, `sync` and `--carry`. Files that the states do not
 * hold are never touched. A change that cannot finish is rolled back: at once, or after a crash by the next command.
 */

import path from 'node:path';
import { HermesError } from '../base/errors.js';
import { lstatIfAny } from '../base/files.js';
import { firstFew } from '../base/text.js';
import { readSteps } from '../git/changes.js';
import { editTree, stageFiles } from '../git/index-copy.js';
import { clearTreeLocks, GIT_WAIT_MS } from '../git/lock-files.js';
import { changeRefs, HEADS } from '../git/refs.js';
import { treeGit } from '../git/registrations.js';
import type { Repository } from '../git/repository.js';
import { gitDirOf } from '../git/repository.js';
import { sameEntry } from '../git/status.js';
import { occupants } from '../inspect/in-the-way.js';
import type { ChangeEntry, CheckoutState, Operation } from '../worktree/journal.js';
import { abandonOperation, beginOperation, endOperation } from '../worktree/journal.js';
import type { Workspace } from '../worktree/workspace.js';
import { scratchParent, withScratch } from '../worktree/workspace.js';
import type { Captured, CheckoutPlace } from './capture.js';
import { capture } from './capture.js';
import type { Checkpoint } from './list.js';
import { addCheckpoint, dropCheckpoint } from './list.js';

/** Throws, having changed nothing, if that would write over a file which `from` does not hold. With `checkpoint`, it can be undone. */
export async function changeCheckout(
  workspace: Workspace,
  place: CheckoutPlace,
  from: Captured,
  to: CheckoutState,
  checkpoint?: Pick<Checkpoint, 'before' | 'at' | 'notice'>,
): Promise<void> {
  const { repo } = workspace;
  const blockers = occupants(place.path, await readSteps(repo.git, from.files, to.files));
  if (blockers.length > 0)
    throw new HermesError(
      'failed',
      `That would write over files in ${place.path}, so move them first: ${firstFew(blockers)}. Nothing was changed.`,
    );
  const { head, branch, index, files } = from;
  const entry = { version: 1, op: 'change', root: repo.root, path: place.path, adminDir: place.adminDir, to } as const;
  const operation = await beginOperation<ChangeEntry>(repo, {
    ...entry,
    checkpoint: checkpoint?.at,
    from: { head, branch, index, files },
  });
  try {
    if (checkpoint) await addCheckpoint(repo, place.adminDir, from, checkpoint);
    await apply(repo, place, from, to);
  } catch (error) {
    await rollBackChange(workspace, operation).catch(() => abandonOperation(operation));
    throw error;
  }
  await endOperation(operation);
}

async function apply(repo: Repository, place: CheckoutPlace, from: Captured, to: CheckoutState): Promise<void> {
  const git = treeGit(repo, place);
  await stageFiles(git, from.unstaged);
  await git.text(['update-index', '-q', '--ignore-submodules', '--refresh'], { allow: [1] });
  // Git refuses this if a file has changed since it was captured.
  await git.text(['read-tree', '-m', '-u', from.files, to.files]);
  await git.text(['reset', '--quiet', to.index, '--', '.']);
  if (!to.branch) return void (await git.text(['update-ref', '--no-deref', '-m', 'hermes', 'HEAD', to.head]));
  const ref = HEADS + to.branch;
  if (to.branch !== from.branch) {
    await changeRefs(git, [{ set: ref, oid: to.head }]);
    await git.text(['symbolic-ref', 'HEAD', ref]);
  } else if (to.head !== from.head) await changeRefs(git, [{ move: ref, from: from.head, oid: to.head }]);
}

/** Only files that are as the change would leave them, or that git had begun to write, are put back. Any other is somebody's edit. */
export async function rollBackChange(workspace: Workspace, operation: Operation<ChangeEntry>): Promise<void> {
  const [{ repo }, { from, to, checkpoint, ...place }] = [workspace, operation.entry];
  if (gitDirOf(place.path)) {
    await clearTreeLocks(repo.commonDir, { ...place, branch: from.branch }, GIT_WAIT_MS);
    const now = await capture(workspace, place);
    const [planned, done] = await Promise.all([
      readSteps(repo.git, from.files, to.files),
      readSteps(repo.git, from.files, now.files),
    ]);
    const targets = new Map(planned.map(({ file, after }) => [file, after]));
    const ours = done.filter(
      ({ file, after }) =>
        targets.has(file) && (sameEntry(after, targets.get(file)) || !lstatIfAny(path.join(place.path, file))?.size),
    );
    const edits = ours.map(({ file, before }) => ({ file, entry: before }));
    const files = await withScratch(scratchParent(repo), (scratch) => editTree(repo.git, now.files, edits, scratch));
    // With any other head, somebody has committed since, and built on what is there.
    if (now.head === from.head || now.head === to.head) {
      await apply(repo, place, now, { ...from, files });
      dropCheckpoint(place.adminDir, checkpoint);
    }
  }
  await endOperation(operation);
}
