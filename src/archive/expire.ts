import fs from 'node:fs';
import { DAY_MS } from '../base/text.js';
import { storeCommits } from '../git/objects.js';
import { changeRefs } from '../git/refs.js';
import { scratchParent, type Workspace, withScratch } from '../worktree/workspace.js';
import { readSaved, type Saved } from './catalog.js';
import { UNDO_DAYS } from './format.js';
import { findTarball } from './tarball-place.js';
import { composeUndoRecords } from './undo.js';

/** Undo records past their 30 days, and archives past `archive_retention_days`. Nothing newer than `atLeastMs`. */
export async function findExpired({ repo, settings }: Workspace, atLeastMs: number): Promise<Saved[]> {
  const retention = settings.worktrees.archiveRetentionDays || Number.POSITIVE_INFINITY;
  return (await readSaved(repo)).filter(({ kind, createdMs, meta }) => {
    const keptForMs = Math.max(atLeastMs, (kind === 'archive' ? retention : UNDO_DAYS) * DAY_MS);
    return (
      meta.version === 1 &&
      createdMs > 0 &&
      Date.now() - Math.max(createdMs, Number(meta.kept_since_ms) || 0) > keptForMs
    );
  });
}

/** Deletes records for good, with their tarballs. The caller holds the removal lock. */
export async function dropSaved({ repo, home }: Workspace, records: readonly Saved[]): Promise<void> {
  await changeRefs(
    repo.git,
    records.map(({ ref, oid }) => ({ delete: ref, oid })),
  );
  for (const { meta } of records) {
    const tarball = findTarball(home, meta);
    if (tarball) fs.rmSync(tarball, { force: true });
  }
}

/** Turns an archive into an undo record, so that it lasts 30 more days. Returns that record's ref. */
export async function demoteArchive({ repo }: Workspace, saved: Saved): Promise<string> {
  const { name, branch, head, oid, meta } = saved;
  const facts = {
    kind: 'tree' as const,
    name,
    path: saved.path ?? null,
    branch,
    head,
    reason: 'its archive was dropped',
    pinned: [],
    snapshot: oid,
    tarball: meta.tarball,
    tarball_sha256: meta.tarball_sha256,
    kept_since_ms: Date.now(),
  };
  // Under its old date, or `restore` would take it for the newest of that name.
  const [record] = await composeUndoRecords(repo, [facts], saved.createdMs);
  if (!record) throw new Error('no undo record was made');
  await withScratch(scratchParent(repo), (scratch) => storeCommits(repo.git, scratch, [record]));
  await changeRefs(repo.git, [{ create: record.ref, oid: record.oid }]);
  await changeRefs(repo.git, [{ delete: saved.ref, oid }]);
  return record.ref;
}
