/** Makes and removes spares. */

import path from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import pLimit from 'p-limit';
import { HermesError, messageOf } from '../base/errors.js';
import { exists } from '../base/files.js';
import { allSettled } from '../base/tasks.js';
import { type Location, readRegistration, treeGit } from '../git/registrations.js';
import { mainFolder } from '../git/repository.js';
import { fingerprintTree } from '../inspect/scan.js';
import { markRun } from '../process/leftovers.js';
import { isLocal, placeOf } from '../sandbox/place.js';
import { closeShell } from '../sandbox/shell.js';
import { rulesFor } from '../sweep/plan.js';
import { removeTree } from '../sweep/remove-trees.js';
import { defaultBase } from '../worktree/base.js';
import { checkOutTree, type NewTree } from '../worktree/create.js';
import { mayRun } from '../worktree/hooks.js';
import { findIncluded, stampFiles } from '../worktree/include.js';
import { autoName } from '../worktree/names.js';
import { isAsPrepared, readSpareState } from '../worktree/spare-state.js';
import { findSpares, holdAsSpare, retireSpare, takeSpare } from '../worktree/spares.js';
import { ownLockReason, releaseLock, startHeartbeat } from '../worktree/tree-lock.js';
import { updateTreeRecord } from '../worktree/tree-record.js';
import { type HookRequest, type Workspace, withLock } from '../worktree/workspace.js';
import { prepareTree } from './prepare.js';

const AT_ONCE = 4;

/** Makes spares until there are `wanted`, also where launches take some meanwhile. Returns their names. */
export function fillSpares(workspace: Workspace, wanted: number, signal?: AbortSignal): Promise<string[]> {
  const { repo } = workspace;
  return withLock(repo, 'warm', async () => {
    const made: string[] = [];
    // Asked once, and not by several trees at a time.
    const answers = new Map<string, Promise<boolean>>();
    const allowed = (hook: HookRequest): Promise<boolean> => {
      const answer = answers.get(JSON.stringify(hook)) ?? mayRun(workspace, hook);
      answers.set(JSON.stringify(hook), answer);
      return answer;
    };
    const lacking = (): number => wanted - findSpares(repo).length;
    while (lacking() > 0) {
      const base = await defaultBase(workspace, signal);
      // Stamped before they are copied, so that a change in between shows as one.
      const stamps = (await findIncluded(workspace)).map((name) => [
        name,
        stampFiles(workspace, mainFolder(repo), [name]),
      ]);
      const tasks = Array.from({ length: Math.min(AT_ONCE, lacking()) }, async () => {
        const tree = await checkOutTree(workspace, { name: autoName(), base, signal, isSpare: true });
        await prepare(workspace, tree, { allowed, included: Object.fromEntries(stamps), signal });
        made.push(tree.name);
      });
      await allSettled(tasks);
    }
    workspace.tell('progress', '');
    return made;
  });
}

interface Preparation {
  allowed(hook: HookRequest): Promise<boolean>;
  included: Record<string, string>;
  signal?: AbortSignal;
}

async function prepare(workspace: Workspace, tree: NewTree, { allowed, included, signal }: Preparation): Promise<void> {
  const { repo } = workspace;
  const stopHeartbeat = startHeartbeat(tree.adminDir);
  const marker = markRun();
  try {
    const { setup, notReady } = await prepareTree(workspace, tree, { env: marker.env, signal, allowed }).finally(() =>
      closeShell(placeOf(workspace, tree)),
    );
    // A server that setup starts belongs to the run, so then setup has to run again for it.
    const stopped = await marker.stopLeftovers();
    // Git reads again every file that is from the same second as the index.
    await sleep(1020 - (Date.now() % 1000), undefined, { signal });
    await treeGit(repo, tree).text(['update-index', '-q', '--refresh', '--force-write-index'], { allow: [1], signal });
    updateTreeRecord(tree.adminDir, {
      spare: {
        files: await fingerprintTree(tree.path),
        state: (await readSpareState(workspace, tree)).digest,
        setup: stopped > 0 || !isLocal(workspace.settings) ? [] : setup,
        not_ready: notReady.length > 0 || undefined,
        may_rename: await mayRename(workspace, tree, setup),
        included,
        branch_prefix: repo.branchPrefix,
      },
    });
    holdAsSpare(tree.adminDir);
  } catch (cause) {
    await marker.stopLeftovers();
    // It holds only what setup wrote, which stays in the undo record.
    await removeTree(workspace, tree, { rules: rulesFor(workspace, 'discard'), ownLock: tree.lock });
    signal?.throwIfAborted();
    throw new HermesError('failed', `Could not prepare a spare. ${messageOf(cause)}`, { cause });
  } finally {
    stopHeartbeat();
    releaseLock(tree.adminDir, tree.lock);
  }
}

/** A `setup` that reads the tree's name may have named something after it, such as a database. Submodules store its path. */
async function mayRename({ repo }: Workspace, tree: NewTree, setup: readonly string[]): Promise<boolean> {
  if (exists(path.join(tree.path, '.gitmodules'))) return false;
  if (setup.length === 0) return true;
  const search = ['grep', '-l', '-I', '-w', '-e', 'HERMES_TREE', '-e', 'HERMES_BRANCH'];
  return !/HERMES_(TREE|BRANCH)\b/.test(setup.join()) && !(await treeGit(repo, tree).text(search, { allow: [1] }));
}

/** Gives each spare its full time again, unless someone has worked in it. */
export async function renewSpares(workspace: Workspace): Promise<void> {
  const { repo, tell } = workspace;
  await pLimit(AT_ONCE).map(findSpares(repo), async (spare) => {
    const untouched = await isAsPrepared(workspace, spare).catch(() => false);
    await withLock(repo, 'registry', async () => {
      if (!findSpares(repo).some(({ adminDir }) => adminDir === spare.adminDir)) return;
      if (untouched) return holdAsSpare(spare.adminDir);
      retireSpare(spare.adminDir);
      tell('info', `${spare.name} is no longer a spare: someone has worked in it.`);
    });
  });
}

/** Removes every spare as the end of a run would: one that holds any work stays. Returns the names of those that went. */
export async function removeSpares(workspace: Workspace, signal?: AbortSignal): Promise<string[]> {
  const { repo, tell } = workspace;
  const lock = await ownLockReason();
  const next = async (): Promise<Location | undefined> =>
    signal?.aborted ? undefined : takeSpare(repo, lock, () => true, true);
  const removed: string[] = [];
  for (let spare = await next(); spare; spare = await next()) {
    try {
      const tree = await readRegistration(repo, spare.adminDir);
      const outcome =
        tree && (await removeTree(workspace, tree, { rules: rulesFor(workspace, 'exit'), ownLock: lock }));
      if (outcome?.status === 'removed') removed.push(spare.name);
      else if (outcome && outcome.status !== 'gone') tell('warning', `Kept ${spare.name}: ${outcome.verdict.reason}.`);
    } finally {
      releaseLock(spare.adminDir, lock);
    }
  }
  return removed;
}
