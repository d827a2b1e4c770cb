import { HermesError, messageOf } from '../base/errors.js';
import { placeOf } from '../sandbox/place.js';
import { closeShell } from '../sandbox/shell.js';
import { rulesFor } from '../sweep/plan.js';
import { recover } from '../sweep/recover.js';
import { removeTree } from '../sweep/remove-trees.js';
import type { NewTree, TreeRequest } from '../worktree/create.js';
import { makeTree } from '../worktree/create.js';
import { releaseLock, startHeartbeat } from '../worktree/tree-lock.js';
import type { Workspace } from '../worktree/workspace.js';
import type { TreeOptions } from './open-tree.js';
import { mayStartAfresh } from './open-tree.js';
import { prepareTree } from './prepare.js';
/** A tree that is made for later use, as by `hermes worktree new`. Nothing works in it yet, so it is left unlocked. */

export async function makeIdleTree(
  workspace: Workspace,
  options: TreeRequest & Pick<TreeOptions, 'onCreated'>,
  useSpares = true,
): Promise<NewTree> {
  await recover(workspace, { wait: false });
  const tree = await makeTree(workspace, options, useSpares);
  const stopHeartbeat = startHeartbeat(tree.adminDir);
  try {
    await options.onCreated?.(workspace);
    await tree.told;
    await prepareTree(workspace, tree, { signal: options.signal }).finally(() => closeShell(placeOf(workspace, tree)));
  } catch (cause) {
    options.signal?.throwIfAborted();
    if (mayStartAfresh(workspace, tree, cause)) {
      await removeTree(workspace, tree, { rules: rulesFor(workspace, 'discard'), ownLock: tree.lock });
      return await makeIdleTree(workspace, options, false);
    }
    const hint = `The tree is kept, at ${tree.path}. Finish its setup there, or run \`hermes worktree remove ${tree.name}\`.`;
    throw new HermesError('failed', messageOf(cause), { hint, cause });
  } finally {
    stopHeartbeat();
    releaseLock(tree.adminDir, tree.lock);
  }
  return tree;
}
