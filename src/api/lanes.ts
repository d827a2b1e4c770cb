/** Looking at lanes, and stopping one. */

import fs from 'node:fs';
import path from 'node:path';
import { StringDecoder } from 'node:string_decoder';
import { setTimeout as sleep } from 'node:timers/promises';
import { HermesError } from '../base/errors.js';
import { exists, lstatIfAny, randomHex } from '../base/files.js';
import type { Conflicts } from '../lane/conflicts.js';
import { currentLanes, findLane, readOverview } from '../lane/overview.js';
import { isAway, isBusy, logFileOf, readRecord, requestsFolder } from '../lane/record.js';
import { describeLane, examineLanes, type LaneInfo } from '../lane/status.js';
import { withSurvey } from '../lane/survey.js';
import { markRun } from '../process/leftovers.js';
import { catchUp, whileCurrent } from '../remote/catch-up.js';
import { openWorkspace, type Workspace, type WorkspaceOptions } from '../worktree/workspace.js';

export interface LaneListing {
  repo: string;
  lanes: LaneInfo[];
  /** Lanes whose changes could not be read. */
  errors: string[];
}

export async function listLanes(options: WorkspaceOptions = {}): Promise<LaneListing> {
  const workspace = await openWorkspace(options);
  await catchUp(workspace);
  const overview = await readOverview(workspace);
  const findings = await examineLanes(workspace, overview);
  return {
    repo: workspace.repo.root,
    lanes: currentLanes(overview).map((lane) => describeLane(lane, findings)),
    errors: findings.errors,
  };
}

export interface ConflictReport extends Conflicts {
  repo: string;
  trunk: string | null;
  /** Lanes that could not be compared. */
  errors: string[];
}

/** Among all lanes, or those in `lanes`. Uncommitted work counts, and nothing is changed. */
export async function findLaneConflicts(
  options: WorkspaceOptions & { lanes?: readonly string[] } = {},
): Promise<ConflictReport> {
  const workspace = await openWorkspace(options);
  await catchUp(workspace);
  const overview = await readOverview(workspace);
  const named = options.lanes?.length ? [...new Set(options.lanes.map((name) => findLane(overview, name)))] : undefined;
  const { conflicts, overlaps, order, errors } = await examineLanes(workspace, overview, named);
  return { repo: workspace.repo.root, trunk: overview.trunk?.branch ?? null, conflicts, overlaps, order, errors };
}

const POLL_MS = 100;
const STOP_MS = 60_000;

/** Returns once it has stopped. Its work stays. */
export async function stopLane(name: string, options: WorkspaceOptions = {}): Promise<LaneInfo & { stopped: boolean }> {
  const workspace = await openWorkspace(options);
  const record = await readRecord(workspace.repo, name);
  return whileCurrent(workspace, () => askToStop(workspace, name), record && isAway(record));
}

async function askToStop(workspace: Workspace, name: string): Promise<LaneInfo & { stopped: boolean }> {
  const { repo } = workspace;
  const lane = findLane(await readOverview(workspace), name);
  let { record } = lane;
  let stopped = record !== undefined && isBusy(record.state);
  if (stopped) {
    fs.mkdirSync(requestsFolder(repo), { recursive: true });
    fs.writeFileSync(path.join(requestsFolder(repo), lane.name), '');
  }
  // Whoever heeds the request deletes it. A session may then go straight on to its next turn.
  const isPending = (): boolean =>
    record !== undefined && isBusy(record.state) && exists(path.join(requestsFolder(repo), lane.name));
  for (const deadline = Date.now() + STOP_MS; isPending(); record = await readRecord(repo, lane.name)) {
    if (Date.now() > deadline) throw new HermesError('busy', `${lane.name} was asked to stop, and has not yet.`);
    await sleep(POLL_MS);
  }
  // Its process may have died, and left these running.
  if (record && !isBusy(record.state))
    for (const token of record.markers ?? []) stopped = (await markRun(token).stopLeftovers()) > 0 || stopped;
  return { ...describeLane(findLane(await readOverview(workspace), lane.name)), stopped };
}

const STEER_MS = 3000;

/** Gives a working lane's agent a message, which it reads before its next reply. */
export async function steerLane(name: string, text: string, options: WorkspaceOptions): Promise<void> {
  const workspace = await openWorkspace(options);
  const { record } = findLane(await readOverview(workspace), name);
  if (!record?.steerable || !isBusy(record.state))
    throw new HermesError('usage', `${name} has no built-in agent at work.`);
  const folder = requestsFolder(workspace.repo);
  const [draft, file] = [path.join(folder, `.${randomHex(12)}`), path.join(folder, `${record.name},${Date.now()}`)];
  fs.mkdirSync(folder, { recursive: true });
  fs.writeFileSync(draft, (await (await import('../drivers/drivers.js')).Drivers.load(workspace, {})).redact(text), {
    mode: 0o600,
  });
  fs.renameSync(draft, file);
  for (const deadline = Date.now() + STEER_MS; exists(file) && Date.now() < deadline; ) await sleep(POLL_MS);
  if (!exists(file)) return;
  fs.rmSync(file, { force: true });
  throw new HermesError('busy', `${name} did not take the message: its agent is not at work just now.`);
}

/** With `follow`, until the lane has ended. */
export async function readLaneLog(
  name: string,
  options: WorkspaceOptions & { follow?: boolean; signal?: AbortSignal },
  write: (text: string) => void,
): Promise<void> {
  const workspace = await openWorkspace(options);
  return whileCurrent(workspace, () => copyLog(workspace, name, options, write));
}

async function copyLog(workspace: Workspace, ...[name, options, write]: Parameters<typeof readLaneLog>): Promise<void> {
  const { repo } = workspace;
  const lane = findLane(await readOverview(workspace), name);
  if (!lane.record)
    throw new HermesError('not-found', `${lane.name} has no log, since no agent of ours has run in it.`);
  const file = logFileOf(repo, lane.record.tree);
  const decoder = new StringDecoder('utf8');
  for (let start = 0; ; await sleep(2 * POLL_MS)) {
    const record = options.follow ? await readRecord(repo, lane.name) : undefined;
    const size = lstatIfAny(file)?.size ?? 0;
    if (size > start)
      for await (const chunk of fs.createReadStream(file, { start, end: size - 1 })) write(decoder.write(chunk));
    start = size;
    if (!record || !isBusy(record.state) || options.signal?.aborted) return;
  }
}

/** What the lane has changed, uncommitted work included. */
export async function diffLane(
  name: string,
  options: WorkspaceOptions & { stat?: boolean; binary?: boolean },
  write: (bytes: Buffer) => void,
): Promise<void> {
  const workspace = await openWorkspace(options);
  await catchUp(workspace);
  const overview = await readOverview(workspace);
  const lane = findLane(overview, name);
  if (!lane.head && lane.record?.status !== 'unchanged') {
    throw new HermesError(
      'not-found',
      `${lane.name} has no tree and no branch: ${lane.record?.state === 'landed' ? 'it has landed' : `it is ${lane.record?.state}`}.`,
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
