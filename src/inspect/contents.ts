/** What a tree holds that its HEAD commit does not, and whether an archive can hold it. Read-only. */
import path from 'node:path';
import { isInside, realPath } from '../base/files.js';
import { MB, size } from '../base/text.js';
import { type Registration, treeGit } from '../git/registrations.js';
import { GITLINK, type IndexEntry, readIndex, readStatus, readTree, type Status, sameEntry } from '../git/status.js';
import { isUnder } from '../worktree/patterns.js';
import { readTreeRecord } from '../worktree/tree-record.js';
import type { Workspace } from '../worktree/workspace.js';
import { operationUnderWay, privateRefWithWork } from './git-state.js';
import type { Glance } from './glance.js';
import { findHiddenChanges } from './hidden-changes.js';
import { type IgnoredFiles, sortIgnored } from './ignored.js';
import { mountsUnder, type Scan } from './scan.js';
import { inspectSubmodules, type Submodules } from './submodules.js';

export interface Obstacle {
  code:
    | 'keep-in-progress'
    | 'keep-unarchivable'
    | 'keep-submodule-work'
    | 'keep-worktree-refs'
    | 'keep-large-untracked';
  reason: string;
  /** Whether `remove --discard` may go past it. */
  discardable: boolean;
}

export interface Contents extends IgnoredFiles {
  index: Map<string, IndexEntry>;
  changed: string[];
  conflicted: string[];
  untracked: string[];
  /** Untracked or precious files over the cap. */
  oversized: { path: string; bytes: number }[];
  /** Checked-out submodules. */
  submodules: string[];
  /** In the order of the verdict table. */
  obstacles: Obstacle[];
}

export type CommittedTree = Registration & { head: string };

/** With a `glance`, git is not asked for the index and the status. */
export async function inspectContents(
  workspace: Workspace,
  tree: CommittedTree,
  scan: Scan,
  glance?: Glance,
): Promise<Contents> {
  const { repo, settings } = workspace;
  const present = tree.folder === 'linked';
  const git = present ? treeGit(repo, tree) : repo.git.at(tree.adminDir, tree.adminDir);
  const [index, shown, operation, privateRef] = await Promise.all([
    glance?.index ?? readIndex(git),
    glance?.status ?? (present ? readStatus(git, { untracked: 'all' }) : undefined),
    operationUnderWay(git, tree.adminDir),
    privateRefWithWork(git, tree.adminDir, tree.head),
  ]);
  const status = shown ?? stagedOnly(index, await readTree(git, tree.head));
  const submodules = await inspectSubmodules(workspace, tree, scan, index);

  const reported = new Set(status.changed);
  const unchanged = reported.size === 0 ? index : new Map([...index].filter(([file]) => !reported.has(file)));
  const checkout = { path: tree.path, gitDir: tree.adminDir, entryOf: (file: string) => scan.entries.get(file) };
  const hidden = present ? await findHiddenChanges(repo, checkout, unchanged) : [];
  const conflicted: string[] = [];
  const undecodable: string[] = [];
  index.forEach((entry, file) => {
    if (entry.conflicted) conflicted.push(file);
    // A name that is not on disk, such as one outside a sparse checkout, was not seen by the walk.
    if (file.includes('\ufffd') && !scan.entries.has(file)) undecodable.push(file);
  });
  // A file that was only taken out of the index is reported twice; an embedded repository is reported as a folder.
  const untracked = status.untracked.filter((file) => /file|link/.test(scan.entries.get(file)?.kind ?? ''));
  const known = new Set(untracked);
  const inSubmodule = new Set(submodules.checkedOut);
  const repositories = embeddedRepositories(scan, index, inSubmodule);
  const foreign = new Set([...inSubmodule, ...repositories.map(({ gitDir }) => gitDir)]);
  // Whatever git did not account for counts as ignored, so no quirk of its listing can drop a file.
  const isIgnored = (file: string): boolean =>
    (index.get(file)?.mode ?? GITLINK) === GITLINK && !known.has(file) && !isUnder(foreign, file);
  const source = (): string[] => [...index.keys(), ...status.changed, ...untracked];
  const { included = [] } = readTreeRecord(tree.adminDir);
  const ignored = sortIgnored(workspace, tree.path, scan, { source, included, isIgnored });
  // Git clones a submodule only into an empty folder, so those of nested ones must not come back.
  ignored.folders = ignored.folders.filter((folder) => index.has(folder) || !isUnder(foreign, folder));

  const cap = settings.worktrees.archiveMaxFileMb * MB || Number.POSITIVE_INFINITY;
  const oversized = [...untracked, ...ignored.precious]
    .map((file) => ({ path: file, bytes: scan.entries.get(file)?.size ?? 0 }))
    .filter(({ bytes }) => bytes > cap);
  const contents = { ...ignored, index, changed: [...status.changed, ...hidden], conflicted };
  const found = { operation, privateRef, submodules, oversized, conflicted, undecodable, repositories };
  return {
    ...contents,
    untracked,
    oversized,
    submodules: submodules.checkedOut,
    obstacles: listObstacles(workspace, tree, scan, found),
  };
}

