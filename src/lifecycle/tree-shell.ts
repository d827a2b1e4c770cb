/** The shell for work in a tree. A container or remote folder ends with its lane, so a later one is first set up again. */
import { messageOf } from '../base/errors.js';
import type { Location } from '../git/registrations.js';
import { readRegistration } from '../git/registrations.js';
import type { Shell } from '../process/shell.js';
import { type Purpose, placeOf } from '../sandbox/place.js';
import { backendOf, shellOf } from '../sandbox/shell.js';
import type { Workspace } from '../worktree/workspace.js';
import { setUpAgain } from './prepare.js';

type Tree = Pick<Location, 'path' | 'adminDir'>;

/** Throws if the back end does not start. The work matters more than `setup`, whose failure is a warning. */
export async function startBackend(workspace: Workspace, tree: Tree, signal?: AbortSignal): Promise<void> {
  const backend = await backendOf(placeOf(workspace, tree));
  await backend?.setUp(async () => {
    const registration = await readRegistration(workspace.repo, tree.adminDir);
    if (!registration) return;
    await setUpAgain(workspace, registration, signal).catch((error: unknown) =>
      workspace.tell('warning', messageOf(error)),
    );
  });
}

export async function treeShell(
  workspace: Workspace,
  tree: Tree,
  purpose: Purpose,
  signal?: AbortSignal,
): Promise<Shell> {
  await startBackend(workspace, tree, signal);
  return shellOf(placeOf(workspace, tree), purpose);
}
