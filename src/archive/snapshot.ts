/** Captures a tree's index and files as two git trees. The tree itself is only read. */
import fs from 'node:fs';
import path from 'node:path';
import { readIfAny, unlessMissing } from '../base/files.js';
import { MB } from '../base/text.js';
import { hashObject, spill, storeFiles } from '../git/objects.js';
import { treeGit } from '../git/registrations.js';
import { isTrue, type Repository, readConfig } from '../git/repository.js';
import { DURABLE, type Git, linesOf } from '../git/run.js';
import { GITLINK, readTree, SYMLINK, sameEntry, type TreeEntry } from '../git/status.js';
import type { CommittedTree, Contents } from '../inspect/contents.js';
import { filtersOf, sameAsCheckout } from '../inspect/hidden-changes.js';
import { filesToHash, modeOf } from '../inspect/raw-entries.js';
import { IN_THIS_THREAD, type Reader } from '../inspect/readers.js';
import type { Scan } from '../inspect/scan.js';
import type { ScanEntry } from '../inspect/walk.js';
import { foldersOf, isUnder } from '../worktree/patterns.js';
import { readTreeRecord } from '../worktree/tree-record.js';
import { GIT_DIR_PREFIX, type TreeState, usualMode } from './format.js';
import { foreignFilesIn } from './git-dir-files.js';
import type { TarballItem } from './tarball.js';

export interface Subject {
  tree: CommittedTree;
  scan: Scan;
  contents: Contents;
  reader?: Reader;
}

export interface Snapshot {
  indexTree: string;
  workTree: string;
  state: TreeState;
  tarball: TarballItem[];
  /** What the raw bytes of each file hashed to, before git stored anything. */
  raw: Map<string, TreeEntry>;
  /** `indexTree`, as it was read back from the repository. */
  staged: Map<string, TreeEntry>;
}

const PLAIN_INDEX = ['core.splitIndex=false', 'core.ignoreCase=false', 'core.protectNTFS=false', ...DURABLE];

