import { warmTrees } from '../../api/spares.js';
import { getTree, launchTree, lockTree, removeTree, unlockTree } from '../../api/trees.js';
import { UNDO_DAYS } from '../../archive/format.js';
import { HermesError, hasCode, messageOf } from '../../base/errors.js';
import { count, shellWord, withoutUrlCredentials } from '../../base/text.js';
import { complain, print, printJson, printValue, say } from '../../print/output.js';
import type { RemovedTree } from '../../sweep/remove-by-name.js';
import { startRefill } from '../background.js';
import { type CommonFlags, workspaceOptions } from '../flags.js';
import { watchInterrupts } from '../interrupt.js';

export async function create(
  name: string | undefined,
  flags: CommonFlags & { base?: string; branch?: string; pr?: number; sparse?: string[] },
): Promise<void> {
  const { signal } = watchInterrupts();
  const { base, branch, pr, sparse } = flags;
  const tree = await launchTree(
    { ...workspaceOptions(flags, signal), name, base, branch, pr, sparse, signal },
    { onCreated: startRefill },
  );
  if (flags.json) printJson(tree);
  else printValue(tree.path);
}

export async function warm(wanted: number | undefined, flags: CommonFlags): Promise<void> {
  const { signal } = watchInterrupts();
  const report = await warmTrees({ ...workspaceOptions(flags, signal), count: wanted, signal });
  signal.throwIfAborted();
  const { spares, created, removed } = report;
  if (flags.json) printJson(report);
  else if (wanted === 0) print(`Removed ${count(removed.length, 'spare')}.`);
  else
    print(`${count(spares.length, 'spare is', 'spares are')} ready (${created.length} new). \`hermes -w\` takes one.`);
}

export async function path(name: string, flags: CommonFlags): Promise<void> {
  const tree = await getTree(name, workspaceOptions(flags));
  if (flags.json) printJson(tree);
  else printValue(tree.path);
}

export async function lock(name: string, flags: CommonFlags & { reason?: string }): Promise<void> {
  const tree = await lockTree(name, { ...workspaceOptions(flags), reason: flags.reason });
  if (flags.json) printJson(tree);
  else print(`Locked ${tree.name}. No sweep will touch it until \`hermes worktree unlock ${shellWord(tree.name)}\`.`);
}

export async function unlock(name: string, flags: CommonFlags & { force?: boolean }): Promise<void> {
  const tree = await unlockTree(name, { ...workspaceOptions(flags), force: flags.force });
  if (flags.json) printJson(tree);
  else
    print(tree.lock === null ? `${tree.name} is unlocked.` : `${tree.name} is now locked only by its running session.`);
}

export async function adopt(from: string, flags: CommonFlags & { name?: string }): Promise<void> {
  const { adoptTree } = await import('../../api/adopt.js');
  const tree = await adoptTree(from, { ...workspaceOptions(flags), name: flags.name });
  if (flags.json) printJson(tree);
  else print((await import('../../print/reports.js')).describeAdopted(tree));
}

/** One that cannot be removed does not keep the others. */
export async function remove(
  names: readonly string[],
  flags: CommonFlags & { discard?: boolean; teardown?: boolean },
): Promise<void> {
  const { discard, teardown } = flags;
  const { signal } = watchInterrupts();
  const report = { removed: [] as RemovedTree[], errors: [] as { name: string; error: string }[] };
  for (const name of new Set(names)) {
    try {
      const removed = await removeTree(name, { ...workspaceOptions(flags, signal), discard, teardown });
      for (const loss of removed.lost) complain('warning', `Discarded, and cannot be restored: ${loss}.`);
      if (!flags.json) printRemoved(removed);
      report.removed.push(removed);
    } catch (error) {
      if (names.length === 1 || hasCode(error, 'not-a-repository', 'config')) throw error;
      const message = withoutUrlCredentials(messageOf(error));
      complain('error', message);
      if (error instanceof HermesError && error.hint) say(error.hint);
      report.errors.push({ name, error: message });
      process.exitCode = 1;
    }
    if (signal.aborted) break;
  }
  if (flags.json) printJson(names.length === 1 ? report.removed[0] : report);
  if (names.length > 1) signal.throwIfAborted();
}

function printRemoved(removed: RemovedTree): void {
  const branch = removed.branch ? `, ${removed.branch_deleted ? 'with' : 'keeping'} the branch ${removed.branch}` : '';
  print(
    `${removed.archive ? 'Archived and removed' : 'Removed'} ${removed.name}${branch} (${removed.reason}).`,
    `Undo${removed.archive ? '' : `, within ${UNDO_DAYS} days`}: hermes worktree restore ${shellWord(removed.name)}`,
  );
}
