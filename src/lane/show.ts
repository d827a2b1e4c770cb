/** What `hermes logs` and `hermes diff` print. */

import { setTimeout as sleep } from 'node:timers/promises';
import { HermesError } from '../base/errors.js';
import { findCheckpoint } from '../checkpoint/turns.js';
import type { GitOptions } from '../git/run.js';
import type { Workspace } from '../worktree/workspace.js';
import { warnOfArchives } from './archived.js';
import { findLane, readOverview } from './overview.js';
import { logReader, readRecord } from './read-log.js';
import { isBusy } from './record.js';
import { withSurvey } from './survey.js';

const POLL_MS = 200;

/** With `follow`, until the lane has ended. */
export async function copyLog(
  workspace: Workspace,
  name: string,
  options: { follow?: boolean; signal?: AbortSignal },
  write: (text: string) => void,
): Promise<void> {
  const { repo } = workspace;
  const lane = findLane(await readOverview(workspace), name);
  if (!lane.record) throw new HermesError('not-found', `${lane.name} has no log, since nothing of ours has run in it.`);
  // A best-of-N lane began in its best attempt.
  const readers = [...new Set([lane.record.tree, lane.name])].map((one) => logReader(repo, one));
  for (; ; await sleep(POLL_MS)) {
    const record = options.follow ? await readRecord(repo, lane.name) : undefined;
    const text = readers.map((readMore) => readMore()).join('');
    if (text) write(text);
    if (!record || !isBusy(record.state) || options.signal?.aborted) return;
  }
}

export interface DiffOptions {
  stat?: boolean;
  binary?: boolean;
  /** Only what changed from the start of that turn, counted from 1, until the next turn, undo or sync. */
  turn?: number;
}

/** What the lane has changed, uncommitted work included. */
export async function copyDiff(
  workspace: Workspace,
  name: string,
  options: DiffOptions,
  write: (bytes: Buffer) => void,
): Promise<void> {
  const overview = await readOverview(workspace);
  const lane = findLane(overview, name);
  await warnOfArchives(workspace, [lane]);
  const copy = async (from: string, to: string, gitOptions?: GitOptions): Promise<void> => {
    const form = options.stat ? ['--stat'] : ['--patch', ...(options.binary === false ? [] : ['--binary'])];
    for await (const chunk of workspace.repo.git.stream(['diff-tree', '-r', '-M', ...form, from, to], gitOptions))
      write(chunk);
  };
  const { found: start, next } =
    options.turn === undefined ? {} : findCheckpoint(lane.name, lane.tree?.adminDir ?? '/dev/null', options.turn);
  if (next?.problem)
    throw new HermesError('failed', `Nothing is known of ${lane.name} after that turn: ${next.problem}.`);
  if (start && next) return copy(start.files, next.files);
  if (!lane.head && lane.record?.status !== 'unchanged') {
    const hint = lane.pin && `\`hermes worktree restore ${lane.record?.tree}\` brings its commits back.`;
    throw new HermesError(
      'not-found',
      `${lane.name} has no tree and no branch: ${lane.record?.state === 'landed' ? 'it has landed' : `it is ${lane.record?.state}`}.`,
      { hint },
    );
  }
  await withSurvey(workspace.repo, overview, [lane], async ({ lanes: [found], errors: [error], inLab }) => {
    if (error) throw new HermesError('failed', `Cannot compare ${error}.`);
    if (found) await copy(start?.files ?? found.from, found.commit, inLab);
  });
}