/** `lasting`: for an archive, which will outlive what the main checkout has today. */
export async function takeSnapshot(
  repo: Repository,
  subject: Subject,
  scratch: string,
  lasting: boolean,
): Promise<Snapshot> {
  const { tree, scan, contents } = subject;
  const { index } = contents;
  const onDisk = (file: string): string => `${tree.path}/${file}`;
  const skipped = new Set(contents.oversized.map((file) => file.path));
  const untracked = contents.untracked.filter((file) => !skipped.has(file));

  const raw = await readRawEntries(repo, subject, [...index.keys(), ...untracked]);
  const differing = [...raw].filter(([file, { oid }]) => oid !== index.get(file)?.oid).map(([file]) => file);
  const { filtered, withheld } = await sortFiltered(repo, subject, differing);
  const { included = [] } = readTreeRecord(tree.adminDir);
  const copied = new Set(included);
  for (const file of untracked) if (isUnder(copied, file) && !skipped.has(file)) withheld.add(file);

  const work = new Map<string, TreeEntry>();
  const absent: string[] = [];
  const holders = foldersOf(raw.keys());
  for (const [file, entry] of index) {
    const leftOut = entry.mode === GITLINK || entry.skipWorktree || tree.folder === 'missing';
    if (raw.has(file) || !leftOut || holders.has(file) || isUnder(raw, file)) continue;
    work.set(file, entry);
    const isFolder = scan.entries.get(file)?.kind === 'folder';
    if (tree.folder === 'missing' && !entry.skipWorktree) {
      // Nobody knows its bytes any more, so it comes back as a checkout would give it.
      if (entry.mode !== GITLINK) filtered.add(file);
    } else if (entry.mode !== GITLINK || !isFolder) absent.push(file);
  }
  for (const [file, entry] of raw) {
    const known = index.get(file);
    if (!filtered.has(file) && !withheld.has(file)) work.set(file, entry);
    else if (known) work.set(file, { oid: known.oid, mode: filtered.has(file) ? entry.mode : known.mode });
  }

  // An intent-to-add entry names the empty blob, which need not exist.
  const empty = hashObject(repo.objectFormat, 'blob', Buffer.alloc(0));
  const fresh = differing.filter((file) => !filtered.has(file) && !withheld.has(file));
  const sourceOf = (file: string): string =>
    raw.get(file)?.mode === SYMLINK ? spill(scratch, fs.readlinkSync(onDisk(file), 'buffer')) : onDisk(file);
  const needsEmpty = [...work.values()].some(({ oid }) => oid === empty);
  await storeFiles(repo.git, 'blob', [
    ...fresh.map(sourceOf),
    ...(needsEmpty ? [spill(scratch, Buffer.alloc(0))] : []),
  ]);

  const indexTree = await writeIndexTree(repo, subject, scratch);
  const staged = await readTree(repo.git, indexTree);
  const same = work.size === staged.size && [...work].every(([file, entry]) => sameEntry(entry, staged.get(file)));
  const workTree = same ? indexTree : await writeTree(repo.git, work, path.join(scratch, 'work-index'));

  // A copy from the main checkout gives what a link points at, so links are saved instead.
  const savedAnyway = (file: string): boolean => {
    const entry = scan.entries.get(file);
    return entry?.kind === 'link' || (lasting && (entry?.size ?? 0) <= MB);
  };
  const precious = contents.precious.filter((file) => !skipped.has(file));
  const secret = [...withheld, ...precious, ...contents.sameAsMain.filter(savedAnyway)];
  const stored = [...raw.keys(), ...secret];
  const occupied = new Set([...holders, ...foldersOf(secret)]);
  const indexed = [...index];
  const flagged = (flag: 'skipWorktree' | 'assumeUnchanged'): string[] =>
    indexed.filter(([, entry]) => entry[flag]).map(([file]) => file);
  const { sparse, ownConfig } = await readWorktreeConfig(repo, tree);
  const ofGitDir = foreignFilesIn(tree.adminDir);
  if (ownConfig) ofGitDir.push({ name: `${GIT_DIR_PREFIX}config.worktree`, source: ownConfig });
  const state: TreeState = {
    root_mode: scan.rootMode,
    modes: unusualModes(scan, [...stored, ...contents.sameAsMain, ...new Set([...occupied, ...contents.folders])]),
    folders: contents.folders.filter((folder) => !occupied.has(folder)),
    absent,
    filtered: [...filtered],
    private: [...secret, ...ofGitDir.map(({ name }) => name)],
    from_main: contents.sameAsMain.filter((file) => !savedAnyway(file)),
    intent_to_add: indexed.filter(([file]) => !staged.has(file)).map(([file, { mode }]) => [file, mode]),
    skip_worktree: flagged('skipWorktree'),
    assume_unchanged: flagged('assumeUnchanged'),
    submodules: contents.submodules,
    sparse,
    included,
    dropped: contents.dropped,
  };
  const browsable = contents.changed.length === 0 ? untracked : [];
  const tarball = [...new Set([...secret, ...browsable])].map((name) => ({ name, source: onDisk(name) }));
  return { indexTree, workTree, state, tarball: [...tarball, ...ofGitDir], raw, staged };
}

async function readRawEntries(
  repo: Repository,
  { tree, scan, reader = IN_THIS_THREAD }: Subject,
  files: readonly string[],
): Promise<Snapshot['raw']> {
  const entries = files
    .map((file) => scan.entries.get(file))
    .filter((entry): entry is ScanEntry => entry?.kind === 'file' || entry?.kind === 'link');
  const oids = await reader.hash(filesToHash(repo.objectFormat, tree.path, entries));
  return new Map(entries.map((entry, at) => [entry.name, { mode: modeOf(entry), oid: oids[at] ?? '' }]));
}

