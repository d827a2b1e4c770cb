import * as api from '../../api/lanes.js';
import { firstFew, printable } from '../../base/text.js';
import { openQuestionOf } from '../../lane/requests.js';
import { drawLanes, renderLanes, renderStatus, watchLanes } from '../../print/lane-view.js';
import { complain, isRich, print, printJson, printLines } from '../../print/output.js';
import { paintDiff } from '../../print/reports.js';
import { renderTable } from '../../print/table.js';
import { openWorkspace } from '../../worktree/workspace.js';
import { askLine, canAsk } from '../ask.js';
import { type CommonFlags, workspaceOptions } from '../flags.js';
import { watchInterrupts } from '../interrupt.js';

export async function status(flags: CommonFlags & { watch?: boolean }): Promise<void> {
  if (flags.watch) return watch(flags);
  const listing = await api.listLanes(workspaceOptions(flags));
  if (flags.json) return printJson(listing);
  for (const error of listing.errors) complain('warning', error);
  if (listing.lanes.length === 0) print('No lanes. Start some with `hermes run`.');
  else printLines(await renderStatus(listing.lanes));
}

async function watch(flags: CommonFlags): Promise<void> {
  const { signal } = watchInterrupts();
  const gone = new AbortController();
  process.stdout.once('error', () => gone.abort());
  const last = new Map<string, string>();
  await watchLanes(await openWorkspace(workspaceOptions(flags)), {
    signal: AbortSignal.any([signal, gone.signal]),
    async show(lanes, problem) {
      if (isRich(process.stdout)) return drawLanes(process.stdout, lanes, problem);
      // In a pipe, a row is printed when it changes.
      const changed = lanes.filter((lane) => last.get(lane.name) !== JSON.stringify(lane));
      if (changed.length > 0) printLines((await renderLanes(changed)).slice(last.size > 0 ? 1 : 0));
      for (const lane of changed) last.set(lane.name, JSON.stringify(lane));
    },
  });
}

export async function logs(name: string, flags: CommonFlags & { follow?: boolean }): Promise<void> {
  let log = '';
  await api.readLaneLog(name, { ...workspaceOptions(flags), follow: flags.follow }, (text) => {
    if (flags.json) log += text;
    else process.stdout.write(printable(text));
  });
  if (flags.json) printJson({ name, log });
}

export async function diff(name: string, flags: CommonFlags & { stat?: boolean; turn?: number }): Promise<void> {
  const chunks: Buffer[] = [];
  // A pipe gets the exact bytes, so that `git apply` can take them.
  const isRaw = !flags.json && !process.stdout.isTTY;
  await api.diffLane(name, { ...workspaceOptions(flags), stat: flags.stat, turn: flags.turn }, (chunk) =>
    isRaw ? process.stdout.write(chunk) : chunks.push(chunk),
  );
  const patch = Buffer.concat(chunks).toString();
  if (flags.json) return printJson({ name, patch });
  if (patch) printLines(paintDiff(patch));
}

export async function stop(name: string, flags: CommonFlags): Promise<void> {
  const lane = await api.stopLane(name, workspaceOptions(flags));
  if (flags.json) printJson(lane);
  else
    print(
      lane.stopped
        ? `Stopped ${lane.name}.${lane.path ? ` Its work is in ${lane.path}.` : ''}`
        : `${lane.name} is not running.`,
    );
}

export async function answer(name: string, given: string | undefined, flags: CommonFlags): Promise<void> {
  const options = workspaceOptions(flags);
  const question = await openQuestionOf(await openWorkspace(options), name);
  const { id, kind, text, reason, choices } = question;
  if (given === undefined && flags.json) return printJson({ name, question, answer: null });
  if (given === undefined) {
    const lines = kind === 'approval' ? [`This needs approval: ${reason}`, text] : [text];
    printLines(printable([...lines, ...choices.map((choice) => `- ${choice}`)].join('\n')).split('\n'));
  }
  const typed =
    given ?? (canAsk() ? await askLine(kind === 'approval' ? 'Run it? [y/n] ' : 'Your answer: ') : undefined);
  if (typed === undefined) return;
  await api.answerLane(name, typed, { ...options, id });
  if (flags.json) printJson({ name, question, answer: typed });
  else print(`Answered ${name}.`);
}

export async function conflicts(names: string[], flags: CommonFlags): Promise<void> {
  const report = await api.findLaneConflicts({ ...workspaceOptions(flags), lanes: names });
  for (const error of report.errors) complain('error', `Could not compare ${error}`);
  if (report.errors.length > 0) process.exitCode = 1;
  if (flags.json) return printJson(report);
  const rows = [
    ...report.conflicts.map(({ lanes, files }) => [
      { text: 'conflict', style: 'red' } as const,
      ...lanes,
      firstFew(files, 8),
    ]),
    ...report.overlaps.map(({ lanes, files }) => [
      { text: 'merges', style: 'dim' } as const,
      ...lanes,
      firstFew(files, 8),
    ]),
  ];
  if (rows.length > 0)
    printLines(
      await renderTable(
        ['RESULT', 'LANE', 'WITH', 'FILES'].map((title) => ({ title })),
        rows,
      ),
    );
  if (report.conflicts.length === 0) print('No conflicts.');
  print(report.order.length > 0 ? `Landing order: ${report.order.join(' ')}` : 'No lane has anything to land.');
}
