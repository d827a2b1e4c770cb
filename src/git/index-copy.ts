/** Makes tree objects in an index of our own, so that a checkout's index is only read. */
import fs from 'node:fs';
import path from 'node:path';
import { randomHex } from '../base/files.js';
import { type Git, type GitOptions, linesOf } from './run.js';
import type { TreeEntry } from './status.js';

type WithIndex = GitOptions & { env: { GIT_INDEX_FILE: string } };

function withIndexIn(scratch: string, options: GitOptions = {}): WithIndex {
  const config = [...(options.config ?? []), 'core.splitIndex=false'];
  return { ...options, config, env: { ...options.env, GIT_INDEX_FILE: path.join(scratch, randomHex(12)) } };
}

/** The options with which git uses a copy of the index in `gitDir`. */
export function copyIndex(gitDir: string, scratch: string, options?: GitOptions): WithIndex {
  const [copy, index] = [withIndexIn(scratch, options), path.join(gitDir, 'index')];
  const { mtime } = fs.statSync(index);
  fs.copyFileSync(index, copy.env.GIT_INDEX_FILE);
  // Git reads again each file that is as new as the index, so the copy must be no newer.
  fs.utimesSync(copy.env.GIT_INDEX_FILE, mtime, mtime);
  return copy;
}

/** Makes the index say of these files what the disk does. */
export async function stageFiles(git: Git, files: readonly string[], options: GitOptions = {}): Promise<void> {
  if (files.length === 0) return;
  await git.text(['update-index', '--add', '--remove', '--replace', '-z', '--stdin'], {
    ...options,
    input: linesOf(files, '\0'),
  });
}

/** The tree, with some entries replaced. One with no `entry` is removed. */
export async function editTree(
  git: Git,
  treeish: string,
  edits: readonly { file: string; entry?: TreeEntry }[],
  scratch: string,
): Promise<string> {
  if (edits.length === 0) return treeish;
  const options = withIndexIn(scratch, { config: ['core.sparseCheckout=false', 'index.sparse=false'] });
  const lines = edits.map(
    ({ file, entry }) => `${entry ? `${entry.mode} ${entry.oid}` : `0 ${'0'.repeat(treeish.length)}`}\t${file}`,
  );
  await git.text(['read-tree', treeish], options);
  await git.text(['update-index', '--replace', '-z', '--index-info'], { ...options, input: linesOf(lines, '\0') });
  return git.line(['write-tree'], options);
}
