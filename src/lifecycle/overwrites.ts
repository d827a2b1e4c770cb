/** A `setup` such as `cp .env.example .env` expects a new tree, and so may write over work that has just been restored. */
import fs from 'node:fs';
import path from 'node:path';
import { GIT_DIR_PREFIX } from '../archive/format.js';
import { readSnapshot } from '../archive/unpack.js';
import { sha256Of } from '../base/file-bytes.js';
import { lstatIfAny } from '../base/files.js';
import { firstFew } from '../base/text.js';
import type { Location } from '../git/registrations.js';
import { hookOf } from '../worktree/hooks.js';
import type { Workspace } from '../worktree/workspace.js';

function contentsOf(root: string, files: readonly string[]): string[] {
  return files.map((file) => {
    const place = path.join(root, file);
    const stats = lstatIfAny(place);
    return stats?.isFile() ? sha256Of(place) : stats?.isSymbolicLink() ? fs.readlinkSync(place) : '';
  });
}

/** Runs `setUp`, and warns of the uncommitted files from `archive` that it has changed, even if it fails. */
export async function noticingOverwrites(
  workspace: Workspace,
  tree: Location,
  archive: string,
  setUp: () => Promise<void>,
): Promise<void> {
  if ((await hookOf(workspace, 'setup', tree.path)).commands.length === 0) return setUp();
  const [{ state }, unsaved] = await Promise.all([
    readSnapshot(workspace, archive),
    workspace.repo.git.fields(['diff-tree', '-r', '-z', '--name-only', '--no-renames', `${archive}^`, archive, '--']),
  ]);
  const files = [...new Set([...unsaved, ...state.private.filter((file) => !file.startsWith(GIT_DIR_PREFIX))])];
  const before = contentsOf(tree.path, files);
  try {
    await setUp();
  } finally {
    const after = contentsOf(tree.path, files);
    const changed = files.filter((_, at) => before[at] && before[at] !== after[at]);
    if (changed.length > 0) {
      const way = `hermes worktree restore ${archive} --path DIR`;
      workspace.tell('warning', `Setup has written over ${firstFew(changed)}. The archive still has yours: ${way}`);
    }
  }
}
