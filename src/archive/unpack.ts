/** Fills a registered, empty folder from a snapshot. */

import fs from 'node:fs';
import path from 'node:path';
import { HermesError, messageOf } from '../base/errors.js';
import { exists, lstatIfAny } from '../base/files.js';
import { FolderWriter } from '../base/folder-writer.js';
import { firstFew } from '../base/text.js';
import { type ByteSink, readObjects } from '../git/objects.js';
import { isTrue } from '../git/repository.js';
import { linesOf } from '../git/run.js';
import { EXECUTABLE, GITLINK, readTree, SYMLINK, type TreeEntry } from '../git/status.js';
import type { StagedTree } from '../worktree/build.js';
import { copyFromMain } from '../worktree/copy.js';
import { linkFilterKeys } from '../worktree/filter-keys.js';
import { updateTreeRecord } from '../worktree/tree-record.js';
import { type Workspace, withLock } from '../worktree/workspace.js';
import { type ArchiveMeta, GIT_DIR_PREFIX, jsonOf, type TreeState, usualMode } from './format.js';
import { findTarball } from './tarball-place.js';

export interface Unpacked {
  /** Files that the snapshot names and that could not be brought back. */
  missing: string[];
  notes: string[];
}

const NO_STATE: Omit<TreeState, 'root_mode'> = {
  modes: [],
  folders: [],
  absent: [],
  filtered: [],
  private: [],
  from_main: [],
  intent_to_add: [],
  skip_worktree: [],
  assume_unchanged: [],
  submodules: [],
  sparse: null,
  included: [],
  dropped: [],
};

export async function readSnapshot(
  { repo }: Workspace,
  commit: string,
): Promise<{ meta: Partial<ArchiveMeta>; state: typeof NO_STATE & Partial<TreeState> }> {
  const [work = '', index = ''] = await Promise.all(
    [commit, `${commit}^2`].map((revision) => repo.git.text(['cat-file', 'commit', revision])),
  );
  const messageOfCommit = (text: string): string => text.slice(text.indexOf('\n\n') + 2);
  const meta = jsonOf<ArchiveMeta>(messageOfCommit(work));
  const state = { ...NO_STATE, ...(meta.filters ? jsonOf<TreeState>(messageOfCommit(index)) : {}) };
  const lists = Object.keys(NO_STATE).filter((key) => key !== 'sparse') as (keyof typeof NO_STATE)[];
  const wrong = lists.find((key) => !Array.isArray(state[key]));
  if (wrong) throw new HermesError('failed', `The archive ${commit} is damaged: its "${wrong}" is not a list.`);
  return { meta, state };
}

