/** What `hermes logs` and `hermes diff` print. */

import { setTimeout as sleep } from 'node:timers/promises';
import { HermesError } from '../base/errors.js';
import type { Workspace } from '../worktree/workspace.js';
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
  const readMore = logReader(repo, lane.record.tree);
  for (; ; await sleep(POLL_MS)) {
    const record = options.follow ? await readRecord(repo, lane.name) : undefined;
    const text = readMore();
    if (text) write(text);
    if (!record || !isBusy(record.state) || options.signal?.aborted) return;
  }
}

/** What the lane has changed, uncommitted work included. */
export async function copyDiff(
  workspace: Workspace,
  name: string,
  options: { stat?: boolean; binary?: boolean },
  write: (bytes: Buffer) => void,
): Promise<void> {
  const overview = await readOverview(workspace);
  const lane = findLane(overview, name);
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
    if (!found) return;
    const form = options.stat ? ['--stat'] : ['--patch', ...(options.binary === false ? [] : ['--binary'])];
    for await (const chunk of workspace.repo.git.stream(
      ['diff-tree', '-r', '-M', ...form, found.from, found.commit],
      inLab,
    ))
      write(chunk);
  });
}
