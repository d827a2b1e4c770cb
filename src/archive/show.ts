import { reportingGit } from '../git/reports.js';
import { findTrunk, tipsOf } from '../git/trunk.js';
import type { Workspace } from '../worktree/workspace.js';
import { type ArchiveInfo, describeArchives, type Saved } from './catalog.js';
import { readSnapshot } from './unpack.js';

export interface ArchiveDetails extends ArchiveInfo {
  /** Where its branch left trunk. `files` and `patch` compare with this, so they cover commits and edits alike. */
  base: string;
  /** Newest first, at most 100. */
  commits: { sha: string; subject: string }[];
  /** The counts are `null` for a binary file. */
  files: { path: string; added: number | null; deleted: number | null }[];
  /** Ignored and filtered files, which are in its tarball and not in git. */
  ignored: string[];
  patch?: string;
}

const DIFF = ['diff-tree', '-r', '--no-renames', '--no-ext-diff', '--no-textconv'];

export async function detailArchive(workspace: Workspace, saved: Saved, withPatch: boolean): Promise<ArchiveDetails> {
  const { repo, repoSettings } = workspace;
  const { head, oid } = saved;
  const tips = tipsOf(await findTrunk(repo, repoSettings?.trunk));
  const base = (tips.length > 0 && (await repo.git.line(['merge-base', head, ...tips], { allow: [1] }))) || head;
  const [[info], { state }, counts, log, patch] = await Promise.all([
    describeArchives(repo, [saved]),
    readSnapshot(workspace, oid),
    repo.git.fields([...DIFF, '--numstat', '-z', base, oid]),
    base === head
      ? undefined
      : (await reportingGit(repo)).log({ from: base, to: head, symmetric: false, maxCount: 100 }),
    withPatch ? repo.git.text([...DIFF, '--patch', '--binary', base, oid]) : undefined,
  ]);
  const files = counts.map((record) => {
    const [, added, deleted, path = record] = /^(\d+)?-?\t(\d+)?-?\t(.*)$/s.exec(record) ?? [];
    return { path, added: added ? Number(added) : null, deleted: deleted ? Number(deleted) : null };
  });
  const commits = log?.all.map(({ hash, message }) => ({ sha: hash, subject: message })) ?? [];
  return { ...(info as ArchiveInfo), base, commits, files, ignored: state.private, patch };
}
