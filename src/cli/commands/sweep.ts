import { listTrees, pruneTrees, readTreeLog, sweepTrees } from '../../api/sweep.js';
import { count, DAY_MS, duration, MB, printableLine, shellWord, size } from '../../base/text.js';
import type { Listing, TreeListing } from '../../sweep/list.js';
import type { PruneReport } from '../../sweep/prune.js';
import { archiveTable } from '../archive-table.js';
import { type CommonFlags, workspaceOptions } from '../flags.js';
import { watchInterrupts } from '../interrupt.js';
import { complain, paint, print, printJson, printLines, type Style, say } from '../output.js';
import { type Cell, renderTable, wrap } from '../table.js';

const VERDICT_STYLES: Record<TreeListing['verdict'], Style> = {
  keep: 'cyan',
  reap: 'green',
  'reap-keep-branch': 'green',
  'reap-archive': 'yellow',
};

export async function list(flags: CommonFlags): Promise<void> {
  const listing = await listTrees(workspaceOptions(flags));
  if (flags.json) printJson(listing);
  else printLines(await renderListing(listing));
}

async function renderListing({ repo, trees, external_trees, branches, archives }: Listing): Promise<string[]> {
  const section = (title: string, table: string[], rows: number): string[] =>
    rows === 0 ? [] : ['', paint('bold', title), ...table];
  const treeTable = await renderTable(
    [
      { title: 'TREE' },
      { title: 'IDLE', right: true },
      { title: 'SIZE', right: true },
      { title: 'VERDICT' },
      { title: 'REASON' },
    ],
    trees.map(({ name, age_days, size_mb, verdict, reason }) => [
      name,
      duration(age_days * DAY_MS),
      size_mb === null ? '' : size(size_mb * MB),
      { text: verdict, style: VERDICT_STYLES[verdict] },
      reason,
    ]),
  );
  const externalTable = await renderTable(
    [{ title: 'BRANCH' }, { title: 'PATH' }],
    external_trees.map(({ path, branch, locked, missing }) => [
      branch ?? '(detached)',
      `${path}${locked ? ' (locked)' : ''}${missing ? ' (missing)' : ''}`,
    ]),
  );
  const ofTrees = new Set([...trees, ...external_trees].map(({ branch }) => branch));
  const loose = branches.filter(({ name }) => !ofTrees.has(name));
  const branchTable = await renderTable(
    [{ title: 'BRANCH' }, { title: 'VERDICT' }, { title: 'REASON' }],
    loose.map(({ name, verdict, reason }): Cell[] => [
      name,
      { text: verdict, style: verdict === 'keep' ? 'cyan' : 'green' },
      reason,
    ]),
  );

  const due = trees.filter(({ verdict }) => verdict !== 'keep');
  const merged = branches.filter(({ verdict }) => verdict === 'delete').length;
  const freed = size(due.reduce((sum, { size_mb }) => sum + (size_mb ?? 0), 0) * MB);
  const gains = [
    due.length > 0 && `remove ${count(due.length, 'tree')} (${freed})`,
    merged > 0 && `delete ${count(merged, 'branch', 'branches')}`,
  ];
  const advice = gains.some(Boolean)
    ? ['', ...(await wrap(`\`hermes worktree prune\` would ${gains.filter(Boolean).join(' and ')}.`))]
    : [];
  return [
    ...(trees.length > 0 ? treeTable : await wrap(printableLine(`No trees in ${repo}. \`hermes -w\` makes one.`))),
    ...section('External trees', externalTable, external_trees.length),
    ...section('Other branches', branchTable, loose.length),
    ...section('Archives', await archiveTable(archives), archives.length),
    ...advice,
  ];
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

function showReport(report: PruneReport, { json }: CommonFlags): void {
  const { actions, preserved, errors, dry_run, freed_mb } = report;
  for (const error of errors) complain('error', error);
  if (errors.length > 0) process.exitCode = 1;
  const freed = freed_mb > 0 ? `${dry_run ? 'Would free' : 'Freed'} ${size(freed_mb * MB)}. ` : '';
  const undo = dry_run ? 'Nothing was changed.' : 'Undo a removal with `hermes worktree restore NAME`.';
  const closing = actions.length > 0 ? freed + undo : 'Nothing was pruned.';
  if (json) printJson(report);
  else print(...preserved.map((line) => `Kept ${line}`), ...actions, closing);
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