export async function unpackSnapshot(workspace: Workspace, commit: string, tree: StagedTree): Promise<Unpacked> {
  const { repo, home } = workspace;
  const { meta, state } = await readSnapshot(workspace, commit);
  const entries = await readTree(repo.git, commit);
  const writer = new FolderWriter(tree.path);
  const result: Unpacked = { missing: [], notes: [] };
  const isThere = (file: string): boolean => exists(writer.place(file));

  await restoreIndex(tree, commit, state);
  const tarball = state.private.length > 0 ? findTarball(home, meta) : undefined;
  const unpacked = tarball ? await unpackTarball(tarball, tree, writer, new Set(state.private)) : new Set<string>();
  const lacking = state.private.filter((file) => !unpacked.has(file));
  if (meta.imported_from && (tarball || !meta.tarball)) {
    const leftOut = lacking.filter((file) => !file.startsWith(GIT_DIR_PREFIX));
    if (leftOut.length > 0) result.notes.push(`Left out of the export: ${firstFew(leftOut)}.`);
  } else if (lacking.length > 0) {
    result.missing = lacking;
    result.notes.push(
      `The tarball ${meta.tarball} is missing or damaged, so these are not back: ${firstFew(lacking)}.`,
    );
  }

  const later = new Set([...state.absent, ...state.filtered, ...unpacked]);
  const writeBlobs = async (files: readonly [string, TreeEntry][]): Promise<void> => {
    const oids = files.map(([, { oid }]) => oid);
    await readObjects(repo.git, oids, (at) => sinkFor(writer, ...(files[at] as [string, TreeEntry])));
  };
  const stored = [...entries].filter(([file]) => !later.has(file));
  await writeBlobs(stored.filter(([, { mode }]) => mode !== GITLINK));
  for (const [folder] of stored.filter(([, { mode }]) => mode === GITLINK)) writer.folder(folder);

  // Before the filters, which may need a key from among these.
  linkFilterKeys(repo, tree.adminDir);
  const main = repo.main?.path;
  const inMain = main ? state.from_main.filter((file) => !isThere(file) && exists(path.join(main, file))) : [];
  if (main) await copyFromMain(main, tree.path, inMain);

  if (state.filtered.length > 0) {
    try {
      await tree.git.text(['checkout-index', '--ignore-skip-worktree-bits', '-z', '--stdin'], {
        input: linesOf(state.filtered, '\0'),
      });
      if (repo.lfsMissing) result.notes.push('git-lfs is not installed, so LFS files came back as pointers.');
    } catch (error) {
      const unfiltered = state.filtered.filter((file) => !isThere(file));
      await writeBlobs([...entries].filter(([file]) => unfiltered.includes(file)));
      result.missing.push(...unfiltered);
      result.notes.push(
        `A filter failed (${messageOf(error)}), so these are as git stores them: ${firstFew(unfiltered)}.`,
      );
    }
  }

  if (inMain.length > 0)
    result.notes.push(`Copied from the main checkout, as they are there now: ${firstFew(inMain)}.`);
  const gone = state.from_main.filter((file) => !isThere(file));
  result.missing.push(...gone);
  if (gone.length > 0) result.notes.push(`The main checkout no longer has its copy of ${firstFew(gone)}.`);
  if (state.dropped.length > 0) result.notes.push(`Disposable, so not saved: ${firstFew(state.dropped)}.`);
  const skipped = (meta.skipped_untracked ?? []).map((file) => file.path);
  if (skipped.length > 0) result.notes.push(`Too large to have been saved: ${firstFew(skipped)}.`);

  for (const folder of state.folders) writer.folder(folder);
  await restoreSparse(workspace, tree, state.sparse);
  if (state.root_mode !== undefined) restoreModes(tree.path, writer, entries, { ...state, root_mode: state.root_mode });
  // Only so that the first `git status` is quick.
  await tree.git.text(['update-index', '-q', '--refresh'], { allow: [1] }).catch(() => {});
  updateTreeRecord(tree.adminDir, { id: meta.tree_id, included: state.included });
  return result;
}

function sinkFor(writer: FolderWriter, file: string, { mode }: TreeEntry): ByteSink {
  if (mode !== SYMLINK) return writer.file(file, mode === EXECUTABLE ? 0o777 : 0o666);
  const target: Buffer[] = [];
  return { write: (chunk) => target.push(chunk), end: () => fs.symlinkSync(Buffer.concat(target), writer.place(file)) };
}

async function restoreIndex({ git, path: root }: StagedTree, commit: string, state: typeof NO_STATE): Promise<void> {
  const off = ['core.sparseCheckout', 'index.sparse', 'core.protectNTFS', 'core.ignoreCase'];
  const options = { config: [...off.map((key) => `${key}=false`), 'core.fileMode=true'] };
  const withFiles = async (args: string[], files: readonly string[]): Promise<void> => {
    if (files.length > 0) await git.text(args, { ...options, input: linesOf(files, '\0') });
  };
  await git.text(['read-tree', `${commit}^2`], options);

  // `git add -N` wants a file to look at, and the real one may have been deleted since.
  const placeholders = new FolderWriter(root);
  for (const [file, mode] of state.intent_to_add) {
    if (mode === SYMLINK) fs.symlinkSync('placeholder', placeholders.place(file));
    else placeholders.file(file, mode === EXECUTABLE ? 0o755 : 0o644).end();
  }
  await withFiles(
    ['--literal-pathspecs', 'add', '--intent-to-add', '--force', '--pathspec-from-file=-', '--pathspec-file-nul'],
    state.intent_to_add.map(([file]) => file),
  );
  for (const name of fs.readdirSync(root)) if (name !== '.git') fs.rmSync(path.join(root, name), { recursive: true });

  await withFiles(['update-index', '--skip-worktree', '-z', '--stdin'], state.skip_worktree);
  await withFiles(['update-index', '--assume-unchanged', '-z', '--stdin'], state.assume_unchanged);
}

