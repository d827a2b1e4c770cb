import type { Git, GitOptions } from './run.js';

export interface Status {
  /** Tracked paths that differ from HEAD, in the index or in the files. */
  changed: string[];
  /** An embedded repository, or with `untracked: 'normal'` any folder, ends in `/`. */
  untracked: string[];
  ignored: string[];
}

export interface StatusOptions {
  untracked: 'all' | 'normal' | 'no';
  ignored?: boolean;
}

/** Does not look inside submodules, and never refreshes the index. */
export async function readStatus(git: Git, options: StatusOptions, how?: GitOptions): Promise<Status> {
  const status: Status = { changed: [], untracked: [], ignored: [] };
  const flags = [`--untracked-files=${options.untracked}`, `--ignored=${options.ignored ? 'matching' : 'no'}`];
  const args = ['status', '--porcelain=v1', '-z', '--no-renames', '--ignore-submodules=dirty', ...flags];
  for (const record of await git.fields(args, how)) {
    if (!/^[ MTADU?!]{2} ./s.test(record)) throw new Error(`git status printed something unexpected: ${record}`);
    const code = record.slice(0, 2);
    const file = record.slice(3);
    if (code === '??') status.untracked.push(file);
    else if (code === '!!') status.ignored.push(file);
    else {
      status.changed.push(file);
    }
  }
  return status;
}

/** All that one `git status` can tell. `branch` is `(detached)` if there is none. */
export interface FullStatus {
  head: string;
  branch: string;
  changed: number;
  /** Their files have changed, which no commit of the tree's can hold. */
  editedSubmodules: string[];
  /** Staged, and not in HEAD. */
  added: string[];
  hasStaged: boolean;
  /** Files that differ from the index. No submodule is among them. */
  unstaged: string[];
  conflicted: string[];
  untracked: string[];
}

export async function readFullStatus(git: Git): Promise<FullStatus> {
  const flags = [
    '--porcelain=v2',
    '--branch',
    '--no-ahead-behind',
    '-z',
    '--no-renames',
    '--untracked-files=all',
    '--ignore-submodules=untracked',
  ];
  const records = await git.fields(['status', ...flags]);
  const after = (start: string): string[] =>
    records.filter((one) => one.startsWith(start)).map((one) => one.slice(start.length));
  const conflicted = after('u ').map((one) => one.replace(/^(\S+ ){9}/, ''));
  const added = after('1 A').map((one) => one.replace(/^(\S+ ){7}/, ''));
  const edited = after('1 ').filter((one) => /^.. S.M/.test(one));
  const onlyEdited = edited.filter((one) => one.startsWith('.M S.'));
  const editedSubmodules = edited.map((one) => one.replace(/^(\S+ ){7}/, ''));
  const [[head = ''], [branch = '']] = [after('# branch.oid '), after('# branch.head ')];
  return {
    head,
    branch,
    changed: after('1 ').length - onlyEdited.length + conflicted.length,
    editedSubmodules,
    added,
    hasStaged: after('1 ').some((one) => !one.startsWith('.')),
    unstaged: after('1 ')
      .filter((one) => /^.[^.] N/.test(one))
      .map((one) => one.replace(/^(\S+ ){7}/, '')),
    conflicted,
    untracked: after('? '),
  };
}

export const FILE = '100644';
export const EXECUTABLE = '100755';
export const SYMLINK = '120000';
export const GITLINK = '160000';

export interface TreeEntry {
  mode: string;
  oid: string;
}

export interface IndexEntry extends TreeEntry {
  skipWorktree: boolean;
  assumeUnchanged: boolean;
  conflicted: boolean;
}

/** The index by path. Of a conflicted path, the last stage. */
export async function readIndex(git: Git): Promise<Map<string, IndexEntry>> {
  const index = new Map<string, IndexEntry>();
  await git.each(['ls-files', '--stage', '-v', '-z'], { separator: '\0' }, (record) => {
    // `H 100644 OID 0\tPATH`
    const tab = record.indexOf('\t');
    if (!/^\w \d{6} \w+ \d\t./s.test(record)) throw new Error(`git ls-files printed something unexpected: ${record}`);
    const tag = record.charAt(0);
    index.set(record.slice(tab + 1), {
      mode: record.slice(2, 8),
      oid: record.slice(9, tab - 2),
      skipWorktree: tag === 'S' || tag === 's',
      assumeUnchanged: tag >= 'a',
      conflicted: record[tab - 1] !== '0',
    });
  });
  return index;
}

/** Every file of a commit or tree, by path. */
export async function readTree(git: Git, treeish: string): Promise<Map<string, TreeEntry>> {
  const entries = new Map<string, TreeEntry>();
  await git.each(['ls-tree', '-r', '-z', '--full-tree', treeish], { separator: '\0' }, (record) => {
    // `100644 blob OID\tPATH`
    const tab = record.indexOf('\t');
    if (!/^\d{6} \w+ \w+\t./s.test(record)) throw new Error(`git ls-tree printed something unexpected: ${record}`);
    entries.set(record.slice(tab + 1), {
      mode: record.slice(0, 6),
      oid: record.slice(record.indexOf(' ', 7) + 1, tab),
    });
  });
  return entries;
}

export function sameEntry(one: TreeEntry | undefined, other: TreeEntry | undefined): boolean {
  return one?.mode === other?.mode && one?.oid === other?.oid;
}
