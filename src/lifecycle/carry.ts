/** `--carry`: a new tree that starts as a copy of the user's checkout, which is only read. */

import { HermesError } from '../base/errors.js';
import { count, firstFew } from '../base/text.js';
import { capture } from '../checkpoint/capture.js';
import { changeCheckout } from '../checkpoint/change.js';
import { readSteps } from '../git/changes.js';
import { treeGit } from '../git/registrations.js';
import { operationUnderWay } from '../inspect/git-state.js';
import type { NewTree, TreeRequest } from '../worktree/create.js';
import type { Workspace } from '../worktree/workspace.js';

export async function pickUp(
  workspace: Workspace,
  { base, branch, sparse }: TreeRequest,
): Promise<{ head: string; putInto(tree: NewTree): Promise<void> }> {
  const { repo, tell } = workspace;
  if ((base ?? branch ?? sparse) !== undefined)
    throw new HermesError('usage', '--carry cannot go with --base, --branch or --sparse.');
  if (!repo.here) throw new HermesError('not-found', 'There is no checkout here to carry from.');
  const from = { path: repo.here.path, adminDir: repo.here.gitDir };
  const operation = await operationUnderWay(treeGit(repo, from), from.adminDir);
  if (operation) throw new HermesError('failed', `Cannot carry while ${operation} is under way in ${from.path}.`);
  const { head, index, files, leftOut } = await capture(workspace, from);
  if (leftOut.length > 0)
    tell('warning', `Not carried, as it may be secret, is very large or is a repository: ${firstFew(leftOut)}.`);
  return {
    head,
    async putInto(tree) {
      const steps = await readSteps(repo.git, head, files);
      await changeCheckout(workspace, tree, await capture(workspace, tree), {
        head,
        branch: tree.branch,
        index,
        files,
      });
      tell('info', `Carried over ${count(steps.length, 'uncommitted file')} from ${from.path}.`);
      if (steps.length > 0)
        tell('info', 'Before the lane can land, those edits must leave the checkout, as with `git stash -u`.');
    },
  };
}