/** Returns the names that it held. */
async function unpackTarball(
  file: string,
  tree: StagedTree,
  writer: FolderWriter,
  wanted: Set<string>,
): Promise<Set<string>> {
  const { readTarball } = await import('./tarball.js');
  const found = new Set<string>();
  const gitDir = new FolderWriter(tree.adminDir);
  const claim = (name: string): [FolderWriter, string] => {
    found.add(name);
    if (!name.startsWith(GIT_DIR_PREFIX)) return [writer, name];
    const inner = name.slice(GIT_DIR_PREFIX.length);
    // A new worktree inherits the main checkout's config.worktree.
    fs.rmSync(gitDir.place(inner), { force: true });
    return [gitDir, inner];
  };
  await readTarball(file, {
    link(name, target) {
      if (!wanted.has(name)) return;
      const [into, place] = claim(name);
      fs.symlinkSync(target, into.place(place));
    },
    file(name, mode) {
      if (!wanted.has(name)) return undefined;
      const [into, place] = claim(name);
      return into.file(place, mode);
    },
  });
  return found;
}

/** A new worktree inherits the main checkout's sparseness, so this also has to be able to take it away. */
async function restoreSparse({ repo }: Workspace, tree: StagedTree, sparse: TreeState['sparse']): Promise<void> {
  const patterns = path.join(tree.adminDir, 'info', 'sparse-checkout');
  const config = path.join(tree.adminDir, 'config.worktree');
  const set = (key: string, value: boolean): Promise<string> =>
    tree.git.text(['config', '--file', config, key, `${value}`]);
  if (!sparse) {
    if (exists(patterns) && exists(config)) await set('core.sparseCheckout', false);
    fs.rmSync(patterns, { force: true });
    return;
  }
  fs.mkdirSync(path.dirname(patterns), { recursive: true });
  fs.writeFileSync(patterns, sparse.patterns);
  if (!isTrue(repo.config.get('extensions.worktreeconfig')) && !isTrue(repo.config.get('core.sparsecheckout'))) {
    // Git turns on per-worktree config here, moving the settings that must then move.
    const mode = sparse.cone ? '--cone' : '--no-cone';
    await withLock(repo, 'registry', () => tree.git.text(['sparse-checkout', 'init', mode]));
  }
  await set('core.sparseCheckout', true);
  await set('core.sparseCheckoutCone', sparse.cone);
  await set('index.sparse', sparse.index);
}

/** Sets every mode, since the umask may differ from the one that the tree was made under. */
function restoreModes(root: string, writer: FolderWriter, entries: Map<string, TreeEntry>, state: TreeState): void {
  const unusual = new Map(state.modes);
  const filtered = new Set(state.filtered);
  const visit = (prefix: string): void => {
    for (const name of fs.readdirSync(path.join(root, prefix))) {
      const file = prefix + name;
      const stats = lstatIfAny(path.join(root, file));
      if (file === '.git' || !stats) continue;
      if (stats.isDirectory()) visit(`${file}/`);
      const executable = filtered.has(file) ? entries.get(file)?.mode === EXECUTABLE : stats.mode & 0o100;
      const usual = usualMode(state.root_mode, stats.isDirectory() ? 'folder' : executable ? 'executable' : 'file');
      const mode = unusual.get(file) ?? usual;
      if ((stats.mode & 0o7777) !== mode) writer.chmod(file, mode);
    }
  };
  visit('');
  // A folder must be writable to be renamed into place.
  fs.chmodSync(root, state.root_mode | 0o700);
}
