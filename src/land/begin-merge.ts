/** Merges trunk into a lane's tree, for its agent to finish. */
import path from 'node:path';
import { exists, lstatIfAny, readIfAny } from '../base/files.js';
import { firstFew } from '../base/text.js';
import { readSteps, type Step } from '../git/changes.js';
import { asUser } from '../git/commits.js';
import { mergeCommits } from '../git/merges.js';
import { resolveCommit } from '../git/refs.js';
import { type Location, treeGit } from '../git/registrations.js';
import { TRANSFER } from '../git/remote.js';
import { type Checkout, gitDirOf, type Repository } from '../git/repository.js';
import type { Git } from '../git/run.js';
import { GITLINK, readFullStatus, readStatus } from '../git/status.js';
import { filesInTheWay, hiddenEdits } from '../inspect/in-the-way.js';
import { foldersOf } from '../worktree/patterns.js';
import { Blocked } from './advance.js';

/** A folder with more ignored files than this is remembered as a whole. */
const MAX_LISTED = 200;

async function refuseIfInTheWay(repo: Repository, checkout: Checkout, steps: readonly Step[]): Promise<void> {
  const blockers = await filesInTheWay(repo, checkout, steps);
  if (blockers.length > 0)
    throw new Blocked(
      `the merge would write over files in ${checkout.path}, so move them first: ${firstFew(blockers)}`,
    );
  // A merge that fails resets the tree, and with it every file that is assumed to be unchanged.
  const hidden = await hiddenEdits(repo, checkout, (_, { assumeUnchanged }) => assumeUnchanged);
  if (hidden.length > 0) {
    throw new Blocked(
      `the merge could undo edits in ${checkout.path} that \`git status\` does not show, so commit or undo them first: ${firstFew(hidden)}`,
    );
  }
}

/** A merge leaves a submodule's files behind, and the next `git add` would then take trunk's change of it back. */
async function submodulesToMove(repo: Repository, where: string, steps: readonly Step[]): Promise<[Git, string][]> {
  const moves: [Git, string][] = [];
  for (const { file, before, after } of steps) {
    const folder = path.join(where, file);
    const gitDir = before?.mode === GITLINK && after?.mode === GITLINK && gitDirOf(folder);
    if (!gitDir) continue;
    const git = repo.git.at(gitDir, folder);
    if (!(await resolveCommit(git, after.oid))) {
      await git.text(['fetch', '--quiet', '--no-recurse-submodules', 'origin', after.oid], TRANSFER).catch(() => {
        throw new Blocked(`the submodule ${folder} lacks trunk's commit ${after.oid}, so fetch that first`);
      });
    }
    await refuseIfInTheWay(repo, { path: folder, gitDir }, await readSteps(git, 'HEAD', after.oid));
    moves.push([git, after.oid]);
  }
  return moves;
}

/** The files that are ignored now, but need not be after the merge, and the submodules that it removes. */
async function exposedBy(git: Git, steps: readonly Step[]): Promise<string[]> {
  const exposed = steps.filter(({ before, after }) => before?.mode === GITLINK && !after).map(({ file }) => file);
  if (!steps.some(({ file }) => path.basename(file) === '.gitignore')) return exposed;
  for (const root of (await readStatus(git, { untracked: 'normal', ignored: true })).ignored) {
    const files = root.endsWith('/')
      ? await git.fields(['ls-files', '-z', '--others', '--', `:(literal)${root}`])
      : [root];
    exposed.push(...(files.length > MAX_LISTED ? [root] : files));
  }
  return exposed.map((file) => file.replace(/\/$/, ''));
}

/**
 * Throws `Blocked`, having changed nothing, if the merge would cost a file: git's `--no-overwrite-ignore` only guards a
 * fast-forward. `keepOut` is first given what must not be committed afterwards.
 */
export async function beginMerge(
  repo: Repository,
  checkout: Checkout,
  side: string,
  keepOut: (paths: string[]) => void,
): Promise<void> {
  const git = repo.git.at(checkout.gitDir, checkout.path);
  const { changed } = await readStatus(git, { untracked: 'no' });
  if (changed.length > 0) throw new Blocked(`its tree has uncommitted changes: ${firstFew(changed)}`);
  // By the names that the real merge is given, since a file that a folder displaces is named after them.
  const [{ tree = '' } = {}] = await mergeCommits(git, [['HEAD', side]]);
  const steps = await readSteps(git, 'HEAD', tree);
  await refuseIfInTheWay(repo, checkout, steps);
  const submodules = await submodulesToMove(repo, checkout.path, steps);
  keepOut(await exposedBy(git, steps));
  const flags = ['--quiet', '--no-ff', '--no-commit', '--no-autostash', '--no-verify-signatures'];
  await git.text(['merge', ...flags, side], { ...asUser(repo), allow: [1] });
  for (const [inner, commit] of submodules) await inner.text(['checkout', '--quiet', '--detach', commit, '--']);
}

/** For a merge that a killed process began. Git writes MERGE_HEAD after the files, so an edit makes a file newer than that. */
export async function isAsMerged(repo: Repository, tree: Pick<Location, 'path' | 'adminDir'>): Promise<boolean> {
  const [git, mergedAt] = [treeGit(repo, tree), lstatIfAny(path.join(tree.adminDir, 'MERGE_HEAD'))?.ctimeMs ?? 0];
  const isNewer = (file: string): boolean =>
    (lstatIfAny(path.join(tree.path, file))?.ctimeMs ?? Number.POSITIVE_INFINITY) > mergedAt;
  if ((await git.fields(['ls-files', '-z'])).some(isNewer)) return false;
  // The index can be changed without the files.
  return (await readFullStatus(git)).unstaged.length === 0;
}

/** For a merge that is as git left it. The function that it returns aborts that, unless a tracked file or the index has changed since. */
export async function abortIfUntouched(
  repo: Repository,
  tree: Pick<Location, 'path' | 'adminDir'>,
): Promise<() => Promise<void>> {
  const git = treeGit(repo, tree);
  const readState = async (): Promise<string> => {
    const index = await git.fields(['ls-files', '-z', '--stage']);
    const stamps = index.map(
      (entry) => lstatIfAny(path.join(tree.path, entry.slice(entry.indexOf('\t') + 1)))?.ctimeMs,
    );
    return JSON.stringify([
      readIfAny(path.join(tree.adminDir, 'MERGE_HEAD')),
      await resolveCommit(git, 'HEAD'),
      index,
      stamps,
    ]);
  };
  const begun = await readState();
  return async () => {
    // An abort would leave a submodule where the merge has moved it.
    if (exists(path.join(tree.path, '.gitmodules')) || !exists(path.join(tree.adminDir, 'MERGE_HEAD'))) return;
    const { untracked } = await readStatus(git, { untracked: 'normal' });
    // The abort would bring these back, over any ignored file that has taken their place.
    const deleted = await git.fields(['diff-index', '--cached', '--name-only', '-z', '--diff-filter=D', 'HEAD', '--']);
    const isFolder = (file: string): boolean | undefined => lstatIfAny(path.join(tree.path, file))?.isDirectory();
    if (
      deleted.some((file) => isFolder(file) !== undefined) ||
      [...foldersOf(deleted)].some((one) => isFolder(one) === false)
    )
      return;
    if (untracked.length === 0 && (await readState()) === begun) await git.text(['merge', '--abort'], { allow: [128] });
  };
}
