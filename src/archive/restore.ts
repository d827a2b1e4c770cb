/** Brings back a tree or a branch from its archive, its undo record or its pin. */
import path from 'node:path';
import { HermesError, messageOf } from '../base/errors.js';
import { exists, isInside, realPath } from '../base/files.js';
import { didYouMean } from '../base/nearest.js';
import { firstFew, shellWord } from '../base/text.js';
import { branchHead, changeRefs, HEADS, readRefs, shortOid } from '../git/refs.js';
import { branchesInUse } from '../git/registrations.js';
import type { Repository } from '../git/repository.js';
import { treePath, treesDirOf } from '../git/trees-dirs.js';
import { buildTree, refuseIfTaken, type StartingPoint } from '../worktree/build.js';
import { announceTree, checkOut } from '../worktree/create.js';
import { safeName } from '../worktree/names.js';
import { foldersOf } from '../worktree/patterns.js';
import { supplyTree } from '../worktree/supply.js';
import { releaseLock } from '../worktree/tree-lock.js';
import { updateTreeRecord } from '../worktree/tree-record.js';
import { type Workspace, withLock } from '../worktree/workspace.js';
import { matchSaved, type Saved } from './catalog.js';
import { UNDO_DAYS } from './format.js';
import { isPin, readRestorable } from './pins.js';
import { readSnapshot, type Unpacked, unpackSnapshot } from './unpack.js';

export interface RestoreResult {
  name: string;
  /** What it came from: an archive, or the undo record of a tree or of a branch. */
  from: 'archive' | 'tree' | 'branch';
  ref: string;
  /** `null` when only a branch came back. */
  path: string | null;
  /** `null` when the tree is detached. */
  branch: string | null;
  head: string;
  /** Files that could not be brought back. */
  missing: string[];
  /** Refs of older records with the same name. */
  others: string[];
  notes: string[];
}

/** The record stays, so a restore can be repeated. The caller holds the removal lock. */
export async function restoreSaved(
  workspace: Workspace,
  wanted: string,
  options: { path?: string; signal?: AbortSignal },
): Promise<RestoreResult> {
  const { repo } = workspace;
  const all = await readRestorable(repo);
  const [saved, ...older] = matchSaved(all, wanted);
  if (!saved) {
    const names = [...new Set(all.map(({ name }) => name))];
    throw new HermesError(
      'not-found',
      `Nothing called "${wanted}" is archived, or was removed in the last ${UNDO_DAYS} days.${didYouMean(wanted, names)}`,
      {
        hint: names.length > 0 ? `These can be restored: ${firstFew(names, 8)}.` : undefined,
      },
    );
  }
  if (Number(saved.meta.version) > 1) {
    throw new HermesError(
      'failed',
      `${saved.ref} has format version ${saved.meta.version}, which is newer than this program.`,
      {
        hint: 'Upgrade hermes-worktrees.',
      },
    );
  }
  const onlyBranch = saved.kind === 'branch' && options.path === undefined;
  const done = onlyBranch ? await restoreBranch(repo, saved) : await restoreTree(workspace, saved, options);

  const others = older.map(({ ref }) => ref);
  const record =
    all.find(({ meta, createdMs }) => meta.archive === saved.ref && createdMs === saved.createdMs) ?? saved;
  const { pinned = [], description } = record.meta;
  const notes = [
    ...done.notes,
    pinned.length > 0 && `Commits that only its reflog reached are pinned: ${firstFew(pinned.map(shortOid), 8)}.`,
    description && `The branch's description was: ${description.trim()}`,
    others.length > 0 && `This is the newest of that name. Restore an older one by its ref: ${firstFew(others)}.`,
  ].filter((note) => typeof note === 'string');
  return { name: saved.name, from: saved.kind, ref: saved.ref, head: saved.head, ...done, others, notes };
}

type Done = Pick<RestoreResult, 'path' | 'branch'> & Unpacked;

async function restoreBranch(repo: Repository, { branch, head, ref }: Saved): Promise<Done> {
  if (!branch) throw new HermesError('failed', `${ref} names no branch.`);
  return withLock(repo, 'registry', async () => {
    const now = await branchHead(repo.git, branch);
    if (now && now !== head) {
      throw new HermesError('exists', `The branch ${branch} exists again, at ${shortOid(now)}. Nothing was changed.`, {
        hint: `Give the old head another name: git branch NAME ${head}`,
      });
    }
    if (!now) await changeRefs(repo.git, [{ create: HEADS + branch, oid: head }]);
    return { path: null, branch, missing: [], notes: now ? [`${branch} was already there.`] : [] };
  });
}

