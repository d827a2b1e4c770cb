/** Returns to a tree that was used before, and brings it back if it has been removed since. */

import path from 'node:path';
import { isPin, readRestorable } from '../archive/pins.js';
import { restoreSaved } from '../archive/restore.js';
import { HermesError, messageOf } from '../base/errors.js';
import { exists } from '../base/files.js';
import { HEADS, readRefs, resolveCommit } from '../git/refs.js';
import { adminDirsOf, branchesInUse, type Registration, readRegistration } from '../git/registrations.js';
import { recordedPath } from '../git/repository.js';
import { treePath } from '../git/trees-dirs.js';
import { markRun } from '../process/leftovers.js';
import { placeOf } from '../sandbox/place.js';
import { joinShell } from '../sandbox/shell.js';
import { rulesFor } from '../sweep/plan.js';
import { recover } from '../sweep/recover.js';
import { removeTree } from '../sweep/remove-trees.js';
import { type Base, baseOf } from '../worktree/base.js';
import { checkOutTree } from '../worktree/create.js';
import { dropHold, type Hold, holdWhileAlive, putHold, readHolds } from '../worktree/holds.js';
import { readLog, writeLog } from '../worktree/log.js';
import { isOnOwnBranch } from '../worktree/names.js';
import { retireSpare } from '../worktree/spares.js';
import { checkCone } from '../worktree/sparse.js';
import { ownLockReason, readTreeLock, releaseLock, replaceLock } from '../worktree/tree-lock.js';
import { newTreeId, readTreeRecord, updateTreeRecord } from '../worktree/tree-record.js';
import { type Workspace, withLock } from '../worktree/workspace.js';
import { type OpenTree, useTree } from './open-tree.js';
import { noticingOverwrites } from './overwrites.js';
import { prepareTree } from './prepare.js';

export interface Return {
  name: string;
  /** With one, no other tree of that name will do. */
  id?: string;
  branch: string | null;
  /** Unix milliseconds. A tree of that name that was removed before this was another one. */
  since: number;
  /** Who holds it, for `worktree list`. */
  reason: string;
  base?: Base;
  /** What to start from if nothing of it is left. Defaults to HEAD. */
  anew?: Base;
  sparse?: readonly string[];
  /** The token of what an earlier `setup` left running. */
  setupMarker?: string;
  spareLeftovers?: boolean;
  signal?: AbortSignal;
}

export async function reopenTree(workspace: Workspace, wanted: Return): Promise<OpenTree> {
  const { repo, tell } = workspace;
  await recover(workspace, { wait: true });
  const carried = await clearIfStranded(workspace, wanted);

  // No removal is half way while this lock is held, and any later one will see the hold.
  const { tree, lock, letGo, isBack, archive } = await withLock(repo, 'removal', async () => {
    const found = await findRegistration(workspace, wanted.name);
    const archive = found ? undefined : await bringBack(workspace, wanted);
    const tree = found ?? (await findRegistration(workspace, wanted.name));
    if (tree?.folder !== 'linked') {
      throw new HermesError('failed', `${treePath(repo, wanted.name)} is no longer a worktree that can be used.`, {
        hint: 'See `hermes worktree list`.',
      });
    }
    refuseNamesake(tree, wanted);
    if (!readTreeRecord(tree.adminDir).id) updateTreeRecord(tree.adminDir, { id: newTreeId() });
    for (const hold of carried) putHold(tree.adminDir, hold);
    retireSpare(tree.adminDir);
    const letGo = await holdWhileAlive(tree.adminDir, wanted.reason);
    return { tree, letGo, isBack: !found, archive, lock: await lockIfFree(workspace, tree) };
  });

  const setup = markRun(wanted.setupMarker);
  const { base: since, is_synced } = readTreeRecord(tree.adminDir);
  const base =
    since && is_synced ? baseOf('trunk', since, 'given') : (wanted.base ?? baseOf('HEAD', tree.head ?? '', 'head'));
  const lane = useTree(
    workspace,
    { ...tree, base, lock },
    { setup, spareLeftovers: wanted.spareLeftovers, beforeLeaving: letGo },
  );
  await joinShell(placeOf(workspace, tree));
  // What setup installs is not archived. The work matters more, so a failure does not end the session.
  if (isBack) {
    const setUp = async (): Promise<void> => {
      const options = { env: setup.env, signal: wanted.signal, restored: archive !== undefined };
      lane.notReady = (await prepareTree(workspace, tree, options)).notReady;
    };
    await (archive ? noticingOverwrites(workspace, tree, archive, setUp) : setUp()).catch((error: unknown) =>
      tell('warning', messageOf(error)),
    );
  }
  return lane;
}

function refuseNamesake({ adminDir, path: place, name }: Registration, { id }: Return): void {
  if (id === undefined || readTreeRecord(adminDir).id === id) return;
  throw new HermesError('exists', `${place} is now another tree of the same name. Nothing was changed.`, {
    hint: `Once that is done with, \`hermes worktree remove ${name}\` makes room, and archives what it holds.`,
  });
}

