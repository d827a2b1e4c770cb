import { HermesError } from '../../base/errors.js';
import { landLanes } from '../../land/land.js';
import type { Landing } from '../../lane/landing.js';
import { adviceToHandBack } from '../../print/hand-back.js';
import { complain, print, printJson, say, writeError } from '../../print/output.js';
import { describeLanding, describeLandings, renderFailedCheck } from '../../print/reports.js';
import { askToRun, canAsk } from '../ask.js';
import { type CommonFlags, workspaceOptions } from '../flags.js';
import { watchInterrupts } from '../interrupt.js';

interface LandFlags extends CommonFlags {
  all?: boolean;
  check?: string[];
  rebase?: boolean;
  merge?: boolean;
  commit?: boolean;
  fix?: boolean;
  push?: boolean;
  withBase?: boolean;
  allowRevert?: boolean;
  dryRun?: boolean;
}

export async function land(names: string[], flags: LandFlags): Promise<void> {
  if (flags.all && names.length > 0) throw new HermesError('usage', 'Name some lanes or pass --all, not both.');
  const { signal } = watchInterrupts();
  const onLanding = (landing: Landing): void => {
    (flags.json ? say : print)(describeLanding(landing, flags.dryRun));
    for (const line of renderFailedCheck(landing)) writeError(`${line}\n`);
  };
  const report = await landLanes({
    ...flags,
    ...workspaceOptions(flags, signal),
    ...{ signal, onLanding, lanes: flags.all ? 'all' : names },
    strategy: flags.rebase ? 'rebase' : flags.merge ? 'merge' : 'squash',
    approve: canAsk() ? askToRun : undefined,
  });
  for (const error of report.errors) complain('error', error);
  if (flags.json) printJson(report);
  else print(describeLandings(report));
  if (report.pushed) say(`Pushed ${report.trunk}.`);
  const mendable = report.lanes
    .filter(({ status }) => status === 'conflict' || status === 'check-failed')
    .map(({ name }) => name);
  const toFix = (words: string[]): string =>
    `To hand ${words.length > 1 ? 'them back to their agents' : 'it back to its agent'}: hermes land --fix ${words.join(' ')}`;
  if (!flags.fix && !report.dry_run)
    for (const line of await adviceToHandBack(workspaceOptions(flags), mendable, toFix)) say(line);
  const unsaved = report.lanes
    .filter(({ reason }) => reason.startsWith('its tree has uncommitted'))
    .map(({ name }) => name);
  if (unsaved.length > 0 && !flags.commit) say(`To commit that and land: hermes land --commit ${unsaved.join(' ')}`);
  signal.throwIfAborted();
  if (!report.ok) process.exitCode = 1;
}