async function restoreTree(
  workspace: Workspace,
  saved: Saved,
  { path: given, signal }: { path?: string; signal?: AbortSignal },
): Promise<Done> {
  const { repo } = workspace;
  const target = given === undefined ? homeOf(repo, saved) : realPath(given);
  if (repo.treesDirs.includes(target) || (isInside(repo.commonDir, target) && !treesDirOf(repo, target))) {
    throw new HermesError('usage', `A tree cannot be put at ${target}. Nothing was changed.`);
  }
  try {
    refuseIfTaken(repo, target);
  } catch (cause) {
    if (!(cause instanceof HermesError) || cause.hint) throw cause;
    const hint = `Put it elsewhere: hermes worktree restore ${shellWord(saved.name)} --path DIR`;
    throw new HermesError(cause.code, cause.message, { hint });
  }

  const done: Unpacked = { missing: [], notes: [] };
  workspace.tell('progress', `Restoring ${saved.name}`);
  const tree = await buildTree(workspace, {
    path: target,
    signal,
    async choose() {
      const { start, note } = await chooseStart(repo, saved);
      if (note) done.notes.push(note);
      return start;
    },
    async fill(staged) {
      let submodules: string[] | undefined;
      if (saved.snapshot) {
        ({ submodules } = (await readSnapshot(workspace, saved.snapshot)).state);
        const { missing, notes } = await unpackSnapshot(workspace, saved.snapshot, staged);
        done.missing = missing;
        done.notes.push(...notes);
      } else await checkOut(workspace, staged, signal);
      if (isPin(saved)) {
        updateTreeRecord(staged.adminDir, { id: saved.meta.tree_id, pin: saved.ref });
        done.notes.push('Another program had removed this tree, so only its commits are back.');
      }
      // The work matters more than what it needs to run.
      await supplyTree(workspace, { ...staged, finalPath: target, submodules }, { setup: [], signal }).catch(
        (error: unknown) => {
          signal?.throwIfAborted();
          done.notes.push(messageOf(error));
        },
      );
    },
  }).finally(() => workspace.tell('progress', ''));
  releaseLock(tree.adminDir, tree.lock);
  announceTree(workspace, tree, true);
  if (saved.meta.archive && !saved.snapshot)
    done.notes.push('Only its commits are back: its archive is not this record.');
  return { path: tree.path, branch: tree.branch, ...done };
}

/** Always among this repository's trees: the recorded path may be another machine's. */
function homeOf(repo: Repository, { name }: Saved): string {
  const target = path.join(repo.treesDir, name);
  const usable = path.relative(repo.treesDir, target) === name && !/(^|\/)\.|\0/.test(name) && name !== '';
  // A name with a slash must not lead into another tree, or out through a link.
  const isTree = (folder: string): boolean => exists(path.join(repo.treesDir, folder, '.git'));
  const direct = usable && realPath(target) === target && ![...foldersOf([name])].some(isTree);
  return treePath(repo, direct ? name : safeName(name));
}

async function chooseStart(
  repo: Repository,
  { branch, head }: Saved,
): Promise<{ start: StartingPoint; note?: string }> {
  const detached = { head, branch: null, createBranch: false };
  if (!branch) return { start: detached };
  const ref = HEADS + branch;
  const [heads, used] = await Promise.all([readRefs(repo.git, HEADS), branchesInUse(repo)]);
  const now = heads.get(ref)?.oid;
  const clash = [...heads.keys()].find((other) => other.startsWith(`${ref}/`) || ref.startsWith(`${other}/`));
  if (clash) return { start: detached, note: `HEAD is detached, because ${clash} is in the way of ${branch}.` };
  const problem = now && now !== head ? `has moved to ${shortOid(now)}` : used.has(branch) && `is ${used.get(branch)}`;
  if (problem) return { start: detached, note: `HEAD is detached, because the branch ${branch} ${problem}.` };
  return { start: { head, branch, createBranch: !now } };
}
