import fs from 'node:fs';
import { DAY_MS } from '../base/text.js';
import { changeRefs } from '../git/refs.js';
import type { Workspace } from '../worktree/workspace.js';
import { readSaved, type Saved } from './catalog.js';
import { UNDO_DAYS } from './format.js';
import { findTarball } from './tarball-place.js';

/** Undo records past their 30 days, and archives past `archive_retention_days`. Nothing newer than `atLeastMs`. */
export async function findExpired({ repo, settings }: Workspace, atLeastMs: number): Promise<Saved[]> {
  const retention = settings.worktrees.archiveRetentionDays || Number.POSITIVE_INFINITY;
  return (await readSaved(repo)).filter(({ kind, createdMs, meta }) => {
    const keptForMs = Math.max(atLeastMs, (kind === 'archive' ? retention : UNDO_DAYS) * DAY_MS);
    return meta.version === 1 && createdMs > 0 && Date.now() - createdMs > keptForMs;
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
