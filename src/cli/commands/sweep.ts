import { listTrees, pruneTrees, readTreeLog, sweepTrees } from '../../api/sweep.js';
import { printableLine, shellWord } from '../../base/text.js';
import { complain, paint, print, printJson, printLines, say } from '../../print/output.js';
import { describePruning, renderListing } from '../../print/reports.js';
import { wrap } from '../../print/table.js';
import type { PruneReport } from '../../sweep/prune.js';
import { openWorkspace } from '../../worktree/workspace.js';
import { type CommonFlags, workspaceOptions } from '../flags.js';
import { watchInterrupts } from '../interrupt.js';

export async function list(flags: CommonFlags): Promise<void> {
  const listing = await listTrees(workspaceOptions(flags));
  if (flags.json) printJson(listing);
  else printLines(await renderListing(listing));
}

interface PruneFlags extends CommonFlags {
  dryRun?: boolean;
  olderThan?: number;
  treesOnly?: boolean;
  branchesOnly?: boolean;
}

export async function prune(flags: PruneFlags): Promise<void> {
  const { signal } = watchInterrupts();
  const only = flags.treesOnly ? 'trees' : flags.branchesOnly ? 'branches' : undefined;
  const options = { dryRun: flags.dryRun, olderThanDays: flags.olderThan, only, signal } as const;
  showReport(await pruneTrees({ ...workspaceOptions(flags, signal), ...options }), flags);
  signal.throwIfAborted();
}

export async function sweep(flags: CommonFlags & { fetch?: boolean }): Promise<void> {
  const report = await sweepTrees({ ...workspaceOptions(flags), fetch: flags.fetch });
  if (report) return showReport(report, flags);
  say('Another sweep of this repository is running.');
  if (flags.json) printJson(null);
}

export async function leave(name: string, flags: CommonFlags): Promise<void> {
  await (await import('../../lifecycle/leave-later.js')).finishLeaving(
    await openWorkspace(workspaceOptions(flags)),
    name,
  );
}

function showReport(report: PruneReport, { json }: CommonFlags): void {
  for (const error of report.errors) complain('error', error);
  if (report.errors.length > 0) process.exitCode = 1;
  if (json) printJson(report);
  else print(...describePruning(report));
}

export async function log(flags: CommonFlags & { limit?: number }): Promise<void> {
  const entries = (await readTreeLog(workspaceOptions(flags))).slice(-(flags.limit ?? 50));
  if (flags.json) return printJson({ entries });
  if (entries.length === 0) return print('Nothing has been removed or restored yet.');
  const local = (at: string): string => {
    const date = new Date(at);
    return new Date(date.getTime() - date.getTimezoneOffset() * 60_000).toISOString().slice(0, 16).replace('T', ' ');
  };
  for (const { at, by, action, name, reason, ref } of entries) {
    printLines(await wrap(printableLine(`${local(at)} ${by}: ${action} ${name} (${reason})`)));
    if (ref) printLines([paint('dim', printableLine(`  undo: hermes worktree restore ${shellWord(ref)}`))]);
  }
}
