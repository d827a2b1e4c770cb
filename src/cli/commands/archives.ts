import {
  dropArchive,
  exportArchive,
  importArchive,
  listArchives,
  restoreTree,
  showArchive,
} from '../../api/archives.js';
import { UNDO_DAYS } from '../../archive/format.js';
import { count, duration, firstFew, shellWord } from '../../base/text.js';
import { shortOid } from '../../git/refs.js';
import { print, printJson, printLines, printValue, say } from '../../print/output.js';
import { archiveTable, describeRestored } from '../../print/reports.js';
import { renderTable } from '../../print/table.js';
import { type CommonFlags, workspaceOptions } from '../flags.js';
import { watchInterrupts } from '../interrupt.js';

export async function restore(name: string, flags: CommonFlags & { path?: string }): Promise<void> {
  const { signal } = watchInterrupts();
  const result = await restoreTree(name, { ...workspaceOptions(flags), path: flags.path, signal });
  if (flags.json) printJson(result);
  else print(describeRestored(result));
  for (const note of result.notes) say(note);
  if (result.missing.length > 0) process.exitCode = 1;
}

export async function list(flags: CommonFlags): Promise<void> {
  const archives = await listArchives(workspaceOptions(flags));
  if (flags.json) printJson({ archives });
  else printLines(archives.length > 0 ? await archiveTable(archives) : ['No archives.']);
}

export async function show(name: string, flags: CommonFlags & { files?: boolean; patch?: boolean }): Promise<void> {
  const details = await showArchive(name, { ...workspaceOptions(flags), patch: flags.patch });
  const { ref, meta, created, base, commits, files, ignored, patch } = details;
  if (flags.json) return printJson(details);
  if (patch !== undefined) return printValue(patch);
  if (flags.files) return print(...new Set([...files.map(({ path }) => path), ...ignored]));
  print(
    ref,
    `Archived ${duration(Date.now() - created * 1000)} ago from ${meta.branch ?? 'a detached HEAD'}: ${meta.reason}`,
    ...commits.map(({ sha, subject }) => `  ${shortOid(sha)} ${subject}`),
    '',
    `${count(files.length, 'file')} changed since ${shortOid(base)}`,
  );
  const rows = files.map(({ path, added, deleted }) => [`${added ?? 'binary'}`, `${deleted ?? ''}`, path]);
  const columns = [{ title: 'ADDED', right: true }, { title: 'DELETED', right: true }, { title: 'PATH' }];
  if (rows.length > 0) printLines(await renderTable(columns, rows));
  if (ignored.length > 0) print('', `In its tarball: ${firstFew(ignored, 20)}`);
}

export async function drop(name: string, flags: CommonFlags & { now?: boolean }): Promise<void> {
  const dropped = await dropArchive(name, { ...workspaceOptions(flags), now: flags.now });
  if (flags.json) printJson(dropped);
  else if (dropped.undo === null) print(`Deleted ${dropped.ref} for good.`);
  else print(`Dropped ${dropped.ref}.`, `Undo, within ${UNDO_DAYS} days: hermes worktree restore ${dropped.undo}`);
}

export async function exportTo(
  name: string,
  file: string | undefined,
  flags: CommonFlags & { includeIgnored?: boolean },
): Promise<void> {
  const result = await exportArchive(name, { ...workspaceOptions(flags), file, includeIgnored: flags.includeIgnored });
  if (flags.json) printJson(result);
  else printValue(result.file);
  if (result.left_out.length > 0)
    say(
      `Left out: ${firstFew(result.left_out, 20)}.${flags.includeIgnored ? '' : ' Pass --include-ignored for them.'}`,
    );
  if (result.ignored.length > 0) say(`It holds ${firstFew(result.ignored, 20)}, unencrypted.`);
}

export async function importFrom(file: string, flags: CommonFlags): Promise<void> {
  const result = await importArchive(file, workspaceOptions(flags));
  if (flags.json) printJson(result);
  else print(`Imported ${result.name}. Bring it back with: hermes worktree restore ${shellWord(result.ref)}`);
  if (result.left_out.length > 0) say(`The export left out ${firstFew(result.left_out, 20)}.`);
}
