/** Saves all that a removal would destroy, and proves that it is saved. */
import { type Commit, composeCommit, storeCommits } from '../git/objects.js';
import { changeRefs, HEADS, readRefs } from '../git/refs.js';
import { readTreeRecord } from '../worktree/tree-record.js';
import { scratchParent, type Workspace, withScratch } from '../worktree/workspace.js';
import { ARCHIVE_REFS, type ArchiveMeta, freeArchiveRef, messageWith } from './format.js';
import { type Subject, takeSnapshot } from './snapshot.js';
import { newTarballPath } from './tarball-place.js';
import { composeUndoRecords, findPins, looseCommits } from './undo.js';
import { verifySnapshot } from './verify.js';

export interface PreserveOptions {
  /** An archive is kept for good. Otherwise the snapshot goes into the undo record, and expires with it. */
  archive: boolean;
  reason: string;
  trunkTips: readonly string[];
  /** Called before each thing is written, so that the journal knows of it. */
  willWrite(what: { tarball: string } | { refs: { ref: string; oid: string }[] }): void;
}

export interface Preserved {
  archive?: string;
  undo: string;
  /** Tips of the commits that now only the undo record may hold. */
  pinned: string[];
  tarball?: string;
}

export function preserveTree(workspace: Workspace, subject: Subject, options: PreserveOptions): Promise<Preserved> {
  const { repo, home } = workspace;
  const { name, branch, head, adminDir, path: treePath } = subject.tree;
  const { reason } = options;
  return withScratch(scratchParent(repo), async (scratch) => {
    const at = Date.now();
    const tree_id = readTreeRecord(adminDir).id;
    const snapshot = await takeSnapshot(repo, subject, scratch, options.archive);

    let tarball: Pick<ArchiveMeta, 'tarball' | 'tarball_sha256'> = {};
    if (snapshot.tarball.length > 0) {
      const file = newTarballPath(home, name, at);
      options.willWrite({ tarball: file });
      const { writeTarball } = await import('./tarball.js');
      tarball = { tarball: file, tarball_sha256: await writeTarball(file, snapshot.tarball) };
    }

    const commit = (tree: string, parents: string[], message: string): Commit =>
      composeCommit(repo.objectFormat, { tree, parents, message, at });
    const index = commit(snapshot.indexTree, [head], messageWith(`hermes worktree index: ${name}`, snapshot.state, 0));
    const meta: ArchiveMeta = {
      version: 1,
      name,
      path: treePath,
      repo_root: repo.root,
      branch,
      head,
      index_commit: index.oid,
      created: Math.floor(at / 1000),
      reason,
      skipped_untracked: subject.contents.oversized,
      created_ms: at,
      tree_id,
      filters: 'through',
      ...tarball,
    };
    const work = commit(snapshot.workTree, [head, index.oid], messageWith(`hermes worktree archive: ${name}`, meta));

    const git = repo.git.at(adminDir);
    const also = await looseCommits(repo, subject.tree);
    const holder = { head, also, refs: ['HEAD', ...(branch ? [HEADS + branch] : [])] };
    const [pinned = []] = await findPins(git, [holder], options.trunkTips);
    const archive = options.archive
      ? freeArchiveRef(name, at, (await readRefs(repo.git, ARCHIVE_REFS)).keys())
      : undefined;
    const description = repo.config.get(`branch.${branch}.description`);
    const facts = { kind: 'tree' as const, name, path: treePath, branch, head, reason, pinned, description, tree_id };
    const saved = archive ? { archive } : { snapshot: work.oid, ...tarball };
    const [undo] = await composeUndoRecords(repo, [{ ...facts, ...saved }], at);
    if (!undo) throw new Error('no undo record was made');

    await storeCommits(repo.git, scratch, [index, work, undo]);
    const refs = [{ ref: undo.ref, oid: undo.oid }, ...(archive ? [{ ref: archive, oid: work.oid }] : [])];
    options.willWrite({ refs });
    await changeRefs(
      repo.git,
      refs.map(({ ref, oid }) => ({ create: ref, oid })),
    );
    // Through the ref, so that this also proves the snapshot reachable.
    await verifySnapshot(repo, archive ?? `${undo.ref}^${pinned.length + 2}`, subject, snapshot);
    return { archive, undo: undo.ref, pinned, tarball: tarball.tarball };
  });
}
