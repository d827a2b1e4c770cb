/** Results in words, for a command and for the slash command that does the same. `describe…` gives text that is not yet safe. */

import type { AdoptedTree } from '../api/adopt.js';
import type { ArchiveInfo } from '../archive/catalog.js';
import type { RestoreResult } from '../archive/restore.js';
import { count, DAY_MS, duration, firstFew, MB, printable, printableLine, size } from '../base/text.js';
import type { SkillInfo } from '../extension/listing.js';
import { shortOid } from '../git/refs.js';
import type { LandReport } from '../land/land.js';
import type { Landing } from '../lane/landing.js';
import type { Listing, TreeListing } from '../sweep/list.js';
import type { PruneReport } from '../sweep/prune.js';
import { paint, type Style } from './output.js';
import { type Cell, renderTable, wrap } from './table.js';

export function archiveTable(archives: readonly ArchiveInfo[]): Promise<string[]> {
  return renderTable(
    [{ title: 'ARCHIVE' }, { title: 'AGE', right: true }, { title: 'HOLDS' }],
    archives.map(({ name, created, meta }) => [name, duration(Date.now() - created * 1000), String(meta.reason ?? '')]),
  );
}

const VERDICT_STYLES: Record<TreeListing['verdict'], Style> = {
  keep: 'cyan',
  reap: 'green',
  'reap-keep-branch': 'green',
  'reap-archive': 'yellow',
};

export async function renderListing(listing: Listing): Promise<string[]> {
  const { repo, trees, external_trees, branches, archives, shared_mb } = listing;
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
    ...(shared_mb > 0 ? await wrap(`The trees also share ${size(shared_mb * MB)} of dependencies.`) : []),
    ...section('External trees', externalTable, external_trees.length),
    ...section('Other branches', branchTable, loose.length),
    ...section('Archives', await archiveTable(archives), archives.length),
    ...advice,
  ];
}

export async function renderSkills(skills: readonly SkillInfo[]): Promise<string[]> {
  if (skills.length === 0)
    return wrap(
      'No skills. Put a folder with a SKILL.md under skills/ in the home folder, or .hermes/skills/ in a repository.',
    );
  const rows = skills.map(({ name, source, plugin, description }) => [
    name,
    plugin ? `plugin ${plugin}` : source,
    description.replace(/(?<=^.{100}).{2,}/u, '…'),
  ]);
  return renderTable([{ title: 'SKILL' }, { title: 'FROM' }, { title: 'FOR' }], rows);
}

export function describePruning({ actions, preserved, dry_run, freed_mb }: PruneReport): string[] {
  const freed = freed_mb > 0 ? `${dry_run ? 'Would free' : 'Freed'} ${size(freed_mb * MB)}. ` : '';
  const undo = dry_run ? 'Nothing was changed.' : 'Undo a removal with `hermes worktree restore NAME`.';
  return [
    ...preserved.map((line) => `Kept ${line}`),
    ...actions,
    actions.length > 0 ? freed + undo : 'Nothing was pruned.',
  ];
}

export function describeAdopted({ name, from, path, branch }: AdoptedTree): string {
  return `Adopted ${name}${branch ? `, on ${branch}` : ''}. It has moved from ${from} to ${path}.`;
}

export function describeRestored({ name, path, branch, head }: RestoreResult): string {
  if (path === null) return `Restored the branch ${branch}, at ${shortOid(head)}.`;
  return `Restored ${name} at ${path}, ${branch ? `on ${branch}` : 'detached'} (${shortOid(head)}).`;
}

export function describeLanding({ name, status, reason, clashes_with }: Landing, dryRun?: boolean): string {
  if (status === 'landed') return `${dryRun ? 'Would land' : 'Landed'} ${name}, ${reason}.`;
  return `${status === 'already-landed' ? 'Nothing to land from' : 'Set aside'} ${name}: ${reason}.${clashes_with.length > 0 ? ` It clashes with ${firstFew(clashes_with)}.` : ''}`;
}

const CHECK_LINES = 15;

export function renderFailedCheck({ check }: Landing): string[] {
  if (check?.passed !== false || !check.output) return [];
  return printable(check.output)
    .split('\n')
    .slice(-CHECK_LINES)
    .map((line) => `    ${line}`);
}

export function describeLandings({ lanes, trunk, dry_run, checks }: LandReport): string {
  if (lanes.length === 0) return 'No lane has passed and is waiting to land. See `hermes status`.';
  const landed = lanes.filter(({ status }) => status === 'landed').length;
  const aside = lanes.filter(({ status }) => status !== 'already-landed').length - landed;
  return `${count(landed, 'lane')} ${dry_run ? 'would land' : 'landed'} on ${trunk}${aside > 0 ? `, ${aside} set aside` : ''}${checks > 1 ? `, after ${checks} checks` : ''}.${dry_run ? ' Nothing was changed.' : ''}`;
}

export function paintDiff(patch: string): string[] {
  const styleOf = (line: string): Style | undefined =>
    /^(diff --git |(---|\+\+\+) ("?[ab]\/|\/dev\/null))/.test(line)
      ? 'bold'
      : ({ '+': 'green', '-': 'red', '@': 'cyan' } as const)[line.charAt(0)];
  return printable(patch)
    .trimEnd()
    .split('\n')
    .map((line) => paint(styleOf(line), line));
}
