/** Says what was done in a tree, for the result of a run. */
import { type Registration, readHead, treeGit } from '../git/registrations.js';
import { reportingGit } from '../git/reports.js';
import type { Repository } from '../git/repository.js';
import { readStatus } from '../git/status.js';

export interface WorkSummary {
  branch: string | null;
  head: string | null;
  /** Paths that differ from the base, committed or not. */
  changed_files: string[];
  /** Newest first, at most 100. */
  commits: { sha: string; subject: string }[];
}

/** For reports only. Nothing is decided by it. */
export async function summarizeWork(
  repo: Repository,
  tree: Pick<Registration, 'adminDir' | 'path'>,
  base: string | null,
): Promise<WorkSummary> {
  const git = treeGit(repo, tree);
  const [{ head, branch }, status] = await Promise.all([readHead(git), readStatus(git, { untracked: 'all' })]);
  const uncommitted = [...status.changed, ...status.untracked];
  if (!head || !base || head === base)
    return { branch, head, changed_files: [...new Set(uncommitted)].sort(), commits: [] };
  const [committed, log] = await Promise.all([
    git.fields(['diff-tree', '-r', '--name-only', '--no-renames', '-z', base, head]),
    reportingGit(repo).then((reporter) => reporter.log({ from: base, to: head, symmetric: false, maxCount: 100 })),
  ]);
  return {
    branch,
    head,
    changed_files: [...new Set([...committed, ...uncommitted])].sort(),
    commits: log.all.map(({ hash, message }) => ({ sha: hash, subject: message })),
  };
}
