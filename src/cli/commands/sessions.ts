import { once } from 'node:events';
import fs from 'node:fs';
import path from 'node:path';
import * as api from '../../api/sessions.js';
import { HermesError, hasCode } from '../../base/errors.js';
import { count, duration, MB, printable, size } from '../../base/text.js';
import { resolveHome } from '../../config/home.js';
import { complain, paint, print, printJson, printLines, say } from '../../print/output.js';
import { renderTable } from '../../print/table.js';
import { EXPORT_FORMATS, entriesOf } from '../../session/export.js';
import type { ImportSource } from '../../session/import/formats.js';
import type { CommonFlags } from '../flags.js';
import { thisProgram } from '../this-program.js';

const ago = (time: string): string => duration(Date.now() - Date.parse(time));

export async function list(flags: CommonFlags & api.ListSessionsOptions): Promise<void> {
  const sessions = await api.listSessions(flags);
  if (flags.json) return printJson({ sessions });
  if (sessions.length === 0) return print(flags.pinned ? 'No session is pinned.' : 'No sessions.');
  const columns = [
    { title: 'SESSION' },
    { title: 'IDLE', right: true },
    { title: 'MESSAGES', right: true },
    { title: 'REPOSITORY' },
    { title: 'WHERE' },
    { title: 'TITLE' },
  ];
  const rows = sessions.map(({ id, active_at, message_count, tree, repo, cwd, title, pinned }) => [
    ...[
      id,
      ago(active_at),
      `${message_count}`,
      repo ? path.basename(repo) : '-',
      tree ?? (repo ? 'checkout' : path.basename(cwd)),
    ],
    `${title ?? ''}${pinned ? ' (pinned)' : ''}`,
  ]);
  printLines(await renderTable(columns, rows));
}

export async function show(wanted: string, flags: CommonFlags): Promise<void> {
  const session = await api.getSession(wanted, flags);
  if (flags.json) return printJson(session);
  print(
    session.title ?? 'Untitled',
    `${session.id}, ${session.model}, in ${session.cwd}, idle ${ago(session.active_at)}`,
  );
  const waiting = session.open_turns.map(({ status, prompt }): [string, string] => [
    `A turn that is ${status}`,
    prompt,
  ]);
  for (const [heading, text] of [...entriesOf(session.messages), ...waiting]) {
    printLines(['', paint('bold', printable(heading)), printable(text).replace(/^/gm, '  ')]);
  }
}

export async function search(query: string, flags: CommonFlags & { limit?: number }): Promise<void> {
  const matches = await api.searchSessions(query, flags);
  if (flags.json) return printJson({ matches });
  if (matches.length === 0) print('No message matches.');
  for (const { session_id, title, role, at, excerpt } of matches)
    print(`${session_id}  ${title ?? ''} (${role}, ${ago(at)} ago)`, `  ${excerpt}`);
}

export async function rename(wanted: string, title: string, flags: CommonFlags): Promise<void> {
  const session = await api.renameSession(wanted, title, flags);
  if (flags.json) printJson(session);
  else print(`${session.id} is now "${session.title}".`);
}

export async function pin(wanted: string, pinned: boolean, flags: CommonFlags): Promise<void> {
  const session = await api.pinSession(wanted, pinned, flags);
  if (flags.json) printJson(session);
  else print(`${pinned ? 'Pinned' : 'Unpinned'} ${session.id}.`);
}

export async function stats(flags: CommonFlags): Promise<void> {
  const found = await api.sessionStats(flags);
  if (flags.json) return printJson(found);
  const sources = Object.entries(found.by_source).map(([source, amount]) => `${amount} ${source}`);
  print(
    `Sessions: ${found.sessions}${sources.length > 0 ? ` (${sources.join(', ')})` : ''}, ${found.pinned} pinned`,
    `Messages: ${found.messages}`,
    `Tokens:   ${found.input_tokens} in, ${found.output_tokens} out`,
    `Database: ${found.file}, ${size(found.size_mb * MB)}`,
  );
}

