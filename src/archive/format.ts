/** The stored formats. Every later release must read what is written here: add keys, never change them. */
import { safeName } from '../worktree/names.js';

export const ARCHIVE_REFS = 'refs/hermes/archive/';
export const UNDO_REFS = 'refs/hermes/undo/';
export const UNDO_DAYS = 30;

/** The JSON in the message of an archive's commit W. Hermes Agent writes the keys up to `skipped_untracked`. */
export interface ArchiveMeta {
  version: number;
  name: string;
  path: string;
  repo_root: string;
  branch: string | null;
  head: string;
  index_commit: string;
  /** Unix seconds. */
  created: number;
  reason: string;
  skipped_untracked: { path: string; bytes: number }[];
  created_ms?: number;
  tree_id?: string;
  /** `through`: paths with a filter attribute are not stored raw, and commit I's message holds a `TreeState`. */
  filters?: 'through';
  tarball?: string;
  tarball_sha256?: string;
  /** When it was imported. Expiry counts from here. */
  kept_since_ms?: number;
  /** The commit W that was exported. */
  imported_from?: string;
}

/** The JSON in the message of commit I: what git trees cannot express. It can be long, so listings do not read it. */
export interface TreeState {
  /** Permission bits of the root, from which the usual bits of files and folders follow. */
  root_mode: number;
  /** Paths with other bits than the usual. */
  modes: [path: string, mode: number][];
  /** Folders with no stored file under them. */
  folders: string[];
  /** In W for the sake of diffs, but not on disk: outside a sparse checkout, or a deleted submodule. */
  absent: string[];
  /** Unchanged, and restored by checking out the index blob through its filter. */
  filtered: string[];
  /** Restored from the tarball. W holds the index blob, or nothing. */
  private: string[];
  /** Ignored files that equalled the main checkout's, and are copied from there. */
  from_main: string[];
  intent_to_add: [path: string, mode: string][];
  skip_worktree: string[];
  assume_unchanged: string[];
  /** Submodules that were checked out, with nothing of their own. */
  submodules: string[];
  sparse: { patterns: string; cone: boolean; index: boolean } | null;
  /** What `.worktreeinclude` had copied. */
  included: string[];
  /** Disposable folders, which were not saved. */
  dropped: string[];
}

/** Marks, in the tarball, the files of the tree's git directory. They may hold credentials. */
export const GIT_DIR_PREFIX = '.git/';

/** The JSON in the message of an undo record, whose parents are the head, the pinned commits and the snapshot. */
export interface UndoMeta {
  version: number;
  kind: 'tree' | 'branch';
  name: string;
  path: string | null;
  branch: string | null;
  head: string;
  created: number;
  created_ms: number;
  reason: string;
  /** Tips of the commits that only a reflog reached. */
  pinned: string[];
  tree_id?: string;
  /** A commit like an archive's W, for a tree that was not archived. */
  snapshot?: string;
  tarball?: string;
  tarball_sha256?: string;
  archive?: string;
  /** The deleted branch's `description` setting. */
  description?: string;
}

export function messageWith(subject: string, json: object, indent = 1): string {
  return `${subject.replace(/\s+/g, ' ')}\n\n${JSON.stringify(json, null, indent)}`;
}

/** The JSON that follows a message's first blank line, or nothing if it has none. */
export function jsonOf<T>(message: string): Partial<T> {
  try {
    const parsed: unknown = JSON.parse(message.slice(message.indexOf('\n\n')));
    return typeof parsed === 'object' && parsed !== null ? parsed : {};
  } catch {
    return {};
  }
}

/** `YYYYMMDDTHHMMSS`, in UTC. */
export function stamp(at: number): string {
  return new Date(at).toISOString().slice(0, 19).replace(/[-:]/g, '');
}

/** The first free one of `NAME`, `NAME--STAMP`, `NAME--STAMP-2`, …. Letter case is ignored, as a file system may. */
export function freeArchiveRef(name: string, at: number, taken: Iterable<string>): string {
  const used = new Set([...taken].map((ref) => ref.toLowerCase()));
  const plain = ARCHIVE_REFS + safeName(name);
  for (let attempt = 0; ; attempt++) {
    const ref = attempt === 0 ? plain : `${plain}--${stamp(at)}${attempt > 1 ? `-${attempt}` : ''}`;
    if (!used.has(ref.toLowerCase())) return ref;
  }
}

export function usualMode(rootMode: number, kind: 'folder' | 'executable' | 'file'): number {
  return kind === 'folder' ? rootMode : rootMode & (kind === 'file' ? 0o666 : 0o777);
}
