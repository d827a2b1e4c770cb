/** The refs that hold what would otherwise be reachable from nowhere: a value that was overwritten, and a lane's stash. */
import path from 'node:path';
import { count } from '../base/text.js';
import { changeRefs, readRefs, shortOid } from '../git/refs.js';
import type { Repository } from '../git/repository.js';
import { writeLog } from '../worktree/log.js';
import { readTreeRecord } from '../worktree/tree-record.js';
import type { Workspace } from '../worktree/workspace.js';

/**
 * `isNew` is false if another lane has kept the same already. Nothing of ours deletes these. Each is logged, since
 * the process that keeps it may be a sweep, whose warnings nobody sees.
 */
export async function keepCommit(
  workspace: Workspace,
  adminDir: string,
  { label, oid, why }: { label: string; oid: string; why: string },
): Promise<{ ref: string; isNew: boolean }> {
  const { git } = workspace.repo;
  const ref = `refs/hermes/kept/${label.replace(/^refs\/(heads\/)?/, '').replace(/[^\w-]+/g, '-')}-${shortOid(oid)}`;
  try {
    await changeRefs(git, [{ create: ref, oid }]);
  } catch (error) {
    if ((await readRefs(git, ref)).get(ref)?.oid !== oid) throw error;
    return { ref, isNew: false };
  }
  const [name, reason] = [path.basename(adminDir), `${why}; kept as ${ref}`];
  writeLog(workspace, { by: 'lane', action: 'keep-commit', name, reason, head: oid });
  return { ref, isNew: true };
}

/** Below it, `0` is the newest entry. A later tree of the same name has another, and a restored one the same. */
function stashFolderOf(adminDir: string): string {
  return `refs/hermes/stash/${path.basename(adminDir)}-${readTreeRecord(adminDir).id?.slice(-6) ?? 'tree'}/`;
}

export function tellOfStash({ tell }: Workspace, adminDir: string, stash: readonly string[] = []): void {
  if (stash.length === 0) return;
  const left = `${path.basename(adminDir)} left ${count(stash.length, 'entry', 'entries')} in its own stash`;
  tell('warning', `${left}. To have the newest: git stash apply ${stashFolderOf(adminDir)}0`);
}

/** Newest first, each with its subject. */
export async function readLaneStash({ git }: Repository, adminDir: string): Promise<[oid: string, subject: string][]> {
  const format = '--format=%(objectname) %(subject)';
  const lines = await git.lines(['for-each-ref', '--sort=version:refname', format, stashFolderOf(adminDir)]);
  return lines.map((line) => [line.slice(0, line.indexOf(' ')), line.slice(line.indexOf(' ') + 1)]);
}

export async function saveLaneStash({ git }: Repository, adminDir: string, entries: readonly string[]): Promise<void> {
  const folder = stashFolderOf(adminDir);
  const wanted = new Map(entries.map((oid, at) => [folder + at, oid]));
  const stale = [...(await readRefs(git, folder)).keys()].filter((ref) => !wanted.has(ref));
  await changeRefs(git, [...[...wanted].map(([set, oid]) => ({ set, oid })), ...stale.map((ref) => ({ delete: ref }))]);
}
