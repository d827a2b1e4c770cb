/** Reads the archives and undo records of a repository. */
import path from 'node:path';
import { lookUp } from '../git/objects.js';
import { isBranchName } from '../git/refs.js';
import { DEFAULT_BRANCH_PREFIX, type Repository } from '../git/repository.js';
import { ARCHIVE_REFS, type ArchiveMeta, jsonOf, UNDO_REFS, type UndoMeta } from './format.js';

export interface ArchiveInfo {
  ref: string;
  /** The last part of `ref`: the tree's name, with a time after it if an earlier archive had that name. */
  name: string;
  sha: string;
  /** Unix seconds. */
  created: number;
  meta: Partial<ArchiveMeta>;
  /** Whether it holds staged changes. */
  staged: boolean;
}

/** An archive or an undo record, as far as restoring and expiry need to know it. */
export interface Saved {
  kind: 'archive' | 'tree' | 'branch';
  ref: string;
  oid: string;
  /** The tree's name, or the branch's. */
  name: string;
  path?: string;
  branch: string | null;
  head: string;
  /** The commit W. */
  snapshot?: string;
  createdMs: number;
  meta: Partial<ArchiveMeta & UndoMeta> & {
    /** When it was imported or dropped. Its expiry counts from then. */
    kept_since_ms?: number;
    /** The commit W that was exported. */
    imported_from?: string;
  };
}

/** Newest first. What does not have the shape of ours is left out, and so is never expired. */
export async function readSaved(repo: Repository): Promise<Saved[]> {
  const format = '--format=%(refname) %(objectname) %(committerdate:unix) %(parent)%00%(contents)%00';
  const fields = await repo.git.fields(['for-each-ref', format, ARCHIVE_REFS, UNDO_REFS]);
  const all: Saved[] = [];
  for (let at = 0; at + 1 < fields.length; at += 2) {
    const [ref = '', oid = '', seconds, ...parents] = (fields[at] ?? '').trim().split(' ');
    const meta = jsonOf<ArchiveMeta & UndoMeta>(fields[at + 1] ?? '');
    const isArchive = ref.startsWith(ARCHIVE_REFS);
    const [head] = parents;
    if (!head || (isArchive ? parents.length < 2 : meta.head !== head)) continue;
    const times = [Number(meta.created_ms), Number(meta.created) * 1000, Number(seconds) * 1000];
    all.push({
      kind: isArchive ? 'archive' : meta.kind === 'branch' ? 'branch' : 'tree',
      ref,
      oid,
      name: typeof meta.name === 'string' ? meta.name : path.basename(ref),
      path: typeof meta.path === 'string' ? meta.path : undefined,
      branch: typeof meta.branch === 'string' && isBranchName(meta.branch) ? meta.branch : null,
      head,
      snapshot: isArchive ? oid : parents.find((parent) => parent === meta.snapshot),
      createdMs: times.find((time) => time > 0 && time < 8e15) ?? 0,
      meta,
    });
  }
  return all.sort((a, b) => b.createdMs - a.createdMs || b.ref.localeCompare(a.ref, 'en', { numeric: true }));
}

export async function describeArchives(repo: Repository, saved: readonly Saved[]): Promise<ArchiveInfo[]> {
  const archives = saved.filter(({ kind }) => kind === 'archive');
  const trees = await lookUp(
    repo.git,
    archives.flatMap(({ oid }) => [`${oid}^1^{tree}`, `${oid}^2^{tree}`]),
  );
  return archives.map(({ ref, oid, createdMs, meta }, at) => ({
    ref,
    name: ref.slice(ARCHIVE_REFS.length),
    sha: oid,
    created: Math.floor(createdMs / 1000),
    meta,
    staged: trees[2 * at] !== trees[2 * at + 1],
  }));
}

/** All that `wanted` may mean, newest first: a full ref, a tree, a branch, an archive's name, or its commit. */
export function matchSaved(all: readonly Saved[], wanted: string): Saved[] {
  const removal = ({ name, createdMs }: Saved): string => `${createdMs} ${name}`;
  const withFiles = new Set(all.filter(({ snapshot }) => snapshot).map(removal));
  // The undo record of an archived tree only pins its reflog.
  const distinct = all.filter((saved) => saved.snapshot || !withFiles.has(removal(saved)));
  const tests: ((saved: Saved) => boolean)[] = [
    ({ name, branch }) => name === wanted || branch === wanted,
    ({ ref }) => ref === ARCHIVE_REFS + wanted || ref === UNDO_REFS + wanted,
    ({ branch }) => branch === DEFAULT_BRANCH_PREFIX + wanted,
    ({ oid }) => wanted.length >= 7 && oid.startsWith(wanted),
  ];
  const candidates = [all.filter(({ ref }) => ref === wanted), ...tests.map((test) => distinct.filter(test))];
  const found = candidates.find((some) => some.length > 0) ?? [];
  // Restoring an archive brings its branch back too, so a later deletion of that branch does not hide it.
  const withTree = found.find(({ kind }) => kind !== 'branch');
  return withTree?.kind === 'archive' && withTree.head === found[0]?.head ? [...new Set([withTree, ...found])] : found;
}
