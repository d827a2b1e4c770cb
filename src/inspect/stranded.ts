/** Nobody else could check out a change that points at a submodule's commit which is only in one of our trees. */
import path from 'node:path';
import { resolveCommit } from '../git/refs.js';
import { adminDirsOf, recordedPath } from '../git/registrations.js';
import type { Repository } from '../git/repository.js';
import { GITLINK } from '../git/status.js';
import { submoduleRepositories } from './git-state.js';
import { hasOwnCommits } from './submodules.js';

/** Says so, if it does. Any tree counts, since a lane may have the change from one that it needs. */
export async function strandedSubmodule(repo: Repository, from: string, to: string): Promise<string | undefined> {
  const clones = adminDirsOf(repo).flatMap((adminDir) =>
    submoduleRepositories(adminDir).map((gitDir) => ({ adminDir, gitDir })),
  );
  if (clones.length === 0) return undefined;
  const changes = await repo.git.lines(['diff-tree', '-r', '--raw', '--ignore-submodules=none', from, to]);
  // `:OLD_MODE NEW_MODE OLD NEW …`
  for (const [, mode, , commit = ''] of changes.map((line) => line.split(' '))) {
    let problem: string | undefined;
    for (const { adminDir, gitDir } of mode === GITLINK ? clones : []) {
      const git = repo.git.at(gitDir, gitDir);
      if (!(await resolveCommit(git, commit))) continue;
      const isTracked = (await git.line(['rev-list', '-1', commit, '--not', '--remotes'])) === '';
      if (isTracked || !(await hasOwnCommits(git, gitDir, [commit]))) {
        problem = undefined;
        break;
      }
      const name = path.relative(path.join(adminDir, 'modules'), gitDir);
      problem ??= `it points at a commit of the submodule ${name} that has not been pushed from ${recordedPath(adminDir)}`;
    }
    if (problem) return problem;
  }
  return undefined;
}
