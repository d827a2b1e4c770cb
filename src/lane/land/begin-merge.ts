/** Merges trunk into a lane's tree, for its agent to finish. */
import path from 'node:path';
import { firstFew } from '../../base/text.js';
import { asUser } from '../../git/commits.js';
import { mergeCommits } from '../../git/merges.js';
import type { Checkout, Repository } from '../../git/repository.js';
import { readIndex, readStatus } from '../../git/status.js';
import { findHiddenChanges } from '../../inspect/hidden-changes.js';
import { scanTree } from '../../inspect/scan.js';
import { Blocked } from './advance.js';
import { filesInTheWay } from './in-the-way.js';

/** A merge that fails resets the tree, and with it every file that is assumed to be unchanged. */
async function hiddenEditsAtRisk(repo: Repository, tree: Checkout, touched: ReadonlySet<string>): Promise<string[]> {
  const [index, scan] = await Promise.all([readIndex(repo.git.at(tree.gitDir, tree.path)), scanTree(tree.path)]);
  const atRisk = new Map([...index].filter(([file, { assumeUnchanged }]) => assumeUnchanged || touched.has(file)));
  return findHiddenChanges(repo, { ...tree, entryOf: (file) => scan.entries.get(file) }, atRisk);
}

/**
 * Throws `Blocked`, having changed nothing, if the merge would cost a file: git's `--no-overwrite-ignore` only guards a
 * fast-forward. If the merge changes what is ignored, `onExposed` is first given the paths that have been so far.
 */
export async function beginMerge(
  repo: Repository,
  checkout: Checkout,
  side: string,
  onExposed: (paths: string[]) => void,
): Promise<void> {
  const where = checkout.path;
  const git = repo.git.at(checkout.gitDir, where);
  const { changed, ignored } = await readStatus(git, { untracked: 'normal', ignored: true });
  if (changed.length > 0) throw new Blocked(`its tree has uncommitted changes: ${firstFew(changed)}`);
  // By the names that the real merge is given, since a file that a folder displaces is named after them.
  const [{ tree = '' } = {}] = await mergeCommits(git, [['HEAD', side]]);
  const blockers = await filesInTheWay(git, where, 'HEAD', tree);
  if (blockers.length > 0)
    throw new Blocked(`the merge would write over files in ${where}, so move them first: ${firstFew(blockers)}`);
  const touched = await git.fields(['diff-tree', '-r', '-z', '--name-only', '--no-renames', 'HEAD', tree, '--']);
  const hidden = await hiddenEditsAtRisk(repo, checkout, new Set(touched));
  if (hidden.length > 0) {
    throw new Blocked(
      `the merge could undo edits in ${where} that \`git status\` does not show, so commit or undo them first: ${firstFew(hidden)}`,
    );
  }
  if (touched.some((file) => path.basename(file) === '.gitignore'))
    onExposed(ignored.map((file) => file.replace(/\/$/, '')));
  const flags = ['--quiet', '--no-ff', '--no-commit', '--no-autostash', '--no-verify-signatures'];
  await git.text(['merge', ...flags, side], { ...asUser(repo), allow: [1] });
}
