import { warmTrees } from '../../api/spares.js';
import { getTree, launchTree, lockTree, removeTree, unlockTree } from '../../api/trees.js';
import { UNDO_DAYS } from '../../archive/format.js';
import { count, shellWord } from '../../base/text.js';
import { complain, print, printJson, printValue } from '../../print/output.js';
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

export async function remove(
  name: string,
  flags: CommonFlags & { discard?: boolean; teardown?: boolean },
): Promise<void> {
  const { discard, teardown } = flags;
  const { signal } = watchInterrupts();
  const removed = await removeTree(name, { ...workspaceOptions(flags, signal), discard, teardown });
  for (const loss of removed.lost) complain('warning', `Discarded, and cannot be restored: ${loss}.`);
  if (flags.json) return printJson(removed);
  const branch = removed.branch ? `, ${removed.branch_deleted ? 'with' : 'keeping'} the branch ${removed.branch}` : '';
  print(
    `${removed.archive ? 'Archived and removed' : 'Removed'} ${removed.name}${branch} (${removed.reason}).`,
    `Undo${removed.archive ? '' : `, within ${UNDO_DAYS} days`}: hermes worktree restore ${shellWord(removed.name)}`,
  );
}
