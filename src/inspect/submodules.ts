/** An archive holds only a submodule's commit name, and its repository goes with the tree. So it must hold no work. */

import path from 'node:path';
import { namesIn } from '../base/files.js';
import { resolveCommit } from '../git/refs.js';
import type { Location } from '../git/registrations.js';
import { remoteTips } from '../git/remote.js';
import { gitDirOf, type Repository, shallowCuts } from '../git/repository.js';
import { type Git, linesOf } from '../git/run.js';
import { GITLINK, type IndexEntry, readIndex, readStatus } from '../git/status.js';
import { givenCommits } from '../worktree/submodules.js';
import type { Workspace } from '../worktree/workspace.js';
import { disposableMatcher, isCommonWord } from './disposable.js';
import { operationUnderWay, submoduleRepositories } from './git-state.js';
import { findHiddenChanges, type WalkedCheckout } from './hidden-changes.js';
import type { Scan } from './scan.js';

export interface Submodules {
  /** Paths of those that are checked out, nested ones too. */
  checkedOut: string[];
  /** The first sign of work in any of them. */
  work?: string;
}

export async function inspectSubmodules(
  { repo, settings }: Workspace,
  tree: Location,
  scan: Scan,
  treeIndex: ReadonlyMap<string, IndexEntry>,
): Promise<Submodules> {
  const repositories = submoduleRepositories(tree.adminDir);
  const checkedOut: string[] = [];
  const matches = disposableMatcher(settings.worktrees.disposable, scan);

  const workInCheckout = async (name: string, oid: string): Promise<string | undefined> => {
    const dir = path.join(tree.path, name);
    const gitDir = gitDirOf(dir);
    if (!gitDir) return `the submodule folder ${name} holds files that git does not see`;
    if (!repositories.includes(gitDir)) return `the submodule ${name} has a repository of its own`;
    const git = repo.git.at(gitDir, dir);
    const [head, status, inner] = await Promise.all([
      resolveCommit(git, 'HEAD'),
      readStatus(git, { untracked: 'normal', ignored: true }),
      readIndex(git),
    ]);
    const nested = await workInFiles(`${name}/`, inner);
    if (head !== oid) return `the submodule ${name} is at another commit than the index says`;
    const checkout: WalkedCheckout = { path: dir, gitDir, entryOf: (file) => scan.entries.get(`${name}/${file}`) };
    const isCache = (file: string): boolean =>
      !isCommonWord(file) && matches(`${name}/${file.replace(/\/$/, '')}`, file.endsWith('/'));
    const shown = status.changed[0] ?? status.untracked[0] ?? status.ignored.find((file) => !isCache(file));
    const extra = shown ?? (await findHiddenChanges(repo, checkout, inner))[0];
    return extra ? `the submodule ${name} has files of its own, such as ${extra}` : nested;
  };

  // It goes on past the first sign of work, or the remaining submodules would pass for embedded repositories.
  const workInFiles = async (prefix: string, index: ReadonlyMap<string, IndexEntry>): Promise<string | undefined> => {
    let first: string | undefined;
    for (const [file, entry] of index) {
      if (entry.mode !== GITLINK) continue;
      const name = prefix + file;
      if (scan.entries.get(name)?.kind !== 'folder') continue;
      if (namesIn(path.join(tree.path, name)).length === 0) continue;
      checkedOut.push(name);
      const work = await workInCheckout(name, entry.oid);
      first ??= work;
    }
    return first;
  };

  const [inHistory, inFiles] = await Promise.all([
    workInSubmoduleHistory(repo, tree.adminDir),
    workInFiles('', treeIndex),
  ]);
  return { checkedOut, work: inHistory ?? inFiles };
}

async function workInSubmoduleHistory(repo: Repository, adminDir: string): Promise<string | undefined> {
  for (const gitDir of submoduleRepositories(adminDir)) {
    const name = path.relative(path.join(adminDir, 'modules'), gitDir);
    // Naming any work tree stops git from looking for one that `deinit` has removed.
    const git = repo.git.at(gitDir, gitDir);
    const operation = await operationUnderWay(git, gitDir);
    if (operation) return `the submodule ${name} has ${operation} under way`;
    if (namesIn(path.join(gitDir, 'worktrees')).length > 0) return `the submodule ${name} has worktrees`;
    if (await hasOwnCommits(git, gitDir, undefined, givenCommits(gitDir)))
      return `the submodule ${name} has commits that its remote is not known to have`;
  }
  return undefined;
}

/** Of the remote-tracking refs only the default branch's is believed: any other branch may have been deleted since. */
export async function hasOwnCommits(
  git: Git,
  gitDir: string,
  among = ['--exclude=refs/remotes/*', '--all', '--reflog'],
  heldElsewhere: readonly string[] = [],
): Promise<boolean> {
  const beyond = async (fetched: Iterable<string>): Promise<boolean> => {
    const args = ['rev-list', '-1', '--ignore-missing', '--stdin', ...among];
    const input = linesOf([...fetched].map((oid) => `^${oid}`));
    return (await git.line([...args, '--not', '--remotes=*/HEAD'], { input })) !== '';
  };
  // A commit at which history is cut off can only have been fetched.
  const cuts = [...shallowCuts(gitDir), ...heldElsewhere];
  if (!(await beyond(cuts))) return false;
  const tips = await remoteTips(git, 'origin', { tags: true }).catch(() => []);
  return beyond([...cuts, ...tips]);
}
