/** The end of `hermes run`: each lane, and then what landed, what it cost and what needs a person. */
import { describeSpending } from '../agent/progress.js';
import { count, dollars, duration, shortCount } from '../base/text.js';
import { describeDiff, type RunReport, tally } from '../batch/report.js';
import { hasLanded } from '../lane/landing.js';
import { print, printLines, say } from './output.js';
import { type Cell, renderTable } from './table.js';

const MOST_LISTED = 10;

export async function printRunReport(report: RunReport, tookMs?: number): Promise<void> {
  const { lanes, usage: total, errors, landings, landed, needs_person } = report;
  const landingNote = (lane: string): string | undefined => {
    const found = landings?.find(({ name }) => name === lane);
    return (
      found &&
      `${found.status === 'landed' ? 'landed' : hasLanded(found) ? 'nothing to land:' : 'set aside:'} ${found.reason}`
    );
  };
  const hasCosts = lanes.some(({ usage }) => usage.cost_usd !== null);
  const columns = [
    ...['LANE', 'STATUS', 'FILES, LINES'].map((title) => ({ title })),
    { title: 'TIME', right: true },
    ...(hasCosts ? [{ title: 'COST', right: true }] : []),
    { title: 'RESULT' },
  ];
  const rows = lanes
    .flatMap((lane) => [lane, ...lane.attempts])
    .map(({ name, status, diffstat, duration_s, reason, archive, pull_request, branch, usage }): Cell[] => [
      name,
      {
        text: status,
        style: status === 'passed' ? 'green' : /unchanged|skipped|running/.test(status) ? 'dim' : 'red',
      },
      describeDiff(diffstat),
      `${duration_s.toFixed(1)}s`,
      ...(hasCosts ? [usage.cost_usd === null ? '' : dollars(usage.cost_usd)] : []),
      [
        reason ?? landingNote(name) ?? (landed.includes(name) ? 'landed' : (pull_request ?? branch)),
        archive && `archived as ${archive}`,
      ]
        .filter(Boolean)
        .join('; '),
    ]);
  if (rows.length > 0) printLines(await renderTable(columns, rows));
  const isUnpriced = total.cost_usd === null && total.total_tokens > 0;
  const spent = isUnpriced
    ? [`Used ${shortCount(total.total_tokens)} tokens, at no known price.`]
    : describeSpending(total);
  print([`Lanes: ${tally(lanes)}.`, ...spent].join(' '));
  const pushed = lanes.filter((lane) => lane.pushed && !lane.worker).length;
  if (pushed > 0) say(`Pushed ${count(pushed, 'branch', 'branches')}.`);
  if (landings) {
    const fixed = landings.filter((one) => one.fixed && hasLanded(one)).length;
    print(
      `Landed: ${landed.length} of ${lanes.length}${fixed > 0 ? `, ${fixed} after a fix` : ''}${tookMs ? `, in ${duration(tookMs)}` : ''}.`,
    );
  }
  // How to go on after a stop is said once, for all.
  const waiting = needs_person.filter(({ next }) => !next.startsWith('hermes run --resume'));
  if (waiting.length > 0) say(`${count(waiting.length, 'lane needs', 'lanes need')} you:`);
  for (const { name, reason, next } of waiting.slice(0, MOST_LISTED))
    say(`  ${next}  # ${next.includes(name) ? '' : `${name}: `}${reason}`);
  if (waiting.length > MOST_LISTED) say('  `hermes status` has the rest.');
  if (
    !landings &&
    errors.length === 0 &&
    lanes.some(({ status, path, pushed, worker }) => status === 'passed' && (worker || (path && !pushed)))
  )
    say('Next: `hermes conflicts`, then `hermes land --all`.');
}
