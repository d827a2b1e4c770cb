import { landLanes } from '../../api/land.js';
import { HermesError } from '../../base/errors.js';
import { count, printable } from '../../base/text.js';
import { hasLanded, type Landing } from '../../lane/land/queue.js';
import { askToRun, canAsk } from '../ask.js';
import { type CommonFlags, workspaceOptions } from '../flags.js';
import { watchInterrupts } from '../interrupt.js';
import { complain, print, printJson, say, writeError } from '../output.js';

interface LandFlags extends CommonFlags {
  all?: boolean;
  check?: string[];
  rebase?: boolean;
  merge?: boolean;
  fix?: boolean;
  push?: boolean;
  withBase?: boolean;
  dryRun?: boolean;
}

const SHOWN_LINES = 15;

export async function land(names: string[], flags: LandFlags): Promise<void> {
  if (flags.all && names.length > 0) throw new HermesError('usage', 'Name some lanes or pass --all, not both.');
  const { signal } = watchInterrupts();
  const onLanding = ({ name, status, reason, check }: Landing): void => {
    const verb = { landed: flags.dryRun ? 'Would land' : 'Landed', 'already-landed': 'Nothing to land from' }[
      status as string
    ];
    (flags.json ? say : print)(
      status === 'landed' ? `${verb} ${name}, ${reason}.` : `${verb ?? 'Set aside'} ${name}: ${reason}.`,
    );
    if (check?.passed === false && check.output)
      writeError(`${printable(check.output).split('\n').slice(-SHOWN_LINES).join('\n').replace(/^/gm, '    ')}\n`);
  };
  const report = await landLanes({
    ...flags,
    ...workspaceOptions(flags, signal),
    ...{ signal, onLanding, lanes: flags.all ? 'all' : names },
    strategy: flags.rebase ? 'rebase' : flags.merge ? 'merge' : 'squash',
    approve: canAsk() ? askToRun : undefined,
  });
  for (const error of report.errors) complain('error', error);
  const aside = report.lanes.filter((lane) => !hasLanded(lane));
  const landed = count(report.lanes.filter(({ status }) => status === 'landed').length, 'lane');
  if (flags.json) printJson(report);
  else if (report.lanes.length === 0) print('No lane has passed and is waiting to land. See `hermes status`.');
  else
    print(
      `${report.dry_run ? `${landed} would land` : `${landed} landed`} on ${report.trunk}${aside.length > 0 ? `, ${aside.length} set aside` : ''}.${report.dry_run ? ' Nothing was changed.' : ''}`,
    );
  if (report.pushed) say(`Pushed ${report.trunk}.`);
  const mendable = aside
    .filter(({ status }) => status === 'conflict' || status === 'check-failed')
    .map(({ name }) => name);
  if (mendable.length > 0 && !flags.fix && !report.dry_run)
    say(`To hand them back to their agents: hermes land --fix ${mendable.join(' ')}`);
  signal.throwIfAborted();
  if (!report.ok) process.exitCode = 1;
}
