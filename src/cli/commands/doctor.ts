import { printJson, printLines } from '../../print/output.js';
import { renderTable } from '../../print/table.js';
import { runChecks } from '../../setup/doctor.js';
import { type CommonFlags, workspaceOptions } from '../flags.js';

const STYLES = { ok: 'green', warning: 'yellow', failed: 'red' } as const;

export async function doctor(flags: CommonFlags & { offline?: boolean }): Promise<void> {
  const checks = await runChecks({ ...workspaceOptions(flags), offline: flags.offline });
  const ok = checks.every(({ status }) => status !== 'failed');
  if (!ok) process.exitCode = 1;
  if (flags.json) return printJson({ ok, checks });
  const rows = checks.map(({ name, status, detail }) => [name, { text: status, style: STYLES[status] }, detail]);
  printLines(await renderTable([{ title: 'CHECK' }, { title: 'STATUS' }, { title: 'DETAIL' }], rows));
}
