/** Tells a lane's uncommitted work from its leftovers: what its check wrote, and what its commit left out on purpose. */

import path from 'node:path';
import { lstatIfAny } from '../base/files.js';
import { type Location, treeGit } from '../git/registrations.js';
import type { Repository } from '../git/repository.js';
import { readStatus } from '../git/status.js';
import type { Job } from './job.js';
import { treeOf } from './overview.js';
import type { LaneRecord } from './record.js';

type Tree = Pick<Location, 'path' | 'adminDir'>;

const stampOf = (tree: Tree, file: string): number => lstatIfAny(path.join(tree.path, file))?.ctimeMs ?? 0;

/** Each path with its change time. */
export async function readUncommitted(repo: Repository, tree: Tree, onlyNew = false): Promise<Record<string, number>> {
  const { changed, untracked } = await readStatus(treeGit(repo, tree), { untracked: 'all' });
  return Object.fromEntries([...(onlyNew ? [] : changed), ...untracked].map((file) => [file, stampOf(tree, file)]));
}

/** One that anybody has touched since is work. */
export const isLeftover = (record: LaneRecord | undefined, tree: Tree, file: string): boolean =>
  record?.leftovers?.[file] === stampOf(tree, file);

/** Files in a lane's tree that are somebody's work, and that its commits lack. */
export async function readUnsavedWork(
  repo: Repository,
  record: LaneRecord | undefined,
  known?: Tree,
): Promise<string[]> {
  const tree = known ?? (record && (await treeOf(repo, record)));
  if (!tree) return [];
  return Object.keys(await readUncommitted(repo, tree)).filter((file) => !isLeftover(record, tree, file));
}

/** Records what is uncommitted as leftovers, but for the work that was there when a check began. Returns their names. */
export async function listLeftovers({ workspace, open, recorder }: Job, onlyNew = false): Promise<string[]> {
  const leftovers = await readUncommitted(workspace.repo, open.tree, onlyNew);
  if (recorder.record.is_unlisted) for (const file of recorder.record.checked_with ?? []) delete leftovers[file];
  const names = Object.keys(leftovers);
  recorder.add({ type: 'leftovers-listed', leftovers: names.length > 0 ? leftovers : undefined });
  return names;
}