/** Removes the registration of a tree whose folder was deleted by hand. Returns its holds, for the tree that follows it. */
async function clearIfStranded(workspace: Workspace, wanted: Return): Promise<Hold[]> {
  const tree = await findRegistration(workspace, wanted.name);
  if (tree?.folder !== 'missing') return [];
  refuseNamesake(tree, wanted);
  const holds = readHolds(tree.adminDir).filter(({ owner }) => !owner);
  for (const { id } of holds) dropHold(tree.adminDir, id);
  try {
    await removeTree(workspace, tree, { rules: rulesFor(workspace, 'remove') });
  } finally {
    if (exists(tree.adminDir)) for (const hold of holds) putHold(tree.adminDir, hold);
  }
  return holds;
}

async function findRegistration({ repo }: Workspace, name: string): Promise<Registration | undefined> {
  const places = repo.treesDirs.map((dir) => path.join(dir, name));
  const adminDir = adminDirsOf(repo).find((dir) => places.includes(recordedPath(dir) ?? ''));
  return adminDir === undefined ? undefined : readRegistration(repo, adminDir);
}

/** Git and other tools know nothing of holds. */
async function lockIfFree(workspace: Workspace, tree: Registration): Promise<string | undefined> {
  const reason = await ownLockReason();
  return withLock(workspace.repo, 'registry', async () => {
    const lock = await readTreeLock(workspace, tree);
    if (lock.state !== 'none' && lock.state !== 'stale') return undefined;
    return replaceLock(tree.adminDir, lock.state === 'stale' ? lock.reason : undefined, reason) ? reason : undefined;
  });
}

/** From its archive, else from its branch, else new from HEAD. Returns the archive's ref, if it was that. The caller holds the removal lock. */
async function bringBack(
  workspace: Workspace,
  { name, branch, id, since, anew, sparse, signal }: Return,
): Promise<string | undefined> {
  const { repo, tell } = workspace;
  const [saved, refs, used] = await Promise.all([readRestorable(repo), readRefs(repo.git, HEADS), branchesInUse(repo)]);
  const named = saved.filter((one) => one.kind !== 'branch' && one.name === name && one.createdMs >= since);
  const records = named.filter(({ meta }) => id === undefined || meta.tree_id === id);
  const namesake = named.find((one) => !records.includes(one) && one.createdMs > (records[0]?.createdMs ?? 0));
  // An archive from before its last removal is of an older state.
  let archive = records.find(({ kind, createdMs }) => kind === 'archive' && createdMs === records[0]?.createdMs);
  // So is one whose branch moved on after it was restored. Plain git then removed the tree, which leaves no record.
  const tip = archive?.branch ? refs.get(HEADS + archive.branch)?.oid : undefined;
  if (
    archive &&
    tip &&
    tip !== archive.meta.head &&
    !namesake &&
    readLog(repo).some(
      ({ reason, at }) => reason === `from ${archive?.ref}` && Date.parse(at) >= (archive?.createdMs ?? 0),
    )
  ) {
    archive = undefined;
  }
  if (archive) {
    const { ref, head, notes, ...restored } = await restoreSaved(workspace, archive.ref, { signal });
    writeLog(workspace, {
      by: 'restore',
      action: 'restore',
      name,
      branch: restored.branch,
      head,
      reason: `from ${ref}`,
    });
    tell('info', `Brought back ${restored.path} from its archive, with its uncommitted work.`);
    for (const note of notes) tell(restored.missing.length > 0 ? 'warning' : 'info', note);
    return ref;
  }

  const own = branch && isOnOwnBranch(repo, { name, branch }) ? branch : repo.branchPrefix + name;
  const choices = [records[0]?.branch, branch, own].filter((one) => typeof one === 'string');
  const existing = choices.find((one) => refs.has(HEADS + one) && (one === own || !used.has(one)));
  if (existing && (used.has(existing) || namesake?.branch === existing)) {
    const why = used.get(existing) ?? 'now the work of another tree of that name';
    throw new HermesError(
      'exists',
      `The branch ${existing} is ${why}, so ${name} cannot come back on it. Nothing was changed.`,
      {
        hint: used.has(existing)
          ? 'Switch that checkout to another branch.'
          : `Rename it with \`git branch -m ${existing} NAME\`.`,
      },
    );
  }
  const pinned = records.find(isPin);
  const from = pinned ? baseOf('its last commit', pinned.head, 'given') : anew;
  const commit = existing ? refs.get(HEADS + existing)?.oid : (from?.commit ?? (await resolveCommit(repo.git, 'HEAD')));
  if (!commit) throw new HermesError('not-found', `${repo.root} has no HEAD from which to make ${name} again.`);
  const base = existing ? baseOf(existing, commit, 'branch') : (from ?? baseOf('HEAD', commit, 'head'));
  const cone = sparse?.length ? await checkCone(repo, commit, sparse).catch(() => undefined) : undefined;
  const tree = await checkOutTree(workspace, { name, id, base, branch: existing, cone, signal });
  if (pinned) updateTreeRecord(tree.adminDir, { pin: pinned.ref, base: anew?.commit });
  releaseLock(tree.adminDir, tree.lock);
  tell('info', `Made ${tree.path} ${records.length > 0 ? 'again' : 'anew'}, from ${base.description}.`);
  const discarded = readLog(repo).find(
    ({ by, ref }) => by === 'discard' && ref !== undefined && ref === records[0]?.ref,
  );
  if (discarded)
    tell('info', `What was discarded is not in it. To see that: hermes worktree restore ${discarded.ref} --path DIR`);
  return undefined;
}
