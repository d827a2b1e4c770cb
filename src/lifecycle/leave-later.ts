/** A large tree that looks untouched is verified and removed after its user has their prompt back. */

import fs from 'node:fs';
import os from 'node:os';
import path from 'node:path';
import { lstatIfAny } from '../base/files.js';
import { allSettled } from '../base/tasks.js';
import { copyIndex } from '../git/index-copy.js';
import { type Registration, readHead, treeGit } from '../git/registrations.js';
import { readStatus } from '../git/status.js';
import { rulesFor } from '../sweep/plan.js';
import { removeTree } from '../sweep/remove-trees.js';
import type { Base } from '../worktree/base.js';
import { findTree } from '../worktree/find.js';
import { writeLog } from '../worktree/log.js';
import { isAutoName } from '../worktree/names.js';
import { lockReasonOf } from '../worktree/tree-lock.js';
import { type Workspace, withScratch } from '../worktree/workspace.js';

/** Sees to it that `finishLeaving` is called, and does not wait for that. */
export type LeaveLater = (workspace: Workspace, name: string) => unknown;

type Leaving = Registration & { base: Base; lock?: string };

/** Of about 5,000 files, which take half a second to verify. */
const LARGE_INDEX_BYTES = 400_000;

/** Teardown is not put off, since it may ask for approval. Nor is a tree with a name of the user's, who may want that again at once. */
export async function mayLeaveLater(workspace: Workspace, tree: Leaving): Promise<boolean> {
  return (
    (lstatIfAny(path.join(tree.adminDir, 'index'))?.size ?? 0) > LARGE_INDEX_BYTES &&
    isAutoName(tree.name) &&
    !workspace.repoSettings?.teardown.length &&
    (await looksUntouched(workspace, tree).catch(() => false)) &&
    lockReasonOf(tree.adminDir) === tree.lock
  );
}

/**
 * Git reads again every file from the second in which it wrote the index, which in a new tree is most of them. With a
 * copy that is dated now it does not, and can miss only an edit from that same second which kept the file's size.
 */
async function looksUntouched({ repo }: Workspace, tree: Leaving): Promise<boolean> {
  const git = treeGit(repo, tree);
  const { head, branch } = await readHead(git);
  if (head !== tree.base.commit || branch !== tree.branch) return false;
  return withScratch(os.tmpdir(), async (scratch) => {
    const copy = copyIndex(tree.adminDir, scratch);
    fs.utimesSync(copy.env.GIT_INDEX_FILE, new Date(), new Date());
    const [{ changed }, others] = await allSettled([
      readStatus(git, { untracked: 'no' }, copy),
      git.text(['ls-files', '--others', '--exclude-standard'], copy),
    ]);
    return changed.length === 0 && others === '';
  });
}

/** The remover judges it afresh, so whatever a glance has missed, or has happened since, keeps the tree. */
export async function finishLeaving(workspace: Workspace, name: string): Promise<void> {
  const outcome = await removeTree(workspace, await findTree(workspace.repo, name), {
    rules: rulesFor(workspace, 'exit'),
  });
  if (outcome.status === 'kept')
    writeLog(workspace, { by: 'exit', action: outcome.verdict.code, name, reason: outcome.verdict.reason });
}
