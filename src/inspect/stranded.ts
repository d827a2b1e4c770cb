/** Nobody else could check out a change that points at a submodule's commit which is only in one of our trees. */
import path from 'node:path';
import { readSteps } from '../git/changes.js';
import { resolveCommit } from '../git/refs.js';
import { adminDirsOf } from '../git/registrations.js';
import { type Repository, recordedPath } from '../git/repository.js';
import { GITLINK } from '../git/status.js';
import { submoduleRepositories } from './git-state.js';
import { hasOwnCommits } from './submodules.js';

interface Clone {
  /** Of the tree that it is in. */
  adminDir: string;
  gitDir: string;
}

/** The first clone that has the commit, unless any of them shows that it has been pushed. */
async function soleHolder(repo: Repository, clones: readonly Clone[], commit: string): Promise<Clone | undefined> {
  let first: Clone | undefined;
  for (const clone of clones) {
    const git = repo.git.at(clone.gitDir, clone.gitDir);
    if (!(await resolveCommit(git, commit))) continue;
    const isTracked = (await git.line(['rev-list', '-1', commit, '--not', '--remotes'])) === '';
    if (isTracked || !(await hasOwnCommits(git, clone.gitDir, [commit]))) return undefined;
    first ??= clone;
  }
  return first;
}

/** Says so, if it does. Any tree counts, since a lane may have the change from one that it needs. */
export async function strandedSubmodule(repo: Repository, from: string, to: string): Promise<string | undefined> {
  const clones = adminDirsOf(repo).flatMap((adminDir) =>
    submoduleRepositories(adminDir).map((gitDir) => ({ adminDir, gitDir })),
  );
  if (clones.length === 0) return undefined;
  for (const { after } of await readSteps(repo.git, from, to)) {
    const holder = after?.mode === GITLINK && (await soleHolder(repo, clones, after.oid));
    if (!holder) continue;
    const name = path.relative(path.join(holder.adminDir, 'modules'), holder.gitDir);
    return `it points at a commit of the submodule ${name} that has not been pushed from ${recordedPath(holder.adminDir)}`;
  }
  return undefined;
}