/** Under a filter, raw bytes may be plaintext or huge. Such a file is checked out again, or else withheld from git. */
async function sortFiltered(
  repo: Repository,
  { tree, scan, contents }: Subject,
  differing: readonly string[],
): Promise<{ filtered: Set<string>; withheld: Set<string> }> {
  const git = treeGit(repo, tree);
  const changed = new Set(contents.changed);
  const files = differing.filter((file) => scan.entries.get(file)?.kind === 'file');
  // The rule may have been edited out of .gitattributes since the file was encrypted.
  const answers = await Promise.all([filtersOf(git, files), filtersOf(git, files, '--cached')]);
  const all = files.filter((file) => answers.some((filters) => filters.has(file)));
  // `git lfs prune` drops the content of a pointer that no branch holds: one that is staged, or on a detached HEAD.
  const unheld = ['rev-list', '--objects', '--no-object-names', tree.head, '--not', '--branches', '--remotes'];
  const detached = new Set(tree.branch === null && all.length > 0 ? await git.lines(unheld) : []);
  const committed = all.filter((file) => contents.index.has(file) && !changed.has(file));
  const tracked = committed.filter((file) => !detached.has(contents.index.get(file)?.oid ?? ''));
  const filtered = await sameAsCheckout(git, tree.path, tracked).catch(() => new Set<string>());
  return { filtered, withheld: new Set(all.filter((file) => !filtered.has(file))) };
}

async function writeIndexTree(repo: Repository, { tree, contents }: Subject, scratch: string): Promise<string> {
  const copy = path.join(scratch, 'index');
  // Only `--discard` gets here with conflicts, of which one side is kept.
  if (contents.conflicted.length > 0) return writeTree(repo.git, contents.index, copy);
  unlessMissing(() => fs.copyFileSync(path.join(tree.adminDir, 'index'), copy));
  const git = repo.git.at(tree.adminDir, tree.folder === 'linked' ? tree.path : scratch);
  return git.line(['write-tree', '--missing-ok'], { env: { GIT_INDEX_FILE: copy }, config: PLAIN_INDEX });
}

async function writeTree(git: Git, entries: ReadonlyMap<string, TreeEntry>, indexFile: string): Promise<string> {
  const config = [...PLAIN_INDEX, 'core.sparseCheckout=false', 'index.sparse=false'];
  const options = { env: { GIT_INDEX_FILE: indexFile }, config };
  const lines = [...entries].map(([file, { mode, oid }]) => `${mode} ${oid}\t${file}`);
  await git.text(['update-index', '-z', '--index-info'], { ...options, input: linesOf(lines, '\0') });
  return git.line(['write-tree', '--missing-ok'], options);
}

function unusualModes(scan: Scan, files: readonly string[]): TreeState['modes'] {
  return [...new Set(files)].flatMap((file): TreeState['modes'] => {
    const entry = scan.entries.get(file);
    if (!entry || entry.kind === 'link') return [];
    const kind = entry.kind === 'folder' ? 'folder' : entry.mode & 0o100 ? 'executable' : 'file';
    return entry.mode === usualMode(scan.rootMode, kind) ? [] : [[file, entry.mode]];
  });
}

const SPARSE_KEYS = ['core.sparsecheckout', 'core.sparsecheckoutcone', 'index.sparse'];

async function readWorktreeConfig(
  repo: Repository,
  tree: CommittedTree,
): Promise<{ sparse: TreeState['sparse']; ownConfig?: string }> {
  const file = path.join(tree.adminDir, 'config.worktree');
  const own = readIfAny(file) ? await readConfig(repo.git, '--file', file) : new Map<string, string>();
  const [on, cone = false, index = false] = SPARSE_KEYS.map((key) => isTrue(own.get(key) ?? repo.config.get(key)));
  const patterns = readIfAny(path.join(tree.adminDir, 'info', 'sparse-checkout'));
  return {
    sparse: on && patterns !== undefined ? { patterns, cone, index } : null,
    ownConfig: [...own.keys()].some((key) => !SPARSE_KEYS.includes(key)) ? file : undefined,
  };
}
