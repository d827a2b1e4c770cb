/** Tells whether anyone has worked in a spare, for about the cost of `git status`. */
import fs from 'node:fs';
import path from 'node:path';
import { lstatIfAny } from '../base/files.js';
import { createHash } from '../base/hash.js';
import { type Location, treeGit } from '../git/registrations.js';
import { readStatus } from '../git/status.js';
import { stampFiles } from './include.js';
import { readTreeRecord } from './tree-record.js';
import type { Workspace } from './workspace.js';

export interface SpareState {
  /** Differs after any change to HEAD, the index, git's other state, or a file that is not deep in a disposable folder. */
  digest: string;
  /** The topmost files and folders that git does not track. */
  extras: string[];
}

export async function readSpareState(workspace: Workspace, tree: Location): Promise<SpareState> {
  const git = treeGit(workspace.repo, tree);
  // Apart, git looks at the tracked files and for the others at the same time.
  const [{ changed }, others, head] = await Promise.all([
    readStatus(git, { untracked: 'no' }),
    git.fields(['ls-files', '-z', '--others', '--directory']),
    git.line(['rev-parse', 'HEAD']),
  ]);
  const extras = others.map((name) => name.replace(/\/$/, ''));
  const modules = lstatIfAny(path.join(tree.adminDir, 'modules'));
  const inSubmodules = modules && (await git.text(['status', '--porcelain=v2', '--ignore-submodules=none']));
  const state = fs.readdirSync(tree.adminDir).flatMap((name) => {
    const stats = /^(locked|hermes)/.test(name) ? undefined : lstatIfAny(path.join(tree.adminDir, name));
    // `git gc` rewrites the reflog, and any git leaves its mark on a folder.
    const last = name === 'logs' ? lstatIfAny(path.join(tree.adminDir, 'logs', 'HEAD'))?.size : stats?.mtimeMs;
    return stats ? [name, stats.isDirectory() && name !== 'logs' ? '' : /^sharedindex/.test(name) || last] : [];
  });
  const facts = [head, state, inSubmodules, stampFiles(workspace, tree.path, [...changed, ...extras])];
  return { digest: createHash('sha1').update(JSON.stringify(facts)).digest('hex'), extras };
}

export async function isAsPrepared(workspace: Workspace, spare: Location): Promise<boolean> {
  return (await readSpareState(workspace, spare)).digest === readTreeRecord(spare.adminDir).spare?.state;
}