export async function remove(wanted: string, flags: CommonFlags & { force?: boolean }): Promise<void> {
  const { id, thread } = await api.getSession(wanted, flags);
  const { connectToGateway } = await import('../../gateway/client.js');
  const client = await connectToGateway(resolveHome(flags), thisProgram().version).catch(() => undefined);
  let result: { deleted: string[] };
  try {
    if (!flags.force && (await client?.request('viewers', { thread }))) {
      throw new HermesError('busy', `${id} is open in a terminal. Nothing was deleted.`, {
        hint: 'Pass --force to delete it anyway.',
      });
    }
    result = await api.deleteSession(id, flags);
    await client?.request('wake', {}).catch(() => {});
  } finally {
    client?.close();
  }
  if (flags.json) printJson(result);
  else print(`Deleted ${result.deleted.join(', ')}.`);
}

export async function discard(wanted: string, flags: CommonFlags): Promise<void> {
  const result = await api.discardTurn(wanted, flags);
  const { ensureGateway, wakeGateway } = await import('../../gateway/control.js');
  // One that starts takes up the queue by itself.
  if (!(await wakeGateway(resolveHome(flags), thisProgram().version)) && result.queued > 0) {
    (await ensureGateway(resolveHome(flags), thisProgram())).client.close();
  }
  if (flags.json) printJson(result);
  else
    print(
      `Discarded the unknown turn.${result.queued > 0 ? ` The gateway will run the ${count(result.queued, 'prompt')} behind it.` : ''}`,
    );
}

export async function exportTo(
  given: string | undefined,
  flags: CommonFlags & { format?: string; output?: string; sessionId?: string },
): Promise<void> {
  const { output, sessionId: wanted = given } = flags;
  const known = (name = ''): (typeof EXPORT_FORMATS)[number] | 'sharegpt' | undefined =>
    [...EXPORT_FORMATS, 'sharegpt' as const].find((one) => one === name.toLowerCase().replace(/^markdown$/, 'md'));
  const format =
    flags.format === undefined ? (known(path.extname(output ?? '').slice(1)) ?? 'md') : known(flags.format);
  if (!format) throw new HermesError('usage', `The format must be md, html, json or sharegpt, not "${flags.format}".`);
  let fd: number | undefined;
  try {
    await api.exportSessions(wanted, { ...flags, format }, async (text) => {
      if (output === undefined) {
        if (!process.stdout.write(process.stdout.isTTY ? printable(text) : text) && process.stdout.writable) {
          await once(process.stdout, 'drain').catch(() => {});
        }
        return;
      }
      fd ??= fs.openSync(output, 'wx', 0o600);
      fs.writeFileSync(fd, text);
    });
  } catch (cause) {
    throw hasCode(cause, 'EEXIST')
      ? new HermesError('exists', `${output} already exists. Nothing was written.`)
      : cause;
  } finally {
    if (fd !== undefined) fs.closeSync(fd);
  }
  if (output !== undefined) say(`Wrote ${output}.`);
}

export async function importFrom(
  place: string | undefined,
  flags: CommonFlags & { from: ImportSource },
): Promise<void> {
  const report = await api.importSessions(flags.from, { ...flags, path: place });
  for (const error of report.errors) complain('error', error);
  if (report.errors.length > 0) process.exitCode = 1;
  if (flags.json) return printJson(report);
  print(
    ...report.imported.map(({ id, file, messages }) => `${id}  ${count(messages, 'message')} from ${file}`),
    `Imported ${count(report.imported.length, 'session')}; passed over ${count(report.skipped.length, 'file')} with nothing new.`,
  );
}

export async function prune(flags: CommonFlags & { olderThan?: number; dryRun?: boolean }): Promise<void> {
  const report = await api.pruneSessions(flags.olderThan ?? 90, flags);
  if (flags.json) return printJson(report);
  print(
    ...report.kept.map(({ id, title, reason }) => `Kept ${id} ${title ?? ''}: ${reason}`),
    ...report.deleted.map(({ id, title }) => `${report.dry_run ? 'Would delete' : 'Deleted'} ${id} ${title ?? ''}`),
    report.dry_run ? 'Nothing was changed.' : `Deleted ${count(report.deleted.length, 'session')}.`,
  );
}