/** The status of a tree whose folder is gone: only its index is left to differ. */
function stagedOnly(index: Contents['index'], head: Awaited<ReturnType<typeof readTree>>): Status {
  const files = new Set([...index.keys(), ...head.keys()]);
  const changed = [...files].filter((file) => !sameEntry(index.get(file), head.get(file)));
  return { changed, untracked: [], ignored: [] };
}

interface Embedded {
  folder: string;
  gitDir: string;
}

function embeddedRepositories(scan: Scan, index: Contents['index'], submodules: ReadonlySet<string>): Embedded[] {
  const isFolder = (file: string): boolean => scan.entries.get(file)?.kind === 'folder';
  const found: Embedded[] = [];
  for (const file of scan.entries.keys()) {
    if (!/(^|\/)(\.git|HEAD)$/i.test(file)) continue;
    const folder = path.dirname(file);
    if (/\.git$/i.test(file)) {
      if (!submodules.has(folder)) found.push({ folder, gitDir: file });
    } else if (isFolder(`${folder}/objects`) && isFolder(`${folder}/refs`) && !/(^|\/)\.git(\/|$)/i.test(folder)) {
      // A bare repository that is committed as a test fixture is files like any others.
      if (!index.has(file) && !isUnder(submodules, file)) found.push({ folder, gitDir: folder });
    }
  }
  return found;
}

interface Findings extends Pick<Contents, 'oversized' | 'conflicted'> {
  operation: string | undefined;
  privateRef: string | undefined;
  submodules: Submodules;
  repositories: Embedded[];
  undecodable: string[];
}

function listObstacles({ home, settings }: Workspace, tree: Registration, scan: Scan, found: Findings): Obstacle[] {
  const each = (code: Obstacle['code'], reasons: (string | false | undefined)[], discardable = true): Obstacle[] =>
    reasons.flatMap((reason) => (reason ? { code, reason, discardable } : []));
  const [conflicted] = found.conflicted;
  const cap = `archive_max_file_mb (${settings.worktrees.archiveMaxFileMb})`;
  const mounts = new Set([...scan.mounts, ...mountsUnder(tree.path)]);
  return [
    ...each('keep-in-progress', [
      found.operation && `${found.operation} is under way`,
      conflicted && `${conflicted} has unresolved conflicts`,
    ]),
    ...each(
      'keep-unarchivable',
      [
        ...[...mounts].map((folder) => `another file system is mounted at ${folder}`),
        ...[...new Set([...scan.undecodable, ...found.undecodable])].map((file) => `the name ${file} is not UTF-8`),
        isInside(tree.path, realPath(home.dir)) && 'HERMES_HOME lies inside it',
      ],
      false,
    ),
    ...each(
      'keep-unarchivable',
      found.repositories.map(({ folder }) => `${folder} is a git repository of its own`),
    ),
    ...each('keep-submodule-work', [found.submodules.work]),
    ...each('keep-worktree-refs', [found.privateRef && `only ${found.privateRef} holds what it points at`]),
    ...each(
      'keep-large-untracked',
      found.oversized.map(({ path: file, bytes }) => `${file} is ${size(bytes)}, over ${cap}`),
    ),
  ];
}
